use std::net::Ipv4Addr;

use whorl_rules::{Facts, Rules};
use whorl_schemas::{Action, Level, Pass};

use crate::{at, parse, rule, visitor};

fn limit(terms: &str) -> Rules {
    parse(&rule("a", "true", "rate_limit", terms))
}

fn from<'a>(address: &str) -> Facts<'a> {
    let mut facts = visitor();
    facts.request.ip = address.parse().ok();
    facts
}

fn is_limited(rules: &Rules, facts: &Facts<'_>) -> bool {
    rules.decide(facts, at(0)).action == Action::RateLimit
}

#[test]
fn a_limit_holds_until_its_period_ends_even_if_time_steps_back() {
    let rules = limit("limit = 2\nperiod = '10s'");
    for (millis, wait) in [
        (100_000, None),
        (99_500, None),
        (99_900, Some(10)),
        (80_000, None),
        (103_500, Some(7)),
        (109_999, Some(1)),
        (110_000, None),
        (110_001, None),
        (110_002, Some(10)),
        // The clock was reset.
        (0, None),
        (1, None),
        (2, Some(10)),
    ] {
        assert_eq!(rules.decide(&visitor(), at(millis)).retry_after_seconds, wait, "at {millis}");
    }
}

#[test]
fn requests_share_a_count_only_if_their_fields_are_known_and_equal() {
    for (by, first, second, shared) in [
        ("", "192.0.2.1", "192.0.2.2", false),
        ("", "192.0.2.1", "::ffff:192.0.2.1", true),
        ("", "::ffff:192.0.2.1", "::ffff:192.0.2.2", false),
        ("", "2001:db8::1", "2001:db8::ffff:2", true),
        ("", "2001:db8::1", "2001:db8:0:1::1", false),
        ("", "unknown", "unknown", false),
        ("by = []", "192.0.2.1", "192.0.2.2", true),
        ("by = 'http.request.headers[\"accept\"]'", "192.0.2.1", "192.0.2.2", true),
        ("by = 'http.request.headers[\"origin\"]'", "192.0.2.1", "192.0.2.1", false),
        ("by = ['http.host', 'ip.src']", "192.0.2.1", "192.0.2.2", false),
    ] {
        let rules = limit(&format!("limit = 1\nperiod = 60\n{by}"));
        let limited = [first, second].map(|address| is_limited(&rules, &from(address)));
        assert_eq!(limited, [false, shared], "{by} {first} {second}");
    }
}

#[test]
fn only_the_named_statuses_of_matching_requests_count() {
    let rules = parse(&rule("a", "cf.client.bot", "rate_limit", "limit = 2\nperiod = '1m'\nstatuses = [401, 403]"));
    let facts = visitor();
    let allocations = allocation_counter::measure(|| {
        rules.pending_limits(&Facts { verified_bot: false, ..facts }, at(0)).count(401);
        for status in [200, 401, 200, 500, 403] {
            assert!(!is_limited(&rules, &facts));
            rules.pending_limits(&facts, at(0)).count(status);
        }
        assert!(is_limited(&rules, &facts));
    });
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn a_flood_of_keys_takes_no_memory_limits_no_innocent_and_frees_no_offender() {
    let rules = limit("limit = 1\nperiod = '1h'");
    let offender = from("2001:db8::1");
    let mut facts = visitor();
    assert_eq!([(); 2].map(|()| is_limited(&rules, &offender)), [false, true]);
    let allocations = allocation_counter::measure(|| {
        for address in 0..500_000 {
            facts.request.ip = Some(Ipv4Addr::from_bits(address).into());
            assert!(!is_limited(&rules, &facts));
        }
    });
    assert_eq!(allocations.count_total, 0);
    assert!(is_limited(&rules, &offender));
}

#[test]
fn threads_together_get_exactly_the_limit() {
    let rules = limit("limit = 5000\nperiod = 60");
    let passed = || (0..4000).filter(|_| !is_limited(&rules, &visitor())).count();
    let counts = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(passed)).map(|thread| thread.join().unwrap()));
    assert_eq!(counts.iter().sum::<usize>(), 5000);
}

#[test]
fn a_reload_keeps_the_counts_of_unchanged_limits() {
    let old = limit("limit = 1\nperiod = 60");
    assert!(!is_limited(&old, &visitor()));
    for (name, when, period, kept) in [
        ("a", "true", "1m", true),
        ("b", "true", "1m", false),
        ("a", "not false", "1m", false),
        ("a", "true", "2m", false),
    ] {
        let moved = rule(name, when, "rate_limit", &format!("limit = 1\nperiod = '{period}'"));
        let mut new = parse(&(rule("first", "true", "log", "") + &moved));
        new.keep_counts_of(&old);
        assert_eq!(is_limited(&new, &visitor()), kept, "{moved}");
    }
}

fn with_pass<'a>(level: Level, issued_ms: u64) -> Facts<'a> {
    let mut facts = visitor();
    facts.request.pass = Some(Pass::new(level, at(issued_ms)));
    facts
}

#[test]
fn past_a_limit_that_challenges_each_pass_has_one_allowance() {
    let rules = limit("limit = 2\nperiod = '1h'\nover_limit = 'challenge'\nlifetime = '1m'");
    let thrice = |facts: Facts<'_>, ms| {
        [(); 3].map(|()| {
            let is_refused = rules.refuses_uninspected(&facts, at(ms));
            let decision = rules.decide(&facts, at(ms));
            assert_eq!([decision.action.is_refusal(), decision.challenge.is_some()], [is_refused; 2]);
            decision.action
        })
    };
    let used_up = [Action::Allow, Action::Allow, Action::Challenge];
    assert_eq!(thrice(visitor(), 0), used_up);
    assert_eq!(thrice(with_pass(Level::Check, 1), 1), [Action::Challenge; 3]);
    assert_eq!(thrice(with_pass(Level::Proof, 1), 1), used_up);
    assert_eq!(thrice(with_pass(Level::Proof, 2), 2), used_up);
    assert_eq!(thrice(with_pass(Level::Proof, 3), 60_003), [Action::Challenge; 3]);

    let mut vouched_for = visitor();
    vouched_for.request.solved_challenge = true;
    let actions = [(); 3].map(|()| rules.decide(&vouched_for, at(0)).action);
    assert_eq!(actions, [Action::Allow, Action::Allow, Action::RateLimit]);
}

#[test]
fn a_pass_has_an_allowance_of_responses_too() {
    let rules = limit("limit = 1\nperiod = '1h'\nover_limit = 'challenge'\nstatuses = [401]");
    for facts in [visitor(), with_pass(Level::Proof, 0), with_pass(Level::Proof, 1)] {
        for status in [200, 401] {
            assert_eq!(rules.decide(&facts, at(1)).action, Action::Allow);
            rules.pending_limits(&facts, at(1)).count(status);
        }
        assert_eq!(rules.decide(&facts, at(1)).action, Action::Challenge);
    }
}
