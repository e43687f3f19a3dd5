//! What one client may hold of the edge's memory and of its connections to the origin, and when it is its turn.
//!
//! A client may hold no more of a resource than is still free. So one client gets at most half, two get a third each,
//! and some is always left for a newcomer.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::Limits;
use super::peer::Peer;

/// For the heads of HTTP/2 streams, and for the starts of bodies while they wait to be inspected.
const MAX_HELD_BYTES: usize = 256 << 20;
const MAX_HELD_BYTES_PER_CLIENT: usize = 32 << 20;
/// How often a stream that waits for the origin looks whether other clients have made room.
const RECHECK_INTERVAL: Duration = Duration::from_millis(250);
/// The pace at which a client's refused bodies are read, after a first second's worth.
const DISCARDED_BYTES_PER_SECOND: f64 = (8 << 20) as f64;
const DISCARD_BURST: Duration = Duration::from_secs(1);
const MAX_DISCARD_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Budgets {
    bytes: Budget,
    origin_connections: Budget,
}

/// What one address holds.
#[derive(Default)]
pub(super) struct Share {
    bytes: AtomicUsize,
    origin_connections: AtomicUsize,
    origin_connection_freed: Notify,
    handshake_turn: tokio::sync::Mutex<()>,
    /// When all that it has had discarded would have been read at the set pace.
    discarded_until: Mutex<Option<Instant>>,
}

/// Part of a budget, which is given back when this is dropped.
pub(super) struct Lease<'a> {
    budget: &'a Budget,
    held_by_client: &'a AtomicUsize,
    amount: usize,
}

/// The right to one connection to the origin.
pub(super) struct OriginSlot<'a> {
    share: &'a Share,
    own: Option<&'a Cell<bool>>,
    _extra: Lease<'a>,
}

struct Budget {
    total: usize,
    most_per_client: usize,
    used: AtomicUsize,
}

impl Budgets {
    pub(super) fn new(limits: Limits) -> Self {
        let budget = |total, most_per_client| Budget { total, most_per_client, used: AtomicUsize::new(0) };
        Self {
            bytes: budget(MAX_HELD_BYTES, MAX_HELD_BYTES_PER_CLIENT),
            origin_connections: budget(limits.max_extra_origin_connections, limits.max_connections_per_address),
        }
    }

    /// An empty lease, to be grown.
    pub(super) fn bytes<'a>(&'a self, peer: &'a Peer) -> Lease<'a> {
        Lease { budget: &self.bytes, held_by_client: &peer.share().bytes, amount: 0 }
    }

    /// Waits while the client has its share. The first request on a connection never waits.
    pub(super) async fn origin_slot<'a>(&'a self, peer: &'a Peer) -> OriginSlot<'a> {
        let share = peer.share();
        let own = &peer.uses_own_origin_connection;
        let mut extra =
            Lease { budget: &self.origin_connections, held_by_client: &share.origin_connections, amount: 0 };
        loop {
            if !own.replace(true) {
                return OriginSlot { share, own: Some(own), _extra: extra };
            } else if extra.grow(1) {
                return OriginSlot { share, own: None, _extra: extra };
            }
            _ = Box::pin(timeout(RECHECK_INTERVAL, share.origin_connection_freed.notified())).await;
        }
    }
}

impl Share {
    /// Lets all other work that is ready run between any two of the client's handshakes.
    pub(super) async fn take_handshake_turn(&self) {
        let _turn = self.handshake_turn.lock().await;
        tokio::task::yield_now().await;
    }

    /// Waits until the client may have this much more of a body read and thrown away.
    pub(super) async fn pace_discarding(&self, bytes: u64) {
        let now = Instant::now();
        let backlog = {
            let mut until = self.discarded_until.lock().unwrap_or_else(PoisonError::into_inner);
            let backlog = until.map_or(Duration::ZERO, |until| until - now);
            let added = Duration::from_secs_f64(bytes as f64 / DISCARDED_BYTES_PER_SECOND);
            *until = Some(now + (backlog + added).min(DISCARD_BURST + MAX_DISCARD_PAUSE));
            backlog
        };
        if backlog > DISCARD_BURST {
            sleep(backlog - DISCARD_BURST).await;
        }
    }
}

impl Lease<'_> {
    /// Says whether the client may have that much more.
    #[must_use]
    pub(super) fn grow(&mut self, amount: usize) -> bool {
        let held = self.held_by_client.fetch_add(amount, Relaxed) + amount;
        let used = self.budget.used.fetch_add(amount, Relaxed) + amount;
        let fits = held <= self.budget.most_per_client.min(self.budget.total.saturating_sub(used));
        if fits {
            self.amount += amount;
        } else {
            self.give_back(amount);
        }
        fits
    }

    /// For what only adds speed. It leaves half of the client's share, and of the whole, for what requests need.
    pub(super) fn grow_if_plenty(&mut self, amount: usize) -> bool {
        let is_plenty = |held: &AtomicUsize, most: usize| held.load(Relaxed) + amount <= most / 2;
        is_plenty(self.held_by_client, self.budget.most_per_client)
            && is_plenty(&self.budget.used, self.budget.total)
            && self.grow(amount)
    }

    fn give_back(&self, amount: usize) {
        self.held_by_client.fetch_sub(amount, Relaxed);
        self.budget.used.fetch_sub(amount, Relaxed);
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if self.amount > 0 {
            self.give_back(self.amount);
        }
    }
}

impl Drop for OriginSlot<'_> {
    fn drop(&mut self) {
        if let Some(own) = self.own {
            own.set(false);
        }
        self.share.origin_connection_freed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_greedy_client_leaves_some_for_the_next_and_gives_all_back() {
        let budget = Budget { total: 64, most_per_client: 20, used: AtomicUsize::new(0) };
        let clients = [0; 4].map(AtomicUsize::new);
        let leases = clients.each_ref().map(|held_by_client| {
            let mut lease = Lease { budget: &budget, held_by_client, amount: 0 };
            while lease.grow(1) {}
            lease
        });
        assert_eq!(leases.each_ref().map(|lease| lease.amount), [20, 20, 12, 6]);
        drop(leases);
        assert_eq!(budget.used.load(Relaxed), 0);
    }
}
