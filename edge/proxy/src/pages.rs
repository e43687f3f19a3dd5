//! What a visitor sees in place of the site. No text of the visitor's goes into any of it.

use std::fmt;
use std::str::FromStr;

use bytes::Bytes;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Response, StatusCode};

use crate::challenge::{LIFETIME_SECONDS, ZERO_BITS};

pub(crate) const REQUEST_ID: HeaderName = HeaderName::from_static("whorl-request-id");
pub(crate) const ACTION: HeaderName = HeaderName::from_static("whorl-action");

const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";
const STYLE: &str =
    ":root{color-scheme:light dark}body{font:1.1rem/1.5 system-ui;max-width:34rem;margin:15vh auto;padding:1rem}";

/// What a visitor can quote, and an operator search for.
#[derive(Clone, Copy)]
pub(crate) struct RequestId(u64);

impl RequestId {
    pub(crate) fn new() -> Self {
        Self(fastrand::u64(..))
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

/// What a rule has the edge answer.
pub(crate) enum Refusal {
    Block,
    RateLimit { seconds: u32 },
    Challenge { ticket: String },
}

impl Refusal {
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
            Self::Challenge { ticket } => {
                let text = format!(
                    "<p id=message role=status data-ticket={ticket} data-bits={ZERO_BITS} data-lifetime={LIFETIME_SECONDS}>\
                     This check needs JavaScript and cookies. Allow them for this site, then reload the page.</p>\
                     <script type=module>{}</script>",
                    include_str!("../web/challenge.js")
                );
                ("challenge", page(StatusCode::FORBIDDEN, "One moment", &text, id))
            }
        };
        response.headers_mut().insert(ACTION, HeaderValue::from_static(action));
        response
    }
}

pub(crate) fn page(status: StatusCode, title: &str, html: &str, id: RequestId) -> Response<Bytes> {
    let html = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\
         <title>{title}</title><link rel=icon href=data:,><style>{STYLE}</style>\n\
         <h1>{title}</h1>\n{html}\n<p>Request id: <code>{id}</code>\n"
    );
    let response = Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, "text/html; charset=utf-8")
        .header(header::CONTENT_SECURITY_POLICY, POLICY)
        .header(header::CACHE_CONTROL, "no-store")
        .header(REQUEST_ID, id.to_string());
    response.body(html.into()).expect("its headers are constants and digits")
}
