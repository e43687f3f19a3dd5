//! Whorl's own events.

use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use whorl_ingest::{Blocks, Chunker, MAX_RECORD_BYTES, Pace, Reading};
use whorl_schemas::Timestamp;
use whorl_schemas::span::Clock;
use whorl_schemas::wire::Chunk;

use crate::{JA4, Trickle, read, read_from};

fn event(number: usize) -> Value {
    json!({"ja4": JA4, "path": format!("/{number}"), "ua": "a \"quoted\" },{ agent"})
}

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

#[test]
fn every_layout_and_packing_of_json_gives_the_same_events() {
    // Enough for several blocks.
    let events: Vec<_> = (0..12_000).map(event).collect();
    let plain = lines(&events);
    let gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let pretty = |value: &Value| serde_json::to_string_pretty(value).unwrap();
    for (name, bytes) in [
        ("no final newline", plain.trim_end().into()),
        ("CRLF and blank lines", plain.replace('\n', "\r\n\r\n").into_bytes()),
        ("byte-order mark", format!("\u{feff}{plain}").into_bytes()),
        ("UTF-16", format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("run together", plain.replace('\n', "").into_bytes()),
        ("array", json!(events).to_string().into_bytes()),
        ("pretty array", pretty(&json!(events)).into_bytes()),
        ("pretty objects", events.iter().map(pretty).collect::<Vec<_>>().join("\n").into_bytes()),
        ("gzip in two members", [gzip(&plain[..1001]), gzip(&plain[1001..])].concat()),
        ("zstd", zstd::encode_all(plain.as_bytes(), 1).unwrap()),
    ] {
        let (found, report) = read(bytes);
        assert!(found == events && report.skipped.total() == 0, "{name}: {:?}", report.findings());
    }
}

#[test]
fn values_are_read_as_producers_write_them() {
    let long = "é".repeat(5000);
    for (field, written, read_as) in [
        ("ja4", json!(" t13d1516h2_8DAAF6152771_E5627EFA2AB1"), json!(JA4)),
        ("ts", json!(1767225603), json!("2026-01-01T00:00:03Z")),
        ("ts", json!(1767225603.5), json!("2026-01-01T00:00:03.5Z")),
        ("ts", json!("1767225603000000000"), json!("2026-01-01T00:00:03Z")),
        ("ip", json!("::FFFF:192.0.2.1"), json!("192.0.2.1")),
        ("ip", json!("192.0.2.1:443"), json!("192.0.2.1")),
        ("ip", json!("[2001:DB8:0::1]:443"), json!("2001:db8::1")),
        ("ip", json!("[fe80::1%eth0]"), json!("fe80::1")),
        ("ip", json!("-"), Value::Null),
        ("ua", json!(""), json!("")),
        ("ua", Value::Null, Value::Null),
        ("path", json!("/a?b#c"), json!("/a")),
        ("path", json!("/\"a#b?c"), json!("/\"a")),
        ("protocol", json!("h3"), json!("HTTP/3")),
        ("status", json!("404"), json!(404)),
        ("cacheable", json!("FALSE"), json!(false)),
        ("heuristic", json!(1), json!(true)),
        ("weight", json!(20.0), json!(20)),
        ("request_id", json!(17), json!("17")),
        ("origin_ms", json!("12.6"), json!(13)),
        ("origin_ms", json!(-3), Value::Null),
        ("referer", json!("https://a.example/b?token=c#d"), json!("https://a.example/b")),
        ("referer", json!("-"), json!("")),
        ("referer", json!(true), Value::Null),
        ("asn", json!("unknown"), Value::Null),
        ("host", json!([long]), Value::Null),
    ] {
        let mut record = json!({"ja4": JA4, "unknown": {"nested": [1]}});
        record[field] = written.clone();
        assert_eq!(read(record.to_string()).0[0][field], read_as, "{field}: {written}");
    }
}

#[test]
fn the_schema_lists_the_fields_that_are_read() {
    let mut full = json!({
        "ts": "2026-01-01T00:00:03Z", "ja4": JA4, "ip": "192.0.2.1", "ua": "u", "path": "/", "protocol": "HTTP/2",
        "method": "GET", "status": 200, "cacheable": true, "heuristic": false, "weight": 2, "host": "h", "edge": "e",
        "request_id": "r", "asn": 64496, "country": "NL", "origin_ms": 12, "referer": "https://h/",
        "verdict": {"score": 1, "features": {"a": 0.5}},
    });
    assert_eq!(read(full.to_string()).0[0], full);
    full["header_order"] = json!("accept,user-agent");
    let schema: Value = serde_json::from_str(include_str!("../../../schemas/event.schema.json")).unwrap();
    assert!(schema["properties"].as_object().unwrap().keys().eq(full.as_object().unwrap().keys()));
}

#[test]
fn long_agents_are_shortened_and_stay_distinct() {
    let agent = |end| json!({"ja4": JA4, "ua": format!("{}{end}", "é".repeat(5000))});
    let (events, _) = read(lines(&[agent("a"), agent("b")]));
    assert_ne!(events[0]["ua"], events[1]["ua"]);
    assert!(events[0]["ua"].as_str().unwrap().len() <= 4096);
}

#[test]
fn a_bad_line_is_named_and_costs_no_good_one() {
    let with = |field: &str| format!("{{\"ja4\":\"{JA4}\",{field}}}");
    for (bad, finding) in [
        (
            "hello \u{1b}[31m".into(),
            "malformed: not a JSON object, nor a line of a known format, found `hello \\u{1b}[31m`",
        ),
        ("[1, 2]".into(), "malformed: not a JSON object"),
        (r#"{"ja4":"t13d15"#.into(), "malformed: the JSON object is cut off"),
        (r#"{"ja4":"#.into(), "malformed: the JSON object is cut off"),
        (r#"{"headers":[{"a":1},{"b":2},"#.into(), "malformed: the JSON object is cut off"),
        ("{'ja4': 1}".into(), "malformed: not valid JSON: key must be a string"),
        ("{\n  \"ja4\": oops,\n  \"a\": {}\n}".into(), "malformed: not valid JSON: expected value"),
        (with(&format!("\"a\":{}", "[".repeat(100_000))), "malformed: it is nested over 128 deep"),
        ("x".repeat(3 * MAX_RECORD_BYTES), "too_long: a record may have 1048576 bytes"),
        ("{}".into(), "no_ja4"),
        (r#"{"ja4":"abc"}"#.into(), "bad_ja4"),
        (with(r#""ts":"yesterday""#), "bad_ts"),
        (with(r#""ip":"192.0.2.256""#), "bad_ip"),
        (with(r#""weight":0"#), "bad_weight"),
        (with(r#""weight":1e18"#), "bad_weight"),
        (with(r#""status":"OK""#), "bad_field: `status`"),
        (with(r#""ua":{}"#), "bad_field: `ua`"),
    ] {
        let (events, report) = read(format!("{}\n\n{bad}\n{}\n{bad}", event(0), event(1)));
        let findings = report.findings();
        assert_eq!((events, report.skipped.total()), (vec![event(0), event(1)], 2), "{findings:?}");
        assert!(findings[0].starts_with(&format!("line 3: {finding}")), "{findings:?}");
        assert!(findings[0].ends_with(&format!("also line {}", 4 + bad.lines().count())), "{findings:?}");
    }
}

#[test]
fn a_bad_element_costs_no_other_in_its_array() {
    let (events, report) = read(format!("[{},{{\"ja4\":oops}},null,{}]", event(0), event(1)));
    assert_eq!(events, [event(0), event(1)]);
    assert!(report.skipped.total() > 0);
}

#[test]
fn bytes_that_are_not_utf8_cost_no_event() {
    let (events, _) = read([format!("{{\"ja4\":\"{JA4}\",\"ua\":\"caf").as_bytes(), b"\xe9\"}"].concat());
    assert_eq!(events[0]["ua"], "caf\u{fffd}");
}

#[test]
fn a_repeated_batch_is_cut_alike_whatever_the_clock_has_done() {
    let timed = |number: usize| json!({"ja4": JA4, "ts": 1_767_225_600 + number % 3600, "path": format!("/{number}")});
    let batch = lines(&(0..20_000).map(timed).collect::<Vec<_>>());
    let cut = |minutes_later: u64| {
        let wall = Timestamp::from_millis((1_767_229_199 + 60 * minutes_later) * 1000);
        let mut chunker = Chunker::new(Some(b"key"), Clock::Wall);
        let mut sealed = Vec::new();
        Blocks::new(batch.as_bytes(), Pace::Full, &Reading::default())
            .for_each(|block| sealed.extend(chunker.push(&block.unwrap(), wall)));
        sealed.extend(chunker.finish(wall));
        let mut places = std::collections::HashMap::new();
        for chunk in &sealed {
            assert!(chunk.bytes.len() < 1_000_000);
            let events = Chunk::decode(&chunk.bytes).unwrap().events;
            places.extend(events.into_iter().map(|event| (event.path.unwrap().into_owned(), chunk.id.unwrap())));
        }
        (places, sealed.len())
    };
    let (first, chunks) = cut(0);
    let (repeat, _) = cut(20);
    assert!(chunks > 3 && first.len() == 20_000 && (10_000..15_000).contains(&repeat.len()));
    assert!(repeat.iter().all(|(path, id)| first[path] == *id));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn how_the_bytes_arrive_changes_nothing(
        kinds in prop::collection::vec(0..7usize, 1..20),
        sizes in prop::collection::vec(1..90usize, 1..5),
    ) {
        let record = |(number, kind): (usize, &usize)| match kind {
            0 => "garbage\n".into(),
            1 => format!("{}\n", &event(number).to_string()[..30]),
            2 => format!("{:#}\n", event(number)),
            3 => format!("[{},{}]\r\n", event(number), event(number)),
            4 => "{\n  \"weight\": -1.5e3x,\n  \"a\": 1\n}\n".into(),
            _ => format!("{}\n", event(number)),
        };
        let text: String = kinds.iter().enumerate().map(record).collect();
        prop_assert_eq!(read_from(Trickle(text.as_bytes(), sizes.iter().cycle()), Pace::Prompt, &Reading::default()), read(&text));
    }

    #[test]
    fn no_bytes_cause_a_panic_or_hide_the_next_line(noise in "[\\[\\]{}\",:\\\\ \na0é\\x00-]{0,30}") {
        let (events, _) = read(format!("{noise}\n{}\n{}\n", event(1), event(2)));
        prop_assert_eq!(events, [event(1), event(2)]);
    }
}
