//! One worker's idle connections to the origins.
//!
//! An origin may close an idle connection just as a request is written to it. A `GET` is then sent again. Any other
//! request might take effect twice, so it gets only a connection that the origin is not about to close.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::mem::MaybeUninit;
use std::task::{Context, Waker};
use std::time::Duration;

use foldhash::HashMap;
use socket2::SockRef;
use tokio::time::Instant;
use tokio_util::either::Either;

use super::origin::{OriginId, OriginStream};
use super::wire::{Input, Wire};

/// Under the 5 s after which Node.js and Apache close an idle connection themselves.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// Under 1 s, the shortest idle timeout that servers are given.
const SURELY_OPEN: Duration = Duration::from_millis(500);
/// An origin that closes after each reply, without saying so, has done it by then.
const SURELY_KEPT: Duration = Duration::from_millis(100);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Pool<C> {
    /// Each from the one that has been idle longest.
    idle: RefCell<HashMap<OriginId, VecDeque<(C, Instant)>>>,
    count: Cell<usize>,
    max_idle: usize,
}

pub(super) trait Reusable {
    /// As of the runtime's last look, so this makes no system call while all is well.
    fn is_known_closed(&mut self) -> bool;

    /// Whether, after being idle for so long, it is fit for a request that cannot be sent twice.
    fn is_dependable(&self, idle: Duration) -> bool;

    /// The last look before such a request.
    fn is_open_now(&mut self) -> bool;
}

/// In HTTP/1.
pub(super) struct OriginConnection {
    pub(super) wire: Wire<OriginStream>,
    pub(super) input: Input,
    responses: u64,
}

impl<C: Reusable> Pool<C> {
    pub(super) fn new(max_idle: usize) -> Self {
        Self { idle: RefCell::default(), count: Cell::new(0), max_idle }
    }

    pub(super) fn take(&self, origin: OriginId, may_retry: bool) -> Option<C> {
        let mut idle = self.idle.borrow_mut();
        let idle = idle.get_mut(&origin)?;
        loop {
            let index = if may_retry { idle.len().checked_sub(1) } else { newest_dependable(idle) };
            let (mut connection, _) = idle.remove(index?)?;
            self.count.update(|count| count - 1);
            if !connection.is_known_closed() && (may_retry || connection.is_open_now()) {
                return Some(connection);
            }
        }
    }

    /// In a full pool, it takes the place of its own origin's oldest.
    pub(super) fn put(&self, origin: OriginId, connection: C) {
        let mut idle = self.idle.borrow_mut();
        let idle = idle.entry(origin).or_default();
        idle.push_back((connection, Instant::now()));
        if self.count.get() < self.max_idle {
            self.count.update(|count| count + 1);
        } else {
            idle.pop_front();
        }
    }

    pub(super) async fn close_unused(&self) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            let now = Instant::now();
            let is_wanted = |(connection, since): &mut (C, Instant)| {
                now - *since < IDLE_TIMEOUT - SWEEP_INTERVAL && !connection.is_known_closed()
            };
            let mut idle = self.idle.borrow_mut();
            idle.values_mut().for_each(|connections| connections.retain_mut(is_wanted));
            idle.retain(|_, connections| !connections.is_empty());
            self.count.set(idle.values().map(VecDeque::len).sum());
        }
    }
}

fn newest_dependable<C: Reusable>(idle: &VecDeque<(C, Instant)>) -> Option<usize> {
    let now = Instant::now();
    let mut recent = idle.iter().enumerate().rev().take_while(|(_, (_, since))| now - *since < SURELY_OPEN);
    recent.find(|(_, (connection, since))| connection.is_dependable(now - *since)).map(|(index, _)| index)
}

impl OriginConnection {
    pub(super) fn new(stream: OriginStream) -> Box<Self> {
        Box::new(Self { wire: Wire::new(stream), input: Input::default(), responses: 0 })
    }

    /// Makes it ready to be idle.
    pub(super) fn finish_response(&mut self) {
        self.input = Input::default();
        self.responses += 1;
    }
}

impl Reusable for Box<OriginConnection> {
    /// Unasked bytes spoil it too.
    fn is_known_closed(&mut self) -> bool {
        self.input.poll_read(self.wire.get_mut(), &mut Context::from_waker(Waker::noop()), 1).is_ready()
    }

    fn is_dependable(&self, idle: Duration) -> bool {
        self.responses > 1 || idle >= SURELY_KEPT
    }

    fn is_open_now(&mut self) -> bool {
        let socket = match &*self.wire.get_mut() {
            Either::Left(Either::Left(tcp)) => SockRef::from(tcp),
            Either::Left(Either::Right(unix)) => SockRef::from(unix),
            Either::Right(tls) => SockRef::from(tls.get_ref().0),
        };
        socket.peek(&mut [MaybeUninit::uninit()]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }
}
