//! The attack score in a verdict, with the rules file's exemptions.

use std::fs;

use serde_json::{Value, json};
use whorl_schemas::Event;
use whorl_scorer::{Action, Options, Request, Scorer};

const RULES: &str = r#"
[[exempt]]
path = "/posts/*"
fields = ["query:q", "form:post[text]", "json:post.text", "cookie:prefs", "header:referer", "body", "path"]

[[rule]]
name = "attacks"
when = "cf.waf.score le 20"
action = "block"
"#;
const PAYLOAD: &str = "<script>alert(1)</script>";

fn with_rules(rules: &str) -> Scorer {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rules.toml");
    fs::write(&path, rules).unwrap();
    let mut options = Options::default();
    options.rules = Some(path);
    Scorer::open(options).unwrap()
}

fn asking<'a>(path: &'a str, query: &'a str) -> Request<'a> {
    let mut request = Request::default();
    request.path = Some(path);
    request.query = Some(query);
    request
}

#[test]
fn what_a_verdict_names_can_be_exempted_on_a_path() {
    let mut scorer = with_rules(RULES);
    let cases = [
        ("query", Some("q"), "", "q=@", ("accept", "*/*"), ""),
        ("form", Some("post[text]"), "", "", ("accept", "*/*"), "a=1&post%5Btext%5D=@"),
        ("json", Some("post.text"), "", "", ("accept", "*/*"), r#"{"post": {"text": "@"}}"#),
        ("cookie", Some("prefs"), "", "", ("cookie", "a=1; prefs=@"), ""),
        ("header", Some("referer"), "", "", ("Referer", "@"), ""),
        ("body", None, "", "", ("content-type", "text/plain"), "@"),
        ("path", None, "@", "", ("accept", "*/*"), ""),
    ];
    for (place, name, segment, query, (header, value), body) in cases {
        let [segment, query, value, body] = [segment, query, value, body].map(|it| it.replace('@', PAYLOAD));
        let headers = [(header, &*value)];
        for (folder, action, flagged) in [("admin", Action::Block, Some(place)), ("posts", Action::Allow, None)] {
            let path = format!("/{folder}/{segment}");
            let mut request = asking(&path, &query);
            request.headers = Some(&headers);
            request.body = Some(body.as_bytes());
            let verdict = scorer.score(&request);
            assert_eq!((verdict.action(), verdict.attack().flagged_place()), (action, flagged), "{place} in {folder}");
            assert_eq!(verdict.attack().flagged_name(), flagged.and(name));
        }
    }
}

#[test]
fn an_exempt_field_hides_no_other_and_costs_no_allocation() {
    let mut scorer = with_rules(RULES);
    let query = format!("q={PAYLOAD}&file=../../../etc/passwd");
    let mut attack = scorer.score(&asking("/posts/1", "")).attack();
    let allocations = allocation_counter::measure(|| attack = scorer.score(&asking("/posts/1", &query)).attack());
    assert!(attack.traversal() <= 20 && attack.xss() > 50, "{attack:?}");
    assert_eq!((attack.flagged_name(), allocations.count_total), (Some("file"), 0));
}

#[test]
fn the_printed_verdict_and_the_recorded_one_name_the_flagged_value() {
    let mut scorer = with_rules("");
    for (query, expected) in [("a=1&name={{7*7}}", json!({"place": "query", "name": "name"})), ("a=1", Value::Null)] {
        let verdict = scorer.score(&asking("/", query));
        let printed = serde_json::to_value(verdict).unwrap();
        assert_eq!(printed["attack"]["flagged"], expected);
        assert_eq!(printed["attack"]["score"], printed["attack"]["template"]);

        let mut event = Event::new("t13d1516h2_8daaf6152771_e5627efa2ab1".parse().unwrap());
        verdict.record_in(&mut event);
        let recorded: Value = serde_json::from_str(&event.verdict.unwrap()).unwrap();
        assert_eq!(recorded["attack_flagged"], expected);
    }
}

#[test]
fn a_rule_can_ask_for_traversal_or_for_templates_alone() {
    let rule = |name| format!("[[rule]]\nname = '{name}'\nwhen = 'whorl.attack.{name} le 20'\naction = 'block'\n");
    let mut scorer = with_rules(&["traversal", "template"].map(rule).concat());
    let cases =
        [("f=../../../etc/passwd", Some("traversal")), ("f={{7*7}}", Some("template")), ("f=1'+or+1=1--", None)];
    for (query, expected) in cases {
        assert_eq!(scorer.score(&asking("/", query)).rule(), expected);
    }
}
