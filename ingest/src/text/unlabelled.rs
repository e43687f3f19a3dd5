//! Values that a line holds without saying what they are.

use super::unescape;
use crate::formats::{Name, Names, Record};
use crate::value::Value;

/// What follows a well-known format: words, quoted or not, `name=value` pairs, and a JA4 after `ja4:`.
pub(super) fn appended<'a>(mut text: &'a str, names: &Names, record: &mut Record<'a>) {
    const MARKS: [char; 10] = ['"', '\'', '[', ']', '{', '}', '(', ')', ',', ';'];
    let mut words = Vec::new();
    let mut forwarded_for = None;
    while !text.trim_ascii_start().is_empty() {
        text = text.trim_ascii_start();
        let pair = || text.split_once('=').filter(|(label, _)| !label.contains([' ', '\t', '"']));
        let label = after_ja4_label(text.trim_start_matches(['[', '('])).or_else(pair);
        let value = label.map_or(text, |(_, value)| value);
        let (word, rest) = match value.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => value.split_once([' ', '\t']).unwrap_or((value, "")),
        };
        text = rest;
        // In the format that NGINX Amplify asks for, `ua` is the upstream's address.
        let label = label.map(|(label, _)| label).filter(|label| *label != "ua" || !is_upstream(word));
        let bare = word.trim_matches(MARKS);
        match label.and_then(|label| names.find(label)) {
            Some(name) if label.is_some_and(is_ja4_label) => record.push((name, Value::Text(bare.into()))),
            Some(name) => record.push((name, Value::Text(unescape(word, b'\\')))),
            None if is_forwarded_for(word) => forwarded_for = forwarded_for.or(Some(word)),
            // A label inside quotes may be a header's text, so it only outranks the words before it.
            None if let Some((_, ja4)) = after_ja4_label(bare) => words = vec![ja4.trim_matches(MARKS)],
            None => words.push(bare),
        }
    }
    push(record, names, "forwarded_for", forwarded_for);
    // Under the name that ranks last, so that a labelled one wins.
    push(record, names, "tls.client.ja4", likeliest_ja4(words.into_iter()));
}

/// The label that `text` starts with, as in `ja4=` or `X-JA4: `, and what follows it.
fn after_ja4_label(text: &str) -> Option<(&str, &str)> {
    let length = text.find(|letter: char| !letter.is_ascii_alphanumeric() && !"_-".contains(letter))?;
    let (label, rest) = text.split_at(length);
    let value = rest.strip_prefix(": ").or_else(|| rest.strip_prefix([':', '=']))?;
    is_ja4_label(label).then_some((label, value))
}

fn is_ja4_label(label: &str) -> bool {
    label.as_bytes().last_chunk::<3>().is_some_and(|end| end.eq_ignore_ascii_case(b"ja4"))
}

fn is_upstream(text: &str) -> bool {
    let first = text.split([',', ' ']).next().unwrap_or_default();
    first == "-" || first.starts_with("unix:") || first.parse::<std::net::SocketAddr>().is_ok()
}

/// HAProxy's captured request headers. Unless `labels` name them all, the JA4 and the agent are known by their shapes.
pub(super) fn captured<'a>(text: &'a str, names: &Names, labels: &[Option<Name>], record: &mut Record<'a>) {
    let Some((captures, _)) = text.strip_prefix('{').and_then(|text| text.split_once('}')) else { return };
    let captures = captures.split('|');
    if labels.len() == captures.clone().count() {
        let named = labels.iter().zip(captures).filter_map(|(name, text)| Some(((*name)?, text)));
        return record.extend(named.map(|(name, text)| (name, Value::Text(unescape(text, b'#')))));
    }
    push(record, names, "txn.fingerprint_ja4", likeliest_ja4(captures.clone()));
    push(record, names, "forwarded_for", captures.clone().find(|text| is_forwarded_for(text)));
    if let Some((name, agent)) = names.find("user_agent").zip(captures.clone().find(|text| is_product(text))) {
        record.push((name, Value::Text(unescape(agent, b'#'))));
    }
}

/// In JSON, HAProxy's `%hr` is one text.
pub(crate) fn add_captures(record: &mut Record<'_>, names: &Names, labels: &[Option<Name>]) {
    let name = names.find_normal("capturedrequestheaders");
    if let Some(text) = record.iter().find(|(other, _)| Some(*other) == name).and_then(|(_, value)| value.as_text()) {
        let text = text.to_owned();
        let mut found = Record::new();
        captured(&text, names, labels, &mut found);
        record.extend(found.into_iter().map(|(name, value)| (name, Value::Text(value.to_string().into()))));
    }
}

fn push<'a>(record: &mut Record<'a>, names: &Names, name: &str, text: Option<&'a str>) {
    record.extend(text.and_then(|text| Some((names.find(name)?, Value::Text(text.into())))));
}

/// Only the last entry is a proxy's; the client writes the others. An upstream's address has a port.
fn is_forwarded_for(text: &str) -> bool {
    text.rsplit(',').next().is_some_and(|last| last.trim_ascii().parse::<std::net::IpAddr>().is_ok())
}

/// Such as `curl/8.5.0`, and unlike a host, a URL or a media type.
fn is_product(text: &str) -> bool {
    text.split_once('/').is_some_and(|(product, version)| {
        text.starts_with(|letter: char| letter.is_ascii_alphabetic())
            && !product.contains([':', '_'])
            && !["application", "audio", "video"].contains(&product)
            && version.starts_with(|letter: char| letter.is_ascii_digit())
    })
}

/// A malformed or empty one is taken too, so that it is reported as that. A JA3 is not: a request's id looks the same.
fn likeliest_ja4<'a>(words: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |word: &str| match word.as_bytes() {
        _ if word.parse::<whorl_schemas::Ja4>().is_ok() => 3,
        [b't' | b'q' | b'd', _, b'0'..=b'9', b'd' | b'i', b'0'..=b'9', ..] => 2,
        b"" | b"-" => 1,
        _ => 0,
    };
    words.filter(|word| likeness(word) > 0).max_by_key(|word| likeness(word))
}

pub(crate) fn holds_ja4(line: &[u8]) -> bool {
    let words = line.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    words.filter_map(|word| str::from_utf8(word).ok()).any(|word| word.parse::<whorl_schemas::Ja4>().is_ok())
}
