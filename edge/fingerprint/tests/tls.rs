use whorl_fingerprint::{ClientHello, Error, MAX_HELLO_BYTES, TlsReader};
use whorl_handshakes::{Hello, Parts, algorithms, alpn, records, vector, versions};

const BROWSER: &str = "t13d1516h2_8daaf6152771_e5627efa2ab1";

fn with<T>(wire: &[u8], read: impl FnOnce(ClientHello<'_>) -> T) -> T {
    read(TlsReader::new().feed(wire).unwrap().unwrap())
}

fn ja4(hello: &Hello) -> String {
    with(&hello.wire(), |hello| hello.ja4().to_string())
}

#[test]
fn a_hello_has_all_its_forms() {
    let extensions = [
        (0x1a1a, vec![]),
        (11, vec![2, 1, 0]),
        alpn(&[b"h2"]),
        algorithms(&[0x0804, 0x2a2a, 0x0403]),
        (0, vector(2, &[&[0], &vector(2, b"a.test")[..]].concat())),
        (10, vec![0, 4, 0x3a, 0x3a, 0, 29]),
    ];
    with(&Hello::new(0x0303, &[0x1302, 0x0a0a, 0x002f], &extensions).wire(), |hello| {
        assert_eq!(hello.ja4().to_string(), "t12d0205h2_d30504b7e734_9961062ea0e4");
        assert_eq!(hello.ja4_raw().to_string(), "t12d0205h2_002f,1302_000a,000b,000d_0804,0403");
        assert_eq!(hello.ja4_original().to_string(), "t12d0205h2_fd135df0025b_5126f76e1cba");
        assert_eq!(hello.ja4_raw_original().to_string(), "t12d0205h2_1302,002f_000b,0010,000d,0000,000a_0804,0403");
        assert_eq!(hello.ja3_raw().to_string(), "771,4866-47,11-16-13-0-10,29,1-0");
        assert_eq!(hello.ja3().to_string(), "84f4206bef62b21a20aee2f7520908ae");
        assert_eq!((hello.sni(), hello.has_grease(), hello.quic_signature()), (Some("a.test"), true, None));
    });
    with(&Hello::new(0x0300, &[], &[]).wire(), |hello| {
        assert_eq!(hello.ja4().to_string(), "ts3i000000_000000000000_000000000000");
        assert_eq!((hello.ja3_raw().to_string(), hello.has_grease()), ("768,,,,".into(), false));
    });
}

#[test]
fn the_prefix_follows_the_rules() {
    let many: Vec<u16> = (100..300).collect();
    let with_alpn = |names: &[&[u8]]| Hello::new(0x0303, &[1], &[alpn(names)]);
    for (hello, prefix) in [
        (with_alpn(&[b"http/1.1", b"h2"]), "t12i0101h1"),
        (with_alpn(&[b"x"]), "t12i0101xx"),
        (with_alpn(&[b"\xab"]), "t12i0101ab"),
        (with_alpn(&[b" a"]), "t12i010121"),
        (with_alpn(&[b"01\xab\xcd"]), "t12i01013d"),
        (with_alpn(&[b"\x3a\x3a", b"h3"]), "t12i0101h3"),
        (with_alpn(&[b""]), "t12i010100"),
        (with_alpn(&[]), "t12i010100"),
        (Hello::new(0x0301, &[], &[versions(&[0xfafa, 0x0302, 0x0304, 0x0303])]), "t13i000100"),
        (Hello::new(0x0302, &[], &[versions(&[0xfafa])]), "t11i000100"),
        (Hello::new(0x0303, &[], &[versions(&[0x0304, 0x7f1c])]), "t00i000100"),
        (Hello::new(0x0002, &[0x0a1a], &[(0, vec![])]), "ts2d010100"),
        (Hello::new(0x0301, &many, &many.iter().map(|kind| (*kind, vec![])).collect::<Vec<_>>()), "t10i999900"),
    ] {
        assert_eq!(&ja4(&hello)[..10], prefix, "{hello:?}");
    }
}

#[test]
fn any_hello_has_the_ja4_that_the_plain_way_gives() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..3000 {
        let mut codes = |most: usize| -> Vec<u16> {
            let edges = [0, 16, 0x0a0a, 0x7fff, 0x8000, 0xfafa, 0xffff];
            (0..random.usize(..most))
                .map(|_| if random.bool() { edges[random.usize(..7)] } else { random.u16(50..) })
                .collect()
        };
        let most = [3, 45, 200][round % 3];
        let mut hello = Hello::new(0x0303, &codes(most), &[algorithms(&codes(most))]);
        hello.extensions.extend(codes(most).into_iter().map(|kind| (kind, alpn(&[b"h2"]).1)));
        assert_eq!(ja4(&hello), Parts::of(&hello.wire()).unwrap().ja4('t'), "{hello:?}");
    }
}

#[test]
fn grease_and_order_do_not_change_the_ja4() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..1000 {
        let mut hello = Hello::browser();
        let grease = 0x0a0a + 0x1010 * random.u16(..16);
        hello.ciphers.push(grease);
        hello.extensions.push((grease, vec![0]));
        for (kind, body) in hello.extensions.iter_mut().filter(|(kind, _)| [13, 43].contains(kind)) {
            let width = if *kind == 13 { 2 } else { 1 };
            let at = width + 2 * random.usize(..=(body.len() - width) / 2);
            body.splice(at..at, grease.to_be_bytes());
            body[width - 1] += 2;
        }
        random.shuffle(&mut hello.ciphers);
        random.shuffle(&mut hello.extensions);
        assert_eq!(ja4(&hello), BROWSER);
    }
}

#[test]
fn any_split_gives_the_first_hello_once_and_allocates_nothing() {
    let mut random = fastrand::Rng::with_seed(3);
    let message = Hello::browser().message();
    let expected = with(&records(&message, 16_384), |hello| (hello.ja4(), hello.ja3()));
    for round in 0..2000 {
        let first = records(&message, random.usize(1..[4, 300, 4000][round % 3]));
        // What a client sends after a HelloRetryRequest.
        let wire = [&first[..], &[20, 3, 3, 0, 1, 1], &Hello::new(0x0303, &[1], &[]).wire()].concat();
        let allocations = allocation_counter::measure(|| {
            let mut reader = TlsReader::new();
            let mut fed = 0;
            let mut answers = 0;
            while fed < wire.len() {
                let end = wire.len().min(fed + random.usize(..[3, 90, 5000][round / 3 % 3]));
                let found = reader.feed(&wire[fed..end]).unwrap().map(|hello| (hello.ja4(), hello.ja3()));
                assert_eq!(found, (fed < first.len() && end >= first.len()).then_some(expected));
                fed = end;
                answers += usize::from(found.is_some());
            }
            assert_eq!(answers, 1);
        });
        assert_eq!(allocations.count_total, 0);
    }
}

#[test]
fn what_is_no_hello_is_an_error() {
    let with = |extension| Hello::new(0x0303, &[1], &[extension]).wire();
    for (wire, error) in [
        (b"G".to_vec(), Error::Unexpected("a TLS handshake")),
        (vec![22, 3, 1, 0, 0], Error::Malformed("TLS record: it is empty")),
        (records(&[2, 0, 0, 0], 9), Error::Unexpected("a ClientHello")),
        (records(&[1, 0, 0, 0], 9), Error::Malformed("ClientHello")),
        ([records(&[1, 0], 9), vec![21]].concat(), Error::Unexpected("a TLS handshake")),
        (records(&[1, 1, 0, 0], 9), Error::TooLarge { found: 65_540, limit: MAX_HELLO_BYTES }),
        (with((16, vec![0, 2, 9, b'h'])), Error::Malformed("list of protocols")),
        (with((13, vec![0, 1, 4])), Error::Malformed("list of signature algorithms")),
        (with((43, vec![])), Error::Malformed("list of versions")),
    ] {
        assert_eq!(TlsReader::new().feed(&wire), Err(error));
    }
}

#[test]
fn the_largest_hello_is_read() {
    let ciphers: Vec<u16> =
        (1..).take((MAX_HELLO_BYTES - Hello::new(0, &[], &[(21, vec![0])]).message().len()) / 2).collect();
    let hello = Hello::new(0x0303, &ciphers, &[(21, vec![0])]);
    assert_eq!(hello.message().len(), MAX_HELLO_BYTES);
    assert_eq!(ja4(&hello), Parts::of(&hello.wire()).unwrap().ja4('t'));
}
