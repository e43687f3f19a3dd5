//! `whorl fingerprint`, on the handshakes of real clients.

use std::io::Read;
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::process::Command;

use serde_json::{Value, json};
use whorl_fingerprint::{DtlsReader, HeaderSignature, Http2Reader, QuicReader, TlsReader};
use whorl_handshakes::capture::{Ends, RAW, pcap, pcapng};
use whorl_handshakes::{Hello, Parts};
use whorl_testbed::wait_for;

use crate::clients::Client;
use crate::harness::{PATIENCE, Scratch, Service, command, gzip, run, whorl};

/// Hands what a client sends over TCP to `is_enough`, until that says so.
fn listen_to(client: &str, mut is_enough: impl FnMut(&TcpStream, &[u8]) -> bool) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let _client = Client::start(client, listener.local_addr().unwrap().port());
    let (mut stream, _) = wait_for("the client", PATIENCE, || listener.accept().ok());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    // Small, so that a hello spans several segments.
    let mut buffer = [0; 300];
    loop {
        let length @ 1.. = stream.read(&mut buffer).unwrap() else { panic!("{client} hung up") };
        if is_enough(&stream, &buffer[..length]) {
            return;
        }
    }
}

/// The packets of a client's hello. They are written down by the listener, which needs no right to capture.
fn packets(client: &str, transport: char) -> Vec<Vec<u8>> {
    let mut packets = Vec::new();
    if transport == 't' {
        let mut reader = TlsReader::new();
        let mut sequence = 1;
        listen_to(client, |stream, bytes| {
            packets.push(Ends(stream.peer_addr().unwrap(), ([127, 0, 0, 1], 443).into()).tcp(sequence, bytes));
            sequence += bytes.len() as u32;
            reader.feed(bytes).unwrap().is_some()
        });
        return packets;
    }
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let _client = Client::start(client, socket.local_addr().unwrap().port());
    let mut quic = QuicReader::new();
    let mut dtls = DtlsReader::new();
    let mut buffer = [0; 2000];
    loop {
        let (length, from) = socket.recv_from(&mut buffer).unwrap();
        packets.push(Ends(from, ([127, 0, 0, 1], 443).into()).udp(&buffer[..length]));
        if if transport == 'q' { quic.feed(&buffer[..length]) } else { dtls.feed(&buffer[..length]) }.unwrap().is_some()
        {
            return packets;
        }
    }
}

/// What tshark reads in the capture's hello: the parts of its JA4, its JA3 and its SNI.
fn by_tshark(file: &str, transport: char) -> (Parts, String, Value) {
    let protocol = if transport == 'd' { "dtls" } else { "tls" };
    let mut tshark = Command::new("tshark");
    tshark.args(["-n", "-r", file, "-T", "fields", "-Y", &format!("{protocol}.handshake.ciphersuite")]);
    let fields = "version extensions.supported_version ciphersuite extension.type sig_hash_alg extensions_alpn_str \
                  ja3 extensions_server_name sig_hash_alg_len";
    fields.split(' ').for_each(|field| _ = tshark.args(["-e", &format!("{protocol}.handshake.{field}")]));
    let ran = run(tshark, b"");
    let fields: Vec<_> =
        ran.stdout.lines().next().unwrap_or_else(|| panic!("no hello: {}", ran.stderr)).split('\t').collect();
    let list = |index: usize| fields[index].split(',').filter(|item| !item.is_empty());
    let code = |text: &str| text.strip_prefix("0x").map_or(text.parse(), |hex| u16::from_str_radix(hex, 16)).unwrap();
    let [version, versions, ciphers, extensions, all_algorithms, lengths] =
        [0, 1, 2, 3, 4, 8].map(|index| list(index).map(code).collect::<Vec<_>>());
    // tshark joins the algorithms of three extensions, of which only the one numbered 13 counts.
    let mut rest = &all_algorithms[..];
    let mut algorithms = Vec::new();
    for (kind, length) in extensions.iter().filter(|kind| [13, 34, 50].contains(kind)).zip(lengths) {
        algorithms.extend(rest.split_off(..usize::from(length) / 2).unwrap().iter().filter(|_| *kind == 13));
    }
    let parts = Parts {
        version: version[0],
        versions,
        ciphers,
        extensions,
        algorithms,
        protocols: list(5).map(Into::into).collect(),
    };
    (parts, fields[6].into(), json!(list(7).next()))
}

#[test]
fn live_handshakes_have_the_ja4_that_tsharks_fields_give() {
    let scratch = Scratch::new();
    let clients = [
        ("curl", 't'),
        ("python", 't'),
        ("go", 't'),
        ("node", 't'),
        ("chromium", 't'),
        ("chromium-quic", 'q'),
        ("openssl-dtls", 'd'),
    ];
    for (client, transport) in clients {
        let file = scratch.write(client, pcap(RAW, &packets(client, transport)));
        let rows = whorl(&["fingerprint", &file, "--format", "json"]).rows();
        let (parts, ja3, sni) = by_tshark(&file, transport);
        let found: Vec<_> =
            rows.iter().map(|row| json!([row["ja4"], row["ja3"], row["sni"], row["quic"].is_string()])).collect();
        assert_eq!(found, [json!([parts.ja4(transport), ja3, sni, transport == 'q'])], "{client}");
    }
}

#[test]
fn live_http2_clients_have_their_signatures() {
    for (client, end, headers) in [("curl-h2c", "|0|m,", ["user-agent", "accept"]), ("node-h2c", "|0|", ["b", "a"])] {
        let mut reader = Http2Reader::new();
        let mut found = None;
        listen_to(client, |_, bytes| {
            found = reader.feed(bytes).unwrap();
            found.is_some()
        });
        let found = found.unwrap();
        assert!(
            found.signature().contains(end) && found.signature().rsplit('|').next().unwrap().len() == 7,
            "{found:?}"
        );
        assert_eq!(found.header_signature(), HeaderSignature::of(headers), "{client}");
    }
}

#[test]
fn every_command_takes_a_capture_and_a_cut_one_gives_its_flows_with_a_warning() {
    let flow = |number: u8| {
        Ends(([192, 0, 2, number], 5).into(), ([192, 0, 2, 0], 443).into()).tcp(1, &Hello::browser().wire())
    };
    let whole = pcapng(RAW, &[1, 2, 3].map(flow));
    let scratch = Scratch::new();
    let cut = gzip(&whole[..whole.len() - 100]);
    let hub = Service::start(&["up", "--data", &scratch.path("data"), "--at", "2026-01-01T00:00:00Z"]);
    for (args, output) in [
        (&["fingerprint", "-"][..], "2026-01-01T00:00:00Z      t13d1516h2_8daaf6152771_e5627efa2ab1  192.0.2.2:5 "),
        (&["analyze", "-", "--format", "json"], r#""reqs_1h":2,"ips_1h":2,"reqs_rank_1h""#),
        (&["ship", "-", "--to", &hub.url], r#""accepted":2"#),
    ] {
        let ran = run(command(args), &cut);
        assert!(
            ran.succeeded && ran.stdout.contains(output) && ran.stderr.contains("cut off"),
            "{}{}",
            ran.stdout,
            ran.stderr
        );
    }
    whorl(&["fingerprint", &scratch.write("log", "text")]).assert_fails_with("not a pcap or pcapng file");
}

#[test]
fn a_mirrored_hello_is_the_one_that_tshark_finds_in_the_tunnel() {
    let scratch = Scratch::new();
    let inner = packets("curl", 't');
    let ethernet = [&[2; 12][..], &[8, 0]].concat();
    let option = [1, 8, 3, 1, 9, 9, 9, 9];
    for (port, header) in [
        (4789, [&[8, 0, 0, 0, 0, 0, 7, 0][..], &ethernet].concat()),
        (6081, [&[2, 0, 0x65, 0x58, 0, 0, 7, 0][..], &option, &ethernet].concat()),
        (6081, [[2, 0, 8, 0, 0, 0, 7, 0], option].concat()),
    ] {
        let mirror = Ends(([10, 0, 0, 1], 60000).into(), ([10, 0, 0, 2], port).into());
        let outer: Vec<_> = inner.iter().map(|packet| mirror.udp(&[&header[..], packet].concat())).collect();
        let file = scratch.write("mirror", pcap(RAW, &outer));
        let rows = whorl(&["fingerprint", &file, "--format", "json"]).rows();
        let found: Vec<_> = rows.iter().map(|row| json!([row["ja4"], row["client_ip"]])).collect();
        assert_eq!(found, [json!([by_tshark(&file, 't').0.ja4('t'), "127.0.0.1"])], "{header:?}");
    }
}
