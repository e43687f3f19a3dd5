//! `whorl score`, from traffic to a snapshot to verdicts, and back through samples to a model.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};
use whorl_snapshot::Snapshot;
use whorl_testbed::{ClickHouse, wait_for};
use whorl_traffic::{Actor, CHROME_JA4, Demo, Request, SCRAPER_JA4};

use crate::control::ADMIN;
use crate::harness::{AT, END, JA4, KEY, PATIENCE, Scratch, Service, command, lines, run, whorl};

pub(crate) const CHROME: &str =
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";

pub(crate) fn score(requests: &[Value], args: &[&str]) -> Vec<Value> {
    let mut command = command(&["score"]);
    command.args(args);
    run(command, requests.iter().map(|request| format!("{request}\n")).collect::<String>().as_bytes()).rows()
}

pub(crate) fn snapshot_of(scratch: &Scratch, log: impl AsRef<[u8]>) -> String {
    let log = scratch.write("log", log);
    let snapshot = scratch.path("snapshot");
    whorl(&["analyze", &log, "--snapshot", &snapshot, "--format", "json", "--limit", "1", "--hash-key", KEY]).rows();
    snapshot
}

/// Twenty minutes of it, from a seed that the starter model was not trained on. The log is the scratch file `log`.
pub(crate) fn demo_snapshot(scratch: &Scratch) -> (Vec<Request>, String) {
    let demo = Demo::new(1000, END);
    let requests: Vec<_> = (END - 1199..=END).flat_map(|second| demo.second(second)).collect();
    let snapshot = snapshot_of(scratch, lines(&requests));
    (requests, snapshot)
}

#[test]
fn in_generated_traffic_no_person_is_a_bot_and_every_crawler_tool_and_scraper_is() {
    let scratch = Scratch::new();
    let (requests, snapshot) = demo_snapshot(&scratch);
    let verdicts = whorl(&["score", &scratch.path("log"), "--snapshot", &snapshot]).rows();
    assert_eq!(verdicts.len(), requests.len());
    let mut counts = BTreeMap::<_, [usize; 2]>::new();
    for (request, verdict) in requests.iter().zip(&verdicts) {
        counts.entry(request.actor).or_default()[usize::from(verdict["score"].as_u64().unwrap() < 30)] += 1;
        assert_eq!(verdict["signals"]["ja4"], *request.ja4);
    }
    assert_eq!(counts[&Actor::Person][1], 0, "{counts:?}");
    assert!([Actor::Crawler, Actor::Tool, Actor::Scraper].iter().all(|actor| counts[actor][0] == 0), "{counts:?}");
}

#[test]
fn many_networks_speak_for_a_new_release_but_one_loud_client_or_a_librarys_handshake_does_not() {
    let new = "t13d1416h2_0123456789ab_02713d6af862";
    let loud = "t13d1416h2_ba9876543210_02713d6af862";
    let event = |ja4, ip: String| json!({"ja4": ja4, "ua": CHROME, "ip": ip});
    let spread = |ja4| (0..30).map(move |network| event(ja4, format!("198.18.{network}.1")));
    let loud_ones = (0..250).map(|host| event(loud, format!("192.0.2.{host}")));
    let scratch = Scratch::new();
    let snapshot = snapshot_of(
        &scratch,
        json!(spread(new).chain(spread(SCRAPER_JA4)).chain(loud_ones).collect::<Vec<_>>()).to_string(),
    );
    let requests = [new, loud, SCRAPER_JA4].map(|ja4| event(ja4, "203.0.113.1".into()));
    let detections = |args| json!(score(&requests, args).iter().map(|it| &it["detections"]).collect::<Vec<_>>());
    assert_eq!(detections(&[]), json!([[7], [7], [7]]));
    assert_eq!(detections(&["--snapshot", &snapshot]), json!([[], [7], [7]]));
}

#[test]
fn a_hubs_snapshot_knows_addresses_and_networks_as_analyze_does_and_after_a_crash() {
    let event = |ip: &str, ja4, path: &str, status| json!({"ts": END, "ja4": ja4, "ip": ip, "path": path, "status": status, "method": "POST"});
    let events = [
        event("2001:db8:1:2::1", JA4, "/a", 200),
        event("2001:db8:1:2::2", CHROME_JA4, "/a", 401),
        event("2001:db8:1:3::1", JA4, "/b", 200),
        event("::ffff:192.0.2.1", JA4, "/a", 200),
    ];
    let scratch = Scratch::new();
    let mut hub = Service::start(&["up", "--data", &scratch.path("data"), "--at", AT]);
    hub.post(json!(events).to_string().as_bytes(), &[]);
    hub.restart();
    let of_hub = Snapshot::from_bytes(&hub.get("/v1/snapshots/latest", &[]).body).unwrap();
    for snapshot in [of_hub, Snapshot::open(snapshot_of(&scratch, json!(events).to_string())).unwrap()] {
        let of = |ip: &str| {
            let stats = snapshot.stats_of(ip.parse().unwrap());
            json!(stats.map(|it| it.map(|it| json!([
                it.reqs,
                it.fingerprints,
                it.paths,
                it.post_ratio,
                it.error_ratio
            ]))))
        };
        assert_eq!(of("2001:db8:1:2::9"), json!([[2, 2, 1, 1.0, 0.5], [3, 2, 2, 1.0, 0.333333333]]));
        assert_eq!(of("192.0.2.2"), json!([null, [1, 1, 1, 1.0, 0.0]]));
        assert_eq!(of("192.0.3.1"), json!([null, null]));
    }
}

#[test]
fn rules_are_tried_on_an_old_log_and_a_mistake_has_its_place() {
    let scratch = Scratch::new();
    let line = |agent: &str, target: &str, ja4: &str| {
        format!("192.0.2.1 - - [01/Jan/2026:12:00:03 +0000] \"GET {target} HTTP/1.1\" 200 5 \"-\" \"{agent}\" {ja4}\n")
    };
    let log = [line("GPTBot/1.2", "/", JA4), line(CHROME, "/?q=x", "-"), line(CHROME, "/", CHROME_JA4)].concat();
    let rules = "[[rule]]\nname = 'AI'\nwhen = 'whorl.bot_category eq \"ai_crawler\"'\naction = 'block'\n\
                 [[rule]]\nname = 'low'\nwhen = 'cf.bot_management.score lt 30'\naction = 'challenge'\n\
                 [[rule]]\nname = 'query'\nwhen = 'http.request.uri.query eq \"q=x\"'\naction = 'log'\n";
    let ran = whorl(&["score", &scratch.write("log", log), "--rules", &scratch.write("rules", rules)]);
    let outcome = |it: &Value| json!([it["source"], it["bot_category"], it["action"], it["rule"]]);
    let expected = json!([
        ["heuristics", "ai_crawler", "block", "AI"],
        ["model", null, "log", "query"],
        ["model", null, "allow", null]
    ]);
    assert_eq!(ran.rows().iter().map(outcome).collect::<Value>(), expected);
    assert!(
        ran.stderr.contains("rule \"AI\" decided 1") && ran.stderr.contains("rule \"low\" decided 0"),
        "{}",
        ran.stderr
    );

    let bad = scratch.write("bad", rules.replace("score lt", "scor lt"));
    whorl(&["rules", "check", &bad]).assert_fails_with("line 7, column 9");
    whorl(&["score", &scratch.path("log"), "--rules", &bad]).assert_fails_with("line 7, column 9");
}

#[test]
fn verdicts_return_as_samples_from_which_one_command_trains_a_model_that_the_scorer_takes() {
    let scratch = Scratch::new();
    let clickhouse = ClickHouse::start();
    let (requests, snapshot) = demo_snapshot(&scratch);
    let log = scratch.write("part", lines(&requests.iter().step_by(8).cloned().collect::<Vec<_>>()));
    let events = whorl(&["score", &log, "--snapshot", &snapshot, "--events"]);
    let hub = Service::start_with(
        &["up", "--data", &scratch.path("data"), "--at", AT, "--clickhouse", &clickhouse.url()],
        &[ADMIN],
    );
    let corrected =
        events.rows().into_iter().find(|it| it["heuristic"] == true && it["ja4"] != SCRAPER_JA4).unwrap()["ja4"]
            .clone();
    let correction = json!({"subject": corrected, "label": "bot"}).to_string();
    hub.send("POST", "/v1/corrections", correction.as_bytes(), &[("authorization", &format!("Bearer {}", ADMIN.1))]);
    assert_eq!(hub.post(events.stdout.as_bytes(), &[]).json()["accepted"], events.rows().len());
    let flagged = events.rows().iter().filter(|it| it["heuristic"] == true).count();
    let stored = "SELECT count(), countIf(score < 30 AND heuristic AND action = 'allow') FROM whorl.samples";
    wait_for("the samples", PATIENCE, || {
        clickhouse.try_query(stored).ok().filter(|it| *it == format!("{}\t{flagged}", requests.len().div_ceil(8)))
    });

    let model = scratch.path("model.cbm");
    let corrections = scratch.write("corrections", format!("\u{feff}Human;{SCRAPER_JA4}\r\n"));
    let mut train = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/train"));
    train.args(["--clickhouse", &clickhouse.url(), "--corrections", &corrections, "--trees", "30", "--out", &model]);
    train.args(["--hub", &hub.url]);
    let trained = run(train, b"");
    assert!(trained.succeeded, "{}", trained.stderr);
    let scraped = events.rows().iter().filter(|it| it["ja4"] == SCRAPER_JA4 || it["ja4"] == corrected).count();
    assert!(
        trained.stdout.contains(&format!("by correction: {scraped}\n")) && trained.stdout.contains("precision"),
        "{}",
        trained.stdout
    );
    let bytes = String::from_utf8_lossy(&std::fs::read(&model).unwrap()).into_owned();
    assert!(bytes.contains("ip_reqs") && !bytes.contains("agent_") && !bytes.contains("tls_"));

    let scored = whorl(&["score", &log, "--snapshot", &snapshot, "--model", &model, "--shadow-model", &model]);
    let by_model = scored.rows().iter().filter(|it| it["source"] == "model").count();
    assert!(
        scored.stderr.contains(&format!("of {by_model} scored, stricter on 0 and milder on 0")),
        "{}",
        scored.stderr
    );
}
