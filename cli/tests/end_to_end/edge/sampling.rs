//! `--sample-events`, between a real edge and a real hub.

use whorl_snapshot::Snapshot;
use whorl_testbed::wait_for;

use super::{Edge, Up, curl, program};
use crate::harness::{JA4, PATIENCE, Scratch, Service, total, whorl};

const NOT_PICKED: &str = "whorl_edge_events_total{fate=\"not_picked\"}";

fn load(url: &str, requests: u64, class: &str) {
    let printed = program("h2load", &[&format!("-n{requests}"), "-c1", "-m16", url]).stdout;
    assert!(printed.contains(&format!("{requests} {class}")), "{printed}");
}

#[test]
fn a_busy_fingerprint_is_estimated_and_rare_ones_and_refusals_are_exact() {
    let scratch = Scratch::new();
    let hub = Service::start(&["up", "--data", &scratch.path("hub")]);
    let edge = Edge::start(&["--hub", &hub.url, "--sample-events", "20"]);
    load(&edge.url("/admin"), 500, "4xx");
    hub.signals_with(500);
    load(&edge.url("/admin"), 500, "4xx");
    hub.signals_with(1000);
    assert_eq!(hub.get("/v1/requests?action=block&limit=1&offset=999", &[]).json().as_array().unwrap().len(), 1);

    load(&edge.url("/"), 4000, "2xx");
    (0..5).for_each(|_| assert_eq!(edge.curl("/", &["--interface", "127.0.0.9"]).status, 200));
    let picked = 5005 - edge.service.metric(NOT_PICKED) as u64;
    assert!((1205..1400).contains(&picked), "{picked}");

    // An address has the requests that were picked, and no weight.
    let requests_of = |snapshot: &Snapshot, ip: &str| snapshot.stats_of(ip.parse().unwrap())[0].map_or(0, |it| it.reqs);
    let snapshot = wait_for("the picked requests", PATIENCE, || {
        let snapshot = Snapshot::open(scratch.path("hub/snapshots")).ok()?;
        let requests = requests_of(&snapshot, "127.0.0.1") + requests_of(&snapshot, "127.0.0.9");
        (u64::from(requests) == picked).then_some(snapshot)
    });
    assert_eq!(requests_of(&snapshot, "127.0.0.9"), 5);
    let [busy, rare] = &snapshot.ranked(0..3).collect::<Vec<_>>()[..] else { panic!("not two fingerprints") };
    // The load may fall in two minutes, and each can end in the middle of a run.
    assert!(busy.reqs_1h.abs_diff(5000) < 40 && busy.ips_1h == Some(1), "{busy:?}");
    assert_eq!(rare.reqs_1h, 5);

    // The dashboard's samples stand for all requests, and each has its edge's verdict.
    let verdicts = hub.get("/ui/verdicts", &[]).json();
    assert!((verdicts["requests"].as_f64().unwrap() - 5005.0).abs() < 40.0, "{verdicts}");
    assert_eq!(verdicts["from_edges"], verdicts["requests"]);
}

#[test]
fn a_sidecar_takes_the_rate_from_a_variable() {
    let scratch = Scratch::new();
    let hub = Service::start(&["up", "--data", &scratch.path("hub")]);
    let args = ["sidecar", "--hub", &hub.url, "--data", &scratch.path("sidecar")];
    let sidecar = Service::start_with(&args, &[("WHORL_SAMPLE_EVENTS", "10")]);
    let ask = || {
        let headers = [("x-ja4", JA4), ("x-forwarded-for", "192.0.2.1"), ("x-forwarded-uri", "/")];
        assert_eq!(sidecar.get("/v1/forward-auth", &headers).status, 200);
    };
    ask();
    hub.signals_with(1);
    (0..600).for_each(|_| ask());
    assert!(sidecar.metric(NOT_PICKED) > 0.0);
    wait_for("the weights", PATIENCE, || (total(&hub.signals()).abs_diff(601) < 60).then_some(()));
}

#[test]
fn up_takes_the_rate_from_a_file_and_a_bad_rate_is_explained() {
    let scratch = Scratch::new();
    let up = Up::start(&["--self-signed", "--config", &scratch.write("whorl.toml", "sample_events = 10")]);
    curl(&up.url("/"), &[]);
    up.service.signals_with(1);
    load(&up.url("/"), 1000, "2xx");
    assert!(up.service.metric(NOT_PICKED) > 800.0);

    for rate in ["0", "0.1", "10%", "1/10", "10001"] {
        whorl(&["sidecar", "--sample-events", rate]).assert_fails_with("such as 10 to send 1 request in 10");
    }
}
