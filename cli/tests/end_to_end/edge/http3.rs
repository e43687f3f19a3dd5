//! HTTP/3: what passes through, and that rules, passes and limits hold as they do in TCP.

mod clients;
mod floods;
mod restarts;

use std::net::{Ipv4Addr, TcpListener, UdpSocket};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use whorl_testbed::{free_port, wait_for};
use whorl_visitors::{Certificate, Http3, block_on};

use super::challenges::{cookies, solution};
use super::{Edge, Origin, RULES, Reply, curl};
use crate::harness::{PATIENCE, Scratch, Service, whorl};

const CHROME: &str =
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/150.0.0.0 Safari/537.36";

/// Free in UDP too. A port of `free_port` is held in UDP, and here stands for one that is lower.
fn free_quic_port() -> u16 {
    let is_free = |port: &u16| {
        UdpSocket::bind((Ipv4Addr::LOCALHOST, *port)).is_ok() && TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok()
    };
    std::iter::repeat_with(|| free_port() - 13_000).find(is_free).unwrap()
}

impl Edge {
    fn with_http3(more: &[&str]) -> Self {
        Self::with_http3_on(free_quic_port(), None, more)
    }

    /// Its scratch folder has `site.pem`, and the `authority.pem` that has signed it.
    fn with_http3_on(port: u16, upstream: Option<&str>, more: &[&str]) -> Self {
        let scratch = Scratch::new();
        let origin = Origin::start();
        let (certificate, authority) = Certificate::with_authority();
        scratch.write("authority.pem", authority);
        let flags = [
            "edge".into(),
            "--http3".into(),
            format!("--listen=127.0.0.1:{port}"),
            format!("--upstream={}", upstream.map_or(origin.url(), Into::into)),
            format!("--cert={}", scratch.write("site.pem", &certificate.pem)),
            format!("--rules={}", scratch.write("rules.toml", RULES)),
            format!("--data={}", scratch.path("data")),
        ];
        let service = Service::start(&[&flags.each_ref().map(String::as_str), more].concat());
        Self { service, origin, port, site: certificate.site_on(port), scratch }
    }

    fn http3(&self) -> Http3 {
        self.site.quic_from(1).connect().unwrap()
    }
}

#[track_caller]
fn send(connection: &Http3, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
    let response = connection.send(method, path, headers, body).unwrap();
    let values = |name| response.headers().get_all(name).iter().map(|it| it.to_str().unwrap()).collect::<Value>();
    let headers = response.headers().keys().map(|name| (name.as_str(), values(name))).collect();
    Reply { status: response.status().as_u16(), headers, body: String::from_utf8_lossy(response.body()).into() }
}

#[track_caller]
fn get(connection: &Http3, path: &str, headers: &[(&str, &str)]) -> Reply {
    send(connection, "GET", path, headers, b"")
}

#[test]
fn bodies_pass_whole_in_both_directions_or_are_seen_to_fail() {
    let edge = Edge::with_http3(&["--max-body", "4MiB"]);
    let connection = edge.http3();
    let echo = get(&connection, "/a?b=c", &[("cookie", "a=1"), ("cookie", "b=2"), ("cf-ja4", "forged")]).echo();
    assert_eq!([&echo["url"], &echo["headers"]["cookie"]], ["/a?b=c", "a=1; b=2"]);
    assert!(echo["headers"]["cf-ja4"].as_str().unwrap().starts_with("q13d"), "{echo}");
    assert!(echo["headers"]["transfer-encoding"].is_null() && echo["headers"]["content-length"].is_null(), "{echo}");

    let body: Vec<u8> = (0..3_000_000u32).map(|number| (number % 251) as u8).collect();
    let sha256: String = Sha256::digest(&body).iter().map(|byte| format!("{byte:02x}")).collect();
    for headers in [&[][..], &[("content-length", "3000000")]] {
        assert_eq!(send(&connection, "PUT", "/upload", headers, &body).echo()["sha256"], sha256);
    }
    assert_eq!(connection.send("GET", "/large", &[], b"").unwrap().body().len(), 64 << 20);
    let head = send(&connection, "HEAD", "/admin", &[], b"");
    assert!(head.body.is_empty() && head.header("content-length") != "0", "{head:?}");

    for (length, status) in [("4", 400), ("6", 400), ("5000000", 413)] {
        assert_eq!(send(&connection, "POST", "/upload", &[("content-length", length)], b"hello").status, status);
    }
    assert!(connection.send("GET", "/raw/unfinished", &[], b"").is_err());

    let mut waiting = connection.begin("POST", "/raw/trailers", &[("expect", "100-continue")]).unwrap();
    assert_eq!(waiting.head().unwrap().status(), 100);
    waiting.finish_with(b"a").unwrap();
    assert_eq!(waiting.head().unwrap().status(), 200);
    assert_eq!(waiting.rest().unwrap(), b"hello");
    assert_eq!(waiting.trailers().unwrap().unwrap()["sum"], "1");

    let mut endless = connection.begin("GET", "/endless", &[]).unwrap();
    endless.finish_with(b"").unwrap();
    endless.head().unwrap();
    drop(endless);
    edge.origin.wait_for("no endless downloads are left");
}

#[test]
fn rules_act_and_a_rate_limit_counts_both_transports_together() {
    let edge = Edge::with_http3(&[]);
    let connection = edge.http3();
    assert_eq!(get(&connection, "/admin", &[]).status, 403);
    let form = [("content-type", "application/x-www-form-urlencoded")];
    assert_eq!(send(&connection, "POST", "/form", &form, b"id=1' UNION SELECT password FROM users--").status, 403);
    assert_eq!([edge.curl("/limited", &[]).status, get(&connection, "/limited", &[]).status], [200, 429]);

    let disguised = get(&connection, "/", &[("user-agent", CHROME), ("accept-language", "en")]).echo();
    assert_eq!([&disguised["headers"]["cf-bot-score"], &disguised["headers"]["x-bot"]], ["2", "1"]);
    let next_chrome = CHROME.replace("150", "999");
    let unknown_release = [("user-agent", &*next_chrome), ("accept-language", "en")];
    assert_eq!(get(&connection, "/", &unknown_release).echo()["headers"]["cf-bot-score"], "15");
}

#[test]
fn a_challenge_and_its_pass_hold_across_transports() {
    type Fetch<'a> = &'a dyn Fn(&str, &str) -> Reply;
    let edge = Edge::with_http3(&[]);
    let connection = edge.http3();
    let tcp = |path: &str, jar: &str| edge.curl(path, &["-A", "Shop/1", "-b", &format!("a=1; {jar}")]);
    let quic = |path: &str, jar: &str| get(&connection, path, &[("user-agent", "Shop/1"), ("cookie", jar)]);
    let transports: [Fetch<'_>; 2] = [&tcp, &quic];
    for [first, second] in [transports, [transports[1], transports[0]]] {
        let challenge = first("/guarded", "");
        assert_eq!(challenge.status, 403);
        let pass = cookies(&second(&format!("/guarded{}", solution(&challenge)), &cookies(&challenge)));
        assert_eq!([first("/guarded", &pass).status, second("/guarded", &pass).status], [200, 200]);
    }

    let challenge = edge.curl("/checked", &["-A", CHROME]);
    let passed = edge.curl(&format!("/checked{}", solution(&challenge)), &["-A", CHROME, "-b", &cookies(&challenge)]);
    assert!(cookies(&passed).contains("whorl_clearance"));
    assert_eq!(get(&connection, "/checked", &[("user-agent", CHROME), ("cookie", &cookies(&passed))]).status, 403);
}

#[test]
fn every_reply_over_tls_announces_the_port_that_was_asked_for() {
    let plain = format!("127.0.0.1:{}", free_port());
    let edge = Edge::with_http3(&["--listen-http", &plain, "--trusted-proxy", "127.0.0.9"]);
    let own_port = json!([format!("h3=\":{}\"; ma=86400", edge.port)]);
    for (path, version) in [("/", "--http1.1"), ("/", "--http2"), ("/admin", "--http1.1"), ("/admin", "--http2")] {
        assert_eq!(edge.curl(path, &[version]).headers["alt-svc"], own_port);
    }
    assert_eq!(get(&edge.http3(), "/", &[]).headers["alt-svc"], own_port);
    for host in ["-HHost: shop.example", "-HHost: [::1]"] {
        assert_eq!(edge.curl("/", &[host]).header("alt-svc"), "h3=\":443\"; ma=86400");
    }
    assert!(curl(&format!("http://{plain}/"), &[]).headers["alt-svc"].is_null());
    assert!(edge.curl("/", &["-4", "--interface", "127.0.0.9"]).headers["alt-svc"].is_null());
}

#[test]
fn a_session_is_resumed_with_no_early_data() {
    let edge = Edge::with_http3(&[]);
    let client = edge.site.quic_from(1);
    let ja4 = || get(&client.connect().unwrap(), "/", &[]).echo()["headers"]["cf-ja4"].take();
    let first = ja4();
    // A hello that resumes has one more extension.
    wait_for("a ticket", PATIENCE, || (ja4() != first).then_some(()));
    assert!(!client.may_send_early_data());
}

#[test]
fn a_client_that_moves_is_answered_under_its_proven_address_and_asked_to_connect_again() {
    let edge = Edge::with_http3(&[]);
    let client = edge.site.quic_from(2);
    let connection = client.connect().unwrap();
    let address = |connection: &Http3| get(connection, "/", &[]).echo()["headers"]["x-forwarded-for"].take();
    assert_eq!(address(&connection), "127.0.0.2");
    client.move_to(3);
    assert_eq!(address(&connection), "127.0.0.2");
    wait_for("the goodbye", PATIENCE, || connection.send("GET", "/", &[], b"").err());
    block_on(connection.quic.closed());
    assert_eq!(address(&client.connect().unwrap()), "127.0.0.3");
}

#[test]
fn a_balancer_that_cannot_name_its_client_is_refused() {
    let edge = Edge::with_http3(&["--proxy-protocol-from", "127.0.0.2"]);
    assert!(edge.site.quic_from(2).bare().unwrap_err().to_string().contains("refused"));
    edge.wait_for_log("127.0.0.2 passes on QUIC");
    assert_eq!(get(&edge.http3(), "/", &[]).status, 200);
}

#[test]
fn an_edge_that_cannot_serve_http3_says_why() {
    let scratch = Scratch::new();
    let held_in_udp = format!("127.0.0.1:{}", free_port());
    let edge = ["edge", "--http3", "--upstream", "http://127.0.0.1:1", "--data", &scratch.path("data")];
    whorl(&[&edge[..], &["--listen-http", &held_in_udp]].concat()).assert_fails_with("--http3 needs HTTPS");
    whorl(&[&edge[..], &["--listen", &held_in_udp]].concat()).assert_fails_with("free in UDP too");
}
