//! The answers behind the page. The page itself is tested in `dashboard/tests/`.

use std::process::Command;

use serde_json::{Value, json};
use whorl_testbed::{ClickHouse, Kafka, checkout, wait_for};

use crate::harness::{AT, END, JA4, PATIENCE, Scratch, Service, lines, run, traffic, whorl};

const STEADY: &str = "t13d0202h2_aaaaaaaaaaaa_aaaaaaaaaaaa";
const RISING: &str = "t13d0303h2_aaaaaaaaaaaa_bbbbbbbbbbbb";

fn get(hub: &Service, route: &str, query: &[(&str, &str)]) -> Value {
    let encoded = |text: &str| text.bytes().map(|byte| format!("%{byte:02x}")).collect::<String>();
    let query: Vec<_> = query.iter().map(|(name, value)| format!("{name}={}", encoded(value))).collect();
    hub.get(&format!("/ui/{route}?{}", query.join("&")), &[]).json()
}

fn post(hub: &Service, events: &[Value]) {
    assert_eq!(hub.post(json!(events).to_string().as_bytes(), &[]).json()["accepted"], events.len());
    hub.signals_with(events.len() as u64);
}

#[test]
fn the_list_is_in_the_order_of_any_signal_with_the_unknown_last() {
    let scratch = Scratch::new();
    let hub = Service::start(&["up", "--data", &scratch.path("data"), "--at", AT]);
    let requests = traffic(4);
    hub.post(&lines(&requests), &[]);
    let mut all = hub.signals_with(crate::exact::total_weight(&requests, END));
    let names = hub.get("/ui/fingerprints.csv", &[]).text().lines().next().unwrap().to_owned();
    assert!(names.split(',').count() == 17 && all.len() > 60);
    for name in names.split(',').skip(1) {
        for (order, sign) in [("asc", 1.0), ("desc", -1.0)] {
            let key =
                |row: &Value| (row[name].as_f64().map_or(f64::INFINITY, |value| sign * value), row["ja4"].to_string());
            all.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap());
            for offset in [0, 25, all.len() - 5, all.len() + 5] {
                let query = [("sort", name), ("order", order), ("limit", "20"), ("offset", &offset.to_string())];
                let expected =
                    json!({"total": all.len(), "rows": all.iter().skip(offset).take(20).collect::<Vec<_>>()});
                assert!(get(&hub, "fingerprints", &query) == expected, "{query:?}");
            }
        }
    }
}

#[test]
fn changes_are_what_rose_and_not_what_is_merely_large() {
    let scratch = Scratch::new();
    let hub = Service::start(&["up", "--data", &scratch.path("data"), "--at", AT]);
    let mut events = Vec::new();
    // The hub has had traffic for only 40 minutes, which must not make all of it a rise.
    for minutes_ago in 0..40 {
        let mut add = |count, ja4, path, status| {
            events
                .extend(vec![json!({"ts": END - 60 * minutes_ago, "ja4": ja4, "path": path, "status": status}); count]);
        };
        add(200, STEADY, "/", 404);
        add(20, RISING, "/", 200);
        add(if minutes_ago < 10 { 30 } else { 0 }, RISING, "/login", 401);
        add(usize::from(minutes_ago == 3), JA4, "/", 200);
    }
    post(&hub, &events);
    let changes = get(&hub, "changes", &[("minutes", "10")]);
    let summary = |rows: &str, name: &str, other: &str| -> Value {
        let rate = |row: &Value, when: &str| row["rise"][when].as_f64().unwrap().round();
        let row = |row: &Value| {
            json!([row.pointer(name), row[other], rate(row, "before_per_minute"), rate(row, "now_per_minute")])
        };
        changes[rows].as_array().unwrap().iter().map(row).collect()
    };
    assert_eq!(summary("fingerprints", "/signals/ja4", "path"), json!([[RISING, "/login", 20.0, 50.0]]));
    assert_eq!(summary("errors", "/signals/ja4", "path"), json!([[RISING, "/login", 0.0, 30.0]]));
    assert_eq!(summary("paths", "/path", "ja4"), json!([["/login", RISING, 0.0, 30.0]]));
    assert_eq!((&changes["new_total"], &changes["new"][0]["ja4"]), (&json!(1), &json!(JA4)));

    let rising = get(&hub, &format!("fingerprints/{RISING}"), &[]);
    assert_eq!((&rising["rule"]["path"], &rising["rule"]["requests"]), (&json!("/login"), &json!(300.0)));
    assert_eq!((&rising["siblings"][0]["ja4"], &rising["places"]["reqs_1h"]), (&json!(STEADY), &json!(1.0 / 3.0)));
    let traffic = get(&hub, "traffic", &[("ja4", RISING)]);
    assert_eq!((&traffic["requests"], &traffic["points"][59]["errors"]), (&json!(1100), &json!(30.0)));
}

#[test]
fn each_copied_rule_passes_the_check_and_hits_what_its_preview_said() {
    let scratch = Scratch::new();
    let chrome = whorl_traffic::CHROME_JA4;
    let hub = Service::start(&["up", "--data", &scratch.path("data"), "--at", AT]);
    let odd = "/%6c\"o'g\\in//é";
    let mut events = Vec::new();
    for second in (0..3000).step_by(2) {
        let mut add =
            |ja4, ua, path: &str| events.push(json!({"ts": END - second, "ja4": ja4, "ua": ua, "path": path}));
        add(chrome, "Mozilla/5.0", "/");
        add(STEADY, "okhttp/4", "/feed");
        if second < 600 {
            add(chrome, "Mozilla/5.0", &format!("/item/{second}"));
            add(STEADY, "okhttp/4", odd);
            add(RISING, "curl/8", "/");
        }
    }
    post(&hub, &events);
    let log = scratch.write("log", json!(events).to_string());
    for (ja4, action, path) in [
        (chrome, "challenge", json!("/item/*")),
        (STEADY, "block", json!("/l\"o'g/in/%C3%A9")),
        (RISING, "block", Value::Null),
    ] {
        let rule = &get(&hub, &format!("fingerprints/{ja4}"), &[])["rule"];
        assert_eq!((&rule["action"], &rule["path"], &rule["requests"]), (&json!(action), &path, &json!(300.0)));
        let file = scratch.write("rules.toml", rule["snippets"][0]["text"].as_str().unwrap());
        assert!(whorl(&["rules", "check", &file]).succeeded);
        let verdicts = whorl(&["score", &log, "--rules", &file]).rows();
        assert_eq!(verdicts.iter().filter(|verdict| verdict["action"] == action).count(), 300, "{ja4}");
    }
}

#[test]
fn every_clue_finds_the_same_in_clickhouse_as_in_memory_and_stays_text() {
    let scratch = Scratch::new();
    let mut clickhouse = ClickHouse::start();
    let agent = r"O'Reilly\'); DROP TABLE whorl.samples_rows; -- ? {value:String} %_";
    let events = |time: i64| {
        let known = json!({
            "ts": time, "ja4": JA4, "ip": "2001:db8::7", "ua": agent, "path": "//a/./b", "host": "Shop.test:8443",
            "request_id": "r-17", "asn": 64496, "status": 500,
        });
        [
            known,
            json!({"ts": time, "ja4": STEADY, "ip": "192.0.2.1", "ua": "x", "path": "/a"}),
            json!({"ts": time, "ja4": RISING}),
        ]
    };
    let start = |name: &str, time: i64| {
        let hub = Service::start(&[
            "up",
            "--data",
            &scratch.path(name),
            "--at",
            &time.to_string(),
            "--clickhouse",
            &clickhouse.url(),
        ]);
        post(&hub, &events(time));
        hub
    };
    let _earlier = start("earlier", END - 3 * 3600);
    let hub = start("now", END);
    let stored = "SELECT (SELECT count() FROM whorl.samples) + (SELECT count() FROM whorl.traffic_1m)";
    wait_for("the history", PATIENCE, || clickhouse.try_query(stored).ok().filter(|count| count == "12"));
    wait_for("the hub to see it", PATIENCE, || {
        get(&hub, "status", &[])["hub"]["history_trouble"].is_null().then_some(())
    });

    let terms = [
        agent,
        "o'reilly\\",
        "shop.test",
        "https://shop.test/a/b?c",
        "shop.test/a/b",
        "https://shop.test",
        "//a/%62",
        "/a/*",
        "[2001:DB8::7]:5",
        "2001:db8::/48",
        "as64496",
        "Request id: r-17",
    ];
    for (range, requests) in [("1h", 1.0), ("6h", 2.0), ("7d", 2.0)] {
        for term in terms {
            let found = get(&hub, "search", &[("q", term), ("range", range)]);
            let top = &found["fingerprints"][0]["part"]["value"];
            assert_eq!((&found["requests"], top), (&json!(requests), &json!(JA4)), "{term}: {found}");
        }
        let agents = &get(&hub, &format!("fingerprints/{JA4}"), &[("range", range)])["top"]["agents"];
        assert_eq!((&agents[0]["value"], &agents[0]["requests"]), (&json!(agent), &json!(requests)));
        assert_eq!(get(&hub, "traffic", &[("range", range)])["requests"].as_f64(), Some(3.0 * requests));
        assert_eq!(get(&hub, "traffic", &[("range", range), ("ja4", JA4)])["requests"].as_f64(), Some(requests));
    }
    for term in ["' OR 1=1 --", "https://other.test/a/b"] {
        assert_eq!(get(&hub, "search", &[("q", term), ("range", "6h")])["total"], 0);
    }
    assert_eq!(get(&hub, "search", &[("q", "//a"), ("range", "30d")])["requests"], 2.0);

    clickhouse.stop();
    let found = get(&hub, "search", &[("q", "r-17"), ("range", "6h")]);
    assert_eq!((&found["range"], &found["requests"]), (&json!("1h"), &json!(1.0)));
    assert!(found["notice"].as_str().unwrap().contains("ClickHouse"));
}

#[test]
fn the_page_works_on_two_hubs_that_share_kafka() {
    let kafka = Kafka::start();
    let token = ("WHORL_ADMIN_TOKEN", "ours");
    let _combine = Service::start(&["combine", "--kafka", &kafka.address()]);
    let hubs = [(); 2].map(|()| Service::start_with(&["publish", "--kafka", &kafka.address()], &[token]));
    let mut node = Command::new("node");
    node.current_dir(checkout()).args(["--test", "dashboard/tests/two-hubs.js"]);
    node.envs([token, ("WHORL_HUBS", &format!("{} {}", hubs[0].url, hubs[1].url))]);
    let outcome = run(node, b"");
    assert!(outcome.succeeded, "{}", outcome.stdout);
}
