//! One worker's idle connections to the origin.
//!
//! An origin may close an idle connection just as a request is written to it. A `GET` is then sent again. Any other
//! request might take effect twice, so it gets only a connection that the origin is not about to close.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::mem::MaybeUninit;
use std::task::{Context, Waker};
use std::time::Duration;

use socket2::SockRef;
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_util::either::Either;

use super::upstream::OriginStream;
use super::wire::{Input, Wire};

/// Under the 5 s after which Node.js and Apache close an idle connection themselves.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// Under 1 s, the shortest idle timeout that servers are given.
const SURELY_OPEN: Duration = Duration::from_millis(500);
/// An origin that closes after each reply, without saying so, has done it by then.
const SURELY_KEPT: Duration = Duration::from_millis(100);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Pool {
    /// From the one that has been idle longest.
    idle: RefCell<VecDeque<(Box<OriginConnection>, Instant)>>,
    max_idle: usize,
}

pub(super) struct OriginConnection {
    pub(super) wire: Wire<OriginStream>,
    pub(super) input: Input,
    responses: u64,
}

impl Pool {
    pub(super) fn new(max_idle: usize) -> Self {
        Self { idle: RefCell::default(), max_idle }
    }

    pub(super) fn take(&self, may_retry: bool) -> Option<Box<OriginConnection>> {
        let mut idle = self.idle.borrow_mut();
        loop {
            let index = if may_retry { idle.len().checked_sub(1) } else { newest_dependable(&idle) };
            let (mut connection, _) = idle.remove(index?)?;
            if !connection.is_known_closed() && (may_retry || connection.is_open_now()) {
                return Some(connection);
            }
        }
    }

    pub(super) fn put(&self, mut connection: Box<OriginConnection>) {
        connection.input = Input::default();
        connection.responses += 1;
        let mut idle = self.idle.borrow_mut();
        idle.push_back((connection, Instant::now()));
        if idle.len() > self.max_idle {
            idle.pop_front();
        }
    }

    pub(super) async fn close_unused(&self) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            let now = Instant::now();
            let is_wanted = |(connection, since): &mut (Box<OriginConnection>, Instant)| {
                now - *since < IDLE_TIMEOUT - SWEEP_INTERVAL && !connection.is_known_closed()
            };
            self.idle.borrow_mut().retain_mut(is_wanted);
        }
    }
}

fn newest_dependable(idle: &VecDeque<(Box<OriginConnection>, Instant)>) -> Option<usize> {
    let now = Instant::now();
    let mut recent = idle.iter().enumerate().rev().take_while(|(_, (_, since))| now - *since < SURELY_OPEN);
    recent.find(|(_, (connection, since))| connection.responses > 1 || now - *since >= SURELY_KEPT).map(|it| it.0)
}

impl OriginConnection {
    pub(super) fn new(stream: OriginStream) -> Box<Self> {
        Box::new(Self { wire: Wire::new(stream), input: Input::default(), responses: 0 })
    }

    /// As of the runtime's last look, so this makes no system call while all is well. Unasked bytes spoil it too.
    fn is_known_closed(&mut self) -> bool {
        self.input.poll_read(self.wire.get_mut(), &mut Context::from_waker(Waker::noop()), 1).is_ready()
    }

    fn is_open_now(&mut self) -> bool {
        let peeked = SockRef::from(self.tcp()).peek(&mut [MaybeUninit::uninit()]);
        peeked.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    fn tcp(&mut self) -> &TcpStream {
        match self.wire.get_mut() {
            Either::Left(tcp) => tcp,
            Either::Right(tls) => tls.get_ref().0,
        }
    }
}
