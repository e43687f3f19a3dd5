//! Edges and hubs on simulated clocks, with their messages passed as JSON.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use whorl_rules::fleet::{Answer, FleetLimits, Link, MAX_COUNTS, Moment, Pool, Report};
use whorl_rules::{Facts, Rules};
use whorl_schemas::Action;

use crate::{at, parse, rule, visitor};

const CLIENT: u32 = 0xc000_0207;

struct Edge {
    rules: Rules,
    links: [Link; 2],
    /// How far its clock is ahead.
    skew_ms: u64,
    started: Instant,
}

impl Edge {
    fn new(id: u64, terms: &str) -> Self {
        let rules = parse(&rule("a", "true", "rate_limit", &format!("scope = 'fleet'\nperiod = 10\n{terms}")));
        Self { rules, links: [0, 1].map(|hub| Link::new(id, hub)), skew_ms: id * 3_600_123, started: Instant::now() }
    }

    fn moment(&self, ms: u64) -> Moment {
        Moment { wall: at(ms + self.skew_ms), steady: self.started + Duration::from_millis(ms) }
    }

    fn passes(&self, client: u32, ms: u64) -> bool {
        self.rules.decide(&from(client), self.moment(ms).wall).action == Action::Allow
    }

    /// How many of `requests` pass.
    fn send(&self, requests: usize, ms: u64) -> usize {
        (0..requests).filter(|_| self.passes(CLIENT, ms)).count()
    }

    fn report(&mut self, hub: usize, ms: u64) -> Report {
        let now = self.moment(ms);
        let report = self.links[hub].report(FleetLimits::of([&self.rules, &self.rules]), now);
        serde_json::from_str(&serde_json::to_string(&report).unwrap()).unwrap()
    }

    fn hear(&mut self, hub: usize, answer: &Answer, ms: u64) {
        let now = self.moment(ms);
        self.links[hub].answered(&serde_json::from_str(&serde_json::to_string(answer).unwrap()).unwrap(), now);
    }

    fn exchange(&mut self, hub: usize, pool: &mut Pool, ms: u64) {
        let answer = pool.exchange(&self.report(hub, ms), ms).unwrap();
        self.hear(hub, &answer, ms);
    }
}

fn from<'a>(client: u32) -> Facts<'a> {
    let mut facts = visitor();
    facts.request.ip = Some(Ipv4Addr::from_bits(client).into());
    facts
}

fn fleet<const N: usize>(terms: &str) -> [Edge; N] {
    std::array::from_fn(|id| Edge::new(id as u64, terms))
}

/// Enough rounds for a greeting, a report, and the others to hear of it.
fn settle(edges: &mut [Edge], hub: usize, pool: &mut Pool, ms: u64) {
    for _ in 0..3 {
        edges.iter_mut().for_each(|edge| edge.exchange(hub, pool, ms));
    }
}

#[test]
fn the_excess_is_what_the_other_edges_pass_in_two_intervals() {
    for (gap_ms, most) in [(100, 32), (33, 34), (5, 58)] {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let phases = [(); 3].map(|()| random.u64(..100));
            let mut edges = fleet::<3>("limit = 30");
            let mut pool = Pool::new(1);
            settle(&mut edges, 0, &mut pool, 0);
            let mut passed = 0;
            for ms in 0..6000 {
                for (edge, _) in edges.iter_mut().zip(phases).filter(|(_, phase)| ms % 100 == *phase) {
                    edge.exchange(0, &mut pool, ms);
                }
                if ms % gap_ms == 0 {
                    passed += edges[(ms / gap_ms % 3) as usize].send(1, ms);
                }
            }
            assert!((30..=most).contains(&passed), "{passed} with a request each {gap_ms} ms");
        }
    }
}

#[test]
fn a_period_ends_everywhere_when_the_first_requests_does() {
    let mut edges = fleet::<3>("limit = 5");
    let mut pool = Pool::new(1);
    edges[2].send(2, 1000);
    edges[0].send(3, 4000);
    for ms in (5000..10_000).step_by(100) {
        settle(&mut edges, 0, &mut pool, ms);
    }
    for edge in &edges {
        assert_eq!(edge.rules.decide(&from(CLIENT), edge.moment(9000).wall).retry_after_seconds, Some(2));
        assert_eq!(edge.send(1, 10_999), 0);
    }
    assert_eq!(edges[0].send(1, 11_000), 1);
    settle(&mut edges, 0, &mut pool, 11_000);
    assert_eq!(edges[1].send(9, 11_000), 4);
}

#[test]
fn nothing_counts_twice_through_repeats_restarts_and_a_second_hub() {
    let mut edges = fleet::<2>("limit = 20");
    let mut pools = [Pool::new(1), Pool::new(2)];
    settle(&mut edges, 0, &mut pools[0], 0);
    edges[0].send(4, 0);
    let unanswered = edges[0].report(0, 0);
    for _ in 0..3 {
        pools[0].exchange(&unanswered, 0).unwrap();
    }
    edges[0].links[0].failed();
    edges[1].send(3, 0);
    settle(&mut edges, 0, &mut pools[0], 100);
    settle(&mut edges, 1, &mut pools[1], 100);
    pools[0] = Pool::new(3);
    edges[0].send(2, 200);
    settle(&mut edges, 0, &mut pools[0], 200);
    edges[0] = Edge::new(7, "limit = 20");
    settle(&mut edges, 0, &mut pools[0], 300);
    settle(&mut edges, 1, &mut pools[1], 300);
    assert_eq!(edges.each_ref().map(|edge| edge.send(20, 300)), [11, 11]);
}

#[test]
fn a_message_that_comes_after_its_period_counts_for_nothing() {
    let mut edges = fleet::<2>("limit = 5");
    let mut pool = Pool::new(1);
    settle(&mut edges, 0, &mut pool, 0);
    edges[0].send(5, 0);
    let report = edges[0].report(0, 0);
    pool.exchange(&report, 0).unwrap();
    let answer = pool.exchange(&edges[1].report(0, 0), 0).unwrap();
    edges[1].hear(0, &answer, 10_000);
    pool.exchange(&report, 10_000).unwrap();
    settle(&mut edges, 0, &mut pool, 10_000);
    assert_eq!((edges[1].send(9, 10_000), pool.shares()), (5, 0));
}

#[test]
fn responses_count_across_the_fleet_with_no_allocation_and_no_address_is_sent() {
    let mut edges = fleet::<2>("limit = 2\nstatuses = [401]");
    let mut pool = Pool::new(1);
    settle(&mut edges, 0, &mut pool, 0);
    let facts = from(CLIENT);
    for edge in &edges {
        let allocations = allocation_counter::measure(|| {
            assert!(edge.passes(CLIENT, 0));
            edge.rules.pending_limits(&facts, edge.moment(0).wall).count(401);
        });
        assert_eq!(allocations.count_total, 0);
    }
    let report = edges[0].report(0, 0);
    // Edges of two releases must agree on this.
    assert_eq!(
        serde_json::json!(report)["counts"][0]["key"],
        serde_json::json!([16707356224938662732_u64, 12050034881600450342_u64])
    );
    pool.exchange(&report, 0).unwrap();
    settle(&mut edges, 0, &mut pool, 0);
    assert_eq!(edges.each_ref().map(|edge| edge.send(1, 0)), [0, 0]);
}

#[test]
fn sites_and_other_rules_count_apart_and_an_edges_own_limit_is_not_shared() {
    let mut edges =
        [("limit = 2", "a"), ("limit = 2", "a"), ("limit = 2", "b"), ("limit = 3", "a")].map(|(terms, site)| {
            let edge = Edge::new(fastrand::u64(..1 << 20), terms);
            Edge { rules: edge.rules.counting_apart(site), ..edge }
        });
    edges[0].send(2, 0);
    settle(&mut edges, 0, &mut Pool::new(1), 0);
    assert_eq!(edges.each_ref().map(|edge| edge.send(9, 0)), [0, 0, 2, 3]);

    let own = Rules::parse_sparse(rule("a", "true", "rate_limit", "limit = 1\nperiod = 10").as_bytes()).unwrap();
    let actions = ["a", "b", "a"].map(|site| own.counting_apart(site).decide(&visitor(), at(0)).action);
    assert_eq!(actions, [Action::Allow, Action::Allow, Action::RateLimit]);
    assert!(Link::new(1, 0).report(FleetLimits::of([&own]), edges[0].moment(0)).is_none());
}

#[test]
fn a_flood_of_keys_is_bounded_hides_no_offender_and_limits_no_innocent() {
    let mut pool = Pool::new(1);
    let mut quiet = Edge::new(100, "limit = 3");
    for id in 0..70 {
        let mut flooded = Edge::new(id.into(), "limit = 3");
        flooded.exchange(0, &mut pool, 0);
        assert!((0..5000).all(|client| flooded.passes(id * 5000 + client, 0)));
        flooded.send(usize::from(id == 69) * 3, 0);
        let report = flooded.report(0, 0);
        assert_eq!(serde_json::json!(report)["counts"].as_array().unwrap().len(), MAX_COUNTS);
        pool.exchange(&report, 0).unwrap();
        assert!(pool.shares() <= Pool::MAX_SHARES);
    }
    let answer = pool.exchange(&quiet.report(0, 0), 0).unwrap();
    assert_eq!(serde_json::json!(answer)["counts"].as_array().unwrap().len(), MAX_COUNTS);
    quiet.hear(0, &answer, 0);
    assert_eq!(quiet.send(1, 0), 0);
    assert!((0..350_000).step_by(7).all(|client| quiet.passes(client, 0) && quiet.passes(client, 0)));
}

#[test]
fn more_keys_than_a_message_holds_all_arrive_in_turn() {
    let mut edges = fleet::<2>("limit = 1");
    let mut pool = Pool::new(1);
    let clients = 0..MAX_COUNTS as u32 + 500;
    assert!(clients.clone().all(|client| edges[0].passes(client, 0)));
    settle(&mut edges[..1], 0, &mut pool, 0);
    settle(&mut edges[1..], 0, &mut pool, 0);
    assert!(clients.into_iter().all(|client| !edges[1].passes(client, 0)));
}
