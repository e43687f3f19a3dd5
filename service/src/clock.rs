//! The wall clock, checked against the monotonic one.
//!
//! What a service does by a wrong time is hard to undo: it refuses events as too old, empties its window, and numbers
//! generations that edges then hold on to. So it waits to see whether a jump lasts.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use whorl_schemas::Timestamp;

use crate::health::Health;

/// A smaller step does no harm, and is followed at once.
pub const MAX_STEP: Duration = Duration::from_secs(60);
/// Short enough for an edge's queue, and for a machine that wakes from a suspend.
const PROBATION: Duration = Duration::from_secs(10);
const PART: &str = "clock";

static WATCH: LazyLock<Mutex<Watch>> = LazyLock::new(|| Mutex::new(Watch::new(Timestamp::now(), Instant::now())));

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("the clock has jumped from {expected} to {found}, which is believed once it has lasted {PROBATION:?}")]
pub struct Jumped {
    expected: Timestamp,
    found: Timestamp,
}

/// The time, unless it is in doubt.
pub fn now() -> Result<Timestamp, Jumped> {
    WATCH.lock().unwrap_or_else(PoisonError::into_inner).read(Timestamp::now(), Instant::now())
}

/// For work that is already under way: while the time is in doubt, it goes on as if there had been no jump.
pub fn believed() -> Timestamp {
    now().unwrap_or_else(|jumped| jumped.expected)
}

/// [`now`], with `health` kept told. A service calls it every few seconds at least, so that it sees a jump begin and end.
pub fn check(health: &Health) -> Option<Timestamp> {
    now().inspect(|_| health.set_ready(PART)).inspect_err(|jumped| health.set_degraded(PART, jumped)).ok()
}

struct Watch {
    believed: Timestamp,
    believed_at: Instant,
    doubted_since: Option<Instant>,
}

impl Watch {
    fn new(wall: Timestamp, steady: Instant) -> Self {
        Self { believed: wall, believed_at: steady, doubted_since: None }
    }

    fn read(&mut self, wall: Timestamp, steady: Instant) -> Result<Timestamp, Jumped> {
        let elapsed = steady - self.believed_at;
        let expected = Timestamp::from_millis(self.believed.as_millis() + elapsed.as_millis() as u64);
        if wall.since(expected).max(expected.since(wall)) > MAX_STEP {
            let jumped = Jumped { expected, found: wall };
            let since = *self.doubted_since.get_or_insert_with(|| {
                tracing::warn!("{jumped}");
                steady
            });
            if steady - since < PROBATION {
                return Err(jumped);
            }
            tracing::warn!("the clock's jump has lasted, so the time is now taken to be {wall}");
        } else if self.doubted_since.is_some() {
            tracing::info!("the clock is back, and its jump has changed nothing");
        }
        *self = Self::new(wall, steady);
        Ok(wall)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_either_way_is_believed_only_once_it_has_lasted() {
        let start = Instant::now();
        let time = |seconds: i64| Timestamp::from_millis(1000 * (100_000 + seconds) as u64);
        let mut watch = Watch::new(time(0), start);
        for (second, offset, is_believed) in [
            (1, 30, true),
            (2, 7200, false),
            (4, 0, true),
            (20, 7200, false),
            (29, 7200, false),
            (30, 7200, true),
            (31, 0, false),
            (41, 0, true),
            (9000, 0, true),
        ] {
            let read = watch.read(time(second + offset), start + Duration::from_secs(second as u64));
            assert_eq!(read.ok(), is_believed.then_some(time(second + offset)), "at {second} s");
        }
    }
}
