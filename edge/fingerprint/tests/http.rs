use whorl_fingerprint::{Error, HeaderSignature, Http2Preface, Http2Reader};
use whorl_handshakes::vector;

const MAGIC: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// :method, :authority, :scheme, :path and user-agent from HPACK's table, then `x` by its name.
const BLOCK: &[u8] = b"\x82\x41\x01a\x87\x84\x7a\x01b\x00\x01x\x01c";

fn frame(kind: u8, flags: u8, stream: u8, payload: &[u8]) -> Vec<u8> {
    [&vector(3, payload)[..3], &[kind, flags, 0, 0, 0, stream], payload].concat()
}

fn read(frames: &[Vec<u8>], bytes_at_once: usize) -> Result<Vec<Http2Preface>, Error> {
    let wire = [MAGIC, &frames.concat()].concat();
    let mut reader = Http2Reader::new();
    wire.chunks(bytes_at_once).filter_map(|bytes| reader.feed(bytes).transpose()).collect()
}

#[test]
fn any_split_gives_the_signature_once() {
    let full = [
        frame(4, 0, 0, &[0, 4, 0, 2, 0, 0, 0x1a, 0x2a, 0, 0, 0, 9, 0, 1, 0, 1, 0, 0]),
        frame(8, 0, 0, &[0, 0xbf, 0, 1]),
        frame(4, 1, 0, &[]),
        frame(2, 0, 3, &[0, 0, 0, 0, 200]),
        frame(2, 0, 5, &[0x80, 0, 0, 3, 255]),
        frame(0x77, 4, 0, b"unknown"),
        frame(1, 0x28, 7, &[&[2, 0, 0, 0, 3, 41], &BLOCK[..3], &[0, 0]].concat()),
        frame(9, 4, 7, &BLOCK[3..]),
        frame(1, 4, 9, &[0x84]),
    ];
    let bare = [frame(4, 0, 0, &[]), frame(1, 5, 1, BLOCK), frame(0, 0, 1, &vec![0; 100_000])];
    for (frames, signature) in
        [(&full[..], "4:131072;1:65536|12517377|3:0:0:201,5:1:3:256|m,a,s,p"), (&bare, "|00|0|m,a,s,p")]
    {
        for bytes_at_once in (1..60).chain([1 << 20]) {
            let found = read(frames, bytes_at_once).unwrap();
            let found: Vec<_> = found.iter().map(|it| (it.signature(), it.header_signature())).collect();
            assert_eq!(found, [(signature, HeaderSignature::of(["User-Agent", "X"]))]);
        }
    }
}

#[test]
fn a_bad_preface_is_an_error() {
    assert_eq!(Http2Reader::new().feed(b"GET"), Err(Error::Unexpected("HTTP/2")));
    let long_name = [&b"\x40\x7e"[..], &[b'n'; 126], &[0], &[0xbe; 1000]].concat();
    for (frames, cause) in [
        (vec![frame(4, 0, 0, &[0; 5])], "malformed HTTP/2 frame"),
        (vec![frame(1, 0x0c, 1, &[9])], "malformed HTTP/2 frame"),
        (vec![frame(1, 0, 1, &[]), frame(8, 0, 0, &[0; 4])], "malformed HTTP/2 frame"),
        (vec![frame(1, 4, 1, &[0xff])], "malformed block"),
        (vec![frame(1, 4, 1, &long_name)], "past the limit of 16384"),
        (vec![frame(6, 0, 0, &[0; 8]); 5000], "past the limit of 65536"),
    ] {
        let error = read(&frames, 1000).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_header_signature_is_of_the_order_and_not_of_the_request() {
    let plain = HeaderSignature::of(["host", "user-agent", "accept"]);
    assert_eq!(plain.to_string(), "0421123993515468");
    assert_eq!(plain, HeaderSignature::of(["Host", "User-Agent", "Cookie", "If-None-Match", "Accept", "Referer"]));
    assert_ne!(plain, HeaderSignature::of(["host", "accept", "user-agent"]));
}
