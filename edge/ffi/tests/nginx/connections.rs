//! The hello's way from the `stream` server to the `http` server.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::thread;
use std::time::Duration;

use whorl_handshakes::Hello;
use whorl_testbed::header;

use crate::relay::Relay;
use crate::site::{PATIENCE, Site, curl};

#[test]
fn any_hello_keeps_its_ja4_however_it_is_cut() {
    let site = Site::start("", &[]);
    for (record_bytes, flags) in
        [(None, "--http2"), (Some(1), "--http1.1"), (Some(3), "--no-alpn"), (Some(200), "--tls-max 1.2")]
    {
        let relay = Relay::start(site.https, record_bytes);
        let reply = curl(&format!("https://127.0.0.1:{}/", relay.port), &flags.split(' ').collect::<Vec<_>>());
        assert_eq!(header(&reply.text, "cf-ja4"), Some(&*relay.ja4s()[0]), "{flags}: {}", site.nginx.log());
    }
    // What is no hello still reaches the `http` server, which refuses it before its access phase.
    assert_eq!(curl(&format!("http://127.0.0.1:{}/no-tls", site.https), &[]).status, 400);
    assert!(site.logged("/no-tls").ends_with("\"\""));
}

#[test]
fn clients_keep_their_own_ja4_among_workers_and_others_that_hang_up() {
    let site = Site::start("", &[("worker_processes 1", "worker_processes 3")]);
    thread::scope(|scope| {
        for flags in ["--http1.1", "--no-alpn", "--ciphers ECDHE-ECDSA-AES128-GCM-SHA256 --http1.1"] {
            let relay = Relay::start(site.https, None);
            scope.spawn(move || {
                let flags: Vec<_> = flags.split(' ').chain(["-H", "Connection: close", "--no-sessionid"]).collect();
                let text = curl(&format!("https://127.0.0.1:{}/[1-100]", relay.port), &flags).text;
                let told: Vec<_> = text.lines().filter_map(|line| header(line, "cf-ja4")).collect();
                assert_eq!(told, relay.ja4s());
                assert_eq!(text.matches("cf-bot-score: 1\n").count(), 100);
            });
        }
        let wire = Hello::browser().wire();
        for length in (0..wire.len()).step_by(10).chain([wire.len(); 100]) {
            TcpStream::connect((Ipv4Addr::LOCALHOST, site.https)).unwrap().write_all(&wire[..length]).unwrap();
        }
    });
}

#[test]
fn a_hello_that_is_too_long_or_too_finely_cut_ends_its_connection() {
    let site = Site::start("", &[("preread_timeout 10s", "preread_timeout 1h")]);
    for (padding_bytes, first_bytes) in [(20_000, 20_000), (15_000, 8000)] {
        let mut hello = Hello::browser();
        hello.extensions.push((0x1234, vec![0; padding_bytes]));
        let wire = whorl_handshakes::records(&hello.message(), 4096);
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, site.https)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let (first, rest) = wire.split_at(first_bytes);
        let _ = [first].into_iter().chain(rest.chunks(1)).try_for_each(|segment| {
            // Lets nginx read each segment on its own.
            thread::sleep(Duration::from_millis(3));
            stream.write_all(segment)
        });
        let answer = stream.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(answer, Ok(0) | Err(ErrorKind::ConnectionReset)), "{answer:?}");
    }
    assert_eq!(site.get("/", &[]).status, 200);
}
