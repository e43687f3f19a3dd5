//! The targets for what is stored or configured: snapshots, messages, logs, rules and models.

use std::hint::black_box;
use std::path::Path;
use std::sync::LazyLock;

use whorl_aggregator::journal::read_record;
use whorl_aggregator::shards;
use whorl_aggregator_core::Step;
use whorl_aggregator_core::{Combiner, Dump, HashKey, Seen, Window};
use whorl_catboost::Category;
use whorl_ingest::{Blocks, Pace, Reading, Report, unpack};
use whorl_rules::{Facts, Rules};
use whorl_schemas::span::{Clock, Span};
use whorl_schemas::wire::Chunk;
use whorl_schemas::{Event, Timestamp};
use whorl_snapshot::Snapshot;

use crate::{KEY, NOW, Parser, files};

/// No guess gets past the checksum, so that and the length are made to fit.
pub(crate) fn sealed_snapshot(bytes: &[u8]) -> Vec<u8> {
    let mut file = bytes.to_vec();
    if file.len() >= 144 {
        file[32..40].copy_from_slice(&(bytes.len() as u64).to_le_bytes());
        let checksum = blake3::Hasher::new().update(&file[..48]).update(&file[144..]).finalize();
        file[48..80].copy_from_slice(checksum.as_bytes());
    }
    file
}

fn snapshot(bytes: &[u8]) {
    Snapshot::from_bytes(&sealed_snapshot(bytes)).iter().for_each(look_up);
}

pub(crate) fn look_up(snapshot: &Snapshot) {
    for signals in snapshot.iter().take(8).chain(snapshot.ranked(0..3)) {
        black_box((snapshot.get(&signals.ja4), snapshot.networks_of((signals.ja4, 0))));
    }
    black_box((snapshot.stats_of([192, 0, 2, 1].into()), snapshot.age(), snapshot.window_end().to_string()));
}

/// Whatever is merged can be ranked, checkpointed and expired.
fn slices(bytes: &[u8]) {
    let key = HashKey::new(KEY).id();
    let at = |minutes: u64| Span::at(Timestamp::from_millis(NOW + 60_000 * minutes));
    let mut window = Window::new(at(0), true).limited_to(8);
    if window.merge(bytes, key).and_then(|_| window.merge(bytes, key)).is_err() {
        return;
    }
    let mut restored = Window::new(at(0), false);
    Dump::new(key).finish(&window, |message| _ = restored.merge(&message, key).expect("a window's own checkpoint"));
    let mut last = None;
    for minutes in [0, 30, 90] {
        let step = Step::of(&mut window, 1 + minutes, at(minutes).newest.start());
        last = Some(step.after(last.as_ref(), None).expect("a window's own rows"));
    }
}

fn rankers(bytes: &[u8]) {
    shards::fuzz::message(bytes, &HashKey::new(KEY), Timestamp::from_millis(NOW));
}

/// A record of the journal, or a chunk on its way there.
fn journal(bytes: &[u8]) {
    read_record(bytes, &mut Seen::default()).into_iter().flatten().for_each(slices);
    if let Ok(chunk) = Chunk::decode(bytes) {
        let mut combiner = Combiner::new(HashKey::new(KEY), 1, false);
        combiner.add_chunk(&chunk, Clock::Pinned(Timestamp::from_millis(NOW)));
        combiner.drain().iter().for_each(|message| slices(message));
    }
}

/// With plans it must give what the plain reader gives.
fn log(bytes: &[u8]) {
    static READING: LazyLock<Reading> = LazyLock::new(Reading::default);
    log_with(&READING, bytes);
}

pub(crate) fn log_with(reading: &Reading, bytes: &[u8]) {
    let outcome = |reading: &Reading| {
        let mut found = Vec::new();
        let mut report = Report::default();
        for block in Blocks::new(unpack(bytes).ok()?, Pace::Full, reading).map_while(Result::ok).take(8) {
            block.decode(&mut report, |event: &mut Event<'_>| {
                found.push((event.clone().into_owned(), None));
                Ok(())
            });
            block.decode_requests(&mut report, |event, extras| {
                extras.with_request(event, |request| _ = black_box(request));
                found.push((event.clone().into_owned(), Some(format!("{extras:?}"))));
            });
        }
        black_box((report.findings(), report.why_unusable(), report.warnings()));
        Some((found, report))
    };
    assert_eq!(outcome(reading), outcome(&reading.without_plans()));
}

fn rules(bytes: &[u8]) {
    let mut facts = Facts { score: Some(1), detection_ids: &[1], ..Facts::default() };
    let request = &mut facts.request;
    request.path = str::from_utf8(&bytes[bytes.len().saturating_sub(20)..]).ok();
    request.ua = Some("é");
    request.ip = Some([192, 0, 2, 1].into());
    request.headers = Some(&[("cookie", "a=1")][..]);
    match Rules::parse(bytes) {
        Ok(rules) => _ = black_box(rules.decide(&facts, Timestamp::from_millis(NOW))),
        Err(mistakes) => assert!(!mistakes.to_string().contains(|char: char| char.is_control() && char != '\n')),
    }
}

/// As a CatBoost model, and as a TensorFlow Lite one. Those in `models/` are tiny, and fitted to random numbers.
fn model(bytes: &[u8]) {
    if let Ok(model) = whorl_catboost::Model::from_bytes(bytes) {
        let categories = vec![Category::of("GET"); model.category_names().len()];
        for value in [f32::NAN, 0.5] {
            black_box(model.predict(&vec![value; model.float_names().len()], &categories));
        }
    }
    if let Ok(model) = whorl_attack::Model::with_fallback(bytes, Path::new("/no/library")) {
        black_box(model.predict(&[0, 1, 8191]));
    }
}

pub(crate) fn parsers() -> [Parser; 7] {
    let sample = |folder: &str, part: &str| files(&format!("cli/tests/stored/1/{folder}"), part);
    let sharded = files("cli/tests/stored/shards-1/kafka", "whorl.s");
    let records = sample("data/journal", "").into_iter().map(|segment| segment[8..].into());
    let logs = files("ingest/tests/logs/fixtures", "").into_iter().filter(|log| !log.is_empty());
    [
        ("snapshot", snapshot, sample("", ".whorl")),
        ("slices", slices, [sample("kafka", "slices"), sharded.clone()].concat()),
        ("rankers", rankers, shards::fuzz::seeds(&sharded, &HashKey::new(KEY), Timestamp::from_millis(NOW))),
        ("journal", journal, records.chain(sample("kafka", "events")).collect()),
        ("log", log, logs.collect()),
        (
            "rules",
            rules,
            [files("deploy", "rules.toml"), sample("", "rules.toml"), crate::requests::rule_seeds()].concat(),
        ),
        ("model", model, [files("edge/scorer/data", ".cbm"), files("load-tests/fuzz/models", "")].concat()),
    ]
}
