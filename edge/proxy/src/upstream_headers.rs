//! The headers in which the origin learns the verdict.

use bytes::Bytes;
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use whorl_schemas::Request;
use whorl_scorer::Verdict;

use crate::arrival::Arrival;
use crate::pages::RequestId;

/// In the order of their values in [`UpstreamHeaders::new`].
static NAMES: [HeaderName; 11] = [
    HeaderName::from_static("cf-ja4"),
    HeaderName::from_static("cf-ja3-hash"),
    HeaderName::from_static("cf-bot-score"),
    HeaderName::from_static("cf-verified-bot"),
    HeaderName::from_static("cf-waf-score"),
    HeaderName::from_static("cf-waf-score-sqli"),
    HeaderName::from_static("cf-waf-score-xss"),
    HeaderName::from_static("cf-waf-score-rce"),
    HeaderName::from_static("cf-waf-score-class"),
    HeaderName::from_static("cf-ja4-signals"),
    crate::pages::REQUEST_ID,
];

pub(crate) struct UpstreamHeaders {
    /// All values, end to end. One that is empty is not sent.
    text: Bytes,
    ends: [usize; NAMES.len()],
    /// Those that a challenge had taken from the request, and then those that rules set or remove.
    changes: Vec<(HeaderName, Option<HeaderValue>)>,
}

impl UpstreamHeaders {
    pub(crate) fn new(request: &Request<'_>, verdict: &Verdict<'_>, id: RequestId, resumed: Option<&Arrival>) -> Self {
        let mut text = Vec::with_capacity(640);
        let mut ends = [0; NAMES.len()];
        let mut count = 0;
        let mut add = |write: &dyn Fn(&mut Vec<u8>)| {
            write(&mut text);
            ends[count] = text.len();
            count += 1;
        };
        let number =
            |number: Option<u8>| move |text: &mut Vec<u8>| _ = number.map(|it| serde_json::to_writer(text, &it));
        let attack = verdict.attack();
        add(&|text| text.extend(request.ja4.iter().flat_map(|ja4| ja4.to_ascii())));
        add(&|text| text.extend(request.ja3.unwrap_or_default().bytes()));
        add(&number(verdict.score()));
        add(&|text| text.extend(if verdict.is_verified_bot() { "true" } else { "false" }.bytes()));
        for score in [attack.score(), attack.sqli(), attack.xss(), attack.rce()] {
            add(&number(Some(score)));
        }
        add(&|text| text.extend(attack.class().bytes()));
        add(&|text| _ = verdict.signals().map(|signals| serde_json::to_writer(text, signals)));
        add(&|text| _ = std::io::Write::write_fmt(text, format_args!("{id}")));
        let change = |(name, value): (&str, Option<&str>)| {
            Some((name.parse().ok()?, value.map(HeaderValue::from_str).transpose().ok()?))
        };
        let restored =
            resumed.into_iter().flat_map(|arrival| arrival.headers(request)).map(|(name, value)| (name, Some(value)));
        Self { text: text.into(), ends, changes: restored.chain(verdict.header_changes()).filter_map(change).collect() }
    }

    pub(crate) fn names() -> &'static [HeaderName] {
        &NAMES
    }

    pub(crate) fn add_to(&self, headers: &mut HeaderMap) {
        let mut start = 0;
        for (name, end) in NAMES.iter().zip(self.ends) {
            let value = self.text.slice(std::mem::replace(&mut start, end)..end);
            if let Some(value) = HeaderValue::from_maybe_shared(value).ok().filter(|value| !value.is_empty()) {
                headers.insert(name, value);
            }
        }
        for (name, value) in &self.changes {
            let twins: Vec<_> = headers.keys().filter(|other| is_alike(other, name)).cloned().collect();
            twins.iter().for_each(|twin| drop(headers.remove(twin)));
            headers.extend(value.clone().map(|value| (name.clone(), value)));
        }
    }
}

/// CGI and its heirs hand `cf_ja4` and `cf-ja4` to a program under one name.
pub(crate) fn is_alike(name: &HeaderName, other: &HeaderName) -> bool {
    let plain = |byte: u8| if byte.is_ascii_alphanumeric() { byte } else { b'-' };
    name.as_str().len() == other.as_str().len()
        && name.as_str().bytes().map(plain).eq(other.as_str().bytes().map(plain))
}
