//! The crate as its callers use it.

mod decoding;
mod models;
mod python;
mod random;
mod requests;
mod training;

use whorl_attack::{Attack, Inspector, Model};
use whorl_schemas::Request;

fn with_query(query: &str) -> Request<'_> {
    let mut request = Request::default();
    request.query = Some(query);
    request
}

fn percent_encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

fn of_value(model: &Model, value: &str) -> Attack {
    Inspector::without_cache().inspect(model, &with_query(&format!("q={}", percent_encoded(value))))
}
