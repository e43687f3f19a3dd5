//! The starter model on clients that differ only in what they do, and the scripts that measure and replace it.

use std::process::Command;

use serde_json::{Value, json};
use whorl_testbed::wait_for;
use whorl_traffic::CHROME_JA4;

use crate::control::ADMIN;
use crate::harness::{AT, END, PATIENCE, Ran, Scratch, Service, lines, run, whorl};
use crate::score::{CHROME, demo_snapshot, score, snapshot_of};

const READER: &str = "198.18.1.1";
const OFFICE: &str = "198.18.2.1";
const FLOOD: &str = "198.18.3.1";
const CRAWLER: &str = "198.18.4.1";
const FORGER: &str = "198.18.6.1";
const OPEN_TAB: &str = "198.18.7.1";
const PASSER_BY: &str = "198.18.5.1";

fn request(ip: &str, seconds_ago: i64, method: &str, path: &str, referer: &str) -> Value {
    json!({
        "ts": END - seconds_ago, "ja4": CHROME_JA4, "ua": CHROME, "ip": ip, "host": "blog.example",
        "method": method, "path": path, "referer": referer, "status": 200, "cacheable": path.ends_with(".png"),
    })
}

fn traffic() -> Vec<Value> {
    let own = "https://blog.example/";
    let mut events = vec![request(READER, 90, "GET", "/", "https://search.example/")];
    events.extend((0..8).map(|image| request(READER, 89, "GET", &format!("/{image}.png"), own)));
    // Its assets come from a CDN.
    events.extend((0..300).map(|n| {
        let referer = if n % 4 == 0 { "" } else { own };
        request(OFFICE, n * 11, "GET", &format!("/post/{}", n * n % 170), referer)
    }));
    events.extend((0..40).map(|n| request(FLOOD, 100 + n / 2, "POST", "/xmlrpc.php", "")));
    events.extend((0..300).map(|n| request(CRAWLER, n * 3, "GET", &format!("/post/{n}"), "")));
    events.push(request(PASSER_BY, 30, "GET", "/post/1", ""));
    events
}

fn script(name: &str, args: &[&str]) -> Ran {
    let mut command = Command::new(format!("{}/../scripts/{name}", env!("CARGO_MANIFEST_DIR")));
    command.args(args).env(ADMIN.0, ADMIN.1);
    run(command, b"")
}

#[test]
fn a_flood_and_a_crawler_score_under_30_a_reader_high_and_a_stranger_neither() {
    let scratch = Scratch::new();
    let mut events = traffic();
    let own = "https://blog.example/";
    events.extend((0..9000).map(|n| request(FORGER, n / 3, "POST", "/login", own)));
    events.extend((0..900).map(|n| request(OPEN_TAB, n * 3, "POST", "/graphql", own)));
    let snapshot = snapshot_of(&scratch, json!(events).to_string());
    events.push(request("198.19.0.1", 0, "GET", "/", own));
    for (event, verdict) in events.iter().zip(score(&events, &["--snapshot", &snapshot])) {
        let (expected, has_evidence) = match event["ip"].as_str().unwrap() {
            READER => (70..=99, true),
            OFFICE | OPEN_TAB | PASSER_BY => (30..=99, true),
            FLOOD | FORGER | CRAWLER => (2..=29, true),
            _ => (30..=50, false),
        };
        assert!(expected.contains(&verdict["score"].as_u64().unwrap()), "{event} {verdict}");
        assert_eq!(verdict["evidence"], has_evidence, "{event}");
        assert_eq!(verdict["reasons"].to_string().contains("Nothing is known"), !has_evidence);
    }
}

#[test]
fn the_evaluation_measures_each_kind_of_file_and_names_one_of_no_kind() {
    let scratch = Scratch::new();
    let as_line = |mut event: Value| {
        if event["ip"] == CRAWLER {
            event["ua"] = json!("GPTBot/1.2");
        }
        format!("{event}\n")
    };
    scratch.write("blog.jsonl", traffic().into_iter().map(as_line).collect::<String>());
    scratch.write("typed.jsonl", "{\"value\":\"what?! no...\"}\n{\"value\":\"1' or '1'='1' -- \"}\n");
    scratch.write("apps.jsonl", "{\"ua\":\"curl/8.5.0\"}\n{\"ua\":\"Shop/3 CFNetwork/1490 Darwin/23.2\"}\n");
    let evaluate = || script("evaluate", &[&scratch.path(""), "--whorl", env!("CARGO_BIN_EXE_whorl")]);
    let table = evaluate();
    assert!(table.succeeded, "{}", table.stderr);
    for (data, measure, figure) in [
        ("blog", "AUC by request", "1.000"),
        ("blog", "page views", "(0 of 302)"),
        ("blog", "xmlrpc.php", "(40 of 40)"),
        ("typed", "20 or less", "(1 of 2)"),
        ("apps", "certain", "(1 of 2)"),
    ] {
        let is_there = |row: &str| [data, measure, figure].iter().all(|part| row.contains(part));
        assert!(table.stdout.lines().any(is_there), "{data} {measure}: {}", table.stdout);
    }
    scratch.write("other.jsonl", "{\"colour\":\"red\"}\n");
    evaluate().assert_fails_with("other.jsonl: its fields are of no known kind");
}

#[test]
fn one_command_trains_on_a_hubs_shipped_log_compares_and_sets_a_shadow() {
    let scratch = Scratch::new();
    let (requests, snapshot) = demo_snapshot(&scratch);
    let hub = Service::start_with(&["up", "--data", &scratch.path("data"), "--at", AT], &[ADMIN]);
    let train = || script("train", &["--hub", &hub.url, "--shadow", "--trees", "30", "--out", &scratch.path("model")]);
    train().assert_fails_with("there are no samples");

    let flood: Vec<_> = (0..400).map(|n| request(FLOOD, n, "POST", "/xmlrpc.php", "")).collect();
    hub.post(json!(flood).to_string().as_bytes(), &[]);
    hub.post(&lines(&requests), &[]);
    let samples = || hub.get("/v1/samples?limit=9000", &[]).body.iter().filter(|byte| **byte == b'\n').count();
    wait_for("the samples", PATIENCE, || (samples() == 9000).then_some(()));
    let trained = train();
    assert!(trained.succeeded, "{}", trained.stderr);
    assert!(
        ["other clients", "\n  new ", "\n  live "].iter().all(|it| trained.stdout.contains(it)),
        "{}",
        trained.stdout
    );
    assert!(trained.stderr.contains("from 198.18.3.0/24 count as people"), "{}", trained.stderr);
    let model = std::fs::read(scratch.path("model")).unwrap();
    assert_eq!(hub.get("/v1/rules", &[]).json()["shadow_model"], blake3::hash(&model).to_hex()[..16]);
    let scored = whorl(&["score", &scratch.path("log"), "--snapshot", &snapshot, "--model", &scratch.path("model")]);
    assert_eq!(scored.rows().len(), requests.len());
}
