use std::io::Write;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use whorl_testbed::{free_port, wait_for};

use super::{Edge, Origin, curl, read_until, rest_of};
use crate::harness::{PATIENCE, Scratch, Service, total};

#[test]
fn the_origin_gets_the_verdict_and_none_of_the_clients_claims() {
    let edge = Edge::start(&[]);
    let names =
        ["cf-ja4", "CF_Bot_Score", "cf-verified-bot", "cf-ja4-signals", "x-forwarded-for", "x-real-ip", "x_bot"];
    let forged: Vec<_> = names.iter().map(|name| format!("-H{name}: forged")).collect();
    for version in ["--http1.1", "--http2"] {
        let mut options = vec![version, "-HCookie: a=1", "-HCookie: b=2", "-HConnection: cf-bot-score"];
        options.extend(forged.iter().map(String::as_str));
        let echo = edge.curl("/a%2fb//c?d=e", &options).echo();
        let header = |name: &str| echo["headers"][name].as_str().unwrap();
        assert!(!echo.to_string().contains("forged"), "{echo}");
        assert_eq!((&echo["url"], header("host")), (&json!("/a%2fb//c?d=e"), &*format!("localhost:{}", edge.port)));
        assert_eq!(["cf-bot-score", "cf-verified-bot", "x-bot"].map(header), ["1", "false", "1"]);
        assert_eq!(["x-forwarded-for", "cookie", "cf-waf-score-class"].map(header), ["127.0.0.1", "a=1; b=2", "clean"]);
        assert_eq!(&header("cf-ja4")[8..10], if version == "--http2" { "h2" } else { "h1" });
        assert_eq!(header("cf-ja3-hash").len(), 32);
    }
}

#[test]
fn rules_refuse_with_an_id_that_is_logged() {
    let edge = Edge::start(&[]);
    for path in ["/admin", "/%61dmin", "//admin", "/x/../admin?y"] {
        let reply = edge.curl(path, &[]);
        let id = reply.header("whorl-request-id");
        assert!(reply.status == 403 && reply.body.contains(id), "{reply:?}");
        edge.wait_for_log(&format!("block request_id={id} rule=\"admin\""));
    }
    let statuses = ["q=plain", "q=1' or 1=1--"].map(|body| edge.curl("/form", &["-d", body]).status);
    assert_eq!(statuses, [200, 403]);
    let [first, second] = [(); 2].map(|()| edge.curl("/limited", &[]));
    assert_eq!((first.status, second.status), (200, 429));
    assert!((3000..=3600).contains(&second.header("retry-after").parse().unwrap()));
    assert_eq!(["/login", "/", "/login", "/"].map(|path| edge.curl(path, &[]).status), [401, 200, 401, 429]);
    edge.wait_for_count("whorl_edge_rule_hits_total{rule=\"admin\"}", 4);
}

#[test]
fn a_dry_run_only_logs() {
    let edge = Edge::start(&["--dry-run"]);
    assert_eq!(edge.curl("/admin", &[]).status, 200);
    assert_eq!(edge.curl("/", &[]).echo()["headers"]["x-bot"], Value::Null);
    edge.wait_for_log("would block request_id=");
}

#[test]
fn bodies_and_websockets_stream_both_ways() {
    let edge = Edge::start(&[]);
    let bytes: Vec<u8> = (0..5_000_000u32).map(|number| (number % 251) as u8).collect();
    let file = edge.scratch.write("upload", &bytes);
    let sum = Sha256::digest(&bytes);
    let sum: String = sum.iter().map(|byte| format!("{byte:02x}")).collect();
    for options in [&["--http2"][..], &["--http1.1"], &["--http1.1", "-HTransfer-Encoding: chunked"]] {
        assert_eq!(edge.curl("/", &[options, &["-T", &file]].concat()).echo()["sha256"], sum);
    }

    let start = "x".repeat(140_000) + "!";
    let mut mirror = edge.send(&format!("POST /mirror HTTP/1.1\r\nhost: a\r\ncontent-length: 140004\r\n\r\n{start}"));
    read_until(&mut mirror, "!");
    mirror.write_all(b"end").unwrap();
    read_until(&mut mirror, "end\r\n0\r\n\r\n");

    let upgrade =
        |to: &str| edge.send(&format!("GET / HTTP/1.1\r\nhost: a\r\nconnection: upgrade\r\nupgrade: {to}\r\n\r\n"));
    let mut socket = upgrade("WebSocket");
    assert!(read_until(&mut socket, "\r\n\r\n").starts_with("HTTP/1.1 101"));
    socket.write_all(b"frames").unwrap();
    read_until(&mut socket, "frames");
    assert!(read_until(&mut upgrade("h2c"), "\r\n").starts_with("HTTP/1.1 200"));
}

#[test]
fn the_origins_connections_are_kept_and_its_failures_are_named() {
    let mut edge = Edge::start(&["--upstream-timeout", "2s"]);
    let mut stream = edge.send(&"GET / HTTP/1.1\r\nhost: a\r\n\r\n".repeat(50));
    let last = (0..50).map(|_| read_until(&mut stream, "\"sha256\"")).last().unwrap();
    let connections: u32 = last.split_once("\"connections\":").unwrap().1.split(',').next().unwrap().parse().unwrap();
    assert!(connections < 25, "{connections}");
    assert_eq!(edge.curl("/silent", &[]).status, 504);
    edge.origin.process.kill();
    assert_eq!(edge.curl("/", &[]).status, 502);
}

#[test]
fn a_request_that_meets_a_closing_connection_is_sent_again() {
    let edge = Edge::start(&[]);
    let mut stream = edge.send(&"GET /flaky HTTP/1.1\r\nhost: a\r\n\r\n".repeat(2));
    assert!((0..2).all(|_| read_until(&mut stream, "\"sha256\"").contains("200 OK")));
}

#[test]
fn a_stop_finishes_the_requests_under_way_and_sends_their_events() {
    let scratch = Scratch::new();
    let hub = Service::start(&["up", "--data", &scratch.path("hub")]);
    let mut edge = Edge::start(&["--hub", &hub.url, "--drain-timeout", "60s"]);
    let mut stream = edge.send("GET /held HTTP/1.1\r\nhost: a\r\n\r\n");
    let port = edge.port;
    let origin = edge.origin.url();
    read_until(&mut stream, "first");
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(edge.service.process.terminate().success()));
        wait_for("the port to close", PATIENCE, || std::net::TcpStream::connect(("127.0.0.1", port)).err());
        curl(&format!("{origin}/release"), &[]);
        assert!(rest_of(stream).contains("last"));
    });
    assert_eq!(total(&hub.signals_with(1)), 1);
}

#[test]
fn requests_pass_while_the_hub_is_frozen_and_count_afterwards() {
    let scratch = Scratch::new();
    let hub = Service::start(&["up", "--data", &scratch.path("hub")]);
    let edge = Edge::start(&["--hub", &hub.url, "--name", "north"]);
    hub.process.freeze();
    assert_eq!(["/", "/login", "/admin"].map(|path| edge.curl(path, &[]).status), [200, 401, 403]);
    hub.process.thaw();
    let signals = hub.signals_with(3).remove(0);
    let ratios = ["error_ratio_1h", "cache_ratio_1h", "heuristic_ratio_1h"].map(|name| signals[name].as_f64().unwrap());
    assert_eq!(ratios, [0.5, 1.0, 1.0]);
    assert!(hub.get("/v1/status", &[]).json()["edges"]["north"].is_object());
}

#[test]
fn up_is_hub_and_edge_in_one() {
    let scratch = Scratch::new();
    let origin = Origin::start();
    let [https, http] = [(); 2].map(|()| free_port());
    let [secure, plain] = [https, http].map(|port| format!("127.0.0.1:{port}"));
    let edge = ["--upstream", &origin.url(), "--edge-listen", &secure, "--redirect-listen", &plain, "--self-signed"];
    let _hub = Service::start(&[&["up", "--data", &scratch.path("hub")], &edge[..]].concat());
    assert_eq!(curl(&format!("http://{plain}//a?b"), &[]).header("location"), format!("https://{secure}//a?b"));
    let signals: Value = wait_for("the signals", PATIENCE, || {
        serde_json::from_str(curl(&format!("https://{secure}/"), &[]).echo()["headers"]["cf-ja4-signals"].as_str()?)
            .ok()
    });
    assert_eq!(signals["ips_1h"], 1);
}
