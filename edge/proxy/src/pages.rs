//! What a visitor sees in place of the site. Any text of the visitor's goes in through [`escaped`].

use std::fmt;
use std::str::FromStr;

use bytes::Bytes;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Response, StatusCode};

pub(crate) const REQUEST_ID: HeaderName = HeaderName::from_static("whorl-request-id");
pub(crate) const ACTION: HeaderName = HeaderName::from_static("whorl-action");
pub(crate) const LEVEL: HeaderName = HeaderName::from_static("whorl-level");

pub(crate) const POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";
const STYLE: &str = ":root{color-scheme:light dark}body{font:1.1rem/1.5 system-ui;max-width:34rem;margin:15vh auto;padding:1rem}progress{width:100%}";

/// What a visitor can quote, and an operator search for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct RequestId(u64);

impl RequestId {
    pub(crate) fn new() -> Self {
        Self(fastrand::u64(..))
    }

    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    /// As it is displayed.
    pub(crate) fn to_ascii(self) -> [u8; 16] {
        std::array::from_fn(|at| b"0123456789abcdef"[(self.0 >> (60 - 4 * at)) as usize % 16])
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for RequestId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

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
    pub(crate) fn page(&self, id: RequestId) -> Response<Bytes> {
        let (action, mut response) = match self {
            Self::Block => {
                let text =
                    "<p>This site's rules refused your request. If that is a mistake, send its owner the id below.";
                ("block", page(StatusCode::FORBIDDEN, "Blocked", text, id))
            }
            Self::RateLimit { seconds } => {
                let text = format!("<p>Try again in {seconds} s.");
                let mut response = page(StatusCode::TOO_MANY_REQUESTS, "Too many requests", &text, id);
                response.headers_mut().insert(header::RETRY_AFTER, (*seconds).into());
                ("rate_limit", response)
            }
            Self::Ration { seconds } => {
                let text = "This site is guarding these pages against scrapers, and programs share a small allowance of them.\n\
                    Open the page in a browser, or try again later. Git, feeds and APIs are not affected.";
                ("rate_limit", try_later(text, *seconds, id))
            }
            Self::Throttle { seconds } => (
                "rate_limit",
                try_later("Requests like this one are overloading this site. Try again shortly.", *seconds, id),
            ),
        };
        response.headers_mut().insert(ACTION, HeaderValue::from_static(action));
        response
    }
}

pub(crate) fn page(status: StatusCode, title: &str, html: &str, id: RequestId) -> Response<Bytes> {
    let html = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\
         <meta name=robots content=noindex><title>{title}</title><link rel=icon href=data:,><style>{STYLE}</style>\n\
         <h1>{title}</h1>\n{html}\n<p>Request id: <code>{id}</code>\n"
    );
    let response = Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, "text/html; charset=utf-8")
        .header(header::CONTENT_SECURITY_POLICY, POLICY)
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::REFERRER_POLICY, "no-referrer")
        .header(REQUEST_ID, id.to_string());
    response.body(html.into()).expect("its headers are constants and digits")
}

pub(crate) fn empty(status: StatusCode, action: &'static str, id: RequestId) -> Response<Bytes> {
    let response = Response::builder()
        .status(status)
        .header(header::CACHE_CONTROL, "no-store")
        .header(ACTION, action)
        .header(REQUEST_ID, id.to_string());
    response.body(Bytes::new()).expect("its headers are constants and digits")
}

fn try_later(text: &str, seconds: u32, id: RequestId) -> Response<Bytes> {
    let mut response = empty(StatusCode::TOO_MANY_REQUESTS, "rate_limit", id);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
    response.map(|_| format!("{text}\nRequest id: {id}\n").into())
}

/// For an attribute's value in double quotes.
pub(crate) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('"', "&quot;").replace('<', "&lt;").replace('>', "&gt;")
}
