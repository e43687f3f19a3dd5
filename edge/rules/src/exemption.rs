//! The fields that are left out of the attack score.

use whorl_schemas::Request;

use crate::Rules;
use crate::expression::{Buffer, bare_host, hex_byte, normal_path, other_reading};

#[derive(Clone, Debug)]
pub(crate) struct Exemption {
    pub(crate) host: Option<String>,
    pub(crate) path: PathPattern,
    pub(crate) fields: Vec<ExemptField>,
}

/// In the normal form.
#[derive(Clone, Debug)]
pub(crate) enum PathPattern {
    Exact(String),
    Prefix(String),
}

/// As a verdict names it. The name is empty for a place that has none.
#[derive(Clone, Debug)]
pub(crate) struct ExemptField {
    pub(crate) place: &'static str,
    pub(crate) name: String,
}

impl Rules {
    /// Whether the value that a verdict would call by this place and name is to be left out of the attack score.
    #[doc(hidden)]
    pub fn exempts(&self, request: &Request<'_>, place: &str, name: &str) -> bool {
        let has_field = |it: &&Exemption| it.fields.iter().any(|field| field.place == place && field.name == name);
        self.exemptions.iter().filter(has_field).any(|it| it.covers(request))
    }
}

impl Exemption {
    fn covers(&self, request: &Request<'_>) -> bool {
        let is_host = |host: &str| request.host.is_some_and(|it| bare_host(it).eq_ignore_ascii_case(host));
        // As for a rule that allows, both readings of the path must match.
        let is_path = |path| self.path.matches(path) && other_reading(path).is_none_or(|it| self.path.matches(&it));
        self.host.as_deref().is_none_or(is_host) && request.path.is_some_and(|it| is_path(it) && !is_ambiguous(it))
    }
}

impl PathPattern {
    fn matches(&self, path: &str) -> bool {
        let path = normal_path(path);
        match self {
            Self::Exact(exact) => *exact == path,
            Self::Prefix(prefix) => path.starts_with(prefix),
        }
    }
}

/// Whether some origin may route the path elsewhere than its normal form says.
fn is_ambiguous(path: &str) -> bool {
    if !path.contains(|it: char| matches!(it, '%' | '.') || it.is_control()) {
        return false;
    }
    let decoded = decoded_once(path);
    // Lenient decoders take the overlong `%C0%AE` for a dot.
    let Ok(decoded) = str::from_utf8(&decoded) else { return true };
    decoded.contains(char::is_control)
        || decoded.split(['/', '\\']).any(is_dot_segment)
        || decoded.split('%').skip(1).any(completes_an_escape)
}

fn decoded_once(path: &str) -> Buffer {
    let mut pieces = path.split('%');
    let mut decoded = Buffer::from_slice(pieces.next().unwrap_or_default().as_bytes());
    for piece in pieces {
        let (byte, rest) = leading_hex_byte(piece).unwrap_or((b'%', piece));
        decoded.push(byte);
        decoded.extend_from_slice(rest.as_bytes());
    }
    decoded
}

/// With the text that follows it.
fn leading_hex_byte(text: &str) -> Option<(u8, &str)> {
    let &[high, low] = text.as_bytes().first_chunk()?;
    hex_byte(high, low).map(|byte| (byte, &text[2..]))
}

/// Java's servers drop what follows a semicolon, a second parser drops a query or fragment, and Windows drops spaces.
fn is_dot_segment(segment: &str) -> bool {
    let name = segment.split([';', '?', '#']).next().unwrap_or_default();
    name.contains('.') && name.chars().all(|it| matches!(it, '.' | '+') || it.is_whitespace())
}

/// IIS also has escapes such as `%u002E`.
fn completes_an_escape(after_percent: &str) -> bool {
    leading_hex_byte(after_percent.strip_prefix(['u', 'U']).unwrap_or(after_percent)).is_some()
}
