//! Shards that are joined give what one window does.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use whorl_aggregator_core::{Combiner, Drained, Generation, Holding, MessageError, ShardStep, Sharding, Step, Window};
use whorl_schemas::span::Span;
use whorl_schemas::{Action, Event};

use crate::events::{at, event, key, plainly, sorted, traffic};
use crate::{context, tick, window_of};

fn window_with(holding: Holding, minute: u32) -> Window {
    Window::with_holding(holding, Span::at(at(minute)), false)
}

fn drained(events: &[Event<'_>], sharding: Option<Sharding>) -> Drained {
    let mut combiner = Combiner::new(key(), 1, false);
    events.iter().for_each(|event| combiner.add(event, at(0)));
    combiner.drain_by(sharding)
}

/// What the reader of one partition is given.
fn messages_for(shard: usize, commit: &Drained) -> Vec<&Vec<u8>> {
    commit.messages.iter().chain(commit.by_shard.get(shard).into_iter().flatten()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn joined_shards_equal_one_window_through_handovers_and_with_old_combiners(seed: u64, count in 1..6u32) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut events = traffic(seed);
        random.shuffle(&mut events);
        let sharding = Sharding::new(key().id(), count);
        let commits: Vec<_> =
            events.chunks(events.len().div_ceil(12)).map(|it| drained(it, random.bool().then_some(sharding))).collect();
        let new_shard = |index: usize, minute| window_with(Holding::Shard(sharding, index as u32), minute);
        let mut shards: Vec<_> = (0..count as usize).map(|index| new_shard(index, 30)).collect();
        let mut hub = window_with(Holding::NoKeys, 30);
        let mut whole = window_of(&[], 30);
        let mut joined: Option<Generation> = None;
        let mut expected = None;
        for (number, commit) in commits.iter().enumerate() {
            let minute = 30 + 9 * number as u32;
            let span = Span::at(at(minute));
            hub.merge_all(&commit.messages, key().id());
            whole.merge_all(&[commit.messages.clone(), commit.by_shard.concat()].concat(), key().id());
            let mut steps = Vec::new();
            for (index, shard) in shards.iter_mut().enumerate() {
                // A step that goes into no generation, because another shard is missing.
                let unused = random.bool().then(|| ShardStep::of(shard, span, false));
                let is_handed_over = random.u8(..4) == 0;
                if is_handed_over {
                    *shard = new_shard(index, minute);
                }
                for commit in &commits[if is_handed_over { 0 } else { number }..=number] {
                    prop_assert!(shard.merge_all(&messages_for(index, commit), key().id()).errors.is_empty());
                }
                steps.push(ShardStep::of(shard, span, is_handed_over || random.u8(..4) == 0).following(unused));
            }
            hub.advance(span);
            let last = joined.take();
            let stamp = (1 + number as u64, at(minute));
            let step = Step::of_shards(&mut hub, steps, sharding, last.as_ref().map(|it| &it.snapshot), stamp);
            let joined = &joined.insert(step.after(last.as_ref(), None).unwrap()).snapshot;
            let next = tick(&mut whole, expected.take(), minute);
            let expected = &expected.insert(next).snapshot;
            prop_assert_eq!(sorted(joined.rows()), sorted(expected.rows()));
            prop_assert_eq!(context(joined), context(expected));
            prop_assert_eq!(hub.loads(), whole.loads());
        }
        prop_assert_eq!(sorted(joined.unwrap().snapshot.rows()), plainly(&events, hub.span()));
    }
}

#[test]
fn a_shard_that_is_sent_whole_again_changes_no_row() {
    let sharding = Sharding::new(key().id(), 1);
    let mut shard = window_with(Holding::Shard(sharding, 0), 89);
    shard.merge_all(&messages_for(0, &drained(&traffic(1), Some(sharding))), key().id());
    let mut hub = window_with(Holding::NoKeys, 89);
    let mut join = |last: Option<&Generation>, number| {
        let steps = vec![ShardStep::of(&mut shard, Span::at(at(89)), true)];
        Step::of_shards(&mut hub, steps, sharding, last.map(|it| &it.snapshot), (number, at(89))).after(last, None)
    };
    let first = join(None, 1).unwrap();
    let second = join(Some(&first), 2).unwrap();
    assert_eq!(second.revision, first.revision);
    assert!(second.changes_since(1).unwrap()[0].bytes().len() < 1000 && first.snapshot.file_bytes() > 10_000);
}

#[test]
fn a_shard_refuses_slices_that_were_cut_into_another_number_and_a_whole_window_takes_them() {
    let commit = drained(&[event(1, 0, 1)], Some(Sharding::new(key().id(), 3)));
    let mut shard = window_with(Holding::Shard(Sharding::new(key().id(), 2), 0), 0);
    let refusal = shard.merge(&commit.messages[0], key().id()).unwrap_err();
    assert_eq!(refusal, MessageError::OtherShards { found: 3, expected: 2 });
    assert_eq!(tick(&mut window_of(&commit.by_shard.concat(), 0), None, 0).snapshot.len(), 1);
}

#[test]
fn refusals_that_are_kept_through_a_replay_are_not_doubled_by_it() {
    let refused = |minute| {
        let mut event = event(1, minute, 1);
        event.verdict = Some(serde_json::json!({"action": Action::Block}).to_string().into());
        drained(&[event], None).messages
    };
    let mut window = window_of(&[refused(0), refused(1)].concat(), 1).into_refusals();
    window.merge_all(&[refused(1), refused(2), refused(2)].concat(), key().id());
    let minutes: Vec<_> = window.refusals().iter().map(|event| event.ts.unwrap()).collect();
    assert_eq!(minutes, [0, 1, 2, 2].map(at));
}
