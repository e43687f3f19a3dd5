//! What nginx passes on, the edge does.

use std::io::Write;

use whorl_visitors::visit;

use super::{Edge, curl, program, read_until, rest_of};

const VERSIONS: [&str; 2] = ["--http1.1", "--http2"];

/// Asks for each URL twice on one connection. The second time, HPACK names the path by its index.
const GO: &str = r#"package main

import ("crypto/tls"; "io"; "net/http"; "os")

func main() {
	config := &tls.Config{InsecureSkipVerify: true}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}}
	for _, url := range append(os.Args[1:], os.Args[1:]...) {
		response, err := client.Get(url)
		if err != nil || response.ProtoMajor != 2 { panic(err) }
		io.Copy(os.Stdout, response.Body)
		os.Stdout.WriteString("\n")
	}
}
"#;

fn ask(edge: &Edge, line: &[u8], rest: &str) -> String {
    let mut stream = edge.tls_over(edge.tcp(), "http/1.1");
    stream.write_all(&[line, b" HTTP/1.1\r\nhost: a\r\nconnection: close\r\n", rest.as_bytes()].concat()).unwrap();
    rest_of(stream)
}

#[test]
fn a_target_reaches_the_origin_as_it_was_sent_and_rules_still_read_it() {
    let edge = Edge::start(&[]);
    let targets = [r#"/q?f={"a":1}"#, "/q?f=a>b", "/q?f=<`b`>", "/q?f=ok"];
    for version in VERSIONS {
        for target in targets.into_iter().chain(["/<a>"]) {
            assert_eq!(edge.curl(target, &[version, "-g"]).echo()["url"], target, "{version}");
        }
        assert_eq!(edge.curl("/admin?f=a>b", &[version]).status, 403);
        let echo = edge.curl("/", &[version, "-XOPTIONS", "--request-target", "*"]).echo();
        assert_eq!([&echo["method"], &echo["url"]], ["OPTIONS", "*"]);
    }
    let script = edge.scratch.write("main.go", GO);
    let urls = targets.map(|target| edge.url(target));
    let echoes = program("go", &[&["run", &script], &urls.each_ref().map(String::as_str)[..]].concat()).rows();
    assert_eq!(echoes.iter().map(|echo| &echo["url"]).collect::<Vec<_>>(), targets.repeat(2));

    assert!(ask(&edge, b"GET /caf\xe9?\xff", "\r\n").contains(r#""url":"/café?ÿ""#));
    assert!(ask(&edge, b"GET /\xe9/../admin", "\r\n").starts_with("HTTP/1.1 403"));
    let latin1 = format!("curl -qsk --noproxy '*' --http2 \"{}$(printf '\\351')\"", edge.url("/q?f="));
    assert_eq!(program("sh", &["-c", &latin1]).rows()[0]["url"], "/q?f=é");
}

#[test]
fn a_client_that_sends_its_whole_body_first_still_gets_the_refusal() {
    let edge = Edge::start(&[]);
    let body = "x".repeat(5_000_000);
    for framing in [
        format!("content-length: 5000000\r\n\r\n{body}"),
        format!("transfer-encoding: chunked\r\n\r\n4c4b40\r\n{body}\r\n0\r\n\r\n"),
    ] {
        for _ in 0..3 {
            let reply = rest_of(edge.send(&format!("POST /admin HTTP/1.1\r\nhost: a\r\n{framing}")));
            assert!(reply.starts_with("HTTP/1.1 403") && reply.contains("Request id"), "{reply}");
        }
    }
    let file = edge.scratch.write("upload", &body);
    for version in VERSIONS {
        let reply = edge.curl("/admin", &[version, "-T", &file]);
        assert!(reply.status == 403 && reply.body.contains("Request id"), "{reply:?}");
    }
}

#[test]
fn a_refusal_needs_no_body_and_keeps_the_connection() {
    let edge = Edge::start(&[]);
    let mut stream = edge.send("POST /admin HTTP/1.1\r\nhost: a\r\ncontent-length: 30\r\n\r\n");
    assert!(read_until(&mut stream, "</code>\n").starts_with("HTTP/1.1 403"));
    stream.write_all(b"GET /inner HTTP/1.1\r\nhost: a\r\nGET /next HTTP/1.1\r\nhost: a\r\n\r\n").unwrap();
    assert!(read_until(&mut stream, "\"method\"").contains(r#""url":"/next""#));

    let mut patient = edge.send("PUT / HTTP/1.1\r\nhost: a\r\ncontent-length: 1\r\nexpect: 100-continue\r\n\r\n");
    assert_eq!(read_until(&mut patient, "\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
    let refused = edge.send("PUT /admin HTTP/1.1\r\nhost: a\r\ncontent-length: 1\r\nexpect: 100-continue\r\n\r\n");
    assert!(rest_of(refused).starts_with("HTTP/1.1 403"));
}

#[test]
fn an_answer_that_comes_before_the_end_of_an_upload_is_passed_on() {
    let edge = Edge::start(&[]);
    let file = format!("@{}", edge.scratch.write("upload", "x".repeat(3_000_000)));
    for version in VERSIONS {
        let visits = visit(&edge.url("/raw/early"), 20, &[version, "-HExpect:", "--data-binary", &file]);
        assert!(visits.iter().all(|visit| visit.status == 413), "{version}: {visits:?}");
    }
}

#[test]
fn an_origin_that_closes_its_connections_unannounced_fails_no_request() {
    let edge = Edge::start(&[]);
    let form = edge.scratch.write("form", "a=1");
    for options in [&["--h1"][..], &["-m4"], &["--h1", "-d", &form]] {
        let printed = program("h2load", &[&["-n640", "-c16", &edge.url("/raw/closing")], options].concat()).stdout;
        assert!(printed.contains(" 640 2xx"), "{options:?}: {printed}");
    }
}

#[test]
fn a_post_avoids_a_connection_that_the_origin_is_about_to_close_and_is_never_sent_twice() {
    let edge = Edge::start(&[]);
    let get = "GET / HTTP/1.1\r\nhost: a\r\n\r\n";
    let mut stream = edge.send(&get.repeat(2));
    (0..2).for_each(|_| drop(read_until(&mut stream, "\r\n0\r\n\r\n")));
    edge.origin.wait_for("a connection has been idle for a second");
    stream.write_all(b"POST /flaky HTTP/1.1\r\nhost: a\r\n\r\n").unwrap();
    assert!(read_until(&mut stream, "\r\n").starts_with("HTTP/1.1 200"));

    assert_eq!(edge.curl("/crash", &["-d", "a=1"]).status, 502);
    assert_eq!(edge.origin.process.log().matches("crashed").count(), 1);
}

#[test]
fn a_reply_to_head_has_no_body() {
    let edge = Edge::start(&[]);
    for version in VERSIONS {
        for (path, status) in [("/admin", 403), ("/guarded", 403), ("/raw/repeated", 200)] {
            let ran = program("curl", &["-q", "-sSkI", "--noproxy", "*", version, &edge.url(path), &edge.url(path)]);
            assert!(ran.succeeded && ran.stdout.matches(&format!(" {status} ")).count() == 2, "{}", ran.stderr);
        }
    }
    assert!(ask(&edge, b"HEAD /admin", "\r\n").ends_with("\r\n\r\n"));
}

#[test]
fn any_upgrade_passes_but_one_to_http() {
    let edge = Edge::start(&[]);
    let upgrade = |to: &str| {
        edge.send(&format!("POST /ts2021 HTTP/1.1\r\nhost: a\r\nconnection: upgrade\r\nupgrade: {to}\r\n\r\nearly"))
    };
    let tunnel = read_until(&mut upgrade("tailscale-control-protocol"), "early");
    assert!(
        tunnel.starts_with("HTTP/1.1 101") && tunnel.contains("upgrade: tailscale-control-protocol\r\n"),
        "{tunnel}"
    );
    for to in ["H2C", "websocket, h2c", "HTTP/2.0"] {
        assert!(read_until(&mut upgrade(to), "\r\n").starts_with("HTTP/1.1 200"), "{to}");
    }
    assert_eq!(edge.curl("/raw/unasked", &[]).status, 502);
}

#[test]
fn an_origin_can_ask_for_an_upgrade() {
    let edge = Edge::start(&[]);
    assert_eq!(edge.curl("/raw/required", &["--http1.1"]).header("upgrade"), "websocket");
    assert_eq!(edge.curl("/raw/required", &["--http2"]).status, 426);
}

#[test]
fn only_http_1_0_may_leave_out_the_host() {
    let edge = Edge::start(&[]);
    let host_at = |url: &str| curl(url, &["--http1.0", "-HHost:"]).echo()["headers"]["host"].take();
    assert_eq!(host_at(&edge.url("/")), "localhost");
    let address = format!("127.0.0.1:{}", edge.port);
    assert_eq!(host_at(&format!("https://{address}/")), address);
    assert_eq!(edge.curl("/", &["--http1.1", "-HHost:"]).status, 400);
}

#[test]
fn an_odd_answer_becomes_a_sound_one_or_an_error() {
    let edge = Edge::start(&[]);
    for version in VERSIONS {
        for name in ["repeated", "both", "unframed", "hinted"] {
            let reply = edge.curl(&format!("/raw/{name}"), &[version]);
            assert_eq!((reply.status, &*reply.body), (200, "hello"), "{name} {version}");
            assert!(reply.headers["content-length"][1].is_null(), "{reply:?}");
        }
        for name in ["conflicting", "gzip", "garbage"] {
            assert_eq!(edge.curl(&format!("/raw/{name}"), &[version]).status, 502, "{name} {version}");
        }
        for name in ["short", "unfinished"] {
            let ran = program("curl", &["-q", "-sk", "--noproxy", "*", version, &edge.url(&format!("/raw/{name}"))]);
            assert!(!ran.succeeded, "{name} {version} looked whole");
        }
    }
    let old = rest_of(edge.send("GET /raw/both HTTP/1.0\r\nhost: a\r\nconnection: keep-alive\r\n\r\n"));
    assert!(old.ends_with("connection: close\r\n\r\nhello"), "{old}");
}

#[test]
fn trailers_pass_both_ways_but_carry_no_claims() {
    let edge = Edge::start(&[]);
    assert!(ask(&edge, b"GET /raw/trailers", "\r\n").ends_with("hello\r\n0\r\nsum: 1\r\n\r\n"));
    assert!(edge.curl("/raw/trailers", &["--http2", "-i"]).body.ends_with("hellosum: 1\r\n"));
    let forged = "cf_bot_score: 99\r\nX-Real-IP: 192.0.2.1\r\nhost: b\r\ncookie: a=1\r\ncontent-length: 9";
    let echo =
        ask(&edge, b"POST /", &format!("transfer-encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nSum: 2\r\n{forged}\r\n\r\n"));
    assert!(echo.contains(r#""trailers":{"sum":"2"}"#), "{echo}");
}
