//! See [`crate::fuzz`].

use std::hint::black_box;

use super::body::{BodyDecoder, Framing, write_chunk};
use super::head::{HeadEnd, OriginHead, parse_request};
use crate::proxy::failure::Failure;
use crate::proxy::fields::Fields;
use crate::proxy::fuzz::{check_head, pairs, small_piece};
use crate::proxy::headers::{end_to_end, is_cacheable, upgrade_of};
use crate::proxy::request::RequestHead;
use crate::proxy::wire::Input;

/// The limits on a line apply only while its end has not come, so longer inputs may differ by how they are cut.
const MAX_COMPARED_BYTES: usize = 4096;

pub fn http1_request(bytes: &[u8]) {
    let (head, rest) = split_head(bytes);
    if let Ok((head, framing)) = parse_request(head, || "a".into()) {
        black_box((upgrade_of(&head), head.expects_continue(), end_to_end(&head.fields).count()));
        check_head(&head);
        check_body(rest, framing);
    }
}

pub fn http1_response(bytes: &[u8]) {
    let (head, rest) = split_head(bytes);
    if let Ok(head) = OriginHead::parse(head) {
        assert!(!head.reason.contains(['\r', '\n', '\0']));
        black_box((pairs(&head.fields), is_cacheable(&head.fields)));
        check_body(rest, head.framing);
    }
}

pub(in crate::proxy) fn head_unless_too_large(written: &[u8]) -> Option<RequestHead> {
    match parse_request(written, String::new) {
        Ok((head, _)) => Some(head),
        Err(Failure::HeadTooLarge) => None,
        Err(_) => panic!("the edge refuses what it took: {}", written.escape_ascii()),
    }
}

fn split_head(bytes: &[u8]) -> (&[u8], &[u8]) {
    let whole = HeadEnd::default().find(bytes);
    let mut end = HeadEnd::default();
    let mut lengths = (0..bytes.len()).step_by(small_piece(bytes)).chain([bytes.len()]);
    assert_eq!(lengths.find_map(|length| end.find(&bytes[..length])), whole);
    bytes.split_at(whole.unwrap_or(0))
}

/// Whole and in pieces it gives the same, and so does what the edge writes for it.
fn check_body(stream: &[u8], framing: Framing) {
    let read = |stream, framing, size| body(stream, framing, size).map(|it| (it.0, pairs(&it.1), it.2));
    let whole = read(stream, framing, usize::MAX);
    assert!(whole == read(stream, framing, small_piece(stream)) || stream.len() > MAX_COMPARED_BYTES);
    if let Some((data, trailers, _)) = body(stream, framing, usize::MAX) {
        let mut written = Vec::new();
        write_chunk(&mut written, &data, Some(&trailers));
        assert_eq!(read(&written, Framing::Chunked, usize::MAX), Some((data, pairs(&trailers), 0)));
    }
}

/// With its trailers, and how many bytes follow it.
fn body(stream: &[u8], framing: Framing, size: usize) -> Option<(Vec<u8>, Fields, usize)> {
    let mut decoder = BodyDecoder::new(framing);
    let mut input = Input::default();
    let mut body = Vec::new();
    let mut pieces = stream.chunks(size);
    loop {
        let next = pieces.next();
        let end = input.unread().len();
        input.replace(end..end, next.unwrap_or_default());
        let (data, trailers) = decoder.decode(&mut input, next.is_none()).ok()?;
        body.extend(data);
        if let Some(trailers) = trailers {
            return Some((body, trailers, input.unread().len() + pieces.flatten().count()));
        }
    }
}
