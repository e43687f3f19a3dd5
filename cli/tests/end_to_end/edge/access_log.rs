//! The access log: its lines, its readers, and its file.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};
use whorl_testbed::{free_port, wait_for};
use whorl_visitors::SteadyLoad;

use super::challenges::{cookies, solution};
use super::{Edge, Up, curl, program, read_until, rest_of};
use crate::harness::{KEY, PATIENCE, Scratch, Service, whorl};

/// Once there are `count`.
#[track_caller]
fn lines_in(path: &str, count: usize) -> Vec<String> {
    let is_complete = |text: &String| text.ends_with('\n') && text.lines().count() >= count;
    let text = wait_for("the lines", PATIENCE, || fs::read_to_string(path).ok().filter(is_complete));
    assert_eq!(text.lines().count(), count, "{text}");
    text.lines().map(Into::into).collect()
}

#[track_caller]
fn records_in(path: &str, count: usize) -> Vec<Value> {
    lines_in(path, count).iter().map(|line| serde_json::from_str(line).expect(line)).collect()
}

fn signal(edge: &Edge, name: &str) {
    assert!(program("sh", &["-c", &format!("kill -{name} {}", edge.service.process.pid())]).succeeded);
}

#[test]
fn every_request_has_a_line_with_its_verdict_and_no_secret() {
    let scratch = Scratch::new();
    let log = scratch.path("access.log");
    let mut edge = Edge::start(&["--access-log", &log, "--name", "north", "--drain-timeout", "1s"]);
    let passed = edge.curl("/?a=1", &["-4", "--http2", "-bsession=hush", "-ehttps://search.example/"]);
    let blocked = edge.curl("/admin", &["--http1.1"]);
    let challenge = edge.curl("/checked", &[]);
    let ticket = solution(&challenge);
    edge.curl(&format!("/checked{ticket}"), &["-b", &cookies(&challenge)]);
    edge.curl("/.whorl/beacon", &["-e", &edge.url(&format!("/checked{ticket}"))]);
    edge.curl("/crash", &[]);
    rest_of(edge.send("nonsense\r\n\r\n"));
    let leaving = edge.send("GET /silent HTTP/1.1\r\nhost: a\r\n\r\n");
    edge.wait_for_count("whorl_edge_requests_total{action=\"allow\"}", 3);
    drop(leaving);
    lines_in(&log, 8);
    let mut held = edge.send("GET /held HTTP/1.1\r\nhost: a\r\n\r\n");
    read_until(&mut held, "first");
    assert!(edge.service.process.terminate().success());

    let text = fs::read_to_string(&log).unwrap();
    assert!(!text.contains("hush") && !text.contains(&ticket[15..]), "{text}");
    let records: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let outcome = |it: &Value| json!([it["path"], it["status"], it["action"], it["rule"], it["error"]]);
    let expected = [
        json!(["/", 200, "allow", null, null]),
        json!(["/admin", 403, "block", "admin", null]),
        json!(["/checked", 403, "challenge", "checked", null]),
        json!(["/checked", 302, "solution", null, null]),
        json!(["/.whorl/beacon", 204, "beacon", null, null]),
        json!(["/crash", 502, "allow", null, "origin_down"]),
        json!([null, 400, "error", null, "bad_request"]),
        json!(["/silent", 499, "allow", null, "cut_off"]),
        json!(["/held", 200, "allow", null, "cut_off"]),
    ];
    assert_eq!(records.len(), expected.len());
    let [first, second, ..] = expected.map(|it| records.iter().find(|record| outcome(record) == it).expect(&text));
    let headers = &passed.echo()["headers"];
    for (field, value) in [
        ("ja4", headers["cf-ja4"].clone()),
        ("request_id", headers["whorl-request-id"].clone()),
        ("score", json!(1)),
        ("ip", json!("127.0.0.1")),
        ("query", json!("a=1")),
        ("protocol", json!("HTTP/2")),
        ("referer", json!("https://search.example/")),
        ("bytes", json!(passed.body.len())),
        ("origin", json!(edge.origin.url())),
        ("edge", json!("north")),
    ] {
        assert_eq!(first[field], value, "{field}");
    }
    assert!(first["origin_ms"].as_f64().unwrap() <= first["duration_ms"].as_f64().unwrap() + 0.5, "{first}");
    let refusal = json!([second["request_id"], second["bytes"], second["origin"], second["origin_ms"]]);
    assert_eq!(refusal, json!([blocked.header("whorl-request-id"), blocked.body.len(), null, null]));
}

#[test]
fn either_format_gives_the_signals_and_refusals_that_the_edge_itself_reports() {
    for format in ["json", "combined"] {
        let scratch = Scratch::new();
        let log = scratch.path("access.log");
        let hub = Service::start(&["up", "--data", &scratch.path("hub"), "--hash-key", KEY]);
        let plain = format!("127.0.0.1:{}", free_port());
        let flags = ["--hub", &hub.url, "--listen-http", &plain, "--access-log", &log, "--access-log-format", format];
        let edge = Edge::start(&flags);
        for path in ["/page/1?a", "/a.css", "/raw/early", "/crash", "/guarded", "/.whorl/beacon"] {
            edge.curl(path, &["--http2"]);
            curl(&format!("http://{plain}{path}"), &["-HUser-Agent:"]);
        }
        rest_of(edge.send("nonsense\r\n\r\n"));
        let mut stream = edge.tls_over(edge.tcp(), "http/1.1");
        let agent = b"a\" action=allow \\x22\t\xff\xc2\x9b\xe2\x80\xa8\\";
        let head = b"GET /admin?\"\\ HTTP/1.1\r\nhost: a\r\nconnection: close\r\nuser-agent: ";
        stream.write_all(&[head, &agent[..], b"\r\n\r\n"].concat()).unwrap();
        rest_of(stream);

        let lines = lines_in(&log, 14);
        assert!(lines.iter().all(|line| !line.contains(|it: char| it.is_control() || it == '\u{2028}')), "{lines:?}");
        let analyzed = whorl(&["analyze", &log, "--format", "json", "--hash-key", KEY]);
        assert!(!analyzed.stderr.contains("warning"), "{}", analyzed.stderr);
        assert_eq!(analyzed.rows(), hub.signals_with(6), "{lines:#?}");

        let other = Service::start(&["up", "--data", &scratch.path("other")]);
        assert!(whorl(&["ship", &log, "--to", &other.url]).succeeded);
        let requests = |hub: &Service, action: &str| {
            let rows = hub.get(&format!("/v1/requests?action={action}"), &[]).json();
            let fields = ["request_id", "ja4", "ua", "host", "path", "status", "rule", "score", "edge", "origin_ms"];
            let row = |row: &Value| json!(fields.map(|field| &row[field])).to_string();
            let mut rows: Vec<_> = rows.as_array().unwrap().iter().map(row).collect();
            rows.sort();
            rows
        };
        for (action, count) in [("block", 1), ("challenge", 2), ("allow", 8)] {
            let all = |hub| wait_for(action, PATIENCE, || Some(requests(hub, action)).filter(|it| it.len() == count));
            assert_eq!(all(&other), all(&hub), "{format}");
        }
    }
}

#[test]
fn it_follows_rotation_and_outlasts_the_signals_of_a_rotating_script() {
    let scratch = Scratch::new();
    let log = scratch.write("access.log", "cut off by a crash");
    let edge = Edge::start(&["--access-log", &log]);
    edge.curl("/first", &[]);
    assert!(lines_in(&log, 2)[1].starts_with('{'));
    let next_alone = |path: &str| {
        edge.curl(path, &[]);
        assert_eq!(records_in(&log, 1)[0]["path"], path);
    };
    fs::rename(&log, scratch.path("access.log.1")).unwrap();
    next_alone("/renamed");
    fs::write(&log, "").unwrap();
    next_alone("/truncated");
    fs::rename(scratch.write("new", ""), &log).unwrap();
    signal(&edge, "HUP");
    signal(&edge, "USR1");
    next_alone("/replaced");
    lines_in(&scratch.path("access.log.1"), 2);
}

#[test]
fn a_takeover_under_load_loses_and_tears_no_line() {
    let scratch = Scratch::new();
    let log = scratch.path("access.log");
    let mut up = Up::start(&["--access-log", &log, "--anonymize-ips", "--drain-timeout", "60s"]);
    let load = SteadyLoad::start(&up.url("/"));
    wait_for("the load", PATIENCE, || (fs::metadata(&log).unwrap().len() > 0).then_some(()));
    let mut old = up.service.start_successor();
    assert!(wait_for("the old process to exit", PATIENCE, || old.exit_status()).success());
    let (answered, failures) = load.finish();
    assert_eq!(failures, [""; 0]);
    assert!(records_in(&log, answered as usize).iter().all(|record| record["ip"] == "127.0.0.0"));
}

#[test]
fn a_full_disk_or_an_unread_pipe_costs_lines_and_no_request() {
    const DROPPED: &str = "whorl_edge_access_log_dropped_total";
    let full = Edge::start(&["--access-log", "/dev/full"]);
    assert_eq!([(); 3].map(|()| full.curl("/", &[]).status), [200; 3]);
    full.wait_for_count(DROPPED, 3);
    full.wait_for_log("No space left");

    let scratch = Scratch::new();
    let pipe = scratch.path("pipe");
    assert!(program("mkfifo", &[&pipe]).succeeded);
    let stuck = Edge::launched_by(&format!("exec \"$@\" 1<>{pipe}"), &["--access-log", "-"]);
    let long = "a".repeat(4000);
    let url = stuck.url(&format!("/.whorl/beacon?{long}"));
    let printed = program("h2load", &["--h1", "-n4000", "-c2", "-H", &format!("referer: {long}"), &url]).stdout;
    assert!(printed.contains(" 4000 2xx"), "{printed}");
    assert!(stuck.service.metric(DROPPED) > 0.0);
    assert_eq!(program("head", &["-n1", &pipe]).rows()[0]["action"], "beacon");
}

#[test]
fn a_file_that_cannot_be_written_stops_the_start() {
    let scratch = Scratch::new();
    let log = scratch.path("missing/access.log");
    let origin = format!("http://127.0.0.1:{}", free_port());
    let fixed = ["edge", "--listen", "127.0.0.1:0", "--status-listen", "127.0.0.1:0", "--upstream", &origin];
    let ran = whorl(&[&fixed[..], &["--data", &scratch.path("data"), "--access-log", &log]].concat());
    ran.assert_fails_with(&format!("cannot write the access log {log}: No such file"));
}
