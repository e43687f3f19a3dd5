use std::io::Write;
use std::process::{Command, Output, Stdio};

use serde_json::json;
use whorl_testbed::{ClickHouse, Kafka, compose_config};

fn kcat(kafka: &Kafka, settings: &[(String, String)], arguments: &[&str], input: &str) -> Output {
    let mut command = Command::new("kcat");
    command.args(["-b", &kafka.address()]).args(arguments);
    for (name, value) in settings {
        command.args(["-X", &format!("{name}={value}")]);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("cannot start kcat; run scripts/install-tools");
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

fn produce(kafka: &Kafka, lines: &str) {
    let output = kcat(kafka, &kafka.client_settings(), &["-P", "-t", "lines", "-X", "message.timeout.ms=60000"], lines);
    assert!(output.status.success(), "{output:?}");
}

fn consume(kafka: &Kafka) -> String {
    let output = kcat(kafka, &kafka.client_settings(), &["-C", "-t", "lines", "-e", "-m", "60"], "");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn kafka_keeps_messages_across_a_restart() {
    let mut kafka = Kafka::start();
    kafka.create_topic("lines", 1);
    produce(&kafka, "before\n");
    kafka.restart();
    produce(&kafka, "after\n");
    assert_eq!(consume(&kafka), "before\nafter\n");
}

#[test]
fn secured_kafka_serves_only_clients_with_its_settings() {
    let kafka = Kafka::start_secured();
    kafka.create_topic("lines", 1);
    produce(&kafka, "private\n");
    assert_eq!(consume(&kafka), "private\n");

    let mut settings = kafka.client_settings();
    settings.push(("sasl.password".to_owned(), "wrong".to_owned()));
    for settings in [&settings[..], &[]] {
        assert!(!kcat(&kafka, settings, &["-L", "-m", "1"], "").status.success());
    }
}

#[test]
fn clickhouse_keeps_tables_and_views_across_a_restart() {
    let mut clickhouse = ClickHouse::start();
    clickhouse.query("CREATE DATABASE db");
    clickhouse.query("CREATE TABLE db.t (n UInt64) ENGINE = MergeTree ORDER BY n");
    clickhouse.query("CREATE VIEW db.v AS SELECT n FROM db.t");
    clickhouse.query("INSERT INTO db.t VALUES (18446744073709551615)");

    clickhouse.stop();
    assert!(clickhouse.try_query("SELECT 1").is_err());
    clickhouse.restart();

    assert_eq!(clickhouse.rows("SELECT n FROM db.v"), [json!({"n": u64::MAX})]);
    assert_eq!(clickhouse.query("SELECT count(), timezone() FROM db.t"), "1\tUTC");
    assert!(clickhouse.try_query("SELECT * FROM db.absent").unwrap_err().contains("UNKNOWN_TABLE"));
}

#[test]
fn clickhouse_with_a_password_keeps_others_from_its_tables() {
    let clickhouse = ClickHouse::start_with_password("whorl", "a<b&c");
    clickhouse.query("CREATE DATABASE db");
    clickhouse.query("CREATE TABLE db.t (n UInt64) ENGINE = MergeTree ORDER BY n");

    for (login, error) in [("default:", "ACCESS_DENIED"), ("whorl:wrong", "AUTHENTICATION_FAILED")] {
        let mut curl = Command::new("curl");
        curl.args(["--noproxy", "*", "--user", login, "--data", "SELECT * FROM db.t", &clickhouse.url()]);
        let reply = String::from_utf8(curl.output().unwrap().stdout).unwrap();
        assert!(reply.contains(error), "{login} got {reply}");
    }
}

#[test]
fn compose_publishes_on_loopback_and_runs_the_demo_only_when_asked() {
    assert!(compose_config(&[])["services"].get("demo").is_none());

    let config = compose_config(&["demo"]);
    let services = config["services"].as_object().unwrap();
    assert!(services.contains_key("demo"));
    for (name, service) in services {
        for port in service["ports"].as_array().into_iter().flatten() {
            assert_eq!(port["host_ip"], "127.0.0.1", "{name}");
        }
    }
}
