//! The edge's refusals.

use bytes::Bytes;
use hyper::header::{self, HeaderValue};
use hyper::{Response, StatusCode};

use super::{ACTION, Audience, Kind, Notice, REQUEST_ID, RequestId};

const RATIONED: &str = "This site is guarding these pages against scrapers, and programs share a small allowance of them.\n\
    Open the page in a browser, or try again later. Git, feeds and APIs are not affected.";
const THROTTLED: &str = "Requests like this one are overloading this site. Try again shortly.";

/// What the edge answers where there is nothing to pass.
pub(crate) enum LocalReply {
    Block,
    RateLimit {
        seconds: u32,
    },
    /// In plain text, for a program that wants protected pages.
    Ration {
        seconds: u32,
    },
    /// In plain text, for a program that is overloading the origin.
    Throttle {
        seconds: u32,
    },
}

impl LocalReply {
    pub(crate) fn page(&self, audience: &Audience<'_>) -> Response<Bytes> {
        let language = audience.language;
        match *self {
            Self::Block => {
                audience.tell(&Notice::new(Kind::Block, StatusCode::FORBIDDEN, language.block_title, language.block))
            }
            Self::RateLimit { seconds } => too_many(audience, seconds, ""),
            Self::Ration { seconds } => for_program(audience, seconds, RATIONED),
            Self::Throttle { seconds } => for_program(audience, seconds, THROTTLED),
        }
    }
}

pub(crate) fn empty(status: StatusCode, action: &'static str, id: RequestId) -> Response<Bytes> {
    let response = Response::builder()
        .status(status)
        .header(header::CACHE_CONTROL, "no-store")
        .header(ACTION, action)
        .header(REQUEST_ID, id.to_string());
    response.body(Bytes::new()).expect("its headers are constants and digits")
}

fn too_many(audience: &Audience<'_>, seconds: u32, detail: &str) -> Response<Bytes> {
    let language = audience.language;
    let message = language.try_again.replace("{}", &language.wait(seconds));
    let notice = Notice::new(Kind::RateLimit, StatusCode::TOO_MANY_REQUESTS, language.rate_limit_title, &message);
    audience.tell(&Notice { wait_seconds: Some(seconds), detail, ..notice })
}

fn for_program(audience: &Audience<'_>, seconds: u32, text: &str) -> Response<Bytes> {
    if audience.wants_json {
        return too_many(audience, seconds, text);
    }
    let mut response = empty(StatusCode::TOO_MANY_REQUESTS, "rate_limit", audience.id);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
    response.map(|_| format!("{text}\nRequest id: {}\n", audience.id).into())
}
