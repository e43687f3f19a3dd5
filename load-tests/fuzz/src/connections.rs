//! The targets for what the proxy reads from a connection. Their checks are beside those parsers, which are private.

use whorl_proxy::fuzz::{http1_request, http1_response, http2_frames, http3_frames, proxy_protocol, qpack};

use crate::{Parser, seeds};

const REQUESTS: [&str; 4] = [
    "GET /a?b#c HTTP/1.0\r\nConnection: keep-alive, x\r\nUpgrade: h2c\r\nX: é\r\n\r\n",
    "POST https://a.example:1/b HTTP/1.1\nHost: A.example:1\nContent-Length: 3, 3\nExpect: 100-continue\n\nabcGET",
    "OPTIONS * HTTP/1.1\r\nHost: [::1]:80\r\nUpgrade: websocket\r\n\r\n",
    "PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\nA;x=y\r\n0123456789\r\n0\r\nSum: 1\r\n\r\nGET",
];
const RESPONSES: [&str; 3] = [
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nCache-Control: public, max-age=0\r\n\r\n1\r\na\r\n0\r\n\r\n",
    "HTTP/1.1 404 Gone\r\nContent-Length: 1\r\nConnection: close\r\n\r\na",
    "HTTP/1.0 103\r\n\r\nabc",
];
const PREAMBLES: [&[u8]; 4] = [
    b"PROXY TCP4 192.0.2.1 192.0.2.2 5 443\r\nGET",
    b"PROXY TCP6 2001:db8::1 ::1 5 443\r\n",
    b"PROXY UNKNOWN\r\n",
    b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\xc0\0\x02\x01\xc0\0\x02\x02\0\x05\x01\xbbGET",
];

fn http2_frame(kind: u8, flags: u8, payload: &[u8]) -> Vec<u8> {
    [&[0, 0, payload.len() as u8, kind, flags, 0, 0, 0, 1], payload].concat()
}

pub(crate) fn parsers() -> [Parser; 6] {
    // Paths that `h2` refuses: by index, by name with padding and a priority, and in Huffman's code.
    let http2 = [
        http2_frame(4, 0, b"\0\x01\0\x01\0\0"),
        http2_frame(1, 4, b"\x82\x41\x01a\x44\x06/?a=<>\x87"),
        http2_frame(1, 0x2c, b"\x01\0\0\0\0\x10\x3f\x01\0\x05:path\x03/<\xe9\0"),
        http2_frame(1, 4, b"\x04\x83\x63\xff\xe7"),
        http2_frame(0, 0, b""),
        http2_frame(6, 0, &[0; 8]),
    ];
    let head = b"\0\0\xd1\xd7\x50\x01a\x51\x82\x60\x7f\x54\x011\x23x-a\x03 b\xe9";
    let trailers = b"\0\0\x23sum\x011";
    let http3 = [&[1, head.len() as u8], &head[..], b"\x21\x01a\0\x40\x01a\x01", &[trailers.len() as u8], trailers];
    [
        ("http1", http1_request, seeds(&REQUESTS)),
        ("http1", http1_response, seeds(&RESPONSES)),
        ("http1", proxy_protocol, seeds(&PREAMBLES)),
        ("frames", http2_frames, vec![http2.concat()]),
        ("frames", http3_frames, vec![http3.concat()]),
        ("frames", qpack, vec![head.into(), trailers.into()]),
    ]
}
