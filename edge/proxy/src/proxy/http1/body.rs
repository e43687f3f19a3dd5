//! Where a body ends, and the chunked coding. No I/O.

use std::io::{self, Write};

use super::head::{HeadEnd, parse_fields, write_field};
use crate::proxy::fields::Fields;
use crate::proxy::wire::Input;

const MAX_SIZE_LINE_BYTES: usize = 4096;
const MAX_TRAILER_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::proxy) enum Framing {
    Length(u64),
    Chunked,
    UntilClose,
}

pub(in crate::proxy) struct BodyDecoder {
    state: State,
}

enum State {
    Length {
        left: u64,
    },
    UntilClose,
    ChunkSize,
    ChunkData {
        left: u64,
    },
    ChunkEnd,
    /// From the line break of the last chunk's size on.
    Trailers(HeadEnd),
}

impl Framing {
    /// `None` if the lengths differ, or a transfer coding is not `chunked` alone.
    pub(super) fn of(fields: &Fields) -> Option<Self> {
        let mut codings = fields.items("transfer-encoding");
        if let Some(coding) = codings.next() {
            return (coding.eq_ignore_ascii_case("chunked") && codings.next().is_none()).then_some(Self::Chunked);
        }
        let mut lengths = fields.items("content-length");
        let Some(length) = lengths.next() else { return Some(Self::UntilClose) };
        let is_sound = length.bytes().all(|byte| byte.is_ascii_digit()) && lengths.all(|other| other == length);
        length.parse().ok().filter(|_| is_sound).map(Self::Length)
    }

    pub(in crate::proxy) fn length(self) -> Option<u64> {
        if let Self::Length(length) = self { Some(length) } else { None }
    }
}

impl BodyDecoder {
    pub(in crate::proxy) fn new(framing: Framing) -> Self {
        let state = match framing {
            Framing::Length(left) => State::Length { left },
            Framing::Chunked => State::ChunkSize,
            Framing::UntilClose => State::UntilClose,
        };
        Self { state }
    }

    /// If the head has said.
    pub(super) fn unread_bytes(&self) -> Option<u64> {
        if let State::Length { left } = self.state { Some(left) } else { None }
    }

    /// Takes all of the body that `input` has, in one piece. At the body's end it gives the trailers too.
    pub(in crate::proxy) fn decode<'a>(
        &mut self,
        input: &'a mut Input,
        is_closed: bool,
    ) -> io::Result<(&'a [u8], Option<Fields>)> {
        let available = input.unread().len();
        let (consumed, length, trailers) = match &mut self.state {
            State::UntilClose => (available, available, is_closed.then(Fields::default)),
            State::Length { left } => {
                let length = take_up_to(left, available);
                (length, length, (*left == 0).then(Fields::default))
            }
            _ => self.dechunk(input.unread_mut()).ok_or(io::ErrorKind::InvalidData)?,
        };
        if is_closed && trailers.is_none() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok((&input.consume(consumed)[..length], trailers))
    }

    /// Moves the data to the start of `bytes`. Returns how much was consumed, the data's length, and any trailers.
    fn dechunk(&mut self, bytes: &mut [u8]) -> Option<(usize, usize, Option<Fields>)> {
        let mut at = 0;
        let mut length = 0;
        loop {
            let rest = &bytes[at..];
            match &mut self.state {
                State::ChunkSize => {
                    let Some(end) = memchr::memchr(b'\n', rest) else {
                        return (rest.len() < MAX_SIZE_LINE_BYTES).then_some((at, length, None));
                    };
                    let left = chunk_size(&rest[..=end])?;
                    self.state =
                        if left == 0 { State::Trailers(HeadEnd::default()) } else { State::ChunkData { left } };
                    at += end + usize::from(left > 0);
                }
                State::ChunkData { left } => {
                    let count = take_up_to(left, rest.len());
                    bytes.copy_within(at..at + count, length);
                    at += count;
                    length += count;
                    if *left > 0 {
                        return Some((at, length, None));
                    }
                    self.state = State::ChunkEnd;
                }
                State::ChunkEnd if rest.len() < 2 => return Some((at, length, None)),
                State::ChunkEnd => {
                    rest.strip_prefix(b"\r\n")?;
                    at += 2;
                    self.state = State::ChunkSize;
                }
                State::Trailers(end) => {
                    let Some(end) = end.find(rest) else {
                        return (rest.len() < MAX_TRAILER_BYTES).then_some((at, length, None));
                    };
                    let trailers = parse_fields(&rest[1..end]).ok()?;
                    self.state = State::Length { left: 0 };
                    return Some((at + end, length, Some(trailers)));
                }
                State::Length { .. } | State::UntilClose => return None,
            }
        }
    }
}

fn take_up_to(left: &mut u64, available: usize) -> usize {
    let count = (*left).min(available as u64);
    *left -= count;
    count as usize
}

/// Of one whole line. `httparse` would take a line with no digit for the last chunk.
fn chunk_size(line: &[u8]) -> Option<u64> {
    match httparse::parse_chunk_size(line) {
        Ok(httparse::Status::Complete((_, size))) if line[0].is_ascii_hexdigit() => Some(size),
        _ => None,
    }
}

/// With trailers, even empty ones, it ends the body.
pub(in crate::proxy) fn write_chunk(out: &mut Vec<u8>, data: &[u8], trailers: Option<&Fields>) {
    if !data.is_empty() {
        out.reserve(data.len() + 32);
        _ = write!(out, "{:x}\r\n", data.len());
        out.extend_from_slice(data);
        out.extend_from_slice(b"\r\n");
    }
    if let Some(trailers) = trailers {
        out.extend_from_slice(b"0\r\n");
        trailers.iter().for_each(|field| write_field(out, field.name, field.bytes));
        out.extend_from_slice(b"\r\n");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The body with its trailers, and what is left over.
    fn decoded(stream: &[u8], piece: usize) -> io::Result<(String, usize)> {
        let mut decoder = BodyDecoder::new(Framing::Chunked);
        let mut input = Input::default();
        let mut body = Vec::new();
        let mut pieces = stream.chunks(piece);
        loop {
            let next = pieces.next();
            let end = input.unread().len();
            input.replace(end..end, next.unwrap_or_default());
            let (data, trailers) = decoder.decode(&mut input, next.is_none())?;
            body.extend(data);
            if let Some(trailers) = trailers {
                trailers.iter().for_each(|field| write_field(&mut body, field.name, field.bytes));
                return Ok((String::from_utf8(body).unwrap(), input.unread().len() + pieces.flatten().count()));
            }
        }
    }

    #[test]
    fn chunks_decode_alike_however_they_are_cut() {
        for (stream, expected) in [
            ("0\r\n\r\nGET", Some(("", 3))),
            ("3\r\nabc\r\nA;x=y\r\n0123\r\n6789\r\n000\r\nSum: 1\r\n\r\n", Some(("abc0123\r\n6789sum: 1\r\n", 0))),
            ("3\r\nabcd\r\n0\r\n\r\n", None),
            ("3\nabc\r\n0\r\n\r\n", None),
            ("3;a\nb\r\nabc\r\n0\r\n\r\n", None),
            ("\r\n\r\n", None),
            ("-3\r\nabc\r\n0\r\n\r\n", None),
            ("10000000000000003\r\nabc\r\n0\r\n\r\n", None),
            ("0\r\nGET / HTTP/1.1\r\n\r\n", None),
            ("3\r\nabc\r\n", None),
        ] {
            for piece in 1..=stream.len() {
                let outcome = decoded(stream.as_bytes(), piece).ok();
                assert_eq!(outcome.as_ref().map(|(body, left)| (&**body, *left)), expected, "{stream:?} by {piece}");
            }
        }
    }
}
