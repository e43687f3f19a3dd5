//! Writes a sample of everything that Whorl stores, for the tests of later builds to open.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use whorl_client::{Hub, Trust, new_batch_key};
use whorl_load_tests::whorl;
use whorl_snapshot::internal::{Folder, Rows, Stamp, Totals};
use whorl_snapshot::{Ja4, Snapshot};
use whorl_testbed::{ClickHouse, Kafka, Process, checkout, free_port, mmdb, wait_for};

/// The end-to-end tests' time and key.
const PINNED: [&str; 4] = ["--at", "2026-01-01T01:19:59Z", "--hash-key", "a test's key"];
const END: u64 = 1_767_230_399;
const PATIENCE: Duration = Duration::from_secs(120);
const TOKEN: &str = "sample";
const RULES: &str = "[[rule]]\nname = 'sample'\nwhen = 'http.request.uri.path in $paths'\naction = 'block'\n\
    expires = 2999-01-01T00:00:00Z\n\n[lists]\npaths = ['/sample']\n";

pub(crate) fn run(out: &Path) -> Result<()> {
    fs::create_dir(out).context("a sample that is there is never replaced")?;
    let scratch = tempfile::tempdir()?;
    let kafka = Kafka::start();
    let clickhouse = ClickHouse::start();
    let at = |name: &str| out.join(name).display().to_string();
    let temporary = |name: &str| scratch.path().join(name).display().to_string();
    // One fingerprint has sums, and some only their requests.
    let first = events(0..140, |_| 0);
    let without_ja4 = json!({"ts": END, "ua": "curl/8.5.0", "header_order": "user-agent,accept", "weight": 7,
        "request_id": "refused", "verdict": {"score": 1, "action": "block", "rule": "sample"}});
    let second = events(140..165, |number| number.saturating_sub(159) + 1) + &format!("{without_ja4}\n");
    fs::write(at("first.jsonl"), &first).and_then(|()| fs::write(at("rules.toml"), RULES))?;
    fs::write(temporary("list"), "192.0.2.0/28")?;
    let list = format!("GPTBot={}", temporary("list"));

    let database = temporary("world.mmdb");
    fs::write(&database, mmdb(&[("127.0.0.0/8", json!({"country": "NL"}))]))?;
    let flags = ["--clickhouse", &clickhouse.url(), "--bot-addresses", &list, "--fetch-mmdb", &database];
    let (mut up, hub) = start(&[&["up", "--data", &at("data")], &flags[..]].concat())?;
    let ship =
        whorl(&["ship", &at("first.jsonl"), "-f", "--to", &hub.to_string(), "--checkpoint", &temporary("ship")])?;
    let _ship = Process::spawn("ship", ship);
    let checkpoint = wait_for("the shipper", PATIENCE, || {
        let mut texts = fs::read_dir(temporary("ship")).ok()?.flatten().flat_map(|it| fs::read_to_string(it.path()));
        texts.find(|text| text.contains("\"pending\":null") && text.contains(&first.len().to_string()))
    });
    // It names the log, and a sample must not depend on where it was made.
    fs::write(at("ship-checkpoint.json"), checkpoint.replace(&at("first.jsonl"), "/var/log/first.jsonl"))?;
    hub.send(second.as_bytes(), &new_batch_key(), PATIENCE)?;
    change_rules(&hub)?;
    let sum = "SELECT sum(reqs_1h) = 165 AND (SELECT count() FROM whorl.samples) = 165 FROM whorl.signals_history";
    wait_for("history", PATIENCE, || clickhouse.try_query(sum).ok().filter(|holds| holds == "1"));
    fs::write(at("orders.json"), hub.get::<Value>("/v1/rules/orders")?.to_string())?;
    keep_files(&hub, Path::new(&temporary("edge")), &out.join("files"))?;
    up.terminate();
    let newest = Snapshot::open(at("data/snapshots"))?;
    fs::write(at("signals.whorl"), newest.to_bytes()?)?;
    fs::write(at("signals.jsonl"), whorl(&["snapshot", "dump", &at("signals.whorl")])?.output()?.stdout)?;
    changes(&out.join("pulled"), &newest)?;
    ["snapshots", "history"].iter().try_for_each(|cache| fs::remove_dir_all(at(&format!("data/{cache}"))))?;
    fs::remove_file(at("data/lock"))?;
    fs::write(at("tables.sql"), tables(&clickhouse, newest.generation()))?;

    let on_kafka = ["--kafka", &kafka.address(), "--kafka-partitions", "1"];
    let (mut combine, _) = start(&[&["combine"], &on_kafka[..]].concat())?;
    let (_publish, hub) = start(&[&["publish", "--bot-addresses", &list], &on_kafka[..]].concat())?;
    hub.send(first.as_bytes(), &new_batch_key(), PATIENCE)?;
    wait_for("the slices", PATIENCE, || hub.status(PATIENCE).ok().filter(|status| status["fingerprints"] == 1));
    combine.terminate();
    hub.send(second.as_bytes(), &new_batch_key(), PATIENCE)?;
    change_rules(&hub)?;
    fs::create_dir(at("kafka"))?;
    for (topic, from) in [("key", "0"), ("rules", "0"), ("slices", "0"), ("chunks", "0"), ("events", "1")] {
        let topic = format!("whorl.{topic}");
        let printed = Command::new("kcat")
            .args(["-Ceq", "-b", &kafka.address(), "-t", &topic, "-o", from, "-f", "%R%s"])
            .output()?;
        let mut rest = &printed.stdout[..];
        let mut number = 0;
        while let Some((length, after)) = rest.split_first_chunk() {
            let message;
            (message, rest) = after.split_at(u32::from_be_bytes(*length) as usize);
            number += 1;
            fs::write(at(&format!("kafka/{topic}.{number}")), message)?;
        }
        ensure!(number > 0, "{topic} is empty");
    }
    Ok(())
}

/// What a sidecar with the data folder `data` keeps of the hub's files.
fn keep_files(hub: &Hub, data: &Path, out: &Path) -> Result<()> {
    let mut command = whorl(&["sidecar", "--listen", "127.0.0.1:0", "--hub", &hub.to_string(), "--data"])?;
    command.arg(data);
    let _sidecar = Process::spawn("sidecar", command);
    wait_for("the files", PATIENCE, || data.join("files/manifest.json").exists().then_some(()));
    fs::create_dir(out)?;
    for entry in fs::read_dir(data.join("files"))?.flatten() {
        fs::copy(entry.path(), out.join(entry.file_name()))?;
    }
    Ok(())
}

/// A folder in which `snapshot` is a file of changes to an earlier one: a key has gone, one has come and some differ.
fn changes(folder: &Path, snapshot: &Snapshot) -> Result<()> {
    let stamp = Stamp { generation: snapshot.generation(), window_end: snapshot.window_end(), simulated: false };
    let rows: Vec<_> = snapshot.rows().collect();
    let gone: Ja4 = "t13d1516h2_8daaf6152771_ffffffffffff".parse()?;
    let earlier = [(gone, rows[0].1), (rows[0].0, rows[1].1), (rows[1].0, rows[0].1), rows[2]];
    let earlier = Snapshot::build(Stamp { generation: stamp.generation - 1, ..stamp }, &earlier)?;
    let mut changed = Rows::default();
    changed.fingerprint(gone, &Totals::default());
    rows.iter().filter(|row| row.0 != rows[2].0).for_each(|(ja4, totals)| changed.fingerprint(*ja4, totals));
    Folder::new(folder).save(&earlier)?;
    Ok(Folder::new(folder).save_changes(&changed.into_part(stamp, Some(&earlier), None)?)?)
}

fn events(numbers: std::ops::Range<u64>, fingerprint: fn(u64) -> u64) -> String {
    let event = |number: u64| {
        let ja4 = format!("t13d1516h2_8daaf6152771_{:012x}", fingerprint(number));
        let ip = format!("192.0.2.{number}");
        let mut event = json!({"ts": END, "ja4": ja4, "ip": ip, "status": 200 + number % 2 * 204});
        if number >= 160 {
            let more = json!({"ua": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0", "path": "/é",
                "protocol": "h2", "method": "POST", "cacheable": false, "heuristic": true, "host": "shop.example", "edge": "north",
                "request_id": "r", "asn": 64500, "country": "NL", "origin_ms": 30, "verdict": {"score": 10, "action": "log"}});
            more.as_object().into_iter().flatten().for_each(|(name, value)| event[name] = value.clone());
        }
        format!("{event}\n")
    };
    numbers.map(event).collect()
}

fn start(args: &[&str]) -> Result<(Process, Hub)> {
    let address = format!("127.0.0.1:{}", free_port());
    let mut command = whorl(args)?;
    command.args(PINNED).args(["--listen", &address]).env("WHORL_ADMIN_TOKEN", TOKEN);
    let trust = Trust { admin_token: Some(TOKEN.into()), ..Trust::default() };
    Ok((Process::spawn(args[0], command), Hub::new(&format!("http://{address}"))?.trusting(trust)))
}

fn change_rules(hub: &Hub) -> Result<()> {
    wait_for("the rules", PATIENCE, || hub.get::<Value>("/v1/rules").ok());
    hub.change_rules::<Value>(&json!({"base": 0, "rules": RULES, "who": "ops", "why": "a sample"}))?;
    let model = hub.add_model(&fs::read(checkout().join("load-tests/fuzz/models/counters.cbm"))?)?;
    hub.change_rules::<Value>(&json!({"shadow_model": model["id"], "block_ai_crawlers": true}))?;
    let correction = ureq::post(format!("{hub}/v1/corrections")).header("authorization", format!("Bearer {TOKEN}"));
    correction.config().proxy(None).build().send(json!({"subject": "192.0.2.1", "label": "human"}).to_string())?;
    Ok(())
}

/// One statement a line. Merges are stopped, or the rows' TTLs would have their way.
fn tables(clickhouse: &ClickHouse, generation: u64) -> String {
    let listed = "SELECT name, create_table_query AS statement, engine = 'View' AS is_view FROM system.tables
                  WHERE database = 'whorl' ORDER BY is_view, name != 'whole_generations', startsWith(name, 'all_'), name";
    let tables = clickhouse.rows(listed);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let inserts = tables.iter().filter(|it| it["is_view"] == 0).map(|table| {
        let name = text(&table["name"]);
        let newest =
            format!("WHERE generation = (SELECT max(generation) FROM whorl.{name} WHERE generation <= {generation})");
        let rows = format!(
            "SELECT * FROM whorl.{name} FINAL {} FORMAT Values",
            if name.contains("signals") { &newest } else { "" }
        );
        format!("INSERT INTO whorl.{name} VALUES {}", clickhouse.query(&rows))
    });
    let creates = ["CREATE DATABASE whorl".into()].into_iter().chain(tables.iter().map(|it| text(&it["statement"])));
    creates.chain(["SYSTEM STOP MERGES".into()]).chain(inserts).map(|statement| statement + "\n").collect()
}
