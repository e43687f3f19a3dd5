use std::time::Duration;

use ureq::Body;
use ureq::http::{Response, StatusCode};

const MAX_BYTES: u64 = 8 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);
const DIRECTORY_TYPES: &str = "application/http-message-signatures-directory+json, application/json;q=0.9, */*;q=0.1";

/// The text at a URL or in a file that the operator has named. It blocks.
pub fn fetch(source: &str) -> Result<String, String> {
    if !source.contains("://") {
        return std::fs::read(source).map(|bytes| decode(&bytes)).map_err(|error| error.to_string());
    }
    let response = whorl_client::web_agent(source, TIMEOUT).get(source).call();
    text_of(response.map_err(|error| error.to_string())?, MAX_BYTES)
}

/// The keys at a URL vouch for that URL alone, so this follows no redirect. It blocks.
pub(crate) fn fetch_directory(url: &str, max_bytes: usize) -> Result<String, String> {
    let request = whorl_client::web_agent(url, TIMEOUT).get(url).header("accept", DIRECTORY_TYPES);
    let response = request.config().max_redirects(0).build().call().map_err(|error| error.to_string())?;
    if response.status() != StatusCode::OK {
        return Err(format!("its status is {}, not 200", response.status().as_u16()));
    }
    text_of(response, max_bytes as u64)
}

fn text_of(response: Response<Body>, max_bytes: u64) -> Result<String, String> {
    let bytes = response.into_body().into_with_config().limit(max_bytes).read_to_vec();
    bytes.map(|bytes| decode(&bytes)).map_err(|error| error.to_string())
}

fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into()
}
