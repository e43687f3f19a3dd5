//! How far a request to the origin has got, and when the origin has been silent for too long.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::Tried;
use crate::proxy::downstream::Responder;
use crate::proxy::failure::Failure;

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

    pub(super) fn after_failed_upload(&self, failure: Failure) -> Tried {
        if !self.is_responding.get() {
            return Tried::Failed(failure);
        }
        failure.count();
        Tried::Broken
    }

    /// The origin has taken the whole request, or will take no more of it.
    pub(super) fn end_sending(&self, written: &io::Result<()>) {
        let now = Instant::now();
        let was_stalled = written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::TimedOut);
        let stalled_since = now.checked_sub(self.patience).filter(|_| was_stalled);
        self.sending_ended.set(stalled_since.or(Some(now)));
        self.is_sent_whole.set(written.is_ok());
    }

    /// Waits for the origin, which may be silent for as long as it takes the request. `None` if the client has gone.
    pub(super) async fn wait<T>(
        &self,
        read: impl Future<Output = io::Result<T>>,
        responder: &mut impl Responder,
    ) -> Option<io::Result<T>> {
        let mut reading = pin!(async {
            tokio::select! {
                biased;
                outcome = read => Some(outcome),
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
