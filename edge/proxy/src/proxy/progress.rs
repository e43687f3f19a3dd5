//! How far a request to the origin has got, and when the origin has been silent for too long.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::downstream::Responder;
use super::upstream::OriginStream;
use super::wire::{Input, Wire};

/// What the two directions know of each other.
pub(super) struct Progress {
    /// When the origin last took some of the request. `None` while more is being sent.
    pub(super) sending_ended: Cell<Option<Instant>>,
    pub(super) is_sent_whole: Cell<bool>,
    pub(super) is_responding: Cell<bool>,
    pub(super) patience: Duration,
}

impl Progress {
    pub(super) fn new(patience: Duration) -> Self {
        Self { sending_ended: None.into(), is_sent_whole: false.into(), is_responding: false.into(), patience }
    }

    /// Reads from the origin, which may be silent for as long as it takes the request. `None` if the client has gone.
    pub(super) async fn read(
        &self,
        wire: &Wire<OriginStream>,
        input: &mut Input,
        room: usize,
        responder: &mut impl Responder,
    ) -> Option<io::Result<usize>> {
        let mut reading = pin!(async {
            tokio::select! {
                biased;
                outcome = wire.read(input, room) => Some(outcome),
                () = poll_fn(|cx| responder.poll_closed(cx)) => None,
            }
        });
        let mut since = Instant::now();
        loop {
            if let Ok(outcome) = timeout_at(since + self.patience, &mut reading).await {
                return outcome;
            }
            since = match self.sending_ended.get() {
                Some(ended) if ended <= since => return Some(Err(io::ErrorKind::TimedOut.into())),
                ended => ended.unwrap_or_else(Instant::now),
            };
        }
    }
}
