//! Every built-in format.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use whorl_ingest::{MAX_RECORD_BYTES, Pace, ReadOptions, Reading};

use crate::{JA4, Trickle, read, read_from, read_with};

/// With the name that insists on each. Its `.expected` file has its events, and last its skip counts.
const FIXTURES: &[(&str, &str)] = &[
    ("combined.log", "apache"),
    ("nginx.jsonl", "nginx"),
    ("haproxy.log", "haproxy"),
    ("envoy.jsonl", "envoy"),
    ("caddy.jsonl", "caddy"),
    ("cloudflare.jsonl", "cloudflare"),
    ("aws-waf.jsonl", "aws-waf"),
    ("zeek.tsv", "zeek"),
    ("zeek-json.jsonl", "zeek"),
    ("suricata.jsonl", "suricata"),
    ("shippers.json", "vector"),
    ("export.csv", "csv"),
    ("traefik.log", "traefik"),
    ("aws-alb.log", "alb"),
    ("cloudfront.tsv", "cloudfront"),
    ("cloudfront-json.jsonl", "cloudfront"),
    ("iis.w3c", "iis"),
    ("google-lb.jsonl", "google-lb"),
    ("nginx-proxy-manager.log", "npm"),
    ("caddy-console.log", "caddy"),
    ("kubernetes.log", "auto"),
    ("whorl-access.log", "whorl-access"),
];

fn fixture(name: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/logs/fixtures").join(name)).unwrap()
}

fn insisting(format: &str) -> ReadOptions {
    ReadOptions { input_format: Some(format.into()), ..ReadOptions::default() }
}

#[test]
fn each_fixture_gives_its_events_however_it_is_saved_and_however_it_arrives() {
    for &(name, format) in FIXTURES {
        let log = fixture(name);
        let expected = fixture(Path::new(name).with_extension("expected"));
        let expected: Vec<Value> = expected.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        for (how, (mut found, report)) in [
            ("as it is", read(&log)),
            ("insisted on", read_with(&log, insisting(format))),
            ("from Windows", read(format!("\u{feff}{}", log.replace('\n', "\r\n\r\n")))),
            ("from an old Mac", read(log.replace('\n', "\r"))),
            ("after a hole", read("\0".repeat(2 * MAX_RECORD_BYTES) + &log)),
            ("with no last line end", read(log.trim_end())),
            ("in pieces", read_from(Trickle(log.as_bytes(), [1, 7].iter().cycle()), Pace::Prompt, &Reading::default())),
        ] {
            found.push(json!(report.skipped));
            assert_eq!(found, expected, "{name} {how}: {:?}", report.findings());
        }
    }
}

#[test]
fn an_event_with_an_action_of_its_own_is_not_taken_for_a_refusal() {
    let event = json!({"ja4": JA4, "path": "/", "status": 404, "edge": "north", "action": "view", "bytes": 5});
    assert_eq!(read(event.to_string()).0[0]["status"], 404);
}

#[test]
fn each_format_that_has_the_referer_gives_it() {
    let url = "https://site.test/a?b";
    let request = json!({"remote_ip": "192.0.2.1", "uri": "/", "proto": "HTTP/1.1", "headers": {"Referer": [url]}});
    let headers = json!([{"name": "referer", "value": url}]);
    for record in [
        format!("192.0.2.1 - - [01/Jan/2026:12:00:03 +0000] \"GET / HTTP/1.1\" 200 5 \"{url}\" \"a\""),
        json!({"remote_addr": "192.0.2.1", "request_uri": "/", "http_referer": url}).to_string(),
        json!({"msg": "handled request", "request": request, "status": 200}).to_string(),
        json!({"ClientHost": "192.0.2.1", "RequestPath": "/", "request_Referer": url}).to_string(),
        json!({"ClientIP": "192.0.2.1", "ClientRequestURI": "/", "ClientRequestReferer": url}).to_string(),
        json!({"webaclId": "a", "httpRequest": {"clientIp": "192.0.2.1", "uri": "/", "headers": headers}}).to_string(),
        json!({"insertId": "a", "httpRequest": {"remoteIp": "192.0.2.1", "status": 200, "referer": url}}).to_string(),
        json!({"id.orig_h": "192.0.2.1", "uri": "/", "referrer": url}).to_string(),
        format!("#Fields: c-ip cs-uri-stem s-port cs(Referer)\n192.0.2.1 / 443 {url}"),
    ] {
        assert_eq!(read(&record).0[0]["referer"], "https://site.test/a", "{record}");
    }
}

#[test]
fn a_damaged_byte_costs_no_panic_and_at_most_its_own_record() {
    let mut random = fastrand::Rng::with_seed(3);
    for (name, _) in FIXTURES {
        let log = fixture(name);
        let clean = read(&log).0.len();
        for _ in 0..300 {
            let mut bytes = log.clone().into_bytes();
            let at = random.usize(..log.len());
            bytes[at] = random.choice(*b"\"\\{}[],;:|# \t\xff\xc3\0x").unwrap();
            let found = read(&bytes).0.len();
            // A header and an array hold many records together, and a line end two.
            let is_by_line = name.ends_with("log") || name.ends_with("jsonl");
            let allowed = 1 + usize::from(log.as_bytes()[at] == b'\n');
            assert!(!is_by_line || found + allowed >= clean, "{}", String::from_utf8_lossy(&bytes));
        }
    }
}

#[test]
fn a_log_with_no_ja4_is_named_with_its_recipe() {
    let combined = r#"192.0.2.1 - - [01/Jan/2026:12:00:03 +0000] "GET / HTTP/1.1" 200 5 "-" "curl/8""#;
    let without = |name: &str, field: &str| fixture(name).replace(field, "other");
    for (log, format, page) in [
        (format!("{combined}\n{combined}\ncut off"), "nginx's or Apache's combined format", "recipes.md#nginx"),
        (format!("{combined} \"-\""), "nginx's or Apache's combined format", "recipes.md#nginx"),
        (without("nginx.jsonl", "http_ssl_ja4"), "nginx's JSON", "recipes.md#nginx"),
        (fixture("haproxy.log").replace(JA4, ""), "HAProxy's HTTP log", "recipes.md#haproxy"),
        (without("envoy.jsonl", "ja4"), "Envoy's JSON", "recipes.md#envoy"),
        (without("caddy.jsonl", "a4"), "Caddy's", "recipes.md#caddy"),
        (without("cloudflare.jsonl", "JA4"), "Cloudflare's", "recipes.md#cloudflare"),
        (without("aws-waf.jsonl", "ja4"), "AWS WAF's", "recipes.md#aws-waf"),
        (without("zeek.tsv", "ja4"), "Zeek's", "recipes.md#zeek"),
        (without("suricata.jsonl", "ja4"), "Suricata's", "recipes.md#suricata"),
        (without("traefik.log", "Ja4"), "Traefik's", "recipes.md#traefik"),
        (without("iis.w3c", "JA4"), "W3C", "recipes.md#iis"),
        (without("google-lb.jsonl", "Ja4"), "Google", "recipes.md#google-cloud"),
        (fixture("aws-alb.log"), "AWS's load balancer", "recipes.md#aws-waf"),
        (fixture("cloudfront.tsv"), "CloudFront's", "recipes.md#aws-waf"),
        (fixture("nginx-proxy-manager.log").replace(JA4, ""), "Nginx Proxy Manager's", "recipes.md#nginx"),
        ("time,ip,path\n2026-01-01T12:00:03Z,192.0.2.1,/\n".into(), "CSV", "recipes.md"),
    ] {
        let (events, report) = read(&log);
        // A sensor's connections are no requests.
        assert_eq!(events.is_empty(), ["Zeek's", "Suricata's"].contains(&format), "{format}");
        let why = report.ja4_warning().or(report.why_unusable()).unwrap_or_default();
        assert!(why.contains(format) && why.contains("no JA4") && why.contains(page), "{format}: {why}");
        let (file, anchor) = page.split_once('#').unwrap_or((page, "recipes"));
        let text = fixture(format!("../../../../docs/{file}")).to_lowercase().replace(' ', "-");
        assert!(text.contains(&format!("#-{anchor}\n")), "no {page}");
    }
}

#[test]
fn a_malformed_ja4_is_shown_once_with_its_likely_cause() {
    for (start, end, cause) in [
        ("t13d15166832", &JA4[10..], "not 38: the producer writes the ALPN characters in hex"),
        ("t13d1516http/1.1", &JA4[10..], "the whole ALPN value"),
        ("0123456789abcdef0123456789abcdef", "", "a JA3 hash"),
        ("t13d1516h2", "_002f,0035_000a,000b", "the raw form"),
    ] {
        let line =
            format!(r#"192.0.2.1 - - [01/Jan/2026:12:00:03 +0000] "GET / HTTP/1.1" 200 5 "-" "-" ja4={start}{end}"#);
        for log in [line, json!({"ja4": format!("{start}{end}")}).to_string()] {
            let findings = read(format!("{log}\n").repeat(30)).1.findings();
            assert!(findings.len() == 1 && findings[0].contains(cause) && findings[0].contains(start), "{findings:?}");
        }
    }
}

#[test]
fn insisting_on_a_format_leaves_other_names_alone() {
    let record = json!({"ja4": JA4, "time": 0.25, "user_agent": "x"}).to_string();
    assert_eq!(read_with(record, insisting("whorl")).0, [json!({"ja4": JA4})]);
    let refusal = Reading::new(&insisting("squid")).unwrap_err().to_string();
    assert!(refusal.contains("no format `squid`") && refusal.contains("haproxy"), "{refusal}");
}

#[test]
fn a_name_that_was_wrongly_taken_for_a_field_costs_no_request_and_no_better_name() {
    let line = r#"192.0.2.1 bob - [01/Jan/2026:12:00:03 +0000] "GET / HTTP/2.0" 200 5 "-" "a""#;
    let noon = json!("2026-01-01T12:00:03Z");
    for (mut record, field, value, warning) in [
        (json!({"protocol": "https", "server_protocol": "HTTP/2.0"}), "protocol", json!("HTTP/2"), ""),
        (json!({"protocol": "TCP", "src": "192.0.2.1"}), "protocol", Value::Null, "`TCP` as `protocol`"),
        (json!({"cache_status": "HIT, MISS"}), "cacheable", Value::Null, "`HIT, MISS` as `cacheable`"),
        (json!({"client": "app", "url": "/"}), "ip", Value::Null, "`app` as `ip`"),
        (json!({"remote_addr": "unix:", "xff": "192.0.2.1"}), "ip", json!("192.0.2.1"), ""),
        (json!({"time": 0.004, "timestamp": noon}), "ts", noon.clone(), ""),
        (json!({"date": "2026-01-01", "time": "12:00:03Z"}), "ts", noon.clone(), ""),
        (json!({"message": line}), "ua", json!("a"), ""),
        (json!({"captured_request_headers": "{curl/8|h}"}), "ua", json!("curl/8"), ""),
    ] {
        record["ja4"] = json!(JA4);
        let (events, report) = read(record.to_string());
        assert_eq!(events.first().map(|event| &event[field]), Some(&value), "{record}: {:?}", report.findings());
        let warnings: String = report.warnings().into_iter().flatten().collect();
        assert!(warnings.contains(warning) && warnings.is_empty() == warning.is_empty(), "{record}: {warnings}");
    }
}

#[test]
fn an_empty_ja4_is_not_replaced_by_one_that_the_client_sent() {
    let combined = r#"192.0.2.1 - - [01/Jan/2026:12:00:03 +0000] "GET / HTTP/1.1" 200 5 "-" "a""#;
    for record in [
        json!({"ja4": "", "request": {"remote_ip": "192.0.2.1", "uri": "/", "headers": {"X_JA4": [JA4]}}}).to_string(),
        json!({"http_ssl_ja4": "-", "http_x_ja4": JA4, "remote_addr": "192.0.2.1", "status": 200}).to_string(),
        format!(r#"{combined} "{JA4}" ja4=-"#),
        format!(r#"{combined} "{JA4}" "ja4: -""#),
        format!(r#"{combined} ja4: - "ja4: {JA4}""#),
    ] {
        assert_eq!(read(&record).0[0].get("ja4"), None, "{record}");
    }
}

#[test]
fn a_date_far_from_today_is_not_taken_for_another() {
    let lines = ["21/Jan/1970", "01/Jan/9070"]
        .map(|date| format!(r#"192.0.2.1 - - [{date}:12:00:03 +0000] "GET / HTTP/1.1" 200 5 "-" "a""#));
    for reading in [Reading::default(), Reading::default().without_plans()] {
        let (events, _) = read_from(lines.join("\n").as_bytes(), Pace::Full, &reading);
        let times: Vec<_> = events.iter().map(|event| &event["ts"]).collect();
        assert_eq!(times, ["1970-01-21T12:00:03Z", "9070-01-01T12:00:03Z"]);
    }
}
