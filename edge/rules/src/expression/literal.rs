//! The values that an expression spells out.

use std::net::IpAddr;

use ipnet::IpNet;

use super::cursor::Cursor;
use super::uri::hex_byte;
use crate::mistake::{CURLY_QUOTES, Mistake};

#[derive(Clone)]
pub(super) struct Text {
    pub(super) at: usize,
    pub(super) bytes: Vec<u8>,
}

impl From<(usize, &[u8])> for Text {
    fn from((at, bytes): (usize, &[u8])) -> Self {
        Self { at, bytes: bytes.into() }
    }
}

pub(super) fn text(cursor: &mut Cursor<'_>) -> Result<Text, Mistake> {
    let at = cursor.at();
    let (written, is_raw) = string(cursor)?;
    if is_raw {
        return Ok(Text { at, bytes: written.into() });
    }
    let mut bytes = Vec::new();
    let mut rest = written.as_bytes();
    while !rest.is_empty() {
        let (byte, length) = match *rest {
            [b'\\', byte @ (b'"' | b'\\'), ..] => (Some(byte), 2),
            [b'\\', b'x', high, low, ..] => (hex_byte(high, low), 4),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                (Some((a & 7) << 6 | (b & 7) << 3 | c & 7), 4)
            }
            [b'\\', ..] => (None, 1),
            _ => (Some(rest[0]), 1),
        };
        let help = r#"the escapes are \", \\ and \xHH; in r"…" a backslash is itself"#;
        bytes.push(byte.ok_or_else(|| Mistake::new(at + 1 + written.len() - rest.len(), "unknown escape", help))?);
        rest = &rest[length..];
    }
    Ok(Text { at, bytes })
}

/// What is between a string's quotes, as written, and whether it is a raw string.
pub(super) fn string<'a>(cursor: &mut Cursor<'a>) -> Result<(&'a str, bool), Mistake> {
    let rest = cursor.rest();
    let hashes = rest.strip_prefix('r').map(|after| &after[..after.len() - after.trim_start_matches('#').len()]);
    let Some(body) = rest[hashes.map_or(0, |hashes| 1 + hashes.len())..].strip_prefix('"') else {
        return Err(cursor.expected("a string", "put it in double quotes"));
    };
    let closing = format!("\"{}", hashes.unwrap_or_default());
    let mut is_escaped = false;
    let length = match hashes {
        Some(_) => body.find(&closing),
        None => body.bytes().position(|byte| {
            let closes = byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            closes
        }),
    };
    let opening = rest.len() - body.len();
    let length = length.ok_or_else(|| match body.find(CURLY_QUOTES) {
        Some(quote) => Mistake::curly_quote(cursor.at() + opening + quote),
        None => Mistake::new(cursor.at(), "this string is never closed", format!("end it with {closing}")),
    })?;
    cursor.advance(opening + length + closing.len());
    Ok((&body[..length], hashes.is_some()))
}

pub(super) fn number(cursor: &mut Cursor<'_>) -> Result<f64, Mistake> {
    bare(cursor, "a number", "write one such as 30 or 0.5, without quotes", decimal)
}

pub(super) fn number_range(cursor: &mut Cursor<'_>) -> Result<(f64, f64), Mistake> {
    bare(cursor, "a number or a range", "write {1 5 20..29}, with the lower end first", |text| range(text, decimal))
}

pub(super) fn address(cursor: &mut Cursor<'_>) -> Result<(IpAddr, IpAddr), Mistake> {
    let help = "write one without quotes; for a network, write ip.src in {192.0.2.0/24}";
    bare(cursor, "an address", help, |text| canonical(text).map(|address| (address, address)))
}

pub(super) fn address_range(cursor: &mut Cursor<'_>) -> Result<(IpAddr, IpAddr), Mistake> {
    let help = "write {192.0.2.1 192.0.2.8..192.0.2.20 2001:db8::/32}, without quotes";
    bare(cursor, "an address, a network or a range", help, address_ends)
}

/// The first and the last address of an address, a network or a range.
pub(crate) fn address_ends(text: &str) -> Option<(IpAddr, IpAddr)> {
    let ends = match text.parse::<IpNet>() {
        Ok(net) if net.network().to_canonical().is_ipv4() => {
            (net.network().to_canonical(), net.broadcast().to_canonical())
        }
        Ok(net) => (net.network(), net.broadcast()),
        Err(_) => range(text, canonical)?,
    };
    (ends.0.is_ipv4() == ends.1.is_ipv4()).then_some(ends)
}

/// Numbers or addresses, in braces or in a named list.
pub(super) fn bare_set<T>(
    cursor: &mut Cursor<'_>,
    item: impl Fn(&mut Cursor<'_>) -> Result<T, Mistake>,
) -> Result<Vec<T>, Mistake> {
    let Some(lists) = cursor.lists.filter(|_| cursor.eat("$")) else { return set(cursor, item) };
    lists.items(cursor, |text| {
        let mut inside = Cursor::new(text);
        item(&mut inside).ok().filter(|_| inside.rest().is_empty())
    })
}

pub(super) fn text_set(cursor: &mut Cursor<'_>) -> Result<Vec<Text>, Mistake> {
    let Some(lists) = cursor.lists.filter(|_| cursor.eat("$")) else { return set(cursor, text) };
    let at = cursor.at();
    lists.items(cursor, |text| Some(Text { at, bytes: text.into() }))
}

fn set<T>(cursor: &mut Cursor<'_>, item: impl Fn(&mut Cursor<'_>) -> Result<T, Mistake>) -> Result<Vec<T>, Mistake> {
    cursor.expect("{", "put the values between braces, with spaces between them")?;
    let mut items = Vec::new();
    while !cursor.eat("}") {
        if cursor.rest().is_empty() {
            return Err(cursor.expected("`}`", "close the set"));
        }
        items.push(item(cursor)?);
        cursor.eat(",");
    }
    Ok(items)
}

fn bare<T>(cursor: &mut Cursor<'_>, what: &str, help: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, Mistake> {
    let text = cursor.bare_value();
    let value = parse(text).ok_or_else(|| cursor.expected(what, help))?;
    cursor.advance(text.len());
    Ok(value)
}

fn range<T: PartialOrd>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Option<(T, T)> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    Some((parse(low)?, parse(high)?)).filter(|(low, high)| low <= high)
}

fn decimal(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

fn canonical(text: &str) -> Option<IpAddr> {
    text.parse().ok().map(|address: IpAddr| address.to_canonical())
}
