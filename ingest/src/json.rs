//! Where records start and end: JSON one a line, in an array, pretty-printed or run together, and lines of text.

use memchr::{memchr, memrchr};
use serde::de::IgnoredAny;

use crate::value::Value;

const MAX_DEPTH: u32 = 128;

/// Parses a bad record alone, so that the cause is not one that the next line happened to give.
pub(crate) fn explain(record: &str) -> String {
    let is_object = record.starts_with('{');
    match serde_json::from_str::<Value>(record) {
        Err(_) if is_object && is_too_deep(record.as_bytes()) => format!("it is nested over {MAX_DEPTH} deep"),
        Err(error) if is_object && error.is_eof() => "the JSON object is cut off".into(),
        Err(error) if is_object => {
            let message = error.to_string();
            format!("not valid JSON: {}", message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
        }
        _ => "not a JSON object".into(),
    }
}

/// How many bytes at the start of `bytes` are whole records, good or bad, whatever may follow.
pub(crate) fn whole_records(bytes: &[u8]) -> usize {
    // No valid JSON has `}` and `{` with only a line break between them, so that is a safe place to start.
    let after_object = |newline: &usize| bytes[..*newline].trim_ascii_end().ends_with(b"}");
    let mut braces = memchr::memrchr_iter(b'{', bytes).peekable();
    let mut position = match braces.peek() {
        // Only an object goes on past its line.
        None => memrchr(b'\n', bytes),
        Some(_) => braces.filter_map(|brace| brace.checked_sub(1)).filter(|at| bytes[*at] == b'\n').find(after_object),
    }
    .unwrap_or(0);
    while let Some(start) = next_start(bytes, position) {
        let (start, end) = match start {
            Start::Line(start) => (start, end_of_line(bytes, start)),
            Start::Value(start) => (start, end_of_value(bytes, start)),
        };
        match end {
            Some(end) => position = end,
            // Whether a record starts its line matters to `end_of_bad_record`, so its indentation stays with it.
            None => return memrchr(b'\n', &bytes[position..start]).map_or(position, |newline| position + newline + 1),
        }
    }
    memrchr(b'\n', &bytes[position..]).map_or(position, |newline| position + newline + 1)
}

fn end_of_value(bytes: &[u8], start: usize) -> Option<usize> {
    let mut records = serde_json::Deserializer::from_slice(&bytes[start..]).into_iter::<IgnoredAny>();
    match if bytes[start] == b'{' && !is_too_deep(&bytes[start..]) { records.next() } else { None } {
        Some(Ok(_)) => Some(start + records.byte_offset()),
        Some(Err(error)) if error.is_eof() => None,
        _ => end_of_bad_record(bytes, start),
    }
}

/// Without this limit, each of many unclosed records would be followed to the end of the block.
fn is_too_deep(bytes: &[u8]) -> bool {
    let mut depth = 0;
    let mut in_string = false;
    let mut bytes = bytes.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'\n', true) => break,
            (b'{' | b'[', false) if depth == MAX_DEPTH => return true,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) if depth <= 1 => break,
            (b'}' | b']', false) => depth -= 1,
            _ => {}
        }
    }
    false
}

/// Where a record starts.
pub(crate) enum Start {
    /// JSON, good or bad.
    Value(usize),
    /// A line of text.
    Line(usize),
}

/// Passes over white space, the punctuation of an array of records, the byte-order marks of joined files, and holes.
#[inline]
pub(crate) fn next_start(bytes: &[u8], mut position: usize) -> Option<Start> {
    if bytes.get(position..)?.starts_with(b"\n{") {
        return Some(Start::Value(position + 1));
    }
    let mut line = (position == 0 || bytes[position - 1] == b'\n').then_some(position);
    loop {
        let (length, starts_line) = match bytes.get(position..)? {
            [] => return None,
            [b'{', ..] => return Some(Start::Value(position)),
            [b'\n' | 0, ..] => (1, true),
            [0xef, 0xbb, 0xbf, ..] => (3, line.is_some()),
            [b' ' | b'\t' | b'\r', ..] => (1, line == Some(position)),
            // A line of text may start with a time in brackets.
            [b'[', b'0'..=b'9' | b'A'..=b'Z' | b':', ..] if line == Some(position) => {
                return Some(Start::Line(position));
            }
            [b',' | b'[' | b']', ..] => (1, false),
            _ if line == Some(position) => return Some(Start::Line(position)),
            _ => return Some(Start::Value(position)),
        };
        position += length;
        if starts_line {
            line = Some(position);
        }
    }
}

pub(crate) fn starts_with_object(bytes: &[u8]) -> bool {
    matches!(next_start(bytes, 0), Some(Start::Value(start)) if bytes[start] == b'{')
}

/// Where the object starts in a line such as `Jan  1 12:00:00 host haproxy[7]: {"ja4": …}`.
pub(crate) fn after_prefix(line: &[u8]) -> Option<usize> {
    let start = memchr::memchr2(b'{', b'"', line)?;
    let is_object = line[start] == b'{' && line[start + 1..].trim_ascii_start().starts_with(b"\"");
    (is_object && matches!(line[..start], [.., b' ' | b'>' | b':'])).then_some(start)
}

pub(crate) fn end_of_line(bytes: &[u8], start: usize) -> Option<usize> {
    memchr(b'\n', &bytes[start..]).map(|length| start + length)
}

/// Where a line ends, or a run of NUL bytes starts in it. Truncation or a crash leaves one, and the next record follows it
/// directly.
#[inline]
pub(crate) fn end_of_line_or_hole(bytes: &[u8], start: usize) -> usize {
    let mut stops = memchr::memchr2_iter(b'\n', 0, &bytes[start..]).map(|length| start + length);
    stops.find(|at| bytes[*at] == b'\n' || bytes.get(at + 1) == Some(&0)).unwrap_or(bytes.len())
}

pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

/// Where to go on after a record that cannot be parsed, so that it costs no good one. `None` if that is not in sight.
pub(crate) fn end_of_bad_record(bytes: &[u8], start: usize) -> Option<usize> {
    let indentation = bytes[..start].iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    let starts_line = matches!(bytes[..start - indentation].last(), None | Some(b'\n'));
    let mut position = start;
    let mut end = loop {
        position += 1 + memchr::memchr3(b'\n', b'{', 0, bytes.get(position + 1..)?)?;
        if bytes[position] == 0 {
            return Some(position);
        }
        if bytes[position] == b'\n' {
            break position;
        }
        let before = bytes[start..position].trim_ascii_end();
        if before.ends_with(b"}") || !starts_line && before.ends_with(b",") {
            return Some(position);
        }
    };
    // A pretty-printed record goes on for as long as its lines are indented further, and through its closing brace.
    while bytes[start..].starts_with(b"{\n") || bytes[start..].starts_with(b"{\r\n") {
        let line = &bytes[end + 1..];
        let depth = line.iter().position(|byte| !matches!(byte, b' ' | b'\t'))?;
        if depth <= indentation {
            return Some(if line[depth] == b'}' { end + depth + 2 } else { end });
        }
        end += 1 + memchr(b'\n', line)?;
    }
    Some(end)
}
