//! The dashboard's rules, pasted into the recipes.

use std::process::Command;

use serde_json::json;

use super::site::{Server, Site};
use crate::harness::{Scratch, Service, run};

/// With what would end a string, start a comment or name a variable in either configuration.
const PATH: &str = "/a.b/%22'%20$x;%23{}\\%C3%A9";

/// The status, and whether the application was told to challenge.
fn request(site: &Site, protocol: &str, path: &str) -> (u16, bool) {
    let mut curl = Command::new("curl");
    curl.args([
        "-q",
        "--silent",
        "--insecure",
        "--globoff",
        "--max-time",
        "60",
        "--write-out",
        "\n%{http_code}",
        protocol,
    ]);
    curl.args(["--noproxy", "*", &format!("https://127.0.0.1:{}{path}", site.https)]);
    let answer = run(curl, b"").stdout.to_lowercase();
    (answer.lines().last().unwrap().parse().unwrap(), answer.contains("x-whorl-challenge: 1"))
}

fn pasted_rules_hit_their_fingerprint_and_path_and_nothing_else(server: Server, target: &str) {
    let plain = Site::start(server, None);
    request(&plain, "--http1.1", "/");
    let ja4 = plain.logged(0).ja4;
    let scratch = Scratch::new();
    let hub = Service::start(&["up", "--data", &scratch.path("data")]);
    hub.post(json!({"ja4": ja4}).to_string().as_bytes(), &[]);
    hub.signals_with(1);

    let passed = (200, false);
    let blocked = (403, false);
    let marked = (200, true);
    for (action, path, on_path, elsewhere) in [
        ("block", "*", blocked, blocked),
        ("block", PATH, blocked, passed),
        ("block", "/a.b/*", blocked, passed),
        ("block", "//a.b/*é", blocked, passed),
        ("challenge", PATH, marked, passed),
        ("challenge", "*", marked, marked),
    ] {
        let path: String = path.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let answer = hub.get(&format!("/ui/fingerprints/{ja4}?action={action}&path={path}"), &[]).json();
        let snippet = answer["rule"]["snippets"].as_array().unwrap().iter().find(|it| it["target"] == target).unwrap();
        let rule = snippet["text"].as_str().unwrap();
        let site = Site::start_with_rule(server, None, rule);
        assert_eq!(request(&site, "--http1.1", &format!("{PATH}?q")), on_path, "{rule}");
        assert_eq!(request(&site, "--http1.1", &PATH.replacen('a', "%61", 1)), on_path, "{rule}");
        assert_eq!(request(&site, "--http1.1", &format!("/{PATH}")), on_path, "{rule}");
        assert_eq!(request(&site, "--http1.1", &PATH.replace('.', "x")), elsewhere, "{rule}");
        assert_eq!(request(&site, "--http2", PATH), passed, "{rule}");
    }
}

#[test]
fn in_nginx() {
    pasted_rules_hit_their_fingerprint_and_path_and_nothing_else(Server::Nginx, "nginx");
}

#[test]
fn in_haproxy() {
    pasted_rules_hit_their_fingerprint_and_path_and_nothing_else(Server::Haproxy, "HAProxy");
}
