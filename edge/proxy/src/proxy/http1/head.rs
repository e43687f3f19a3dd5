//! Reads and writes heads. No I/O.

use hyper::{Method, StatusCode};
use whorl_schemas::Protocol;

use super::body::Framing;
use crate::proxy::failure::Failure;
use crate::proxy::fields::Fields;
use crate::proxy::request::RequestHead;

const MAX_HEADERS: usize = 100;
const MALFORMED: Failure = Failure::BadRequest("is malformed");

/// Finds the empty line that ends a head, and looks at no byte twice however the head trickles in.
#[derive(Default)]
pub(in crate::proxy) struct HeadEnd {
    searched: usize,
}

pub(in crate::proxy) struct OriginHead {
    pub(in crate::proxy) status: StatusCode,
    pub(in crate::proxy) reason: std::borrow::Cow<'static, str>,
    pub(in crate::proxy) fields: Fields,
    pub(in crate::proxy) framing: Framing,
    pub(in crate::proxy) keeps_alive: bool,
}

impl HeadEnd {
    /// The head's length. After that, it is ready for the next head.
    pub(in crate::proxy) fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        let from = std::mem::replace(&mut self.searched, bytes.len());
        let ends_empty_line = |end: &usize| matches!(bytes[..*end], [.., b'\n', b'\r'] | [.., b'\n']);
        let end = memchr::memchr_iter(b'\n', &bytes[from..]).map(|at| from + at).find(ends_empty_line)?;
        self.searched = 0;
        Some(end + 1)
    }
}

/// `httparse` takes only UTF-8 in a target, so the first line is read here. HTTP/1.0 may leave out the host.
pub(super) fn parse_request(
    bytes: &[u8],
    default_host: impl FnOnce() -> String,
) -> Result<(RequestHead, Framing), Failure> {
    let (line, rest) = bytes.split_at(memchr::memchr(b'\n', bytes).ok_or(MALFORMED)? + 1);
    let line = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).ok_or(MALFORMED)?;
    let (line, protocol) = match (line.strip_suffix(b" HTTP/1.1"), line.strip_suffix(b" HTTP/1.0")) {
        (Some(line), _) => (line, Protocol::Http11),
        (_, Some(line)) => (line, Protocol::Http10),
        _ => return Err(MALFORMED),
    };
    let (method, target) = line.split_at(memchr::memchr(b' ', line).ok_or(MALFORMED)?);
    let method = Method::from_bytes(method).map_err(|_| MALFORMED)?;
    let fields = parse_fields(rest).map_err(|error| match error {
        httparse::Error::TooManyHeaders => Failure::HeadTooLarge,
        _ => MALFORMED,
    })?;
    let framing = match Framing::of(&fields) {
        Some(Framing::UntilClose) => Some(Framing::Length(0)),
        // Whatever sits between the client and the edge may have believed the length, or know no chunks.
        Some(Framing::Chunked) if fields.first("content-length").is_some() || protocol == Protocol::Http10 => None,
        framing => framing,
    };
    let framing = framing.ok_or(Failure::BadRequest("does not say in one way where its body ends"))?;
    let head = match split_absolute(&target[1..]) {
        None => {
            let host = (protocol == Protocol::Http10 && fields.first("host").is_none()).then(default_host);
            RequestHead::new(method, host.as_deref().map(str::as_bytes), &target[1..], protocol, fields)
        }
        Some((host, path)) => {
            let path = [b"/", path.strip_prefix(b"/").unwrap_or(path)].concat();
            RequestHead::new(method, Some(host), &path, protocol, fields)
        }
    };
    Ok((head?, framing))
}

/// The authority and the rest of a target such as `https://a.example/b`.
fn split_absolute(target: &[u8]) -> Option<(&[u8], &[u8])> {
    let after = |scheme: &[u8]| target.split_at_checked(scheme.len()).filter(|it| it.0.eq_ignore_ascii_case(scheme));
    let (_, rest) = after(b"https://").or_else(|| after(b"http://"))?;
    Some(rest.split_at(memchr::memchr3(b'/', b'?', b'#', rest).unwrap_or(rest.len())))
}

/// Lines of fields, with the empty line after them.
pub(super) fn parse_fields(bytes: &[u8]) -> Result<Fields, httparse::Error> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    match httparse::parse_headers(bytes, &mut headers)? {
        httparse::Status::Complete((length, headers)) if length == bytes.len() => Ok(to_fields(headers, length)),
        _ => Err(httparse::Error::NewLine),
    }
}

fn to_fields(headers: &[httparse::Header<'_>], bytes: usize) -> Fields {
    let mut fields = Fields::with_capacity(headers.len(), bytes);
    headers.iter().for_each(|header| fields.push(header.name, header.value));
    fields
}

impl OriginHead {
    pub(in crate::proxy) fn parse(bytes: &[u8]) -> Result<Self, &'static str> {
        const UNREADABLE: &str = "its answer is not HTTP/1, or has over 100 headers";
        let mut headers = [const { std::mem::MaybeUninit::uninit() }; MAX_HEADERS];
        let mut response = httparse::Response::new(&mut []);
        let parsed =
            httparse::ParserConfig::default().parse_response_with_uninit_headers(&mut response, bytes, &mut headers);
        let code = response.code.filter(|_| parsed.is_ok_and(|it| it.is_complete())).ok_or(UNREADABLE)?;
        let status = StatusCode::from_u16(code).map_err(|_| UNREADABLE)?;
        let reason = match status.canonical_reason() {
            Some(usual) if response.reason == Some(usual) => usual.into(),
            _ => response.reason.unwrap_or_default().to_owned().into(),
        };
        let fields = to_fields(response.headers, bytes.len());
        let framing =
            Framing::of(&fields).ok_or("its answer has two lengths, or a transfer coding other than chunked")?;
        let is_ambiguous = framing == Framing::Chunked && fields.first("content-length").is_some();
        let keeps_alive = keeps_alive(response.version == Some(1), &fields) && !is_ambiguous;
        Ok(Self { status, reason, fields, framing, keeps_alive })
    }

    /// Whether the real answer is still to come.
    pub(in crate::proxy) fn is_interim(&self) -> bool {
        self.status.is_informational() && self.status != StatusCode::SWITCHING_PROTOCOLS
    }
}

pub(super) fn keeps_alive(is_http11: bool, fields: &Fields) -> bool {
    !fields.has_item("connection", "close") && (is_http11 || fields.has_item("connection", "keep-alive"))
}

#[inline]
pub(in crate::proxy) fn write_field(out: &mut Vec<u8>, name: &str, value: &[u8]) {
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b": ");
    out.extend_from_slice(value);
    out.extend_from_slice(b"\r\n");
}

pub(in crate::proxy) fn write_length(out: &mut Vec<u8>, length: u64) {
    write_field(out, "content-length", itoa::Buffer::new().format(length).as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heads_end_is_found_however_it_is_cut() {
        for head in ["GET / HTTP/1.1\r\nhost: a\r\n\r\n", "GET / HTTP/1.1\nhost: a\n\n"] {
            let stream = format!("{head}GET\r\n\r\n");
            let mut end = HeadEnd::default();
            assert_eq!((0..stream.len()).find_map(|length| end.find(&stream.as_bytes()[..length])), Some(head.len()));
            assert_eq!(end.find(stream.as_bytes()), Some(head.len()));
        }
    }

    #[test]
    fn a_damaged_request_is_refused_or_has_nothing_that_could_end_a_line() {
        let mut random = fastrand::Rng::with_seed(1);
        let sound = b"POST https://a/b?c HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nX: \xff\r\n\r\n";
        let mut accepted = 0;
        for _ in 0..50_000 {
            let mut bytes = sound.to_vec();
            for _ in 0..random.usize(..4) {
                let byte = *random.choice(b"\r\n\0 \t:#@/\xe9a").unwrap();
                let at = random.usize(..bytes.len());
                bytes.splice(at..at + random.usize(..2), [byte]);
            }
            let Ok((head, _)) = parse_request(&bytes, String::new) else { continue };
            let values = head.fields.iter().flat_map(|field| [field.name.as_bytes(), field.bytes]);
            assert!(values.flatten().all(|byte| !b"\r\n\0".contains(byte)), "{}", bytes.escape_ascii());
            assert!(head.target_as_sent().iter().all(|byte| *byte > b' '), "{}", bytes.escape_ascii());
            accepted += 1;
        }
        assert!(accepted > 10_000);
    }
}
