use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use crate::{Actor, CHROME_JA4, Request, Workload};
use whorl_demo::parts::{ja4, network};

const WORKLOAD: Workload =
    Workload { seed: 1, events: 120_000, fingerprints: 3_600, start: 1_767_225_600, seconds: 600 };

static REQUESTS: LazyLock<Vec<Request>> = LazyLock::new(|| WORKLOAD.requests().collect());

fn counts(requests: &[Request]) -> HashMap<&str, u64> {
    let mut counts = HashMap::new();
    for request in requests {
        *counts.entry(request.ja4.as_str()).or_default() += 1;
    }
    counts
}

#[test]
fn events_and_fingerprints_are_exactly_as_many_as_asked() {
    for (events, fingerprints) in [(0, 0), (1, 1), (9, 1), (9, 2), (9, 3), (1_000, 999), (20_000, 20_000), (9_973, 311)]
    {
        let requests: Vec<_> = Workload { events, fingerprints, ..WORKLOAD }.requests().collect();
        let counts = counts(&requests);
        assert_eq!((requests.len() as u64, counts.len() as u64), (events, fingerprints));
        assert!(counts.keys().all(|ja4| ja4::is_canonical(ja4)));
    }
}

#[test]
#[should_panic(expected = "5 events cannot have exactly 6 fingerprints")]
fn more_fingerprints_than_events_are_refused() {
    let _ = Workload { events: 5, fingerprints: 6, ..WORKLOAD }.requests();
}

#[test]
fn the_seed_decides_the_requests() {
    let first = |seed| Workload { seed, ..WORKLOAD }.requests().take(100).collect::<Vec<_>>();
    assert_eq!(first(1), REQUESTS[..100]);
    assert_ne!(first(2), REQUESTS[..100]);
}

#[test]
fn a_workload_too_large_for_memory_still_streams() {
    let huge = Workload { events: 1 << 50, fingerprints: 1 << 40, ..WORKLOAD };
    assert_eq!(huge.requests().take(2_000).count(), 2_000);
}

#[test]
fn every_second_has_the_same_number_of_requests_in_order() {
    for (index, request) in REQUESTS.iter().enumerate() {
        assert_eq!(request.ts, WORKLOAD.start + index as i64 / 200);
    }
}

#[test]
fn one_fingerprint_carries_a_third_and_the_rest_fall_off_by_rank() {
    let counts = counts(&REQUESTS);
    assert!((39_000..41_000).contains(&counts[CHROME_JA4]));
    let mut sorted: Vec<_> = counts.into_values().collect();
    sorted.sort_unstable_by(|a, b| b.cmp(a));
    for rank in [10, 100] {
        assert!((8..20).contains(&(sorted[rank - 1] / sorted[10 * rank - 1])), "rank {rank}");
    }
}

#[test]
fn fingerprints_seen_once_turn_up_all_the_time() {
    let counts = counts(&REQUESTS);
    for minute in REQUESTS.chunks(12_000) {
        let once = minute.iter().filter(|request| counts[request.ja4.as_str()] == 1).count();
        assert!((180..220).contains(&once), "{once}");
    }
}

#[test]
fn the_busiest_fingerprint_has_thousands_of_agents_addresses_and_paths() {
    let distinct = |field: fn(&Request) -> Option<&str>| -> HashSet<_> {
        REQUESTS.iter().filter(|request| request.ja4 == CHROME_JA4).filter_map(field).collect()
    };
    let addresses = distinct(|request| request.ip.as_deref());
    assert!(addresses.len() > 6_000);
    assert!(addresses.iter().any(|ip| ip.contains(':')) && addresses.iter().any(|ip| ip.contains('.')));
    assert!(addresses.iter().all(|ip| network::is_reserved(ip)));
    assert!(distinct(|request| request.ua.as_deref()).len() > 2_000);
    assert!(distinct(|request| request.path.as_deref()).len() > 5_000);
}

#[test]
fn browsers_crawlers_and_libraries_all_take_part() {
    let actors: HashSet<_> = REQUESTS.iter().map(|request| request.actor).collect();
    assert_eq!(actors, HashSet::from([Actor::Person, Actor::Crawler, Actor::Tool, Actor::Tail]));
}

#[test]
fn lines_average_about_300_bytes() {
    let mut out = Vec::new();
    REQUESTS.iter().for_each(|request| request.write_line(&mut out));
    let mean = out.len() / REQUESTS.len();
    assert!((285..=315).contains(&mean), "{mean}");
}
