//! One line of a list, as people publish and save them.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use crate::expression::address_ends;

const COMMENT_MARKS: [&str; 3] = ["#", ";", "//"];

/// A first line whose first column has one of these words is a heading.
const HEADINGS: &str = "ip ips ipv4 ipv6 ipaddress addr address addresses network networks cidr prefix range subnet \
                        start asn asnum number host hostname domain ja3 ja4 country value item";

/// A line that is neither blank nor a comment.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    /// From 1.
    pub(super) number: usize,
    pub(super) text: &'a str,
}

pub(super) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> + Clone {
    let ending = if text.contains('\n') { '\n' } else { '\r' };
    // Files that were joined have a byte order mark in the middle.
    let trimmed = text.split(ending).map(|line| line.trim_start_matches('\u{feff}').trim());
    let all = trimmed.zip(1..).map(|(text, number)| Line { number, text });
    all.filter(|line| !line.text.trim_matches(',').is_empty() && !starts_comment(line.text))
}

impl<'a> Line<'a> {
    pub(super) fn is_heading(self) -> bool {
        let column = self.as_text();
        let is_heading = |word: &str| HEADINGS.split(' ').any(|known| known.eq_ignore_ascii_case(word));
        let first = column.split([',', ';']).next().unwrap_or_default();
        first.starts_with(char::is_alphabetic) && !first.contains('.') && first.split([' ', '_']).any(is_heading)
    }

    /// The first and the last address of the address, network or range that the line starts with.
    pub(super) fn as_addresses(self) -> Option<(IpAddr, IpAddr)> {
        let (first, rest) = token(self.text);
        if let Some((low, high)) = first.split_once('-') {
            return range(low, if high.is_empty() { token(rest).0 } else { high });
        }
        let ends = address_ends(first).or_else(|| without_port(first))?;
        if let Some(after) = ["-", "..", "–"].into_iter().find_map(|dash| rest.strip_prefix(dash))
            && let second = token(after.trim_start()).0
            && second.contains(['.', ':'])
            && second.chars().all(|char| char.is_ascii_hexdigit() || matches!(char, '.' | ':'))
        {
            return range(first, second);
        }
        let second = token(rest.strip_prefix(',').unwrap_or(rest).trim_start()).0;
        match address_ends(second) {
            None => Some(ends),
            // Two columns are a range only if they span one network. Otherwise they may as well be two items.
            Some(_) => range(first, second).filter(|ends| is_one_network(*ends)),
        }
    }

    /// `64500`, `AS64500` or `64500..64510`.
    pub(super) fn as_numbers(self) -> Option<(f64, f64)> {
        let (first, _) = token(self.text);
        let (low, high) = first.split_once("..").or(first.split_once('-')).unwrap_or((first, first));
        let number = |text: &str| {
            let digits = ["AS", "as"].into_iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
            digits.parse::<u32>().ok().map(f64::from)
        };
        Some((number(low)?, number(high)?)).filter(|(low, high)| low <= high)
    }

    /// Agents and URLs hold commas and comment marks. So a comment must follow a space, and a comma ends only a
    /// first column that has no space.
    pub(super) fn as_text(self) -> &'a str {
        if let Some((inside, _)) = quoted(self.text) {
            return inside;
        }
        let column = self.text.split('\t').next().unwrap_or_default();
        let comment = column.match_indices(' ').find(|(at, _)| starts_comment(&column[at + 1..]));
        let text = comment.map_or(column, |(at, _)| &column[..at]).trim_end();
        text.split_once(',').map(|(first, _)| first).filter(|first| !first.contains(' ')).unwrap_or(text)
    }
}

fn starts_comment(text: &str) -> bool {
    COMMENT_MARKS.iter().any(|mark| text.starts_with(mark))
}

/// What is inside the quotes that the text starts with, and what follows them.
fn quoted(text: &str) -> Option<(&str, &str)> {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.split_once(quote))
}

/// The address or number that the text starts with, and the rest.
fn token(text: &str) -> (&str, &str) {
    let (token, rest) = quoted(text).unwrap_or_else(|| {
        let end = text.find(|char: char| char.is_whitespace() || matches!(char, ',' | ';' | '#' | '|'));
        let token = &text[..end.unwrap_or(text.len())];
        text.split_at(token.as_bytes().windows(2).position(|pair| pair == b"//").unwrap_or(token.len()))
    });
    (token.trim(), rest.trim_start())
}

fn range(low: &str, high: &str) -> Option<(IpAddr, IpAddr)> {
    let low = low.trim().parse::<IpAddr>().ok()?.to_canonical();
    let high = high.trim().parse::<IpAddr>().ok()?.to_canonical();
    (low <= high && low.is_ipv4() == high.is_ipv4()).then_some((low, high))
}

/// Lists of proxies give each one's port.
fn without_port(text: &str) -> Option<(IpAddr, IpAddr)> {
    let address = text.parse::<SocketAddr>().ok()?.ip().to_canonical();
    Some((address, address))
}

fn is_one_network((low, high): (IpAddr, IpAddr)) -> bool {
    let mut networks = (0..=128).filter_map(|length| IpNet::new(low, length).ok());
    networks.any(|network| network.network() == low && network.broadcast() == high)
}
