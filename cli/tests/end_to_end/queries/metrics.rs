//! The PromQL of the health dashboard and of the rules, in a Prometheus that scrapes the three services.

use std::process::Command;

use serde_json::{Value, json};
use whorl_testbed::{ClickHouse, Kafka, Prometheus, checkout, compose_config, wait_for};

use super::{grafana, read};
use crate::harness::{JA4, PATIENCE, Scratch, Service, run};

const RULES: &str = "deploy/prometheus/rules.yml";
const SERVICES: [&str; 3] = ["ingest", "combine", "publish"];

/// With the project's files, but the test's addresses and a faster pace.
fn scrape(services: &[Service; 3]) -> Prometheus {
    let compose = compose_config(&[]);
    let mut config = read("deploy/prometheus/prometheus.yml").replace("_interval: 15s", "_interval: 500ms");
    for (name, service) in SERVICES.into_iter().zip(services) {
        let target =
            compose["services"][name]["environment"]["WHORL_LISTEN"].as_str().unwrap().replace("0.0.0.0", name);
        if let Some(port) = target.strip_prefix("combine:") {
            let by_name = format!("dns_sd_configs:\n      - {{ names: [combine], type: A, port: {port} }}");
            config = config.replace(&by_name, &format!("static_configs: [targets: ['127.0.0.1:{}']]", service.port()));
            continue;
        }
        assert!(config.contains(&target), "Prometheus does not scrape {target}");
        config = config.replace(&target, service.url.trim_start_matches("http://"));
    }
    Prometheus::start(&[("prometheus.yml", &config), ("rules.yml", &read(RULES))])
}

/// The parts of an expression that select Whorl's metrics, each with its label matchers.
fn selectors(expression: &str) -> Vec<&str> {
    let selector = |start: usize| {
        let rest = &expression[start..];
        let name = rest.find(|it: char| !it.is_ascii_alphanumeric() && !"_:".contains(it)).unwrap_or(rest.len());
        &rest[..if rest[name..].starts_with('{') { rest.find('}').unwrap() + 1 } else { name }]
    };
    ["whorl_", "whorl:", "up{"]
        .iter()
        .flat_map(|prefix| expression.match_indices(prefix))
        .map(|(at, _)| selector(at))
        .collect()
}

fn wait_for_series(prometheus: &Prometheus, name: &str, expression: &str) -> Vec<(Value, f64)> {
    let what = format!("a series from {expression} ({name})");
    wait_for(&what, PATIENCE, || Some(prometheus.query(expression)).filter(|series| !series.is_empty()))
}

#[test]
fn every_panel_and_rule_finds_its_metrics_in_the_running_services() {
    let scratch = Scratch::new();
    let kafka = Kafka::start();
    let clickhouse = ClickHouse::start();
    let start = |args: &[&str]| Service::start(&[args, &["--kafka", &kafka.address()]].concat());
    let mut services = [
        start(&["ingest"]),
        start(&["combine"]),
        start(&["publish", "--data", &scratch.path("data"), "--clickhouse", &clickhouse.url()]),
    ];
    // Prometheus 3 refuses a scrape of a type that it does not know; 2 guesses.
    for service in &services {
        assert!(service.get("/metrics", &[]).headers["content-type"].as_bytes().starts_with(b"text/plain"));
    }
    let prometheus = scrape(&services);
    // A rate sees only what happens after the first scrape.
    wait_for_series(&prometheus, "the first scrapes", "sum(up) == 3");

    let batch =
        [json!({"ja4": JA4}), json!({"ja4": ""}), json!({"ja4": "bad"})].map(|it| format!("{it}\n").repeat(100));
    for intake in [&services[0], &services[2]] {
        assert_eq!(intake.post(batch.concat().as_bytes(), &[]).json()["accepted"], 100);
    }
    // The rules rest on this: accepted events are counted twice, and skipped ones once.
    wait_for_series(&prometheus, "both stages", "sum(whorl_events_accepted_total) == 400");
    wait_for_series(&prometheus, "intake alone", "sum(whorl_events_skipped_total) == 400");

    let panels = grafana::queries("expr");
    assert!(!panels.is_empty());
    for (name, expression) in panels {
        let series = wait_for_series(&prometheus, &name, &expression.replace("$__rate_interval", "5m"));
        assert!(series.iter().all(|(_, value)| value.is_finite()), "{name}: {series:?}");
    }
    for rule in prometheus.rules() {
        assert_eq!(rule["health"], "ok", "{rule}");
        let selectors = selectors(rule["query"].as_str().unwrap());
        assert!(!selectors.is_empty(), "{rule}");
        for selector in selectors {
            wait_for_series(&prometheus, rule["name"].as_str().unwrap(), selector);
        }
    }

    // The alerts are only pending so soon; rules.test.yml lets the minutes pass.
    let skipped = wait_for_series(&prometheus, "the skips", r#"ALERTS{alertname="WhorlEventsSkipped"}"#);
    assert_eq!(skipped.iter().map(|(labels, _)| &labels["reason"]).collect::<Vec<_>>(), ["bad_ja4"]);
    services[0].process.kill();
    wait_for_series(&prometheus, "the kill", r#"ALERTS{alertname="WhorlServiceDown", job="whorl-ingest"}"#);
}

#[test]
fn every_alert_has_unit_tests_and_passes_them() {
    let rules = read(RULES);
    let tests = "deploy/prometheus/rules.test.yml";
    for alert in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert!(read(tests).contains(&format!("- alertname: {alert}\n")), "no test has {alert} fire");
    }
    let mut promtool = Command::new("promtool");
    promtool.current_dir(checkout()).args(["test", "rules", tests]);
    let ran = run(promtool, b"");
    assert!(ran.succeeded, "{}{}", ran.stdout, ran.stderr);
}
