//! Sees that the hub with rankers never publishes a generation that lacks a shard.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use whorl_client::{Hub, Puller};
use whorl_testbed::wait_for;

use crate::{PATIENCE, STEP, counts};

/// Nothing expires during a run, so counts only grow. But a shard's new ranker may be a little behind its old one.
const LAG: Duration = Duration::from_secs(30);

/// Returns once that hub has counted something. The thread gives the number of generations that it checked.
pub(crate) fn watch(url: &str, folder: &Path, offered: Arc<AtomicU64>, stop: Arc<AtomicBool>) -> JoinHandle<u64> {
    let mut puller = Puller::new(Hub::new(url).expect("it is a URL"), folder).expect("no folder");
    let mut pull = move || puller.pull_once().ok().flatten().map(counts);
    let first = wait_for("the first traffic through the rankers", PATIENCE, || pull().filter(|it| !it.is_empty()));
    thread::spawn(move || {
        let mut earlier = VecDeque::from([(Instant::now(), first)]);
        let mut checked = 0;
        while !stop.load(SeqCst) {
            thread::sleep(STEP);
            let Some(found) = pull() else { continue };
            while earlier.get(1).is_some_and(|(time, _)| time.elapsed() > LAG) {
                earlier.pop_front();
            }
            let lost = earlier[0].1.iter().find(|(ja4, count)| found.get(ja4) < Some(count));
            assert_eq!(lost, None, "a generation has less than an earlier one");
            assert!(found.values().sum::<u64>() <= offered.load(SeqCst), "a generation counts too much");
            earlier.push_back((Instant::now(), found));
            checked += 1;
        }
        checked
    })
}
