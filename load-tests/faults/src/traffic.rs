//! Batches whose sums are known.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::Duration;

use whorl_client::Hub;
use whorl_snapshot::{Ja4, Timestamp};

use crate::PATIENCE;

const EVENTS_PER_BATCH: u64 = 200;
const PAUSE: Duration = Duration::from_millis(50);

/// Requests by fingerprint.
pub(crate) type Counts = BTreeMap<Ja4, u64>;

#[derive(Default)]
pub(crate) struct Sent {
    pub(crate) counts: Counts,
    pub(crate) events: u64,
    pub(crate) repeats: u64,
}

/// Sends until `stop`, each batch until it is acknowledged. `offered` is never behind what a hub may have.
pub(crate) fn send(hub: &Hub, seed: u64, offered: &AtomicU64, stop: &AtomicBool) -> Sent {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut sent = Sent::default();
    let mut batches = Vec::new();
    while !stop.load(SeqCst) {
        let mut lines = String::new();
        for _ in 0..EVENTS_PER_BATCH {
            let number = random.u64(..1 << 12) >> random.u32(..12);
            let weight = random.u64(1..10);
            let ja4 = format!("t13d1516h2_8daaf6152771_{number:012x}");
            let ts = Timestamp::now();
            _ = writeln!(lines, r#"{{"ja4":"{ja4}","ts":"{ts}","weight":{weight},"ip":"192.0.2.{}"}}"#, random.u8(..));
            *sent.counts.entry(ja4.parse().expect("it is well formed")).or_default() += weight;
            offered.fetch_add(weight, SeqCst);
        }
        batches.push(lines);
        // As if the reply to some earlier one had been lost.
        let repeat = (random.u8(..8) == 0).then(|| random.usize(..batches.len()));
        for number in [batches.len() - 1].into_iter().chain(repeat) {
            let receipt = hub.send(batches[number].as_bytes(), &format!("{seed}-{number}"), PATIENCE);
            assert_eq!(receipt.expect("a batch was given up").accepted, EVENTS_PER_BATCH);
        }
        sent.events += EVENTS_PER_BATCH;
        sent.repeats += u64::from(repeat.is_some());
        thread::sleep(PAUSE);
    }
    sent
}
