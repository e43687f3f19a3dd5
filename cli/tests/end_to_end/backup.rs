//! `whorl backup` and `whorl restore`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};
use whorl_testbed::{Kafka, checkout, wait_for};

use crate::control::{ADMIN, blocking, rules};
use crate::edge::{Edge, program};
use crate::harness::{AT, JA4, PATIENCE, Scratch, Service, command, run, whorl};
use crate::team::{ask, client, hold_poll, new_token, status};

fn get(hub: &Service, route: &str) -> Value {
    ask(hub, ADMIN.1, &format!("GET {route}"), &Value::Null).json()
}

fn mode(path: &str) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn a_running_hub_is_restored_whole_and_edges_with_later_rules_follow_it() {
    let scratch = Scratch::new();
    let [data, file] = ["data", "whorl.backup"].map(|name| scratch.path(name));
    let key = scratch.write("key", program("openssl", &["genpkey", "-algorithm", "ed25519"]).stdout);
    let public = scratch.write("public", program("openssl", &["pkey", "-pubout", "-in", &key]).stdout);
    let mut hub =
        Service::start_with(&["up", "--data", &data], &[ADMIN, ("WHORL_SIGNING_KEY", &key), ("WHORL_AT", AT)]);
    let files = ["acme/hub.example/account", "lists/bad.txt", "challenge-secret", "admin-token"];
    for name in files {
        fs::create_dir_all(Path::new(&data).join(name).parent().unwrap()).unwrap();
        scratch.write(&format!("data/{name}"), name);
    }
    let token = new_token(&hub, "ann", "editor");
    rules(&hub, &["push", &scratch.write("rules", blocking("/old"))]).rows();
    let model = checkout().join("edge/scorer/data/starter.cbm");
    client(&hub, &token, &["model", "push", model.to_str().unwrap()]).rows();
    assert_eq!(status(&hub, &token, "POST /v1/corrections"), 200);
    hub.post(json!({"ja4": JA4, "ts": AT, "weight": 7}).to_string().as_bytes(), &[]);
    let totals = format!(
        "import sqlite3; print(*sqlite3.connect('{data}/totals.sqlite').execute('SELECT total(requests) FROM totals'))"
    );
    wait_for("the totals", PATIENCE, || program("python3", &["-c", &totals]).stdout.contains("7.0").then_some(()));
    let state = |hub: &Service| ["/v1/rules?version=2", "/v1/corrections", "/v1/tokens"].map(|it| get(hub, it));
    let before = state(&hub);
    let hash_key = fs::read(scratch.path("data/hash-key")).unwrap();
    whorl(&["backup", &file, "--data", &data, "--signing-key", &key]).rows();
    assert_eq!(mode(&file), 0o600);

    for path in ["/later", "/latest"] {
        rules(&hub, &["push", &scratch.write("rules", blocking(path))]).rows();
    }
    let edge = Edge::start(&["--hub", &hub.url, "--public-key", &public]);
    let blocks = |path| wait_for(path, PATIENCE, || (edge.curl(path, &[]).status == 403).then_some(()));
    blocks("/latest");
    whorl(&["restore", &file, "--data", &data, "--replace"]).assert_fails_with("stop it first");
    hub.process.kill();
    fs::remove_dir_all(&data).unwrap();
    run(command(&["restore", "-", "--data", &data]), &fs::read(&file).unwrap()).rows();
    hub.set("WHORL_SIGNING_KEY", &scratch.path("data/signing-key.pem"));
    hub.set("WHORL_AT", "2026-01-20T00:00:00Z");
    hub.restart();

    assert_eq!(state(&hub), before);
    assert_eq!(get(&hub, "/ui/traffic?range=30d")["requests"], 7);
    assert_eq!(fs::read(scratch.path("data/hash-key")).unwrap(), hash_key);
    assert!(get(&hub, "/v1/rules/orders")["shadow_model"].is_object());
    assert_eq!(status(&hub, &token, "GET /v1/rules"), 200);
    for name in files {
        let path = scratch.path(&format!("data/{name}"));
        assert!(fs::read_to_string(&path).unwrap() == name && mode(&path) == 0o600, "{name}");
    }
    blocks("/old");
    assert_eq!(edge.curl("/latest", &[]).status, 200);
}

#[test]
fn state_is_replaced_only_when_asked_and_a_revoked_token_stays_so() {
    let scratch = Scratch::new();
    let [data, file] = ["data", "whorl.backup"].map(|name| scratch.path(name));
    let mut hub = Service::start_with(&["up", "--data", &data], &[ADMIN]);
    for path in ["/a", "/b"] {
        rules(&hub, &["push", &scratch.write("rules", blocking(path))]).rows();
    }
    let token = new_token(&hub, "ann", "viewer");
    fs::remove_file(scratch.path("data/rules/00000000.json")).unwrap();
    whorl(&["backup", &scratch.path("rules"), "--data", &data]).assert_fails_with("is not a backup");
    assert!(whorl(&["backup", &file, "--data", &data]).stderr.contains("record 0 of the rules' history is left out"));
    client(&hub, ADMIN.1, &["token", "revoke", "ann"]).rows();
    hub.process.kill();

    whorl(&["restore", &file, "--data", &data]).assert_fails_with("give --replace");
    let restored = whorl(&["restore", &file, "--data", &data, "--replace"]).stderr;
    let aside = restored.lines().find_map(|line| line.strip_prefix("what was there before is in ")).unwrap();
    assert!(Path::new(aside).join("rules/00000004.json").exists());
    hub.restart();
    let current = get(&hub, "/v1/rules");
    assert!(current["version"] == 3 && current["rules"] == blocking("/b") && current["changes"][0] == "restored");
    assert_eq!(status(&hub, &token, "GET /v1/rules"), 401);
    assert_eq!(hub.get("/readyz", &[]).text(), "ready\n");

    let edge = Edge::start(&[]);
    whorl(&["restore", &file, "--data", &edge.scratch.path("data"), "--replace"]).assert_fails_with("stop it first");
}

#[test]
fn a_bad_backup_is_refused_before_anything_is_written() {
    let scratch = Scratch::new();
    let sound = fs::read(checkout().join("cli/tests/stored/team-1/whorl.backup")).unwrap();
    let with_checksum = |old: &str, new: &str| {
        let mut bytes = sound[..sound.len() - blake3::OUT_LEN].to_vec();
        let start = bytes.windows(old.len()).position(|part| part == old.as_bytes()).unwrap();
        bytes[start..][..old.len()].copy_from_slice(new.as_bytes());
        [&bytes[..], blake3::hash(&bytes).as_bytes()].concat()
    };
    let mut flipped = sound.clone();
    flipped[sound.len() / 2] ^= 1;
    for (bytes, cause) in [
        (Vec::new(), "not a backup"),
        (blocking("/a").into(), "not a backup"),
        (sound[..10].to_vec(), "cut off"),
        (sound[..sound.len() - 1].to_vec(), "cut off"),
        (flipped, "damaged"),
        (with_checksum("\"format\":1", "\"format\":9"), "upgrade"),
        (with_checksum("lists/bad.txt", "lists/../../x"), "which no backup has"),
        (with_checksum("lists/bad.txt", "/dev/null/bad"), "which no backup has"),
        (with_checksum("lists/bad.txt", "journal/a.txt"), "which no backup has"),
    ] {
        whorl(&["restore", &scratch.write("bad", bytes), "--data", &scratch.path("data")]).assert_fails_with(cause);
        assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 1, "{cause}");
    }
    whorl(&["backup", &scratch.path("none"), "--data", &scratch.path("")]).assert_fails_with("nothing of Whorl's");
}

#[test]
fn on_kafka_a_backup_goes_in_and_out_and_a_revocation_holds_on_every_service() {
    let scratch = Scratch::new();
    let kafka = Kafka::start();
    let on_kafka = ["--kafka", &kafka.address(), "--kafka-partitions", "1"];
    let sample = checkout().join("cli/tests/stored/team-1");
    let first = sample.join("whorl.backup");
    let restore = [&["restore", first.to_str().unwrap()], &on_kafka[..]].concat();
    let restored = whorl(&restore);
    assert!(
        restored.succeeded && restored.stderr.contains("with no --data, these were left out"),
        "{}",
        restored.stderr
    );
    whorl(&restore).assert_fails_with("delete that topic");

    let [hub, other, intake] = ["publish", "publish", "ingest"]
        .map(|name| Service::start_with(&[&[name, "--require-token"], &on_kafka[..]].concat(), &[ADMIN]));
    let ann = fs::read_to_string(sample.join("valid-token")).unwrap();
    client(&hub, ann.trim(), &["rules", "push", &scratch.write("rules", blocking("/kafka")), "--force"]).rows();
    let token = new_token(&hub, "north", "edge");
    let all_answer = |expected: u16| {
        let answers = || [&hub, &other, &intake].map(|service| status(service, &token, "POST /v1/events"));
        wait_for("every service", PATIENCE, || (answers() == [expected; 3]).then_some(()));
    };
    all_answer(200);
    assert_eq!(status(&intake, "none", "POST /v1/events"), 401);
    let poll = hold_poll(&other, &token);
    client(&hub, ADMIN.1, &["token", "revoke", "north"]).rows();
    assert!(poll().starts_with("HTTP/1.1 401"));
    all_answer(401);

    let [file, data] = ["whorl.backup", "data"].map(|name| scratch.path(name));
    whorl(&[&["backup", &file], &on_kafka[..]].concat()).rows();
    whorl(&["restore", &file, "--data", &data]).rows();
    assert_eq!(fs::read(scratch.path("data/hash-key")).unwrap(), fs::read(sample.join("data/hash-key")).unwrap());
    let up = Service::start_with(&["up", "--data", &data], &[ADMIN]);
    for route in ["/v1/rules?version=3", "/v1/tokens", "/v1/corrections"] {
        assert_eq!(get(&up, route), get(&hub, route));
    }
}
