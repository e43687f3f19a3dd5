//! Reads a request's head and trailers from their blocks (RFC 9114, section 4). No I/O.

use hyper::Method;
use whorl_schemas::Protocol;

use super::qpack::{Decoder, Undecodable};
use crate::proxy::failure::Failure;
use crate::proxy::fields::Fields;
use crate::proxy::request::{MAX_HEAD_BYTES, RequestHead};

const PSEUDO_HEADERS: [&[u8]; 4] = [b":method", b":scheme", b":authority", b":path"];
const OF_HTTP1: [&str; 5] = ["connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"];
/// What each field counts for, beside its name and value.
const FIELD_OVERHEAD_BYTES: usize = 32;
const USUAL_FIELDS: usize = 16;
const MALFORMED: Failure = Failure::BadRequest("has a header that HTTP/3 does not allow");

/// A decoded block.
pub(super) struct Section {
    /// In the order of [`PSEUDO_HEADERS`].
    pseudo: [Option<Vec<u8>>; 4],
    fields: Fields,
}

impl Section {
    /// The outer error is the connection's, and the inner one the request's.
    pub(super) fn decode(block: &[u8]) -> Result<Result<Self, Failure>, Undecodable> {
        let mut decoder = Decoder::new(block)?;
        let fields = Fields::with_capacity(USUAL_FIELDS, 2 * block.len());
        let mut section = Self { pseudo: Default::default(), fields };
        let mut size = 0;
        while let Some((name, value)) = decoder.next_line()? {
            size += name.len() + value.len() + FIELD_OVERHEAD_BYTES;
            if size > MAX_HEAD_BYTES {
                return Ok(Err(Failure::HeadTooLarge));
            } else if section.add(&name, &value).is_none() {
                return Ok(Err(MALFORMED));
            }
        }
        Ok(Ok(section))
    }

    pub(super) fn is_for_head(&self) -> bool {
        self.pseudo[0].as_deref() == Some(b"HEAD")
    }

    /// With the length of its body, if it states one.
    pub(super) fn into_head(self) -> Result<(RequestHead, Option<u64>), Failure> {
        let [Some(method), Some(_scheme), authority, Some(path)] = self.pseudo else {
            return Err(Failure::BadRequest("lacks its method, scheme or path"));
        };
        let method = Method::from_bytes(&method).or(Err(MALFORMED))?;
        let length = stated_length(&self.fields)?;
        Ok((RequestHead::new(method, authority.as_deref(), &path, Protocol::Http3, self.fields)?, length))
    }

    pub(super) fn into_trailers(self) -> Option<Fields> {
        self.pseudo.iter().all(Option::is_none).then_some(self.fields)
    }

    /// It refuses all that could end a line or a name on the way to the origin.
    fn add(&mut self, name: &[u8], value: &[u8]) -> Option<()> {
        if let Some(index) = PSEUDO_HEADERS.iter().position(|known| *known == name) {
            let is_first = self.pseudo[index].replace(value.into()).is_none();
            return (is_first && self.fields.is_empty()).then_some(());
        }
        let is_of_name = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9') || b"-_!#$%&'*+.^`|~".contains(byte);
        let is_of_value = |byte: &u8| *byte == b'\t' || !byte.is_ascii_control();
        let name = str::from_utf8(name).ok().filter(|_| !name.is_empty() && name.iter().all(is_of_name))?;
        let is_allowed = value.iter().all(is_of_value) && !OF_HTTP1.contains(&name);
        is_allowed.then(|| self.fields.push(name, value.trim_ascii()))
    }
}

fn stated_length(fields: &Fields) -> Result<Option<u64>, Failure> {
    let mut stated = fields.all("content-length").map(|field| field.text);
    let Some(first) = stated.next() else { return Ok(None) };
    let is_plain = first.bytes().all(|byte| byte.is_ascii_digit()) && stated.all(|other| other == first);
    first.parse().ok().filter(|_| is_plain).map(Some).ok_or(Failure::BadRequest("does not state one length"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proxy::http3::qpack::{PREFIX, write_line};

    const START: [(&str, &str); 4] =
        [(":method", "GET"), (":scheme", "https"), (":authority", "a"), (":path", "/?f=a>b")];

    fn status_for(lines: &[(&str, &str)]) -> u16 {
        let mut block = PREFIX.to_vec();
        lines.iter().for_each(|(name, value)| write_line(&mut block, name, value.as_bytes()));
        Section::decode(&block).unwrap().and_then(Section::into_head).map_or_else(|it| it.status().as_u16(), |_| 200)
    }

    #[test]
    fn what_the_origin_might_read_differently_is_refused() {
        for (more, status) in [
            (&[("x-a", "é\tb"), ("content-length", "5"), ("content-length", "5")][..], 200),
            (&[("x-a", "b\r\nx-b: c")], 400),
            (&[("x-a", "b\0")], 400),
            (&[("X-A", "b")], 400),
            (&[("x a", "b")], 400),
            (&[("x:a", "b")], 400),
            (&[("", "b")], 400),
            (&[(":path", "/other")], 400),
            (&[(":protocol", "websocket")], 400),
            (&[("host", "b")], 400),
            (&[("transfer-encoding", "chunked")], 400),
            (&[("content-length", "+5")], 400),
            (&[("content-length", "5"), ("content-length", "6")], 400),
            (&[("accept", "*/*"); 2000], 431),
        ] {
            assert_eq!(status_for(&[&START, more].concat()), status, "{:?}", more[0]);
        }
        assert_eq!(status_for(&START[1..]), 400);
        assert_eq!(status_for(&[&[("a", "b")][..], &START].concat()), 400);
        assert_eq!(status_for(&[&START[..3], &[(":path", "/ HTTP/1.1\r\n")]].concat()), 400);
    }
}
