//! Sends an edge's events to the hub, and never keeps a request waiting.

use std::cell::RefCell;
use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use thread_local::ThreadLocal;
use whorl_schemas::{Action, Event, Ja4, Timestamp};

use crate::hub::Duty;
use crate::queue::{Queue, events_in};
use crate::{Error, Hub, Pick, Receipt, Sampler, new_batch_key, split_off_weight};

const INTERVAL: Duration = Duration::from_millis(250);
/// For all threads together. As much again may be on its way.
const MAX_QUEUE_BYTES: usize = 32 << 20;
/// By then a batch's events are before the window.
const PATIENCE: Duration = Duration::from_secs(3600);
/// How often a hub that takes only JSON is asked whether it has been upgraded.
const ASKING_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Reporter(Arc<Shared>);

struct Shared {
    hub: Hub,
    queues: ThreadLocal<Mutex<Queue>>,
    max_bytes_per_queue: usize,
    one_in: u32,
    samplers: ThreadLocal<RefCell<Sampler>>,
    /// A hub that takes only JSON knows no sample weights, and needs every event and every verdict.
    may_thin: AtomicBool,
    /// Held while a batch is on its way.
    encoding: Mutex<Encoding>,
    counts: Counts,
}

/// How the hub takes events.
#[derive(Clone, Copy)]
enum Encoding {
    Unknown,
    Chunks,
    Json { asked: Instant },
}

/// What became of the events.
#[derive(Default)]
pub struct Counts {
    pub sent: AtomicU64,
    /// Left out by the sampler. Those that it picked count for them.
    pub not_picked: AtomicU64,
    /// Left out of a full queue. Those that stayed count for them.
    pub sampled_out: AtomicU64,
    /// Refused or skipped by the hub.
    pub lost: AtomicU64,
}

impl Reporter {
    /// Of a busy fingerprint's requests, it reports `one_in` so many.
    pub fn new(hub: Hub, one_in: u32) -> Self {
        Self(Arc::new(Shared {
            hub,
            queues: ThreadLocal::new(),
            max_bytes_per_queue: MAX_QUEUE_BYTES / thread::available_parallelism().map_or(1, NonZeroUsize::get),
            one_in,
            samplers: ThreadLocal::new(),
            may_thin: AtomicBool::new(false),
            encoding: Mutex::new(Encoding::Unknown),
            counts: Counts::default(),
        }))
    }

    /// The weights for a request's event. `None` if it is to have no event.
    pub fn pick(&self, ja4: Ja4, ip: Option<IpAddr>, action: Action, now: Timestamp) -> Option<Pick> {
        if !self.0.may_thin.load(Relaxed) {
            return Some(Pick::WHOLE);
        }
        let sampler = self.0.samplers.get_or(|| Sampler::new(self.0.one_in, fastrand::u64(..)).into());
        let pick = sampler.borrow_mut().pick(ja4, ip, action, now);
        if pick.is_none() {
            self.0.counts.not_picked.fetch_add(1, Relaxed);
        }
        pick
    }

    /// The event must have the weights of its [`Pick`].
    pub fn report(&self, event: &mut Event<'_>) {
        let mut queue = lock(self.0.queues.get_or_default());
        let mut left_out = 0;
        split_off_weight(event, |event| left_out += queue.push(event, self.0.max_bytes_per_queue));
        if left_out > 0 {
            self.0.counts.sampled_out.fetch_add(left_out, Relaxed);
        }
    }

    pub fn counts(&self) -> &Counts {
        &self.0.counts
    }

    pub fn run(&self) -> ! {
        loop {
            thread::sleep(INTERVAL);
            self.flush();
        }
    }

    /// Returns when the hub has all that was reported before.
    pub fn flush(&self) {
        let Shared { hub, queues, counts, .. } = &*self.0;
        let mut encoding = lock(&self.0.encoding);
        let taken: Vec<Queue> = queues.iter().map(|queue| std::mem::take(&mut *lock(queue))).collect();
        for chunk in taken.into_iter().flat_map(Queue::into_chunks) {
            let key = new_batch_key();
            match hub.persist(PATIENCE, || self.send(&chunk, &key, &mut encoding)) {
                Ok(receipt) => {
                    hub.note_success(Duty::Send);
                    counts.sent.fetch_add(receipt.accepted, Relaxed);
                    counts.lost.fetch_add(receipt.skipped, Relaxed);
                    for (reason, count) in receipt.reasons.iter() {
                        tracing::warn!("{hub} skipped {count} events: {}", reason.meaning());
                    }
                }
                Err(error) => {
                    let count = events_in(&chunk).len();
                    counts.lost.fetch_add(count as u64, Relaxed);
                    if !hub.note_refusal(Duty::Send, &error) {
                        tracing::error!("{count} events are lost: {error}");
                    }
                }
            }
        }
    }

    fn send(&self, chunk: &[u8], key: &str, encoding: &mut Encoding) -> Result<Receipt, Error> {
        let hub = &self.0.hub;
        let takes_chunks = match *encoding {
            Encoding::Chunks => true,
            Encoding::Json { asked } if asked.elapsed() < ASKING_INTERVAL => false,
            _ => {
                let takes_chunks = hub.takes_chunks()?;
                if !takes_chunks && self.0.one_in > 1 {
                    tracing::warn!("{hub} is too old for sampled events, so it gets them all; upgrade it");
                }
                *encoding = if takes_chunks { Encoding::Chunks } else { Encoding::Json { asked: Instant::now() } };
                self.0.may_thin.store(takes_chunks, Relaxed);
                takes_chunks
            }
        };
        if takes_chunks {
            // After any failure, it may be another release that answers.
            match hub.send_chunk(chunk, key).inspect_err(|_| *encoding = Encoding::Unknown) {
                Err(Error::Refused { .. }) => {}
                outcome => return outcome,
            }
        }
        hub.send_lines(&json_lines(chunk), key)
    }
}

fn json_lines(chunk: &[u8]) -> Vec<u8> {
    let mut lines = Vec::with_capacity(2 * chunk.len());
    for event in events_in(chunk) {
        serde_json::to_writer(&mut lines, &event).expect("an event's keys are strings");
        lines.push(b'\n');
    }
    lines
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
