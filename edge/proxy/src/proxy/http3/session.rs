//! What a connection's streams share. They all run in its task.

use std::cell::{Cell, RefCell};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use quinn::Connection;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use whorl_listen::client_of;

use super::control::{self, Announcer, LAST_POSSIBLE_STREAM};
use super::frames::Code;
use super::stream;
use crate::proxy::http2::{Floods, Kind, LINGER, MAX_STREAMS};
use crate::proxy::peer::Peer;
use crate::proxy::shares::Lease;
use crate::proxy::worker::Worker;

/// What is sent stays in memory until the client acknowledges it. More than this counts toward the client's share.
pub(super) const MIN_SEND_WINDOW_BYTES: usize = 128 << 10;
const MAX_SEND_WINDOW_BYTES: usize = 4 << 20;
/// `quinn` keeps a few bytes for each stream that was reset, until the connection ends.
const MAX_REQUESTS: u64 = 100_000;
/// Between the ids of a client's requests.
const STREAM_ID_STEP: u64 = 4;

pub(super) struct Session<'a> {
    pub(super) worker: &'a Worker,
    pub(super) peer: &'a Peer,
    pub(super) connection: &'a Connection,
    pub(super) floods: RefCell<Floods>,
    /// Those whose head has not come too.
    pub(super) streams: Cell<usize>,
    pub(super) written_bytes: Cell<u64>,
    /// Streams whose head has come.
    requests: Cell<usize>,
    last_request_ended: Cell<Instant>,
    accepted: Cell<u64>,
    is_accepting: Cell<bool>,
    send_window: RefCell<(usize, Lease<'a>)>,
    /// The client is to make its further requests on a new connection.
    leaving: CancellationToken,
    stream_ended: Notify,
}

/// Counts a request as under way.
pub(super) struct UnderWay<'a, 's>(&'a Session<'s>);

impl<'a> Session<'a> {
    pub(super) fn new(worker: &'a Worker, peer: &'a Peer, connection: &'a Connection) -> Self {
        Self {
            worker,
            peer,
            connection,
            floods: RefCell::new(Floods::new()),
            streams: Cell::new(0),
            written_bytes: Cell::new(0),
            requests: Cell::new(0),
            last_request_ended: Cell::new(Instant::now()),
            accepted: Cell::new(0),
            is_accepting: Cell::new(true),
            send_window: RefCell::new((MIN_SEND_WINDOW_BYTES, worker.shared.budgets.bytes(peer))),
            leaving: worker.shared.draining.child_token(),
            stream_ended: Notify::new(),
        }
    }

    /// Returns the code to close the connection with.
    pub(super) async fn run(&self) -> Code {
        let outcome = tokio::select! {
            // The settings are read before a request that came with them.
            biased;
            outcome = control::read_one_way_streams(self) => outcome,
            outcome = self.serve_requests() => outcome,
            outcome = self.leave_when_due() => outcome,
        };
        outcome.err().unwrap_or(Code::NoError)
    }

    /// For what costs work and asks for nothing.
    pub(super) fn spend(&self, kind: Kind) -> Result<(), Code> {
        let mut floods = self.floods.borrow_mut();
        floods.count(kind);
        if floods.found.is_some() { Err(Code::ExcessiveLoad) } else { Ok(()) }
    }

    pub(super) fn begin_request(&self) -> UnderWay<'_, 'a> {
        self.requests.update(|count| count + 1);
        self.peer.permit.set_busy(true);
        UnderWay(self)
    }

    /// Lets as much wait for acknowledgement as the link has shown that it carries.
    pub(super) fn widen_send_window(&self) {
        let (bytes, lease) = &mut *self.send_window.borrow_mut();
        let is_too_narrow = || self.connection.stats().path.cwnd > *bytes as u64 / 2;
        if *bytes < MAX_SEND_WINDOW_BYTES && is_too_narrow() && lease.grow_if_plenty(*bytes) {
            *bytes *= 2;
            self.connection.set_send_window(*bytes as u64);
        }
    }

    /// Gives the client's share back once nothing is left to send.
    fn narrow_send_window(&self) {
        if self.send_window.borrow().0 > MIN_SEND_WINDOW_BYTES {
            self.send_window.replace((MIN_SEND_WINDOW_BYTES, self.worker.shared.budgets.bytes(self.peer)));
            self.connection.set_send_window(MIN_SEND_WINDOW_BYTES as u64);
        }
    }

    async fn serve_requests(&self) -> Result<(), Code> {
        let mut streams = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                Some(outcome) = streams.next() => {
                    outcome?;
                    self.stream_ended.notify_one();
                }
                accepted = self.connection.accept_bi(), if streams.len() < MAX_STREAMS as usize => {
                    let Ok((mut send, receive)) = accepted else { return Ok(()) };
                    if self.is_accepting.get() {
                        self.count_accepted();
                        streams.push(stream::serve(self, send, receive));
                    } else {
                        _ = send.reset(Code::RequestRejected.into());
                        self.spend(Kind::Reset)?;
                    }
                }
            }
            self.streams.set(streams.len());
            tokio::task::consume_budget().await;
        }
    }

    /// Rules and limits know a connection by the address of its handshake, the only one that is known to be proven.
    /// So a client that has moved is asked to connect again.
    fn count_accepted(&self) {
        self.accepted.update(|count| count + 1);
        let has_moved = client_of(self.connection.remote_address().ip()) != client_of(self.peer.ip);
        if has_moved || self.accepted.get() >= MAX_REQUESTS {
            self.leaving.cancel();
        }
    }

    /// Returns once the client has been told to go, and its requests have ended.
    async fn leave_when_due(&self) -> Result<(), Code> {
        let opened = Instant::now();
        let patience = self.worker.shared.limits.client_timeout;
        let mut announcer = timeout(patience, Announcer::open(self.connection)).await.or(Err(Code::NoError))??;
        let idle = async {
            while self.requests.get() > 0 || self.last_request_ended.get().elapsed() < patience {
                let since = if self.requests.get() > 0 { Instant::now() } else { self.last_request_ended.get() };
                sleep_until(since + patience).await;
            }
        };
        self.leaving.run_until_cancelled(idle).await;
        // A client that has only just connected could not make the request that it came for.
        if self.accepted.get() == 0 {
            sleep_until(opened + LINGER).await;
        }
        announcer.go_away(LAST_POSSIBLE_STREAM).await;
        // A request may have crossed the goodbye, and is still answered.
        sleep(LINGER).await;
        self.is_accepting.set(false);
        announcer.go_away(self.accepted.get() * STREAM_ID_STEP).await;
        while self.streams.get() > 0 {
            self.stream_ended.notified().await;
        }
        Ok(())
    }

    pub(super) fn requests_under_way(&self) -> usize {
        self.requests.get()
    }
}

impl Drop for UnderWay<'_, '_> {
    fn drop(&mut self) {
        let session = self.0;
        session.requests.update(|count| count - 1);
        session.last_request_ended.set(Instant::now());
        if session.requests.get() == 0 {
            session.peer.permit.set_busy(false);
            session.narrow_send_window();
        }
    }
}
