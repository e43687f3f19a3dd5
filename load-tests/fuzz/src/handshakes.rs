//! The targets for a client's first bytes, and for captures of them.

use std::hint::black_box;

use whorl_capture::Capture;
use whorl_fingerprint::{ClientHello, DtlsReader, Http2Reader, QuicReader, TlsReader};
use whorl_handshakes::capture::{Ends, RAW, pcap, pcapng};
use whorl_handshakes::quic::{V1, crypto_frame, initial};
use whorl_handshakes::{Hello, Parts, dtls_fragment, records};

use crate::Parser;

/// Stands between the datagrams of one input.
const GAP: &[u8] = b"\xff\xff\xff";

fn datagrams(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = bytes.windows(GAP.len()).position(|window| window == GAP).unwrap_or(bytes.len());
        let datagram = (!bytes.is_empty()).then(|| &bytes[..length]);
        bytes = bytes.get(length + GAP.len()..).unwrap_or_default();
        datagram
    })
}

fn every_form(hello: ClientHello<'_>) -> String {
    let raw = hello.ja4_raw();
    let original = (hello.ja4_original().to_string(), hello.ja4_raw_original().to_string());
    let rest = (hello.ja3(), hello.sni(), hello.has_grease(), hello.quic_signature());
    format!("{} {raw} {original:?} {rest:?}", hello.ja4())
}

/// Whole and in pieces it must give the same, and that must be what the plain way gives.
fn tls(bytes: &[u8]) {
    let read = |size: usize| {
        let mut reader = TlsReader::new();
        bytes.chunks(size).find_map(|piece| reader.feed(piece).map(|hello| hello.map(every_form)).transpose())
    };
    let whole = read(usize::MAX);
    assert_eq!(whole, read(1 + bytes.len() % 7));
    if let Some(Ok(forms)) = whole
        && let Some(parts) = Parts::of(bytes)
    {
        assert_eq!(forms[..36], parts.ja4('t'));
    }
}

/// No guess gets past the encryption, so each datagram is also tried as the frames of a proper packet.
fn quic(bytes: &[u8]) {
    black_box(whorl_fingerprint::http3_signature(bytes).ok());
    black_box(ClientHello::in_crypto_stream(bytes, V1).ok().flatten().map(every_form));
    let mut raw = QuicReader::new();
    let mut sealed = QuicReader::new();
    for datagram in datagrams(bytes).take(16) {
        black_box(raw.feed(datagram).ok().flatten().map(every_form));
        black_box(sealed.feed(&initial(V1, [b"id"; 2], 0, datagram)).ok().flatten().map(every_form));
    }
}

fn dtls(bytes: &[u8]) {
    let mut reader = DtlsReader::new();
    datagrams(bytes).for_each(|datagram| _ = black_box(reader.feed(datagram).ok().flatten().map(every_form)));
}

fn http2(bytes: &[u8]) {
    let read = |size: usize| {
        let mut reader = Http2Reader::new();
        bytes.chunks(size).find_map(|piece| reader.feed(piece).transpose())
    };
    assert_eq!(read(usize::MAX), read(1 + bytes.len() % 7));
}

fn capture(bytes: &[u8]) {
    if let Ok(mut capture) = Capture::new(bytes) {
        black_box((capture.by_ref().count(), capture.warnings()));
    }
}

pub(crate) fn parsers() -> [Parser; 5] {
    let mut hello = Hello::browser();
    hello.extensions.retain(|(kind, _)| *kind != 51);
    hello.extensions.push((0x39, vec![1, 1, 30, 15, 0]));
    let message = hello.message();
    let body = hello.body(Some(b""));
    let wire = hello.wire();
    let frames = [crypto_frame(50, &message[50..]), [&[2, 1, 0, 0, 0], &crypto_frame(0, &message[..60])[..]].concat()];
    let packet = initial(V1, [b"id"; 2], 0, &crypto_frame(0, &message));
    let fragments = [dtls_fragment(&body, 50..body.len()), dtls_fragment(&body, 0..60)];
    let preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\x06\x04\0\0\0\0\0\0\x01\0\x01\0\0\0\0\x07\x01\x04\0\0\0\x01\x82\x40\x81\x1f\x01a\xbe";
    let ends = Ends(([192, 0, 2, 1], 5).into(), ([192, 0, 2, 2], 443).into());
    let packets = [
        ends.tcp(0, b""),
        ends.tcp(41, &wire[40..]),
        ends.tcp(1, &wire[..40]),
        ends.udp(&packet),
        ends.udp(&fragments[0]),
    ];
    [
        ("tls", tls, vec![wire.clone(), records(&message, 70)]),
        ("quic", quic, vec![frames.join(GAP), packet]),
        ("dtls", dtls, vec![fragments.join(GAP)]),
        ("http2", http2, vec![preface.into()]),
        ("capture", capture, vec![pcap(RAW, &packets), pcapng(RAW, &packets)]),
    ]
}
