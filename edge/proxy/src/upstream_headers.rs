//! The headers in which the origin learns the verdict.

use std::borrow::Cow;
use std::cell::RefCell;
use std::hash::BuildHasher;

use hyper::header::HeaderValue;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use whorl_schemas::{Ja4, Request, Signals};
use whorl_scorer::Verdict;

use crate::arrival::Arrival;
use crate::pages::RequestId;

/// In the order of their values in [`UpstreamHeaders::new`].
pub(crate) const NAMES: [&str; 15] = [
    "cf-ja4",
    "cf-ja3-hash",
    "cf-bot-score",
    "cf-verified-bot",
    "cf-waf-score",
    "cf-waf-score-sqli",
    "cf-waf-score-xss",
    "cf-waf-score-rce",
    "cf-waf-score-class",
    "cf-ja4-signals",
    "whorl-request-id",
    COUNTRY,
    "whorl-asn",
    "whorl-network",
    "whorl-hosting",
];
pub(crate) const COUNTRY: &str = "cf-ipcountry";
/// And all that is not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
const USUAL_BYTES: usize = 896;
/// For each thread.
const CACHED_SIGNALS: usize = 256;

pub(crate) struct UpstreamHeaders {
    /// As HTTP/1 writes them.
    lines: Vec<u8>,
    /// The names that a challenge had taken from the request, and those that rules set or remove.
    replaced: Vec<String>,
}

impl UpstreamHeaders {
    pub(crate) fn new(request: &Request<'_>, verdict: &Verdict<'_>, id: RequestId, resumed: Option<&Arrival>) -> Self {
        let mut headers = Self { lines: Vec::with_capacity(USUAL_BYTES), replaced: Vec::new() };
        let mut names = NAMES.into_iter();
        let mut add = |value: &[u8]| headers.add(names.next().unwrap_or_default(), value);
        let mut digits = itoa::Buffer::new();
        let attack = verdict.attack();
        add(request.ja4.map(|ja4| ja4.to_ascii()).as_ref().map_or(&[], |ja4| ja4));
        add(request.ja3.unwrap_or_default().as_bytes());
        add(verdict.score().map_or("", |score| digits.format(score)).as_bytes());
        add(if verdict.is_verified_bot() { b"true" } else { b"false" });
        for score in [attack.score(), attack.sqli(), attack.xss(), attack.rce()] {
            add(digits.format(score).as_bytes());
        }
        add(attack.class().as_bytes());
        match request.ja4.zip(verdict.signals()) {
            Some((ja4, signals)) => with_json(ja4, signals, &mut add),
            None => add(&[]),
        }
        add(&id.to_ascii());
        add(request.country.unwrap_or_default().as_bytes());
        add(request.asn.map_or("", |asn| digits.format(asn)).as_bytes());
        if let Some(place) = request.place {
            // A name is its owner's own text.
            add(Cow::from(utf8_percent_encode(place.network_name.unwrap_or_default(), ESCAPED)).as_bytes());
            add(place.is_hosting.map_or("", |is_hosting| if is_hosting { "true" } else { "false" }).as_bytes());
        }
        for (name, value) in resumed.into_iter().flat_map(|arrival| arrival.headers(request)) {
            headers.replace(name, Some(value));
        }
        verdict.header_changes().for_each(|(name, value)| headers.replace(name, value));
        headers
    }

    pub(crate) fn lines(&self) -> &[u8] {
        &self.lines
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.lines.split(|byte| *byte == b'\n').filter_map(|line| {
            let (name, rest) = line.split_at(memchr::memchr(b':', line)?);
            Some((str::from_utf8(name).ok()?, rest.strip_prefix(b": ")?.strip_suffix(b"\r")?))
        })
    }

    /// Whether the origin must get no other header of this name.
    pub(crate) fn replaces(&self, name: &str) -> bool {
        self.replaced.iter().any(|replaced| is_alike(replaced, name))
    }

    /// One with no value is not sent.
    fn add(&mut self, name: &str, value: &[u8]) {
        if !value.is_empty() {
            self.write(name, value);
        }
    }

    fn write(&mut self, name: &str, value: &[u8]) {
        for part in [name.as_bytes(), b": ", value, b"\r\n"] {
            self.lines.extend_from_slice(part);
        }
    }

    fn replace(&mut self, name: &str, value: Option<&str>) {
        // A restored value comes from a cookie, which can hold anything.
        if value.is_some_and(|value| HeaderValue::from_str(value).is_err()) {
            return;
        }
        let name = name.to_ascii_lowercase();
        let before = Self { lines: std::mem::take(&mut self.lines), replaced: Vec::new() };
        before.pairs().filter(|(other, _)| !is_alike(other, &name)).for_each(|(name, value)| self.write(name, value));
        value.into_iter().for_each(|value| self.write(&name, value.as_bytes()));
        self.replaced.push(name);
    }
}

/// Signals change every few seconds, and writing their numbers costs as much as scoring a request.
fn with_json(ja4: Ja4, signals: &Signals, take: impl FnOnce(&[u8])) {
    type Entry = Option<(Signals, Vec<u8>)>;
    thread_local!(static CACHE: RefCell<Vec<Entry>> = RefCell::new(vec![None; CACHED_SIGNALS]));
    CACHE.with_borrow_mut(|cache| {
        let entry = &mut cache[foldhash::fast::FixedState::default().hash_one(ja4) as usize % CACHED_SIGNALS];
        entry.take_if(|(cached, _)| cached != signals);
        take(&entry.get_or_insert_with(|| (*signals, serde_json::to_vec(signals).unwrap_or_default())).1);
    });
}

/// CGI and its heirs hand `cf_ja4` and `cf-ja4` to a program under one name.
pub(crate) fn is_alike(name: &str, other: &str) -> bool {
    let plain = |byte: u8| if byte.is_ascii_alphanumeric() { byte } else { b'-' };
    name.len() == other.len() && name.bytes().map(plain).eq(other.bytes().map(plain))
}
