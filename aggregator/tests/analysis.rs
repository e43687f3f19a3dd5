//! Logs that are read on several threads give the signals that one plain pass does.

#[path = "../core/tests/properties/events.rs"]
mod events;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use whorl_aggregator::analysis::{self, Analysis};
use whorl_ingest::Block;

use crate::events::{at, key, plainly, sorted, traffic};

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn analysis_on_threads_agrees_in_any_order(seed: u64, in_time_order: bool) {
        let mut events = traffic(seed);
        if in_time_order {
            events.sort_by_key(|event| event.ts);
        }
        let analysis = Analysis::new(key(), None, analysis::Window::HOUR);
        let blocks = events.chunks(500).map(|part| Ok(Block::whole(serde_json::to_vec(part).unwrap())));
        prop_assert_eq!(analysis.add(blocks).0.accepted, events.len() as u64);
        let outcome = analysis.finish(at(0)).unwrap();
        prop_assert_eq!(sorted(outcome.snapshot.rows()), plainly(&events, outcome.span.unwrap()));
        prop_assert_eq!(outcome.inside + outcome.outside, events.len() as u64);
    }
}
