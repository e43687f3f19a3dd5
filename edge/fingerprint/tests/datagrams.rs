use std::ops::Range;

use whorl_fingerprint::{DtlsReader, Error, QuicReader};
use whorl_handshakes::quic::{DRAFT_29, V1, V2, crypto_frame, initial, varint};
use whorl_handshakes::{Hello, dtls_fragment, versions};

/// Parts that cover `length`, overlap and repeat, in any order.
fn parts(random: &mut fastrand::Rng, length: usize) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut start = 0;
    while start < length {
        let end = length.min(start + random.usize(1..400));
        parts.extend(vec![start.saturating_sub(random.usize(..9))..end; random.usize(1..3)]);
        start = end;
    }
    random.shuffle(&mut parts);
    parts
}

#[test]
fn quic_gives_one_hello_however_it_is_scattered() {
    let mut random = fastrand::Rng::with_seed(1);
    let message = Hello::browser().message();
    for round in 0..300 {
        let version = [V1, V2, DRAFT_29][round % 3];
        let mut reader = QuicReader::new();
        let mut found = Vec::new();
        let parts = parts(&mut random, message.len());
        let packet = |(number, parts): (u16, &[Range<usize>])| {
            // PING, PADDING, and an ACK with two ranges and counts.
            let mut frames = vec![1, 0, 0, 3, 9, 0, 1, 0, 0, 0, 1, 2, 3];
            parts.iter().for_each(|part| frames.extend(crypto_frame(part.start, &message[part.clone()])));
            initial(
                version,
                [b"client's", if number == 0 { b"client's" } else { b"server's id" }],
                number * 100,
                &frames,
            )
        };
        let packets: Vec<_> = (0..).zip(parts.chunks(2)).map(packet).collect();
        for coalesced in packets.chunks(random.usize(1..3)) {
            let datagram = [coalesced.concat(), vec![0; random.usize(..3)]].concat();
            found.extend(reader.feed(&datagram).unwrap().map(|hello| hello.ja4().to_string()));
        }
        assert_eq!(found, ["q13d1516h2_8daaf6152771_e5627efa2ab1"]);
    }
}

#[test]
fn quic_goes_on_after_an_unknown_version_a_damaged_packet_and_a_retry() {
    let message = Hello::browser().message();
    let mut reader = QuicReader::new();
    let packet = |version, id: &[u8], part: Range<usize>| {
        initial(version, [id; 2], 0, &crypto_frame(part.start, &message[part]))
    };
    assert_eq!(reader.feed(&packet(0x1a2a_3a4a, b"a", 0..9)), Err(Error::QuicVersion(0x1a2a_3a4a)));
    assert_eq!(reader.feed(&packet(V1, b"a", 0..9)), Ok(None));
    let mut damaged = packet(V1, b"a", 9..message.len());
    damaged[99] ^= 1;
    assert!(matches!(reader.feed(&damaged), Err(Error::Unexpected(_))));
    let far = initial(V1, [b"a"; 2], 0, &crypto_frame(1 << 29, b"x"));
    assert!(matches!(reader.feed(&far), Err(Error::TooLarge { .. })));
    assert_eq!(reader.feed(&packet(V1, b"b", 9..message.len())), Ok(None));
    assert!(reader.feed(&packet(V1, b"b", 0..9)).unwrap().is_some());
}

#[test]
fn the_quic_signature_has_limits_and_nothing_that_changes_with_the_connection() {
    let parameter = |id, value: &[u8]| [varint(id), varint(value.len()), value.into()].concat();
    let all =
        [parameter(4, &varint(15_728_640)), parameter(15, b"id"), parameter(31 * 77 + 27, b"x"), parameter(1, &[30])];
    let message = Hello::new(0x0303, &[0x1301], &[(0x39, all.concat())]).message();
    let mut reader = QuicReader::new();
    let hello = reader.feed(&initial(V2, [b"a"; 2], 0, &crypto_frame(0, &message))).unwrap().unwrap();
    assert_eq!(hello.quic_signature().unwrap(), "6b3343cf|1:30;4:15728640;15");
}

#[test]
fn dtls_gives_one_hello_however_it_is_scattered() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut hello = Hello::browser();
    hello
        .extensions
        .iter_mut()
        .filter(|it| it.0 == 43)
        .for_each(|it| *it = versions(&[0xfeff, 0xfefc, 0xfafa, 0xfefd]));
    for round in 0..300 {
        let body = hello.body(Some(&[5; 20][..round % 20]));
        let mut reader = DtlsReader::new();
        let mut found = Vec::new();
        assert!(reader.feed(b"\0\x01 STUN").is_err());
        let records: Vec<_> =
            parts(&mut random, body.len()).into_iter().map(|part| dtls_fragment(&body, part)).collect();
        for datagram in records.chunks(random.usize(1..3)) {
            found.extend(reader.feed(&datagram.concat()).unwrap().map(|hello| hello.ja4().to_string()));
        }
        assert_eq!(found, ["dd3d1516h2_8daaf6152771_e5627efa2ab1"]);
    }
}
