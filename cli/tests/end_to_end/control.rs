//! Rules that live on the hub.

use std::fs;
use std::sync::Barrier;
use std::thread;

use serde_json::{Value, json};
use whorl_testbed::{Kafka, wait_for};

use crate::edge::Edge;
use crate::harness::{PATIENCE, Ran, Scratch, Service, command, run};
use crate::web::Web;

pub(crate) const ADMIN: (&str, &str) = ("WHORL_ADMIN_TOKEN", "an-admin's-token");

pub(crate) fn blocking(path: &str) -> String {
    format!(
        "[[rule]]\nname = '{path}'\nwhen = 'http.request.uri.path in $paths'\naction = 'block'\n[lists]\npaths = ['{path}']\n"
    )
}

pub(crate) fn rules(hub: &Service, args: &[&str]) -> Ran {
    let mut command = command(&[&["rules"], args, &["--to", &hub.url]].concat());
    command.env(ADMIN.0, ADMIN.1);
    run(command, b"")
}

fn change(hub: &Service, change: &Value) -> (u16, Value) {
    let answer = hub.send(
        "PATCH",
        "/v1/rules",
        change.to_string().as_bytes(),
        &[("authorization", &format!("Bearer {}", ADMIN.1))],
    );
    (answer.status, answer.json())
}

fn history_survives_kills(hub: &mut Service, scratch: &Scratch) {
    for path in ["/a", "/b"] {
        rules(hub, &["push", &scratch.write("rules", blocking(path)), "--who", "ops", "--why", path]).rows();
        hub.restart();
    }
    rules(hub, &["rollback", "--who", "ops"]).rows();
    hub.restart();
    let history = rules(hub, &["history"]).stdout;
    let rows: Vec<_> = history
        .lines()
        .map(|line| line.split('\t').collect::<Vec<_>>())
        .map(|it| [it[0], it[2], it[3], it[4]])
        .collect();
    assert_eq!(rows, [["3", "ops", "rules", ""], ["2", "ops", "rules", "/b"], ["1", "ops", "rules", "/a"]]);
    assert!(rules(hub, &["pull"]).stdout.ends_with(&blocking("/a")));
    assert!(rules(hub, &["pull", "--version", "2"]).stdout.ends_with(&blocking("/b")));
}

#[test]
fn rules_and_their_history_survive_kills_of_up() {
    let scratch = Scratch::new();
    history_survives_kills(&mut Service::start_with(&["up", "--data", &scratch.path("data")], &[ADMIN]), &scratch);
}

#[test]
fn rules_survive_kills_of_publish_and_two_hubs_lose_no_change() {
    let scratch = Scratch::new();
    let kafka = Kafka::start();
    let mut hubs = [0, 1].map(|_| Service::start_with(&["publish", "--kafka", &kafka.address()], &[ADMIN]));
    history_survives_kills(&mut hubs[0], &scratch);
    for base in 3..8 {
        let seen = |hub: &Service| hub.get("/v1/rules", &[]).json()["version"] == base;
        wait_for("both hubs", PATIENCE, || hubs.iter().all(seen).then_some(()));
        let barrier = Barrier::new(2);
        let edit = |hub: &Service| {
            (barrier.wait(), change(hub, &json!({"base": base, "rules": blocking(&format!("/{base}{}", hub.url.len() + hub.process.pid() as usize))})).0).1
        };
        let mut statuses =
            thread::scope(|scope| hubs.each_ref().map(|hub| scope.spawn(|| edit(hub))).map(|it| it.join().unwrap()));
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 409]);
    }
}

#[test]
fn a_push_replaces_nobody_elses_change_and_no_bad_rule_is_stored() {
    let scratch = Scratch::new();
    let hub = Service::start_with(&["up", "--data", &scratch.path("data")], &[ADMIN]);
    let pulled = rules(&hub, &["pull"]).stdout;
    let [ours, theirs] = ["/ours", "/theirs"].map(|path| {
        scratch.write(&path[1..], format!("\u{feff}# Ours\n{pulled}{}", blocking(path)).replace('\n', "\r\n"))
    });
    assert_eq!(change(&hub, &json!({"observe_only": true})).0, 200);
    rules(&hub, &["push", &ours]).rows();
    rules(&hub, &["push", &theirs]).assert_fails_with("someone else changed this");
    fs::write(&ours, fs::read_to_string(&ours).unwrap().replace("/ours", "/again")).unwrap();
    rules(&hub, &["push", &ours]).rows();
    rules(&hub, &["push", &scratch.write("never-pulled", blocking("/x")), "--who", "another"])
        .assert_fails_with("in version 3");
    rules(&hub, &["push", &theirs, "--force"]).rows();

    for (bad, cause) in [
        (
            json!({"base": 4, "rules": "[[rule]]\nname = 'a'\nwhen = 'ip.src in $x'\naction = 'log'"}),
            "line 3, column 20",
        ),
        (json!({"rules": ""}), "`base`"),
        (json!({"base": 4, "rollback_to": 9}), "no version 9"),
        (json!({"model": "abc"}), "shadow"),
        (json!({"observe": true}), "unknown field"),
    ] {
        let (status, reply) = change(&hub, &bad);
        assert!(status == 400 && reply["error"].as_str().unwrap().contains(cause), "{reply}");
    }
    assert_eq!(hub.send("PATCH", "/v1/rules", b"{}", &[]).status, 401);
    assert_eq!(hub.get("/v1/rules", &[]).json()["version"], 4);

    for (args, path) in [(&["rollback"][..], "/again"), (&["rollback", "2"], "/ours"), (&["rollback", "0"], "")] {
        assert!(rules(&hub, args).stderr.contains("observe-only is on"));
        assert!(hub.get("/v1/rules", &[]).json()["rules"].as_str().unwrap().contains(path));
    }
}

#[test]
fn an_edges_own_rules_come_first_and_it_keeps_the_hubs_when_that_is_away() {
    let scratch = Scratch::new();
    let mut hub = Service::start_with(&["up", "--data", &scratch.path("data")], &[ADMIN]);
    let file = format!(
        "[[rule]]\nname = 'x'\nwhen = 'http.request.uri.path eq \"/admin\"'\naction = 'allow'\n{}",
        blocking("/a")
    );
    rules(&hub, &["push", &scratch.write("rules", file)]).rows();
    let mut edge = Edge::start(&["--hub", &hub.url]);
    let has_signals = |edge: &Edge| edge.curl("/", &[]).echo()["headers"]["cf-ja4-signals"].is_string();
    wait_for("rules and signals", PATIENCE, || {
        (edge.curl("/a", &[]).status == 403 && has_signals(&edge)).then_some(())
    });
    wait_for("its report", PATIENCE, || {
        (hub.get("/ui/status", &[]).json()["control"]["edges"][0]["running"] == 1).then_some(())
    });

    hub.process.kill();
    edge.service.restart();
    assert_eq!(["/a", "/admin"].map(|path| edge.curl(path, &[]).status), [403, 403]);
    assert!(has_signals(&edge));
    edge.service.set("WHORL_MAX_SNAPSHOT_AGE", "1ms");
    edge.service.restart();
    assert!(!has_signals(&edge));
}

#[test]
fn an_edge_keeps_what_it_has_and_says_why_if_it_cannot_take_new_orders() {
    let web = Web::start();
    let bundle = |format: u32, issued: u64, rules: &str| {
        let bundle = json!({"format": format, "issued": issued, "version": issued, "rules": rules, "observe_only": false,
                            "block_ai_crawlers": false, "allowed_ai_crawlers": [], "addresses": {}});
        web.serve("/v1/rules/orders", 200, bundle.to_string());
    };
    bundle(1, 5, &blocking("/a"));
    let edge = Edge::start(&["--hub", &web.url]);
    web.wait_for("running=5");
    for (format, issued, rules, trouble) in
        [(3, 6, "", "upgrade"), (1, 7, "[[rule]]\nnovel = 1", "novel"), (1, 4, "", "older")]
    {
        bundle(format, issued, rules);
        assert!(web.wait_for(trouble).contains("running=5"));
        assert_eq!(edge.curl("/a", &[]).status, 403);
    }
}

#[test]
fn published_addresses_reach_the_edges_and_a_bad_list_keeps_the_old() {
    let scratch = Scratch::new();
    let web = Web::start();
    web.serve("/list", 200, r#"{"prefixes": [{"ipv4Prefix": "127.0.0.0/30"}]}"#);
    let list = format!("gptbot={}/list", web.url);
    let hub = Service::start(&[
        "up",
        "--data",
        &scratch.path("data"),
        "--bot-addresses",
        &list,
        "--refresh-bot-addresses",
        "100ms",
    ]);
    let edge = Edge::start(&["--hub", &hub.url]);
    let is_verified = || edge.curl("/", &["-A", "GPTBot/1.2"]).echo()["headers"]["cf-verified-bot"] == "true";
    wait_for("the list", PATIENCE, || is_verified().then_some(()));
    for (status, body, cause) in [
        (500, "192.0.2.1", "500"),
        (200, "{\"prefixes\": []}", "no address"),
        (200, "<p>192.0.2.1 is banned", "web page"),
        (200, "0.0.0.0/0", "too wide"),
    ] {
        web.serve("/list", status, body);
        wait_for(cause, PATIENCE, || {
            hub.process
                .log()
                .lines()
                .any(|it| it.split("old addresses").nth(1).is_some_and(|it| it.contains(cause)))
                .then_some(())
        });
        assert!(is_verified());
    }
    web.serve("/list", 200, "192.0.2.0/24");
    wait_for("the new list", PATIENCE, || (!is_verified()).then_some(()));
}
