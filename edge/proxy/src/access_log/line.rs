//! One line of the access log, in either format. `ingest/formats/whorl-access.toml` reads both.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};
use std::net::IpAddr;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use whorl_schemas::{Ja4, Protocol, Timestamp};

use crate::challenge::PARAMETER;

/// As much as an event keeps.
const MAX_TEXT_BYTES: usize = 4096;
const USUAL_LINE_BYTES: usize = 1024;

#[derive(Serialize)]
pub(super) struct Line<'a> {
    pub(super) ts: Timestamp,
    pub(super) ip: Option<IpAddr>,
    pub(super) method: Option<&'a str>,
    pub(super) host: Option<&'a str>,
    pub(super) path: Option<&'a str>,
    pub(super) query: Option<Cow<'a, str>>,
    /// The client's, which is unknown behind a proxy.
    pub(super) protocol: Option<Protocol>,
    #[serde(skip)]
    pub(super) peer_protocol: Protocol,
    pub(super) status: u16,
    pub(super) bytes: u64,
    pub(super) duration_ms: f64,
    pub(super) action: &'a str,
    pub(super) rule: Option<&'a str>,
    pub(super) score: Option<u8>,
    pub(super) attack_score: Option<u8>,
    pub(super) request_id: String,
    pub(super) ja4: Option<Ja4>,
    pub(super) header_order: Option<String>,
    pub(super) ua: Option<&'a str>,
    pub(super) referer: Option<Cow<'a, str>>,
    pub(super) site: Option<&'a str>,
    pub(super) edge: &'a str,
    pub(super) origin: Option<&'a str>,
    pub(super) origin_ms: Option<u32>,
    pub(super) error: Option<&'a str>,
    pub(super) cacheable: Option<bool>,
    pub(super) heuristic: Option<bool>,
    pub(super) asn: Option<u32>,
    pub(super) country: Option<&'a str>,
    #[serde(serialize_with = "as_json")]
    pub(super) verdict: Option<&'a str>,
}

/// Text in the combined format, with all but printable ASCII escaped as nginx does it.
struct Escaped<'a>(&'a str);

/// A value in the combined format, or a dash.
struct OrDash<T>(Option<T>);

impl Line<'_> {
    pub(super) fn to_json(&self) -> String {
        let mut json = Vec::with_capacity(USUAL_LINE_BYTES);
        serde_json::to_writer(&mut json, self).expect("it is made of texts and numbers");
        let mut json = String::from_utf8(json).expect("JSON is UTF-8");
        if !json.is_ascii() {
            json = with_controls_escaped(&json);
        }
        json + "\n"
    }

    pub(super) fn to_combined(&self) -> String {
        let mut line = String::with_capacity(USUAL_LINE_BYTES);
        _ = self.write_combined(&mut line);
        line + "\n"
    }

    fn write_combined(&self, line: &mut String) -> fmt::Result {
        let time = jiff::Timestamp::from_millisecond(self.ts.as_millis() as i64).unwrap_or_default();
        write!(line, "{} - - [{}] ", OrDash(self.ip), time.strftime("%d/%b/%Y:%H:%M:%S +0000"))?;
        match self.method.zip(self.path) {
            Some((method, path)) => {
                let mark = if self.query.is_some() { "?" } else { "" };
                let query = Escaped(self.query.as_deref().unwrap_or_default());
                let version = self.peer_protocol.name();
                let minor = if version.contains('.') { "" } else { ".0" };
                write!(line, "\"{} {}{mark}{query} {version}{minor}\"", Escaped(method), Escaped(path))?;
            }
            None => line.push_str("\"-\""),
        }
        write!(line, " {} {} \"{}\" \"{}\"", self.status, self.bytes, text(self.referer.as_deref()), text(self.ua))?;
        write!(line, " action={} rule=\"{}\"", self.action, text(self.rule))?;
        write!(line, " score={} attack_score={}", OrDash(self.score), OrDash(self.attack_score))?;
        write!(line, " request_id={} ja4={}", self.request_id, OrDash(self.ja4))?;
        write!(line, " header_order={}", text(self.header_order.as_deref()))?;
        write!(line, " protocol={} host=\"{}\"", OrDash(self.protocol.map(Protocol::name)), text(self.host))?;
        write!(line, " site=\"{}\" edge=\"{}\"", text(self.site), Escaped(self.edge))?;
        write!(line, " duration_ms={} origin=\"{}\"", self.duration_ms, text(self.origin))?;
        write!(line, " origin_ms={} error={}", OrDash(self.origin_ms), OrDash(self.error))?;
        write!(line, " cacheable={} heuristic={}", OrDash(self.cacheable), OrDash(self.heuristic))?;
        write!(line, " asn={} country=\"{}\" verdict=\"{}\"", OrDash(self.asn), text(self.country), text(self.verdict))
    }
}

pub(super) fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

/// A query or a URL with a dash for a challenge's solution, since whoever has that can get the pass.
pub(super) fn without_solution(url: &str) -> Cow<'_, str> {
    let url = shortened(url);
    if !url.contains(PARAMETER) {
        return url.into();
    }
    let pieces = url.split_inclusive(['?', '&']).map(|piece| match piece.strip_prefix(PARAMETER) {
        Some(value) => Cow::Owned(format!("{PARAMETER}-{}", &value[value.trim_end_matches(['?', '&']).len()..])),
        None => Cow::Borrowed(piece),
    });
    pieces.collect::<String>().into()
}

fn text(text: Option<&str>) -> OrDash<Escaped<'_>> {
    OrDash(text.filter(|text| !text.is_empty()).map(Escaped))
}

fn as_json<S: Serializer>(json: &Option<&str>, serializer: S) -> Result<S::Ok, S::Error> {
    json.and_then(|json| serde_json::from_str::<&RawValue>(json).ok()).serialize(serializer)
}

/// JSON allows these bare, but a terminal may obey them, and some programs end a line at them.
fn with_controls_escaped(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for letter in json.chars() {
        if letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            _ = write!(escaped, "\\u{:04x}", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_special = |letter: char| !(' '..='~').contains(&letter) || matches!(letter, '"' | '\\');
        let mut done = 0;
        for (offset, special) in self.0.match_indices(is_special) {
            f.write_str(&self.0[done..offset])?;
            special.bytes().try_for_each(|byte| write!(f, "\\x{byte:02X}"))?;
            done = offset + special.len();
        }
        f.write_str(&self.0[done..])
    }
}

impl<T: Display> Display for OrDash<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.write_str("-"),
        }
    }
}
