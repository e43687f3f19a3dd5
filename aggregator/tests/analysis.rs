//! Logs that are read on several threads give the signals that one plain pass does.

#[path = "../core/tests/properties/events.rs"]
mod events;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use whorl_aggregator::analysis::{self, Analysis, By};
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
        let analysis = Analysis::new(key(), None, analysis::Window::HOUR, None);
        let blocks = events.chunks(500).map(|part| Ok(Block::whole(serde_json::to_vec(part).unwrap())));
        prop_assert_eq!(analysis.add(blocks).0.accepted, events.len() as u64);
        let outcome = analysis.finish(at(0)).unwrap();
        prop_assert_eq!(sorted(outcome.snapshot.rows()), plainly(&events, outcome.span.unwrap()));
        prop_assert_eq!(outcome.inside + outcome.outside, events.len() as u64);
    }

    #[test]
    fn another_key_has_the_signals_that_a_ja4_would_have_in_its_place(seed: u64, in_time_order: bool) {
        let mut events = traffic(seed);
        events.retain(|event| !event.ja4.is_stand_in());
        if in_time_order {
            events.sort_by_key(|event| event.ts);
        }
        events.iter_mut().for_each(|event| event.host = Some(event.ja4.to_string().into()));
        let [by_ja4, by_host] = [By::Ja4, By::Host].map(|by| {
            let analysis = Analysis::new(key(), None, analysis::Window::Minutes(20), Some(by));
            let blocks = events.chunks(500).map(|part| Ok(Block::whole(serde_json::to_vec(part).unwrap())));
            analysis.add(blocks).1.unwrap();
            let outcome = analysis.finish(at(0)).unwrap();
            let rows = outcome.ranked(usize::MAX);
            rows.map(|row| (row.text.map_or(row.signals.ja4.to_string(), Into::into), row.signals.values())).collect::<Vec<_>>()
        });
        prop_assert!(!by_ja4.is_empty());
        prop_assert_eq!(by_host, by_ja4);
    }
}
