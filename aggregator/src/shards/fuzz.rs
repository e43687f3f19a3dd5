//! Checks of what a hub and its rankers read of each other, for `load-tests/fuzz`.

use std::hint::black_box;

use whorl_aggregator_core::{Generation, HashKey, Holding, ShardStep, Sharding, Step, Window};
use whorl_schemas::Timestamp;
use whorl_schemas::span::Span;

use super::assignment::Owners;
use super::protocol::{Answer, Assignment, Heartbeat, Numbered, Poll, Question, Terms, decode, encode};

/// Panics if a message that can be read cannot be used. `key` and `now` are those of the seeds.
pub fn message(bytes: &[u8], key: &HashKey, now: Timestamp) {
    black_box((decode::<Option<Assignment>>(bytes).is_ok(), decode::<Option<Numbered<Question>>>(bytes).is_ok()));
    if let Ok(heartbeat) = decode::<Heartbeat>(bytes) {
        let shards = Owners::default().reassigned(3, &[&heartbeat]).shards_for(&heartbeat, &[&heartbeat]);
        assert_eq!(shards.len(), if heartbeat.is_leaving { 0 } else { 3 });
    }
    let mut hub = Window::with_holding(Holding::NoKeys, Span::at(now), true);
    let mut last: Option<Generation> = None;
    for number in 1..=2 {
        let Ok(Poll { answer: Some((_, Answer::Step(step))), .. }) = decode(bytes) else { return };
        let snapshot = last.as_ref().map(|last| &last.snapshot);
        let step = Step::of_shards(&mut hub, vec![*step], Sharding::new(key.id(), 1), snapshot, (number, now));
        let generation = step.after(last.as_ref(), None).expect("any rows make a generation");
        black_box(generation.snapshot.iter().count());
        last = Some(generation);
    }
}

/// One message of each kind. The step has the rows of `slices`.
pub fn seeds(slices: &[Vec<u8>], key: &HashKey, now: Timestamp) -> Vec<Vec<u8>> {
    let span = Span::at(now);
    let mut window = Window::new(span, false);
    assert!(window.merge_all(slices, key.id()).errors.is_empty());
    let step = Answer::Step(Box::new(ShardStep::of(&mut window, span, true)));
    let terms = Terms { deployment: 1, sharding: Sharding::new(key.id(), 3), max_keys: 100, pinned: None };
    let poll = |answer| encode(&Poll { ranker: "a".into(), shard: 0, answer: Some((1, answer)) });
    vec![
        encode(&Heartbeat { ranker: "a".into(), ready: [1].into(), begun: [1, 2].into(), ..Heartbeat::default() }),
        encode(&Some(Assignment { terms, now, shards: [1].into() })),
        encode(&Some((1u64, Question::Step { newest: span.newest, after: Some(2) }))),
        poll(step),
        poll(Answer::Traffic(Some(window.traffic(span.newest)))),
    ]
}
