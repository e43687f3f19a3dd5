//! Whether a record that has no JA4 is a request all the same.

use whorl_schemas::wire::Reason;

use crate::Skip;
use crate::fields::{Field, Fields};
use crate::value::Value;

/// What a record's other fields say of its origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It was written as a request: it has only an event's fields, is an access log's line, or is what the user said.
    Request,
    /// It has a level or a message. Such lines often name a client or a file, or repeat a request that failed.
    Application,
    Unknown,
}

pub(crate) fn is_request(fields: &Fields<'_>, origin: Origin) -> bool {
    let text = |field: Field| fields[field].as_text();
    let is_method = |method: &str| method.len() >= 3 && method.bytes().all(|it| it.is_ascii_uppercase() || it == b'-');
    let has_address = !fields[Field::Ip].is_unknown();
    let has_agent = !fields[Field::Ua].is_unknown() && text(Field::Ua).is_some();
    let has_path = text(Field::Path).is_some_and(|path| path.starts_with(['/', '*']));
    let has_method = text(Field::Method).is_some_and(is_method);
    let has_status = fields[Field::Status].as_whole().is_some_and(|status| (100..600).contains(&status));
    // A status of 0 or a dash says that there was no response.
    let has_outcome = has_status || text(Field::Status).is_some() && fields[Field::Status].is_unknown();
    let signs = [has_address, has_agent, has_path, has_method, has_status].into_iter().filter(|has| *has).count();
    match origin {
        Origin::Request => has_address || text(Field::Ua).or(text(Field::Path)).is_some() || signs >= 2,
        Origin::Application => (has_address || has_agent) && (has_path || has_method) && (has_outcome || signs >= 4),
        Origin::Unknown => signs >= 2,
    }
}

/// For a record that has no JA4 and is no request.
#[cold]
pub(crate) fn refusal(ja4: &Value<'_>) -> Skip {
    match ja4 {
        Value::Absent => {
            Skip::new(Reason::NoJa4, "the record has no JA4, and too little of a request: address, agent, path, status")
        }
        _ => Skip::new(Reason::EmptyJa4, "the JA4 is empty, and the record has too little of a request"),
    }
}
