//! How logs that have no quotes write the spaces in a header.

use serde::Deserialize;

use super::unescape;
use crate::fields::Field;
use crate::formats::Slot;
use crate::value::Value;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Encoding {
    /// CloudFront's `%20`.
    Percent,
    /// IIS's `+`.
    Plus,
}

impl Encoding {
    pub(crate) fn decode(self, slots: &mut [Value<'_>; Slot::COUNT]) {
        for slot in [Field::Ua as usize, Slot::FORWARDED_FOR.0] {
            // A value with a space has been decoded on its way here.
            if let Some(text) = slots[slot].as_text().filter(|text| !text.contains(' ')) {
                let plain = if self == Self::Percent { without_percents(text) } else { without_pluses(text) };
                slots[slot] = Value::Text(plain.into());
            }
        }
        // These keep the escapes that the client wrote, whose `%` the log has escaped again.
        for slot in [Field::Path as usize, Slot::QUERY.0] {
            if let Some(text) = slots[slot].as_text().filter(|text| self == Self::Percent && text.contains("%25")) {
                slots[slot] = Value::Text(text.replace("%25", "%").into());
            }
        }
    }
}

/// Older logs have a space as `%2520`.
fn without_percents(text: &str) -> String {
    let once = unescape(text, b'%');
    if once.contains("%20") && !once.contains(' ') { unescape(&once, b'%').into() } else { once.into() }
}

/// A real `+` is written as a space is. Crawlers put one before their address, after a space or a bracket.
fn without_pluses(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for letter in text.chars() {
        plain.push(if letter == '+' && !plain.ends_with([' ', '(']) { ' ' } else { letter });
    }
    plain
}
