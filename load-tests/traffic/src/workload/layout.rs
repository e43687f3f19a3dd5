//! The workload as other programs would log it.

use std::io::{self, Write};

use super::{Drawn, Workload};
use crate::Request;

/// A log's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Whorl's events.
    Own,
    /// nginx's stock format, which has no JA4 and says nothing of the cache.
    Combined,
    /// Cloudflare's Logpush, with its default fields and those that Whorl reads.
    Cloudflare,
}

impl Workload {
    /// Writes a line for each request. In other layouts than Whorl's own, a fifth of the targets have a query.
    pub fn write(&self, layout: Layout, out: &mut impl Write) -> io::Result<()> {
        let mut stream = self.stream();
        let mut line = Vec::new();
        let mut number = 0;
        while let Some(drawn) = stream.draw() {
            line.clear();
            match layout {
                Layout::Own => Request::from(drawn).write_line(&mut line),
                Layout::Combined => combined(&drawn, number, &mut line)?,
                Layout::Cloudflare => cloudflare(&drawn, number, &mut line)?,
            }
            out.write_all(&line)?;
            number += 1;
        }
        Ok(())
    }
}

fn combined(drawn: &Drawn<'_>, number: u64, line: &mut Vec<u8>) -> io::Result<()> {
    let Drawn { ip, method, path, protocol, status, ua, .. } = drawn;
    let time = time_of(drawn)?.strftime("%d/%b/%Y:%H:%M:%S +0000");
    let query = query(number, "&");
    let bytes = size(number);
    let referer = referer(drawn).unwrap_or("-");
    writeln!(line, r#"{ip} - - [{time}] "{method} {path}{query} {protocol}" {status} {bytes} "{referer}" "{ua}""#)
}

fn cloudflare(drawn: &Drawn<'_>, number: u64, line: &mut Vec<u8>) -> io::Result<()> {
    let Drawn { ip, ja4, method, path, protocol, status, ua, .. } = drawn;
    let time = time_of(drawn)?;
    let source = if drawn.heuristic { "Heuristics" } else { "Machine Learning" };
    let cache = if drawn.cacheable { "hit" } else { "dynamic" };
    // Go's JSON escapes an ampersand.
    let query = query(number, r"\u0026");
    let bytes = size(number);
    let referer = referer(drawn).unwrap_or_default();
    write!(line, r#"{{"BotScoreSrc":"{source}","CacheCacheStatus":"{cache}","ClientASN":64496,"ClientCountry":"nl","#)?;
    write!(line, r#""ClientIP":"{ip}","ClientRequestHost":"shop.example","ClientRequestMethod":"{method}","#)?;
    write!(line, r#""ClientRequestProtocol":"{protocol}","ClientRequestReferer":"{referer}","#)?;
    write!(line, r#""ClientRequestURI":"{path}{query}","ClientRequestUserAgent":"{ua}","EdgeEndTimestamp":"{time}","#)?;
    write!(line, r#""EdgeResponseBytes":{bytes},"EdgeResponseStatus":{status},"EdgeStartTimestamp":"{time}","#)?;
    writeln!(line, r#""JA4":"{ja4}","RayID":"{number:016x}"}}"#)
}

fn time_of(drawn: &Drawn<'_>) -> io::Result<jiff::Timestamp> {
    jiff::Timestamp::from_second(drawn.ts).map_err(io::Error::other)
}

fn query(number: u64, ampersand: &str) -> String {
    if number.is_multiple_of(5) { format!("?page={}{ampersand}sort=price", number % 97) } else { String::new() }
}

fn size(number: u64) -> u64 {
    number * 7919 % 50_000
}

fn referer(drawn: &Drawn<'_>) -> Option<&'static str> {
    drawn.ua.starts_with("Mozilla/").then_some("https://shop.example/products")
}
