//! Valid events that are easy to count wrongly.

mod key;
#[cfg(test)]
mod tests;
mod values;

use std::iter;

use self::key::Key;
use crate::Request;
use whorl_demo::parts::random::{derive, stream};

/// Exactly `events` valid events over 200 fingerprints, at unordered times in the `seconds` from `start`.
///
/// The fingerprints' distinct addresses, agents and paths number from 1 to thousands, and for 60 of them lie between
/// 95 and 135, where exact counts give way to estimates. That takes 20,000 events; with fewer, some fingerprints keep
/// a single event. Every optional field is sometimes absent, and always for some fingerprints. One address, path,
/// protocol or method is spelled in several ways, and text holds quotes and non-ASCII letters.
///
/// Agents are plainly browsers or plainly not; an empty one is not. The [`Actor`](crate::Actor) is always `Tail`.
pub fn awkward(seed: u64, events: usize, start: i64, seconds: u32) -> Vec<Request> {
    let mut rng = stream(seed, 0);
    let mut keys = Key::all(derive(seed, 1), &mut rng);
    let quotas: Vec<_> = keys.iter().map(Key::quota).collect();
    let by_quota = quotas.iter().enumerate().flat_map(|(key, &quota)| iter::repeat_n(key, quota));
    let mut requests: Vec<_> = (0..keys.len())
        .chain(by_quota.cycle())
        .take(events)
        .map(|key| keys[key].request(start + i64::from(rng.u32(..seconds.max(1))), &mut rng))
        .collect();
    rng.shuffle(&mut requests);
    requests
}
