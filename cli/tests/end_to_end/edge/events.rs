//! How an edge's events reach a hub.

use std::io::Read;
use std::sync::mpsc;

use axum::body::Bytes;
use axum::extract::RawQuery;
use axum::http::StatusCode;
use axum::routing::post;
use serde_json::{Value, json};
use whorl_schemas::wire::{ChunkWriter, SkipCounts};
use whorl_schemas::{Event, Timestamp};

use super::{Edge, program};
use crate::harness::{JA4, PATIENCE, Scratch, Service, total};

const REQUESTS: u64 = 12_000;

fn load(edge: &Edge) {
    let printed = program("h2load", &[&format!("-n{REQUESTS}"), "-c2", "-m8", &edge.url("/admin")]).stdout;
    assert!(printed.contains(&format!("{REQUESTS} 4xx")), "{printed}");
}

#[test]
fn a_busy_edge_is_counted_exactly_and_its_samples_stand_for_all_requests() {
    let scratch = Scratch::new();
    let hub = Service::start(&["up", "--data", &scratch.path("hub")]);
    let edge = Edge::start(&["--hub", &hub.url]);
    edge.curl("/", &[]);
    hub.signals_with(1);
    load(&edge);
    assert_eq!(total(&hub.signals_with(REQUESTS + 1)), REQUESTS + 1);
    let verdicts = hub.get("/ui/verdicts", &[]).json();
    let blocked = verdicts["actions"][0]["requests"].as_f64().unwrap();
    assert!(
        (blocked / REQUESTS as f64 - 1.0).abs() < 0.15 && verdicts["from_edges"] == verdicts["requests"],
        "{verdicts}"
    );
}

#[test]
fn a_hub_that_takes_only_json_gets_every_verdict() {
    let (sender, batches) = mpsc::channel();
    let intake = async move |RawQuery(query): RawQuery, body: Bytes| {
        if query.as_deref() != Some("input-format=whorl") {
            return (StatusCode::BAD_REQUEST, json!({"error": "no such format"}).to_string());
        }
        let mut lines = String::new();
        zstd::Decoder::new(&body[..]).unwrap().read_to_string(&mut lines).unwrap();
        let receipt = json!({"accepted": lines.lines().count(), "skipped": 0, "reasons": {}});
        sender.send(lines).unwrap();
        (StatusCode::OK, receipt.to_string())
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let edge = Edge::start(&["--hub", &format!("http://{}", listener.local_addr().unwrap())]);
    runtime.spawn(axum::serve(listener, axum::Router::new().route("/v1/events", post(intake))).into_future());
    load(&edge);
    let mut count = 0;
    while count < REQUESTS {
        for line in batches.recv_timeout(PATIENCE).unwrap().lines() {
            let event: Value = serde_json::from_str(line).unwrap();
            assert!(event["verdict"]["rule"] == "admin" && event["verdict"]["features"].is_object(), "{event}");
            count += 1;
        }
    }
    edge.wait_for_count("whorl_edge_events_total{fate=\"sent\"}", REQUESTS as usize);
}

#[test]
fn a_chunk_is_held_to_the_limits_of_json_and_a_repeat_in_json_counts_once() {
    let scratch = Scratch::new();
    let hub = Service::start(&["up", "--data", &scratch.path("hub")]);
    let mut events = vec![Event::new(JA4.parse().unwrap()); 300];
    events.iter_mut().for_each(|event| event.ua = Some("a".repeat(9000).into()));
    events[0].weight = u32::MAX.try_into().unwrap();
    let mut chunk = ChunkWriter::default();
    events.iter().for_each(|event| chunk.push(event));
    let chunk = chunk.finish(None, Timestamp::default(), &SkipCounts::default());
    let post = |bytes: &[u8]| hub.send("POST", "/v1/events?input-format=chunk", bytes, &[("idempotency-key", "a")]);

    assert_eq!(post(&chunk[..chunk.len() / 2]).status, 400);
    let receipt = post(&chunk).json();
    assert_eq!([&receipt["accepted"], &receipt["reasons"]["bad_weight"]], [299, 1]);
    let lines: String = events.iter().map(|event| serde_json::to_string(event).unwrap() + "\n").collect();
    assert_eq!(hub.post(lines.as_bytes(), &[("idempotency-key", "a")]).json()["accepted"], 299);
    hub.post(json!({"ja4": JA4, "weight": 1000}).to_string().as_bytes(), &[]);
    assert_eq!(total(&hub.signals_with(1299)), 1299);
}
