use whorl_capture::{Capture, Found};
use whorl_handshakes::capture::{Ends, RAW, TIME, pcap, pcapng};
use whorl_handshakes::quic::{V1, crypto_frame, initial};
use whorl_handshakes::{Hello, dtls_fragment, records};

const BROWSER: &str = "t13d1516h2_8daaf6152771_e5627efa2ab1";

fn read(file: &[u8]) -> (Vec<Found>, String) {
    let mut capture = Capture::new(file).unwrap();
    (capture.by_ref().collect(), capture.warnings().concat())
}

fn ja4s(packets: &[Vec<u8>]) -> Vec<String> {
    let (found, warnings) = read(&pcap(RAW, packets));
    assert_eq!(warnings, "");
    found.iter().map(|it| it.ja4.to_string()).collect()
}

fn v4() -> Ends {
    Ends("192.0.2.1:50000".parse().unwrap(), "192.0.2.2:25".parse().unwrap())
}

#[test]
fn every_link_type_and_both_files_give_the_same_flow() {
    let v6 = Ends("[2001:db8::1]:50000".parse().unwrap(), "[2001:db8::2]:443".parse().unwrap());
    for (ends, kind) in [(v4(), [8, 0]), (v6, [0x86, 0xdd])] {
        for (link_type, header) in [
            (1, [&[0; 12][..], &kind].concat()),
            (1, [&[0; 12][..], &[0x88, 0xa8, 0, 1, 0x81, 0, 0, 2], &kind].concat()),
            (113, [&[0; 14][..], &kind].concat()),
            (276, [&kind[..], &[0; 18]].concat()),
            (0, vec![2, 0, 0, 0]),
            (108, vec![0, 0, 0, 24]),
            (RAW, vec![]),
        ] {
            // The last bytes are a checksum, or padding.
            let frames = [[header, ends.tcp(7, &Hello::browser().wire()), vec![22; 4]].concat()];
            for file in [pcap(link_type, &frames), pcapng(link_type, &frames)] {
                let (found, warnings) = read(&file);
                let [it] = &found[..] else { panic!("{link_type}: {found:?} {warnings}") };
                assert_eq!(
                    ((it.client_ip, it.client_port).into(), (it.server_ip, it.server_port).into()),
                    (ends.0, ends.1)
                );
                assert_eq!((&*it.ja4.to_string(), it.sni.as_deref()), (BROWSER, Some("site.test")));
                assert_eq!(u128::from(it.ts.unwrap().as_millis()), TIME.as_millis());
            }
        }
    }
}

#[test]
fn segments_in_any_order_and_after_any_prelude_give_the_first_hello_once() {
    let mut random = fastrand::Rng::with_seed(1);
    let preludes: [&[u8]; 4] = [
        b"",
        b"EHLO a\r\nSTARTTLS\r\n",
        b"CONNECT a:443 HTTP/1.1\r\n\r\n",
        b"\x05\x01\0\x05\x01\0\x01\x16\x03\x01\x01\x01\xbb",
    ];
    for round in 0..400 {
        let wire = [preludes[round % 4], &records(&Hello::browser().message(), random.usize(1..3000))].concat();
        let origin = u32::MAX - random.u32(..3000);
        let mut packets = Vec::new();
        let mut start = 0;
        while start < wire.len() {
            let from = start.saturating_sub(random.usize(..3));
            let end = wire.len().min(start + random.usize(1..700));
            packets.extend(vec![v4().tcp(origin.wrapping_add(from as u32), &wire[from..end]); random.usize(1..3)]);
            start = end;
        }
        packets.extend(random.bool().then(|| v4().tcp(origin - 1, b"")));
        random.shuffle(&mut packets);
        packets.push(v4().tcp(origin.wrapping_add(start as u32), &Hello::new(0x0303, &[1], &[]).wire()));
        assert_eq!(ja4s(&packets), [BROWSER], "round {round}");
    }
}

#[test]
fn a_port_that_is_used_again_is_a_new_flow() {
    let connection = |origin| [v4().tcp(origin, b""), v4().tcp(origin + 1, &Hello::browser().wire())];
    assert_eq!(ja4s(&[connection(5), connection(5), connection(1 << 30)].concat()), [BROWSER; 2]);
}

#[test]
fn quic_and_dtls_are_found_among_other_datagrams() {
    let hello = Hello::browser();
    let quic = initial(V1, [b"id"; 2], 0, &crypto_frame(0, &hello.message()));
    let body = hello.body(Some(b""));
    let other = Ends(v4().0, "192.0.2.3:3478".parse().unwrap());
    let dtls = other.udp(&dtls_fragment(&body, 0..body.len()));
    let packets = [
        v4().udp(&quic),
        other.udp(b"\0\x01 STUN"),
        other.udp(b"\x80\x60 RTP media"),
        dtls.clone(),
        dtls,
        v4().udp(&quic),
    ];
    assert_eq!(ja4s(&packets), ["q", "d"].map(|transport| BROWSER.replacen('t', transport, 1)));
}

#[test]
fn what_could_not_be_read_is_named_and_costs_no_other_flow() {
    let wire = Hello::browser().wire();
    let good = v4().tcp(1, &wire);
    let other = Ends(v4().1, "192.0.2.9:1".parse().unwrap());
    let mut fragment = other.udp(&wire);
    fragment[6] = 0x20;
    let two = |packet: Vec<u8>| pcap(RAW, &[good.clone(), packet]);
    let cut = |file: Vec<u8>| file[..file.len() - 9].to_vec();
    for (file, warning) in [
        (cut(two(other.tcp(1, &wire))), "cut off or damaged after 1 packets"),
        (cut(pcapng(RAW, &[good.clone(), good.clone()])), "cut off or damaged after 1 packets"),
        (two(other.tcp(1, &wire)[..96].into()), "only a part of a ClientHello: 1"),
        (two(other.tcp(1, &Hello::new(0x0303, &[1], &[(13, vec![9])]).wire())), "malformed"),
        (two(fragment), "IP fragments: 1"),
    ] {
        let (found, warnings) = read(&file);
        assert!(found.len() == 1 && warnings.contains(warning), "{found:?} {warnings}");
    }
    assert!(read(&pcap(127, &[good])).1.contains("link type is 127"));
    assert!(Capture::new(&b"\n\r\r\nsome text"[..]).is_err());
}

#[test]
fn the_flow_inside_a_tunnel_is_read() {
    let tunnel = |port: u16, header: &[u8], packet: &[u8]| {
        Ends(([10, 0, 0, 1], 60000).into(), ([10, 0, 0, 2], port).into()).udp(&[header, packet].concat())
    };
    let framed = |packet: &[u8]| [&[0; 12][..], &[8, 0], packet].concat();
    let vxlan = |packet: &[u8]| tunnel(4789, &[8, 0, 0, 0, 0, 0, 7, 0], &framed(packet));
    let with_option = [2, 0, 8, 0, 0, 0, 7, 0, 1, 8, 3, 1, 9, 9, 9, 9];
    let hello = v4().tcp(1, &Hello::browser().wire());
    for packet in [
        vxlan(&hello),
        tunnel(6081, &[0, 0, 0x65, 0x58, 0, 0, 7, 0], &framed(&hello)),
        tunnel(6081, &with_option, &hello),
        tunnel(6081, &with_option, &vxlan(&hello)),
    ] {
        let (found, warnings) = read(&pcap(RAW, &[packet[..40].into(), packet]));
        assert_eq!((found.len(), &*warnings), (1, ""));
        assert_eq!((found[0].client_ip, &*found[0].ja4.to_string()), (v4().0.ip(), BROWSER));
    }
    let deep = (0..5).fold(hello, |packet, _| vxlan(&packet));
    assert!(read(&pcap(RAW, &[deep])).1.contains("over 4 tunnels: 1"));
    let quic = initial(V1, [b"id"; 2], 0, &crypto_frame(0, &Hello::browser().message()));
    assert_eq!(ja4s(&[tunnel(4789, &[], &quic), tunnel(6081, &[], &quic)]).len(), 2);
}
