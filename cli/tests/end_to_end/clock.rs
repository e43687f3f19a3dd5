//! Wall clocks that jump. libfaketime moves one process's, and leaves its monotonic clock alone, as `date --set` would.

use std::fs;
use std::time::Duration;

use serde_json::json;
use whorl_schemas::Timestamp;
use whorl_snapshot::Reader;
use whorl_testbed::{ClickHouse, Kafka, Process, wait_for};

use crate::harness::{JA4, PATIENCE, Scratch, Service, command, total};

const HOUR: Duration = Duration::from_secs(3600);

struct FakeClock(Scratch);

impl FakeClock {
    fn new() -> Self {
        let clock = Self(Scratch::new());
        clock.set("+0");
        clock
    }

    fn set(&self, offset: &str) {
        fs::rename(self.0.write("next", offset), self.0.path("offset")).unwrap();
    }

    fn start(&self, args: &[&str]) -> Service {
        let mut libraries =
            fs::read_dir("/usr/lib").unwrap().map(|it| it.unwrap().path().join("faketime/libfaketimeMT.so.1"));
        let library = libraries.find(|path| path.exists()).expect("scripts/install-tools installs libfaketime");
        let variables = [
            ("LD_PRELOAD", library.to_str().unwrap()),
            ("FAKETIME_TIMESTAMP_FILE", &self.0.path("offset")),
            ("FAKETIME_CACHE_DURATION", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ];
        Service::start_with(args, &variables)
    }
}

/// A folder that `whorl pull` fills, and a reader of it. Their clock is right.
struct Edge {
    reader: Reader,
    _puller: Process,
    _folder: Scratch,
}

impl Edge {
    fn following(hubs: &str) -> Self {
        let folder = Scratch::new();
        let puller = Process::spawn("pull", command(&["pull", hubs, "--into", &folder.path("edge")]));
        Self { reader: Reader::watch(folder.path("edge")).unwrap(), _puller: puller, _folder: folder }
    }

    fn wait_for_count(&self, count: u64) {
        let counted = || self.reader.get(&JA4.parse().unwrap()).map(|signals| signals.reqs_1h);
        wait_for(&format!("{count} requests at the edge"), PATIENCE, || (counted() == Some(count)).then_some(()));
    }

    fn wait_for_the_future(&self) {
        let lead = || self.reader.with(|it| Timestamp::from_millis(it.generation()).since(Timestamp::now()));
        wait_for("a generation from the future", PATIENCE, || lead().filter(|lead| *lead > HOUR));
    }
}

fn post_ten(hub: &Service, key: &str) -> u16 {
    hub.post(format!("{}\n", json!({"ja4": JA4})).repeat(10).as_bytes(), &[("idempotency-key", key)]).status
}

fn post_until_taken(hub: &Service, key: &str) {
    wait_for("intake", PATIENCE, || (post_ten(hub, key) == 200).then_some(()));
}

fn wait_until_it_says(service: &Service, words: &str, says: bool) {
    wait_for(words, PATIENCE, || (service.get("/readyz", &[]).text().contains(words) == says).then_some(()));
}

#[test]
fn a_short_jump_either_way_is_reported_and_changes_nothing() {
    let scratch = Scratch::new();
    let clock = FakeClock::new();
    let mut hub = clock.start(&["up", "--data", &scratch.path("data")]);
    let edge = Edge::following(&hub.url);
    assert_eq!(post_ten(&hub, "first"), 200);
    for (offset, count) in [("+2h", 20), ("-2h", 30)] {
        clock.set(offset);
        wait_until_it_says(&hub, "the clock has jumped", true);
        assert_eq!(post_ten(&hub, offset), 503);
        clock.set("+0");
        wait_until_it_says(&hub, "the clock has jumped", false);
        assert_eq!([post_ten(&hub, offset), post_ten(&hub, "first")], [200; 2]);
        edge.wait_for_count(count);
    }
    hub.restart();
    assert_eq!(total(&hub.signals()), 30);
    assert_eq!(hub.get("/readyz", &[]).text(), "ready\n");
    assert!(hub.get("/v1/status", &[]).json()["generation"].as_u64().unwrap() <= Timestamp::now().as_millis());
}

#[test]
fn a_jump_that_lasts_is_followed_and_the_hour_returns_when_the_clock_does() {
    let scratch = Scratch::new();
    let clock = FakeClock::new();
    let mut hub = clock.start(&["up", "--data", &scratch.path("data")]);
    let other = Service::start(&["up", "--data", &scratch.path("other")]);
    let edge = Edge::following(&format!("{},{}", hub.url, other.url));
    assert_eq!(post_ten(&hub, "before"), 200);
    edge.wait_for_count(10);

    clock.set("+2h");
    edge.wait_for_the_future();
    assert_eq!(total(&hub.signals()), 0);
    assert_eq!(hub.post(json!({"ja4": JA4}).to_string().as_bytes(), &[]).status, 200);
    edge.wait_for_count(1);

    clock.set("+0");
    edge.wait_for_count(10);
    assert_eq!(hub.get("/ui/traffic", &[]).json()["requests"], 10);
    post_until_taken(&hub, "after");
    edge.wait_for_count(20);
    hub.restart();
    assert_eq!(total(&hub.signals()), 20);
    assert!(hub.get("/readyz", &[]).text().contains("the clock was once at"));
    wait_for("an age", PATIENCE, || (hub.metric("whorl_generation_age_seconds") > 0.0).then_some(()));
    assert!(edge.reader.age() < Some(HOUR));

    // The other hub's generations have lower numbers.
    hub.process.kill();
    assert_eq!(post_ten(&other, "other"), 200);
    edge.wait_for_count(10);
}

#[test]
fn the_services_and_clickhouse_recover_from_a_hub_that_was_ahead() {
    let kafka = Kafka::start();
    let clickhouse = ClickHouse::start();
    let common = ["--kafka", &kafka.address(), "--kafka-partitions", "2"];
    let clock = FakeClock::new();
    let combine = clock.start(&[&["combine"], &common[..]].concat());
    let hub = clock.start(&[&["publish", "--clickhouse", &clickhouse.url()], &common[..]].concat());
    let edge = Edge::following(&hub.url);
    post_until_taken(&hub, "before");
    edge.wait_for_count(10);

    clock.set("+2h");
    wait_until_it_says(&combine, "the clock has jumped", true);
    edge.wait_for_the_future();
    let ahead = "SELECT max(generation) > 1000 * (toUnixTimestamp(now()) + 3600) FROM whorl.generations";
    wait_for("it in ClickHouse", PATIENCE, || clickhouse.try_query(ahead).ok().filter(|is_ahead| is_ahead == "1"));

    clock.set("+0");
    edge.wait_for_count(10);
    post_until_taken(&hub, "after");
    edge.wait_for_count(20);
    let sums = "SELECT (SELECT sum(reqs_1h) FROM whorl.signals), (SELECT sum(reqs) FROM whorl.traffic_1m)";
    wait_for("the sums", PATIENCE, || clickhouse.try_query(sums).ok().filter(|sums| sums == "20\t20"));
}
