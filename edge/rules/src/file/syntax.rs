//! Where in the TOML a mistake is, and what probably led to it.

use crate::mistake::{CURLY_QUOTES, Mistake, Mistakes};

/// The text of a file, however it was saved.
pub fn decode(file: &[u8]) -> Result<String, Mistakes> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(file);
    let text = text.replace("\r\n", "\n");
    if is_malformed {
        let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        return Err(Mistakes::new(&text, vec![Mistake::new(at, "this is not UTF-8", "save the file as UTF-8")]));
    }
    Ok(text)
}

/// `help` is given the line, if no stray character explains the error.
pub fn explain(text: &str, error: &toml::de::Error, help: impl FnOnce(&str) -> &'static str) -> Mistake {
    let at = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
    let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    let value = line.split_once('=').map_or("", |(_, value)| value.trim());
    let is_quoted = |quote| value.len() > 1 && value.starts_with(quote) && value.ends_with(quote);
    if let Some(quote) = line.find(CURLY_QUOTES).filter(|_| !is_quoted('"') && !is_quoted('\'')) {
        return Mistake::curly_quote(start + quote);
    }
    let is_invisible = |char: char| !char.is_ascii() && char.is_whitespace() || matches!(char, '\u{200b}' | '\u{feff}');
    if let Some(space) = line.find(is_invisible) {
        let cause = "a no-break or invisible space, as web pages make them";
        return Mistake::new(start + space, cause, "delete it, or type a plain space in its place");
    }
    Mistake::new(at, error.message(), help(line))
}

pub(super) fn help_with_rules(error: &toml::de::Error, line: &str) -> &'static str {
    if error.message().contains("duplicate") {
        "give each key once, and start each rule with a line `[[rule]]`"
    } else if line.trim_start().starts_with("when") {
        "put the expression in single quotes, or between ''' and ''' if it has one or spans lines"
    } else {
        "a rules file is TOML, with lines such as name = \"bots\"; see docs/rules.md"
    }
}

/// Where in a valid TOML string, as `written` with its quotes, a byte of its value comes from.
pub(super) fn offset_as_written(written: &str, offset_in_value: usize) -> usize {
    let is_multiline = written.starts_with("'''") || written.starts_with("\"\"\"");
    let has_escapes = written.starts_with('"');
    let mut at = if is_multiline { 3 + usize::from(written[3..].starts_with('\n')) } else { 1 };
    let mut produced = 0;
    while let Some(rest) = written.get(at..).filter(|rest| !rest.is_empty()) {
        let coded = |digits: usize| {
            let code = rest.get(2..2 + digits).and_then(|hex| u32::from_str_radix(hex, 16).ok());
            (2 + digits, code.and_then(char::from_u32).map_or(1, char::len_utf8))
        };
        let (read, made) = match (has_escapes, rest.as_bytes()) {
            (true, [b'\\', b'x', ..]) => coded(2),
            (true, [b'\\', b'u', ..]) => coded(4),
            (true, [b'\\', b'U', ..]) => coded(8),
            (true, [b'\\', b' ' | b'\t' | b'\n', ..]) => (rest.len() - rest[1..].trim_ascii_start().len(), 0),
            (true, [b'\\', ..]) => (2, 1),
            _ => (rest.ceil_char_boundary(1), rest.ceil_char_boundary(1)),
        };
        produced += made;
        if produced > offset_in_value {
            break;
        }
        at += read;
    }
    at
}
