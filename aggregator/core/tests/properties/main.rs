//! The same events give the same signals, however they get there.

mod events;
mod shards;

use std::net::{IpAddr, Ipv4Addr};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use whorl_agents::Family;
use whorl_aggregator_core::{Combiner, Dump, Generation, HashKey, MessageError, SAMPLES_PER_MINUTE, Step, Window};
use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Event, Timestamp};
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::MAX_SOURCES;

use crate::events::{START, at, event, ja4, key, plainly, sorted, traffic};

/// Through some combiners, each drained at random moments, with the messages shuffled.
fn combine(events: &[Event<'_>], random: &mut fastrand::Rng) -> Vec<Vec<u8>> {
    let mut combiners: Vec<_> = (0..random.usize(1..4)).map(|_| Combiner::new(key(), random.u64(..), false)).collect();
    let batch = [20, 1000, 100_000][random.usize(..3)];
    let mut messages = Vec::new();
    for event in events {
        let index = random.usize(..combiners.len());
        combiners[index].add(event, at(0));
        if random.u32(..batch) == 0 {
            messages.extend(combiners[index].drain());
        }
    }
    messages.extend(combiners.iter_mut().flat_map(Combiner::drain));
    random.shuffle(&mut messages);
    messages
}

/// The generation after `last`, at a minute.
fn tick(window: &mut Window, last: Option<Generation>, minute: u32) -> Generation {
    let number = last.as_ref().map_or(1, |last| last.snapshot.generation() + 1);
    Step::of(window, number, at(minute)).after(last.as_ref(), None).unwrap()
}

/// What a snapshot says of the addresses and networks in the traffic, and of its pairings.
fn context(snapshot: &Snapshot) -> impl PartialEq + std::fmt::Debug + use<> {
    let ips = (0..5000).map(|ip| IpAddr::from(Ipv4Addr::from_bits(ip)));
    let sources: Vec<_> = ips.map(|ip| (snapshot.stats_of(ip), snapshot.habits_of(ip))).collect();
    (sources, (0..25).map(|number| snapshot.networks_of((ja4(number), Family::Firefox as u8))).collect::<Vec<_>>())
}

fn window_of(messages: &[Vec<u8>], minute: u32) -> Window {
    let mut window = Window::new(Span::at(at(minute)), true);
    for message in messages {
        window.merge(message, key().id()).unwrap();
    }
    window
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn order_batching_and_merging_do_not_change_the_signals(seed: u64, shuffle: bool) {
        let mut events = traffic(seed);
        let mut random = fastrand::Rng::with_seed(!seed);
        let expected = plainly(&events, Span::at(at(89)));
        if shuffle {
            random.shuffle(&mut events);
        }
        // The window ticks and moves on while the messages arrive.
        let messages = combine(&events, &mut random);
        let mut window = window_of(&[], 30);
        let mut last = None;
        for (index, message) in messages.iter().enumerate() {
            window.merge(message, key().id()).unwrap();
            if random.usize(..messages.len()) < 20 {
                last = Some(tick(&mut window, last, 30 + (59 * index / messages.len()) as u32));
            }
        }
        let by_changes = tick(&mut window, last, 89);
        let at_once = tick(&mut window_of(&messages, 89), None, 89);
        prop_assert_eq!(sorted(by_changes.snapshot.rows()), expected);
        prop_assert!(at_once.snapshot.iter().all(|signals| by_changes.snapshot.get(&signals.ja4) == Some(signals)));
        prop_assert_eq!(context(&by_changes.snapshot), context(&at_once.snapshot));
    }

    #[test]
    fn a_window_that_slides_equals_one_made_afresh_and_so_does_its_dump(seed: u64) {
        let events = traffic(seed);
        let mut window = window_of(&combine(&events, &mut fastrand::Rng::with_seed(seed)), 59);
        let mut last = None;
        for minute in (59..165).step_by(13) {
            let generation = tick(&mut window, last.take(), minute);
            prop_assert_eq!(sorted(generation.snapshot.rows()), plainly(&events, window.span()), "minute {}", minute);
            if minute % 2 == 0 {
                let mut dump = Vec::new();
                Dump::new(key().id()).finish(&window, |message| dump.push(message));
                window = window_of(&dump, minute);
                let restored = last.insert(tick(&mut window, None, minute));
                prop_assert_eq!(context(&restored.snapshot), context(&generation.snapshot));
            } else {
                last = Some(generation);
            }
        }
        prop_assert!(last.is_some_and(|last| last.snapshot.file_bytes() < 64));
    }

    #[test]
    fn a_dump_that_is_written_while_its_window_goes_on_equals_that_at_its_end(seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut window = window_of(&[], 59);
        let mut dump = Dump::new(key().id());
        let mut written = Vec::new();
        let messages = combine(&traffic(seed), &mut random);
        for (number, message) in messages.iter().enumerate() {
            window.merge(message, key().id()).unwrap();
            dump.follow(&window, message, |message| written.push(message));
            window.advance(Span::at(at(59 + (10 * number / messages.len()) as u32)));
            (0..random.usize(..=1 + 128 / messages.len())).for_each(|_| _ = dump.step(&window, |message| written.push(message)));
        }
        dump.finish(&window, |message| written.push(message));
        let [live, restored] = [window, window_of(&written, 69)].map(|mut it| tick(&mut it, None, 69).snapshot);
        prop_assert_eq!(sorted(restored.rows()), sorted(live.rows()));
        prop_assert_eq!(context(&restored), context(&live));
    }
}

#[test]
fn distinct_counts_are_exact_when_small_and_within_two_percent_when_large() {
    let size = |fingerprint: u32| if fingerprint <= 128 { fingerprint } else { (fingerprint - 125).pow(2) * 10 };
    let events: Vec<_> =
        (1..190).flat_map(|key| (0..size(key)).map(move |ip| event(key, ip % 60, key << 24 | ip))).collect();
    let rows = plainly(&events, Span::at(at(59)));
    let error = |key| f64::from(rows[&ja4(key)].distinct[0]) / f64::from(size(key)) - 1.0;
    assert!((1..=128).all(|key| error(key) == 0.0));
    let standard_error = ((129..190).map(|key| error(key).powi(2)).sum::<f64>() / 61.0).sqrt();
    assert!(standard_error > 0.0 && standard_error < 0.02, "{standard_error}");
}

#[test]
fn a_message_that_is_damaged_or_has_another_key_changes_nothing() {
    let message = combine(&[event(1, 0, 1), event(2, 0, 1)], &mut fastrand::Rng::with_seed(1)).remove(0);
    let mut window = window_of(&[], 0);
    assert!(matches!(window.merge(&message, HashKey::new("other").id()), Err(MessageError::OtherKey { .. })));
    assert!(matches!(window.merge(&message[..message.len() - 1], key().id()), Err(MessageError::Wire(_))));
    assert!(tick(&mut window, None, 0).snapshot.is_empty());
}

#[test]
fn samples_keep_to_the_budget_favour_the_rare_and_add_up_to_the_traffic() {
    let busy = (0..200_000).map(|ip| event(0, 0, ip));
    let events: Vec<_> = busy.chain((1..=200).map(|rare| event(rare, 0, 1))).collect();
    let window = window_of(&combine(&events, &mut fastrand::Rng::with_seed(3)), 0);
    let (busy, rare): (Vec<_>, Vec<_>) = window.samples(Minute(START)).partition(|(event, _)| event.ja4 == ja4(0));
    assert_eq!(busy.len() + rare.len(), SAMPLES_PER_MINUTE);
    // A uniform sample would have two of them.
    assert!(rare.len() > 150, "{}", rare.len());
    for (samples, requests) in [(busy, 200_000.0), (rare, 200.0)] {
        let estimate: f64 = samples.iter().map(|(_, weight)| weight).sum();
        assert!((estimate / requests - 1.0).abs() < 0.1, "{estimate} for {requests}");
    }
}

#[test]
fn anonymized_samples_keep_networks_while_counts_keep_addresses() {
    let mut combiner = Combiner::new(key(), 1, true);
    for ip in ["192.0.2.1", "192.0.2.2", "2001:db8:1:2::3"] {
        let mut event = event(0, 0, 0);
        event.ip = ip.parse().ok();
        combiner.add(&event, at(0));
    }
    let mut window = window_of(&combiner.drain(), 0);
    let mut kept: Vec<_> = window.samples(Minute(START)).filter_map(|(event, _)| event.ip).collect();
    kept.sort();
    assert_eq!(kept, ["192.0.2.0", "192.0.2.0", "2001:db8:1::"].map(|ip| ip.parse::<IpAddr>().unwrap()));
    let snapshot = tick(&mut window, None, 0).snapshot;
    assert_eq!(snapshot.get(&ja4(0)).unwrap().ips_1h, Some(3));
    assert_eq!(snapshot.stats_of([192, 0, 2, 1].into()).map(|it| it.map(|it| it.reqs)), [None, Some(2)]);
}

#[test]
fn a_snapshot_follows_which_addresses_are_the_busiest_and_which_fingerprints_were_shed() {
    let many: Vec<_> = (0..MAX_SOURCES as u32).map(|ip| event(ip % 100, 0, ip)).collect();
    let mut window = window_of(&combine(&many, &mut fastrand::Rng::with_seed(2)), 0);
    let first = tick(&mut window, None, 0);
    let one_offs = || (0..10_000).map(|number| (1 << 31) + (number << 8));
    let later: Vec<_> = one_offs().chain([1 << 30; 2]).map(|ip| event(0, 0, ip)).collect();
    let later = combine(&later, &mut fastrand::Rng::with_seed(2));
    later.iter().for_each(|message| _ = window.merge(message, key().id()).unwrap());
    let second = tick(&mut window, Some(first), 0);
    let is_kept = |ip: &u32| second.snapshot.stats_of(Ipv4Addr::from_bits(*ip).into())[0].is_some();
    let newcomers = one_offs().filter(is_kept).count();
    assert_eq!((0..MAX_SOURCES as u32).filter(is_kept).count() + newcomers, MAX_SOURCES - 1);
    // Among equals the older stay, as far as the stripes are of one size.
    assert!(is_kept(&(1 << 30)) && newcomers < 3000, "{newcomers}");

    window = window.limited_to(40);
    later.iter().for_each(|message| _ = window.merge(message, key().id()).unwrap());
    assert_eq!(tick(&mut window, Some(second), 0).snapshot.len(), 30);
}

#[test]
fn minutes_that_leave_the_window_unsaved_still_reach_history() {
    let events = [event(1, 0, 1), event(1, 0, 2), event(2, 30, 1), event(3, 71, 1)];
    let mut window = window_of(&combine(&events, &mut fastrand::Rng::with_seed(1)), 59);
    window.advance(Span::at(at(70)));
    let taken = std::iter::from_fn(|| window.take_unsaved(Minute::default()));
    let taken: Vec<_> =
        taken.map(|record| (record.minute.0 - START, record.traffic[0].1.reqs, record.samples.len())).collect();
    assert_eq!(taken, [(0, 2, 2), (30, 1, 1)]);
}

#[test]
fn habits_tell_a_reader_from_a_job_that_runs_every_minute() {
    let request = |ip, minute, second: u64, path: &'static str, referer: &'static str| {
        let mut event = event(0, minute, ip);
        event.ts = Some(Timestamp::from_millis(at(minute).as_millis() + 1000 * second));
        event.host = Some("shop.example".into());
        event.path = Some(path.into());
        event.referer = Some(referer.into());
        event
    };
    let mut events: Vec<_> = (0..60).map(|minute| request(1, minute, 7, "/stock", "")).collect();
    events.push(request(2, 3, 10, "/", "https://search.example/"));
    events.push(request(2, 3, 10, "/a.css", "https://shop.example/"));
    events.push(request(2, 3, 11, "/a.png", "https://shop.example/"));
    events.push(request(2, 9, 40, "/cart", "https://shop.example/"));
    let mut window = window_of(&combine(&events, &mut fastrand::Rng::with_seed(1)), 59);
    let snapshot = tick(&mut window, None, 59).snapshot;
    let of = |ip| {
        let it = snapshot.habits_of(Ipv4Addr::from_bits(ip).into())[0].unwrap();
        [it.asset_ratio, it.referer_ratio, it.same_site_ratio, it.seconds, it.minutes, it.unevenness]
            .map(Option::unwrap)
    };
    assert_eq!(of(1), [0.0, 0.0, 0.0, 1.0, 60.0, 0.0]);
    assert_eq!(of(2), [0.5, 1.0, 0.75, 3.0, 2.0, 0.5]);
}
