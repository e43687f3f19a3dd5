//! Requests with no JA4 count everywhere, and stay out of what holds only JA4s.

use serde_json::{Value, json};
use whorl_testbed::{ClickHouse, Kafka, wait_for};

use crate::harness::{AT, END, JA4, PATIENCE, Scratch, Service, whorl};

const FIREFOX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";

/// Three requests with a JA4, and 200 and 5 from two agents with none.
fn log() -> String {
    let event = |ua: &str, number: u32| json!({"ts": END, "ua": ua, "ip": "192.0.2.1", "path": format!("/{number}")});
    let with_ja4 = (0..3).map(|_| json!({"ts": END, "ja4": JA4, "ip": "192.0.2.2"}));
    let without = (0..200).map(|number| event(FIREFOX, number)).chain((0..5).map(|_| event("curl/8.5.0", 0)));
    with_ja4.chain(without).map(|event| format!("{event}\n")).collect()
}

fn assert_counts(hub: &Service) {
    let listed = || Some(hub.get("/ui/fingerprints", &[]).json()["rows"].take()).filter(|rows| rows[2].is_object());
    let rows = wait_for("the three clients", PATIENCE, listed);
    let counts = [0, 1, 2].map(|row| json!([rows[row]["reqs_1h"], rows[row]["reqs_rank_1h"]]));
    assert_eq!(json!(counts), json!([[200, 1], [5, 2], [3, 1]]));
    assert_eq!(hub.signals(), [rows[2].clone()]);
    assert_eq!(hub.get("/v1/status", &[]).json()["fingerprints"], 1);

    let key = rows[0]["ja4"].as_str().unwrap();
    assert_eq!(hub.get(&format!("/v1/signals/{key}"), &[]).status, 400);
    assert_eq!(hub.get(&format!("/ui/clients?of={key}"), &[]).json()[key]["agent"], FIREFOX);
    assert_eq!(hub.get(&format!("/ui/traffic?ja4={key}"), &[]).json()["requests"], 200);
}

#[test]
fn they_reach_the_dashboard_history_and_the_score_and_outlast_a_restart() {
    let scratch = Scratch::new();
    let clickhouse = ClickHouse::start();
    let mut hub =
        Service::start(&["up", "--data", &scratch.path("data"), "--at", AT, "--clickhouse", &clickhouse.url()]);
    whorl(&["ship", &scratch.write("log", log()), "--to", &hub.url]).rows();
    assert_counts(&hub);
    let sums = "SELECT (SELECT sum(reqs_1h) FROM whorl.signals), (SELECT sum(reqs) FROM whorl.traffic_1m),
        (SELECT count() FROM whorl.samples_rows FINAL), (SELECT sum(reqs_1h) FROM whorl.agent_signals),
        (SELECT sum(reqs_1h) FROM whorl.agent_signals_history), (SELECT sum(reqs) FROM whorl.all_traffic_1m),
        (SELECT count() FROM whorl.all_samples WHERE ua = 'curl/8.5.0' AND startsWith(key, 'agent-hash_'))";
    wait_for("history", PATIENCE, || clickhouse.try_query(sums).ok().filter(|it| it == "3\t3\t3\t205\t205\t208\t5"));
    hub.restart();
    assert_counts(&hub);
    hub.process.terminate();
    hub.restart();
    assert_counts(&hub);

    let folder = scratch.path("pulled");
    whorl(&["pull", &hub.url, "--once", "--into", &folder]).rows();
    assert_eq!(whorl(&["snapshot", "dump", &folder]).rows(), hub.signals());
    let request = scratch.write("request", json!({"ua": FIREFOX, "ip": "192.0.2.1", "path": "/a"}).to_string());
    let event = whorl(&["score", &request, "--snapshot", &folder, "--events"]).rows().remove(0);
    let verdict = &event["verdict"];
    assert_eq!((&event["ja4"], &verdict["source"]), (&Value::Null, &json!("model")));
    assert_eq!([&verdict["features"]["ip_reqs"], &verdict["features"]["ja4_reqs"]], [205.0, 200.0]);
}

#[test]
fn they_pass_through_kafka() {
    let kafka = Kafka::start();
    let [hub, _combiner] =
        ["publish", "combine"].map(|name| Service::start(&[name, "--kafka", &kafka.address(), "--at", AT]));
    assert_eq!(hub.post(log().as_bytes(), &[]).json()["accepted"], 208);
    wait_for("all of them", PATIENCE, || (hub.get("/ui/traffic", &[]).json()["requests"] == 208).then_some(()));
    assert_counts(&hub);
}
