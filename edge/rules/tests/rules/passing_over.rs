//! Rules on a field that the edge has no source for.

use whorl_rules::Facts;
use whorl_schemas::{Action, Sources};

use crate::{at, parse, rule, visitor};

fn lacking(sources: Sources) -> Facts<'static> {
    let mut facts = visitor();
    facts.request.lacking = sources;
    facts
}

#[test]
fn a_rule_is_passed_over_only_for_the_source_that_it_needs() {
    let all = Sources::DATABASES | Sources::JA4 | Sources::HANDSHAKES | Sources::SOCKETS | Sources::BODIES;
    let all = all | Sources::PROTOCOLS;
    for (when, source, words) in [
        (r#"not ip.geoip.country in {"DE"}"#, Sources::COUNTRIES, "ip.src.country, and no database of countries"),
        ("true or ip.src.asnum eq 1", Sources::NETWORKS, "networks is loaded; give --mmdb"),
        (r#"len(cf.bot_management.ja4) gt 0"#, Sources::JA4, "--ja4-header"),
        (r#"cf.bot_management.ja3_hash ne """#, Sources::HANDSHAKES, "ends TLS itself"),
        (r#"concat("a", lower(ip.src.city)) ne """#, Sources::CITIES, "ip.src.city, and no database of cities"),
        (r#"not ip.src.timezone.name eq "Europe/Berlin""#, Sources::TIME_ZONES, "has time zones"),
        (r#"not ip.src.region_code eq "CA""#, Sources::REGION_CODES, "has the codes of regions"),
        (r#"not http.request.version in {"HTTP/0.9"}"#, Sources::PROTOCOLS, "a proxy in front hides it"),
        ("not reqs_1h gt 1", Sources::JA4, "--ja4-header"),
        (r#"not ip.src.continent eq "AS""#, Sources::COUNTRIES, "ip.src.continent"),
        ("not whorl.network.hosting", Sources::NETWORKS, "whorl.network.hosting"),
        (r#"not cf.tls_version eq "TLSv1.3""#, Sources::HANDSHAKES, "cf.tls_version"),
        ("not cf.edge.server_port eq 443", Sources::SOCKETS, "takes the connection"),
    ] {
        let rules = parse(&rule("a", when, "block", ""));
        for (sources, applies) in [(source, false), (all.without(source), true)] {
            let facts = lacking(sources);
            let mut is_tried = false;
            rules.try_out(&facts, at(0), |_| is_tried = true);
            let is_blocked = rules.decide(&facts, at(0)).action == Action::Block;
            assert_eq!([is_blocked, is_tried, rules.refuses_uninspected(&facts, at(0))], [applies; 3], "{when}");
            let reasons: Vec<_> = rules.passed_over(sources).map(|(name, why)| (name, why.contains(words))).collect();
            assert_eq!(reasons, if applies { vec![] } else { vec![("a", true)] }, "{when}");
        }
    }
    assert_eq!(parse(&rule("a", "not ssl", "block", "")).passed_over(all).count(), 0);
}

#[test]
fn a_rate_limit_that_counts_by_such_a_field_counts_nothing() {
    let rules = parse(&rule("a", "true", "rate_limit", "limit = 1\nperiod = 9\nby = 'ip.src.asnum'\nstatuses = 401"));
    for (sources, action) in [(Sources::NETWORKS, Action::Allow), (Sources::NONE, Action::RateLimit)] {
        rules.pending_limits(&lacking(sources), at(0)).count(401);
        assert_eq!(rules.decide(&visitor(), at(0)).action, action);
    }
    assert_eq!(rules.decide(&lacking(Sources::NETWORKS), at(0)).action, Action::Allow);
    assert_eq!(rules.passed_over(Sources::NETWORKS).count(), 1);
}

#[test]
fn an_allow_rule_that_is_passed_over_does_not_put_off_a_refusal() {
    let allow = rule("a", "cf.waf.score gt 50 and ip.src.asnum eq 1", "allow", "");
    let rules = parse(&(allow + &rule("b", "true", "block", "")));
    assert!(!rules.refuses_uninspected(&visitor(), at(0)));
    assert!(rules.refuses_uninspected(&lacking(Sources::NETWORKS), at(0)));
}
