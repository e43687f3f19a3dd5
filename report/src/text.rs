//! Numbers, times and other people's text, made fit to show.

use indicatif::HumanCount;
use whorl_schemas::span::{Minute, Span};

/// Whether a terminal or a browser would act on it, or let it reorder or hide the text around it.
pub fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// With each unprintable character spelt out, as in `\u{1b}`.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

/// [`printable`], cut to a length, and never blank.
pub fn shortened(text: &str, max_chars: usize) -> String {
    let shown = printable(text);
    match shown.char_indices().nth(max_chars) {
        _ if shown.is_empty() => "(empty)".into(),
        Some((end, _)) => format!("{}…", &shown[..end]),
        None => shown,
    }
}

/// "None" and "all" decide whether a block is safe, so rounding never claims them.
pub fn percent(share: f64) -> String {
    match (share * 100.0).round() {
        0.0 if share > 0.0 => "<1%".into(),
        100.0 if share < 1.0 => ">99%".into(),
        rounded => format!("{rounded}%"),
    }
}

/// What follows an AS number: its name if that is known, and whether it is a hosting provider's.
pub fn network_label(asn: u32, name: Option<&str>) -> String {
    let hosting = whorl_networks::is_hosting(asn, name).then_some("(hosting)");
    name.into_iter().chain(hosting).collect::<Vec<_>>().join(" ")
}

pub(crate) fn share(part: u64, whole: u64) -> String {
    percent(part as f64 / whole.max(1) as f64)
}

pub(crate) fn number(count: u64) -> String {
    HumanCount(count).to_string()
}

pub(crate) fn requests(count: u64) -> String {
    format!("{} request{}", number(count), if count == 1 { "" } else { "s" })
}

/// In UTC, by a pattern of `strftime`.
pub(crate) fn clock(minute: Minute, pattern: &str) -> String {
    jiff::Timestamp::from_second(60 * i64::from(minute.0)).unwrap_or_default().strftime(pattern).to_string()
}

pub(crate) fn period(span: Span) -> String {
    const DATED: &str = "%-d %b %Y, %H:%M";
    let is_one_day = span.oldest.0 / 1440 == span.newest.0 / 1440;
    let start = clock(span.oldest, DATED);
    if span.oldest == span.newest {
        return format!("{start} UTC");
    }
    format!("{start} to {} UTC", clock(span.newest, if is_one_day { "%H:%M" } else { DATED }))
}
