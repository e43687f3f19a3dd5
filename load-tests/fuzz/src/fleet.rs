//! The target for what edges and hubs tell each other.

use std::cell::RefCell;
use std::hint::black_box;
use std::time::{Duration, Instant};

use serde_json::json;
use whorl_protect::{Config, Protection};
use whorl_rules::fleet::{FleetLimits, Link, Moment, Pool};
use whorl_rules::{Facts, Rules};
use whorl_schemas::Timestamp;
use whorl_scorer::internal::PolicyBundle;
use whorl_scorer::{Options, Scorer};

use crate::requests::with_request;
use crate::{NOW, Parser, files, seeds};

const LIMIT: &str =
    "[[rule]]\nname = 'a'\nwhen = 'true'\naction = 'rate_limit'\nscope = 'fleet'\nperiod = 10\nlimit = 2";
const REQUEST: &[u8] = b"GET /a\nhost: a\nuser-agent: GPTBot";

thread_local!(static SCORER: RefCell<Scorer> = Scorer::open(Options::default()).expect("no file").into());

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == b'\n').take(8)
}

fn bundle(bytes: &[u8]) {
    let Ok(bundle) = serde_json::from_slice::<PolicyBundle>(bytes) else { return };
    // Otherwise one input would have the scorer refuse the next as older.
    let json = json!(PolicyBundle { issued: 0, ..bundle }).to_string();
    SCORER.with_borrow_mut(|scorer| {
        if scorer.apply_bundle(json.as_bytes()).is_ok() {
            with_request(REQUEST, |request| _ = black_box(scorer.score(request).action()));
        }
    });
}

/// Each line goes to a hub as a report and to an edge as an answer, a second apart. Returns what those two then send.
fn limits(bytes: &[u8]) -> Vec<String> {
    let rules = Rules::parse(LIMIT.as_bytes()).expect("the limit");
    let mut link = Link::new(1, 0);
    let mut pool = Pool::new(2);
    let started = Instant::now();
    let mut sent = Vec::new();
    for (ms, line) in (0..).step_by(1000).zip(lines(bytes)) {
        let now = Moment { wall: Timestamp::from_millis(NOW + ms), steady: started + Duration::from_millis(ms) };
        with_request(REQUEST, |request| _ = rules.decide(&Facts { request: *request, ..Facts::default() }, now.wall));
        let foreign = serde_json::from_slice(line).ok().and_then(|report| pool.exchange(&report, ms).ok());
        let report = link.report(FleetLimits::of([&rules]), now).expect("there is a limit");
        let answer = pool.exchange(&report, ms).expect("an edge's own report");
        sent.extend([json!(report).to_string(), json!(answer).to_string()]);
        link.answered(&serde_json::from_slice(line).unwrap_or(answer), now);
        black_box(foreign);
    }
    sent
}

/// Each line goes to a hub as a report of raids, and to an edge as the other edges' evidence.
fn evidence(bytes: &[u8]) {
    let mut pool = whorl_protect::Pool::default();
    let mut protection = Protection::new(Config::default());
    for (ms, line) in (0..).step_by(1000).zip(lines(bytes)) {
        let now = Timestamp::from_millis(NOW + ms);
        let pooled = serde_json::from_slice(line).ok().and_then(|report| pool.exchange(report, now).ok());
        black_box(json!(pool.view(now)));
        with_request(REQUEST, |request| _ = protection.arrive(request, None, now));
        pooled.into_iter().for_each(|pooled| protection.pool(pooled, now));
        protection.tick(now);
    }
}

pub(crate) fn parsers() -> [Parser; 3] {
    let now = Timestamp::from_millis(NOW);
    let counts = json!({"admitted": 900, "challenged": 80});
    let load = json!({"requests": 90, "answers": 80, "answer_ms": 700, "errors": 6});
    let group = json!({"host": "a", "shape": "/a", "spans": {"short": counts, "minute": counts}, "usual_rate": 1.5,
        "totals": counts, "before": load});
    let raid = json!({"host": "a", "since": now, "level": "proof", "cause": "surge", "pages": [group]});
    let reports = ["a", "b", "a"].map(|edge| {
        let rules = json!([{"name": "a", "since": now, "totals": counts, "before": load}]);
        let certificates = json!({"counts": {"valid": 1}, "most_urgent": [{"name": "a", "expires": now}]});
        let report =
            json!({"edge": edge, "groups": [group], "raids": [raid], "rules": rules, "certificates": certificates});
        // Written back, it has every field.
        json!(serde_json::from_value::<whorl_protect::Report>(report).expect("a report")).to_string()
    });
    let bundles = ["1", "2"].map(|version| files(&format!("cli/tests/stored/{version}"), "orders.json"));
    [
        ("fleet", bundle, bundles.concat()),
        ("fleet", |bytes| _ = limits(bytes), seeds(&[limits(b"\n\n").join("\n").replace("\"edge\":1", "\"edge\":3")])),
        ("fleet", evidence, seeds(&[reports.join("\n")])),
    ]
}
