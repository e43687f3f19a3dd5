//! Writing a ClientHello, and a plain computation of its JA4 that shares nothing with the recipes.

use std::process::Command;

use crate::harness::run;

pub(super) fn codes(list: &[u16]) -> Vec<u8> {
    list.iter().flat_map(|code| code.to_be_bytes()).collect()
}

/// `bytes` after their length, in `width` bytes.
pub(super) fn vector(width: usize, bytes: &[u8]) -> Vec<u8> {
    [&bytes.len().to_be_bytes()[size_of::<usize>() - width..], bytes].concat()
}

pub(super) fn message(version: u16, ciphers: &[u16], extensions: &[(u16, Vec<u8>)]) -> Vec<u8> {
    let mut body =
        [codes(&[version]), vec![7; 32], vector(1, &[9; 32]), vector(2, &codes(ciphers)), vector(1, &[0])].concat();
    if !extensions.is_empty() {
        let block: Vec<u8> =
            extensions.iter().flat_map(|(kind, body)| [codes(&[*kind]), vector(2, body)].concat()).collect();
        body.extend(vector(2, &block));
    }
    [vec![1], vector(3, &body)].concat()
}

pub(super) fn records(message: &[u8], bytes_per_record: usize) -> Vec<u8> {
    message.chunks(bytes_per_record).flat_map(|fragment| [vec![22, 3, 1], vector(2, fragment)].concat()).collect()
}

fn take<'a>(bytes: &mut &'a [u8], length: usize) -> &'a [u8] {
    bytes.split_off(..length).unwrap()
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, byte| number << 8 | usize::from(*byte))
}

fn take_vector<'a>(bytes: &mut &'a [u8], width: usize) -> &'a [u8] {
    let length = number(take(bytes, width));
    take(bytes, length)
}

fn hex_without_grease(codes: &[u8]) -> Vec<String> {
    let is_grease = |code: &usize| (0..16).any(|step| *code == 0x0a0a + step * 0x1010);
    codes.chunks(2).map(number).filter(|code| !is_grease(code)).map(|code| format!("{code:04x}")).collect()
}

fn hash(text: &str) -> String {
    if text.is_empty() { "0".repeat(12) } else { run(Command::new("sha256sum"), text.as_bytes()).stdout[..12].into() }
}

/// The JA4 of a connection that began with `wire`.
pub(super) fn ja4(mut wire: &[u8]) -> String {
    let mut message = Vec::new();
    while message.len() < 4 || message.len() < 4 + number(&message[1..4]) {
        take(&mut wire, 3);
        message.extend(take_vector(&mut wire, 2));
    }
    let body = &mut take_vector(&mut &message[1..], 3);
    let own_version = hex_without_grease(take(body, 2));
    take(body, 32);
    take_vector(body, 1);
    let mut ciphers = hex_without_grease(take_vector(body, 2));
    take_vector(body, 1);

    let mut block = if body.is_empty() { &[][..] } else { take_vector(body, 2) };
    let mut extensions = Vec::new();
    while !block.is_empty() {
        let (kind, body) = (hex_without_grease(take(&mut block, 2)).pop(), take_vector(&mut block, 2));
        extensions.extend(kind.map(|kind| (kind, body)));
    }
    let find = |wanted: &str| extensions.iter().find(|(kind, _)| kind == wanted).map(|(_, body)| *body);

    let versions = find("002b").map_or(own_version, |body| hex_without_grease(&body[1..]));
    let names = [("0304", "13"), ("0303", "12"), ("0302", "11"), ("0301", "10"), ("0300", "s3"), ("0002", "s2")];
    let version = names.iter().find(|(code, _)| code == versions.iter().max().unwrap()).map_or("00", |(_, name)| name);
    let sni = if find("0000").is_some() { 'd' } else { 'i' };
    let alpn = find("0010").map_or("00".into(), |body| {
        let name = take_vector(&mut &body[2..], 1);
        let ends = [name[0], name[name.len() - 1]];
        let hex = format!("{:04x}", number(&ends));
        match ends.iter().all(u8::is_ascii_alphanumeric) {
            true => String::from_utf8(ends.into()).unwrap(),
            false => [&hex[..1], &hex[3..]].concat(),
        }
    });

    let mut kinds: Vec<&str> = extensions.iter().map(|(kind, _)| kind.as_str()).collect();
    kinds.retain(|kind| !["0000", "0010"].contains(kind));
    kinds.sort();
    ciphers.sort();
    let algorithms = find("000d").map_or(Vec::new(), |body| hex_without_grease(&body[2..])).join(",");
    let tail = if algorithms.is_empty() { kinds.join(",") } else { format!("{}_{algorithms}", kinds.join(",")) };
    let counts = format!("{:02}{:02}", ciphers.len().min(99), extensions.len().min(99));
    format!("t{version}{sni}{counts}{alpn}_{}_{}", hash(&ciphers.join(",")), hash(&tail))
}
