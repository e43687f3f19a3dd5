mod actions;
mod examples;
mod exemptions;
mod expressions;
mod fields;
mod fleet;
mod functions;
mod lists;
mod mistakes;
mod passing_over;
mod random;
mod rate_limits;
mod replies;

use whorl_rules::{Facts, Rules};
use whorl_schemas::{Action, Protocol, Timestamp};

const JA4: &str = "t13d1516h2_8daaf6152771_e5627efa2ab1";

fn rule(name: &str, when: &str, action: &str, more: &str) -> String {
    format!("[[rule]]\nname = '{name}'\nwhen = {}\naction = '{action}'\n{more}\n", toml::Value::from(when))
}

#[track_caller]
fn parse(file: &str) -> Rules {
    Rules::parse(file.as_bytes()).unwrap_or_else(|mistakes| panic!("{mistakes}"))
}

#[track_caller]
fn hits(when: &str, facts: &Facts<'_>) -> bool {
    parse(&rule("a", when, "block", "")).decide(facts, at(0)).action == Action::Block
}

/// Each line of the tables is an expression. Deciding by it must not allocate.
#[track_caller]
fn assert_tables(true_ones: &str, false_ones: &str, facts: &Facts<'_>) {
    for (table, expected) in [(true_ones, true), (false_ones, false)] {
        for when in table.trim().lines() {
            assert_eq!(hits(when, facts), expected, "{when}");
            let rules = parse(&rule("a", when, "log", ""));
            rules.decide(facts, at(0));
            assert_eq!(allocation_counter::measure(|| _ = rules.decide(facts, at(0))).count_total, 0, "{when}");
        }
    }
}

fn at(millis: u64) -> Timestamp {
    Timestamp::from_millis(1_800_000_000_000 + millis)
}

fn visitor<'a>() -> Facts<'a> {
    let mut facts = Facts {
        score: Some(12),
        verified_bot: true,
        bot_category: Some("search_engine"),
        claimed_category: Some("ai_crawler"),
        bot_name: Some("GPTBot"),
        detection_ids: &[3, 7],
        ..Facts::default()
    };
    let request = &mut facts.request;
    request.ja4 = JA4.parse().ok();
    request.ja3 = Some("CD08E31494F9531F560D64C695473DA9");
    request.ip = "192.0.2.7".parse().ok();
    request.asn = Some(64500);
    request.country = Some("nl");
    request.ua = Some("Curl/8.5 \"é\\*");
    request.method = Some("POST");
    request.protocol = Some(Protocol::Http2);
    request.host = Some("WWW.Example.com.:8443");
    request.path = Some("/a//%42.tar.GZ");
    request.query = Some("q=%7e%2f");
    request.headers = Some(&[("Accept", "text/html"), ("cookie", "a=1"), ("accept", "*/*"), ("Cookie", "b=2")]);
    facts
}
