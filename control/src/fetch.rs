use std::time::Duration;

const MAX_BYTES: u64 = 8 << 20;

/// The text at a URL or in a file that the operator has named. It blocks.
pub fn fetch(source: &str) -> Result<String, String> {
    let bytes = if source.contains("://") {
        let mut response = whorl_client::web_agent(source, Duration::from_secs(30)).get(source).call();
        let read =
            |it: &mut ureq::http::Response<ureq::Body>| it.body_mut().with_config().limit(MAX_BYTES).read_to_vec();
        response
            .as_mut()
            .map_err(|error| error.to_string())
            .and_then(|it| read(it).map_err(|error| error.to_string()))?
    } else {
        std::fs::read(source).map_err(|error| error.to_string())?
    };
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}
