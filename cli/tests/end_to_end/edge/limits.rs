use std::io::Write;
use std::thread;
use std::time::Duration;

use super::{Edge, read_until, rest_of};

#[test]
fn what_could_be_read_in_two_ways_is_refused() {
    let edge = Edge::start(&[]);
    let long = format!("POST / HTTP/1.1\r\nhost: a\r\nx: {}", "y".repeat(70_000));
    for (head, status) in [
        ("POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 5\r\ntransfer-encoding: chunked", 400),
        ("POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\ncontent-length: 5", 400),
        ("POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 5\r\ncontent-length: 4", 400),
        ("POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding: gzip, chunked", 400),
        ("POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding : chunked", 400),
        ("GET / HTTP/1.1\r\nhost: a\r\nhost: b", 400),
        ("GET https://b/ HTTP/1.1\r\nhost: a", 400),
        ("GET / HTTP/1.1\r\nhost: a/admin?", 400),
        ("GET / HTTP/1.1", 400),
        ("CONNECT a:443 HTTP/1.1\r\nhost: a:443", 400),
        (&long, 431),
        ("POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked", 200),
    ] {
        let line = read_until(&mut edge.send(&format!("{head}\r\n\r\n0\r\n\r\n")), "\r\n");
        assert!(line.starts_with(&format!("HTTP/1.1 {status}")), "{line} for {head:.200}");
    }
}

/// Until the edge hangs up.
fn trickle(mut stream: impl Write) {
    for _ in 0..600 {
        if stream.write_all(b"x").and_then(|()| stream.flush()).is_err() {
            return;
        }
        thread::sleep(Duration::from_millis(100));
    }
    panic!("the connection stayed open");
}

#[test]
fn slow_clients_are_cut_off_and_a_slow_origin_is_not() {
    let edge = Edge::start(&["--client-timeout", "2s"]);
    let mut held = edge.send("GET /held HTTP/1.1\r\nhost: a\r\n\r\n");
    let unread = edge.send("GET /large HTTP/1.1\r\nhost: a\r\n\r\n");
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut hello = edge.tcp();
            hello.write_all(&[22, 3, 1, 16, 0, 1, 0, 15, 0]).unwrap();
            trickle(hello);
        });
        scope.spawn(|| trickle(edge.send("GET / HTTP/1.1\r\nhost: a\r\nx: ")));
        scope.spawn(|| trickle(edge.send("POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 9999\r\n\r\n")));
        scope.spawn(|| rest_of(edge.tls_over(edge.tcp(), "h2")));
    });
    edge.wait_for_failure("handshake_timeout");
    edge.wait_for_failure("body_too_slow");
    edge.wait_for_count("whorl_edge_connections", 1);
    assert!(rest_of(unread).len() < 64 << 20);
    edge.curl("/release", &[]);
    read_until(&mut held, "last");
}

#[test]
fn a_body_past_the_limit_is_refused() {
    let edge = Edge::start(&["--max-body", "200KB"]);
    let mut declared = edge.send("POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 200001\r\n\r\n");
    assert!(read_until(&mut declared, "limit of 200000 bytes").starts_with("HTTP/1.1 413"));
    let head = "POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n";
    let mut endless = edge.send(&format!("{head}fffff\r\n{}", "x".repeat(200_001)));
    assert!(read_until(&mut endless, "\r\n").starts_with("HTTP/1.1 413"));
}

#[test]
fn connections_are_capped_and_only_a_trusted_balancer_names_the_client() {
    let edge = Edge::start(&[
        "--proxy-protocol-from",
        "127.0.0.1",
        "--max-connections",
        "3",
        "--max-connections-per-address",
        "1",
    ]);
    let ask = |edge: &Edge, preamble: &[u8]| {
        let mut tcp = edge.tcp();
        tcp.write_all(preamble).ok()?;
        let mut stream = edge.tls_over(tcp, "http/1.1");
        stream.write_all(b"GET / HTTP/1.1\r\nhost: a\r\n\r\n").ok()?;
        Some((read_until(&mut stream, "\"sha256\""), stream))
    };
    let v1 = |ip: &str| format!("PROXY TCP4 {ip} 192.0.2.9 1 443\r\n").into_bytes();
    let v2 = [&b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c"[..], &[192, 0, 2, 2, 192, 0, 2, 9, 0, 1, 1, 187]].concat();
    let first = ask(&edge, &v1("192.0.2.1")).unwrap();
    let second = ask(&edge, &v2).unwrap();
    assert!(first.0.contains("for\":\"192.0.2.1\"") && second.0.contains("for\":\"192.0.2.2\""));
    for (preamble, cause) in [(v1("192.0.2.1"), "too_many_connections_from_address"), (Vec::new(), "proxy_protocol")] {
        assert!(ask(&edge, &preamble).is_none());
        edge.wait_for_failure(cause);
        edge.wait_for_count("whorl_edge_connections", 2);
    }
    let _third = ask(&edge, &v1("192.0.2.3")).unwrap();
    assert!(ask(&edge, &v1("192.0.2.4")).is_none());
    edge.wait_for_failure("too_many_connections");

    assert!(ask(&Edge::start(&["--proxy-protocol-from", "192.0.2.0/24"]), &v2).is_none());
}
