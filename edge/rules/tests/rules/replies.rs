use whorl_rules::{Facts, Reply, Rules};
use whorl_schemas::{Action, Sources};

use crate::{at, parse, rule, visitor};

fn asking(target: &str) -> Facts<'_> {
    let mut facts = visitor();
    facts.request.host = Some("www.shop.example");
    facts.request.https = Some(true);
    facts.request.path = target.split('?').next();
    facts.request.query = target.split_once('?').map(|(_, query)| query);
    facts
}

fn reply<'a>(rules: &'a Rules, facts: &Facts<'_>) -> Option<Reply<'a>> {
    rules.reply(&rules.decide(facts, at(0)), facts, at(0))
}

/// Each case is a request's target, and where it is sent. An empty one stands for a refusal.
#[track_caller]
fn assert_redirects(keys: &str, cases: &[(&str, &str)]) {
    let rules = parse(&rule("a", "true", "redirect", keys));
    for (target, location) in cases {
        let reply = reply(&rules, &asking(target)).unwrap();
        let status = if location.is_empty() { 400 } else { 302 };
        assert_eq!((reply.status, &*reply.location.unwrap_or_default()), (status, *location), "{keys} {target}");
    }
}

#[test]
fn a_fixed_url_may_keep_the_path_and_the_query() {
    assert_redirects("url = '/café menu'", &[("/a?b", "/caf%C3%A9%20menu")]);
    assert_redirects(
        "url = '/new?a=1#top'\nkeep_query = true",
        &[("/a", "/new?a=1#top"), ("/?b#", "/new?a=1&b%23#top")],
    );
    assert_redirects(
        "url = 'https://new.example/base/'\nkeep_path = true\nkeep_query = true",
        &[("/a/b?c=1", "https://new.example/base/a/b?c=1"), ("/../x?", "https://new.example/base/x")],
    );
    assert_redirects("url = 'https://new.example'\nkeep_path = true", &[("@evil?a", "https://new.example/@evil")]);
}

#[test]
fn a_local_redirect_stays_on_the_site_and_in_its_header() {
    assert_redirects(
        "url = '/'\nkeep_path = true\nkeep_query = true",
        &[("//evil", "/evil"), ("/\\evil", "/evil"), ("/\t/evil?\r\nA: b", "/%09/evil?%0D%0AA:%20b")],
    );
    assert_redirects(
        r#"url_expression = 'url_decode(http.request.uri.query)'"#,
        &[
            ("/?/a%0d%0aSet-Cookie:%20a=%22b%22", "/a%0D%0ASet-Cookie:%20a=%22b%22"),
            ("/?///evil", "/evil"),
            ("/?/%5Cevil", "/%5Cevil"),
            ("/?/%09/evil", "/%09/evil"),
            ("/?https://www.shop.example/a", "https://www.shop.example/a"),
            ("/?https://www.shop.example:1@evil", ""),
            ("/?https://evil", ""),
            ("/?%5C%5Cevil", ""),
            ("/?%20//evil", ""),
            ("/?javascript:alert(1)", ""),
            ("/", ""),
            (&format!("/?/{}", "a".repeat(8192)), ""),
        ],
    );
}

#[test]
fn an_expression_leads_only_to_the_hosts_that_it_spells_out() {
    assert_redirects(
        r#"url_expression = 'concat("https://new.example", http.request.uri.query)'"#,
        &[("/?/a", "https://new.example/a"), ("/?.evil", ""), ("/?@evil", ""), ("/?:8443", "")],
    );
    assert_redirects(
        r#"url_expression = 'wildcard_replace(http.request.uri.path, "/to/*/end", "https://${1}.shop.example/")'"#,
        &[("/to/de/end", "https://de.shop.example/"), ("/to/evil/x/end", ""), ("/other", "/other")],
    );
    assert_redirects(
        r#"url_expression = 'wildcard_replace(http.request.full_uri, "https://www.*", "https://${1}")'"#,
        &[("/a?b", "https://shop.example/a?b")],
    );
    assert_redirects(
        r#"url_expression = 'regex_replace(http.request.full_uri, "/old/", "/new/")'"#,
        &[("/old/a", "https://www.shop.example/new/a")],
    );
}

#[test]
fn a_reply_is_final_and_is_a_block_to_a_program_that_does_not_ask_for_it() {
    let gone = "status = 410\ncontent_type = 'text/html'\nbody = '<p>Gone'";
    let rules = parse(&(rule("a", "true", "respond", gone) + &rule("b", "true", "allow", "")));
    let facts = visitor();
    assert_eq!(allocation_counter::measure(|| _ = rules.decide(&facts, at(0))).count_total, 0);
    assert_eq!(rules.decide(&facts, at(0)).action, Action::Block);
    let Reply { status, content_type, body, .. } = reply(&rules, &facts).unwrap();
    assert_eq!((status, content_type, body), (410, Some("text/html; charset=utf-8"), "<p>Gone"));
    let mut reached = Vec::new();
    rules.try_out(&facts, at(0), |rule| reached.push(rule));
    assert_eq!((reached, rules.summaries().next().unwrap().action), (vec![0], "respond"));

    let logging = parse(&rule("a", "true", "redirect", "url = '/'\nlog_only = true"));
    assert_eq!((logging.decide(&facts, at(0)).action, reply(&logging, &facts)), (Action::Log, None));
}

#[test]
fn a_redirect_that_lacks_a_source_for_its_url_is_passed_over() {
    let rules = parse(&rule("a", "true", "redirect", r#"url_expression = 'concat("/", ip.src.country)'"#));
    let mut facts = visitor();
    assert_eq!(reply(&rules, &facts).unwrap().location.as_deref(), Some("/NL"));
    facts.request.lacking = Sources::COUNTRIES;
    assert_eq!(rules.decide(&facts, at(0)).action, Action::Allow);
}
