use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::LazyLock;

use crate::{Request, awkward};
use whorl_demo::parts::{ja4, network};

const START: i64 = 1_767_225_600;

static REQUESTS: LazyLock<Vec<Request>> = LazyLock::new(|| awkward(1, 20_000, START, 3_600));

fn address(request: &Request) -> Option<String> {
    Some(request.ip.as_ref()?.parse::<IpAddr>().unwrap().to_canonical().to_string())
}

fn path(request: &Request) -> Option<String> {
    request.path.as_ref()?.split(['?', '#']).next().map(String::from)
}

#[test]
fn the_seed_decides_the_events_and_any_number_can_be_had() {
    for events in [0, 1, 199, 30_000] {
        assert_eq!(awkward(3, events, START, 0).len(), events);
    }
    assert_eq!(awkward(1, 500, START, 60), awkward(1, 500, START, 60));
    assert_ne!(awkward(1, 500, START, 60), awkward(2, 500, START, 60));
}

#[test]
fn events_are_valid_and_out_of_order() {
    assert!(!REQUESTS.is_sorted_by_key(|request| request.ts));
    assert_eq!(REQUESTS.iter().map(|request| &request.ja4).collect::<HashSet<_>>().len(), 200);
    for request in REQUESTS.iter() {
        assert!((START..START + 3_600).contains(&request.ts), "{request:?}");
        assert!(ja4::is_canonical(&request.ja4), "{request:?}");
        assert!(request.ip.as_deref().is_none_or(network::is_reserved), "{request:?}");
        assert_eq!(request.is_browser.is_some(), request.ua.is_some(), "{request:?}");
    }
}

#[test]
fn distinct_counts_run_from_one_to_thousands_and_crowd_the_limit_of_exact_counting() {
    for field in [address, path, |request: &Request| request.ua.clone()] {
        let mut values = HashMap::<_, HashSet<_>>::new();
        for request in REQUESTS.iter() {
            values.entry(&request.ja4).or_default().extend(field(request));
        }
        let counts: Vec<_> = values.values().map(HashSet::len).collect();
        for count in [0, 1, 2, 99, 100, 101, 127, 128, 129] {
            assert!(counts.contains(&count), "no fingerprint has {count}");
        }
        assert!(counts.iter().filter(|count| (95..=135).contains(*count)).count() >= 60);
        assert!(counts.iter().any(|&count| count > 2_000));
    }
}

#[test]
fn every_optional_field_is_absent_sometimes_for_one_fingerprint_and_always_for_another() {
    let mut events = HashMap::<_, Vec<_>>::new();
    for request in REQUESTS.iter() {
        events.entry(&request.ja4).or_default().push(serde_json::to_value(request).unwrap());
    }
    let fields = "ip ua path protocol method status cacheable heuristic weight host edge request_id asn country";
    for field in fields.split(' ') {
        let known = |events: &[serde_json::Value]| events.iter().filter(|event| event.get(field).is_some()).count();
        assert!(events.values().any(|events| events.len() > 1 && known(events) == 0), "{field}");
        assert!(events.values().any(|events| (1..events.len()).contains(&known(events))), "{field}");
    }
}

#[test]
fn one_fingerprint_spells_one_value_in_several_ways() {
    let spelled_twice = |value: fn(&Request) -> Option<String>, text: fn(&Request) -> &Option<String>, mark: char| {
        let mut first = HashMap::new();
        REQUESTS.iter().any(|request| {
            let value = value(request).filter(|value| value.contains(mark));
            value.is_some() && *first.entry((&request.ja4, value)).or_insert(text(request)) != text(request)
        })
    };
    assert!(spelled_twice(address, |request| &request.ip, '.'));
    assert!(spelled_twice(address, |request| &request.ip, ':'));
    assert!(spelled_twice(path, |request| &request.path, '/'));
}

#[test]
fn the_lines_hold_each_awkward_form() {
    let mut out = Vec::new();
    REQUESTS.iter().for_each(|request| request.write_line(&mut out));
    let lines = String::from_utf8(out).unwrap();
    assert_eq!(lines.lines().count(), REQUESTS.len());
    let forms = r#""ua":"" "::ffff:198. "2001:0db8: "2001:DB8: ?page= #part- 商品 \" \\ "post" "weight":70000
        "HTTP/1.1" "HTTP/2.0" "h2" "h3""#;
    for form in forms.split_whitespace() {
        assert!(lines.contains(form), "{form}");
    }
}
