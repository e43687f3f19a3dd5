//! A client's connection, with a task for each of its streams.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use h2::server::{Builder, Connection};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::floods::{MAX_RESETS, MAX_STREAMS};
use super::socket::{Handle, Socket};
use super::stream::{self, Data};
use crate::metrics;
use crate::proxy::connection::SecureStream;
use crate::proxy::peer::Peer;
use crate::proxy::request::MAX_HEAD_BYTES;
use crate::proxy::wire::LARGE_READ_BYTES;
use crate::proxy::worker::Worker;

pub(in crate::proxy) const CONNECTION_WINDOW_BYTES: u32 = 1 << 20;
/// Half, so that one upload that the origin is slow to take does not stop the others.
pub(in crate::proxy) const STREAM_WINDOW_BYTES: u32 = CONNECTION_WINDOW_BYTES / 2;
/// Of all responses together, between the origin and the socket.
const MAX_QUEUED_BYTES: usize = 2 * LARGE_READ_BYTES;
/// More than the answers to the PINGs that a client may send in a timeout.
pub(in crate::proxy) const MIN_PROGRESS_BYTES: u64 = 4096;
pub(in crate::proxy) const LINGER: Duration = Duration::from_secs(1);
const LINGER_BYTES: u64 = 4 << 20;

/// What a connection's streams share.
pub(super) struct Session {
    pub(super) worker: Rc<Worker>,
    pub(super) peer: Rc<Peer>,
    pub(super) socket: RefCell<Socket>,
    pub(super) queue_room: Arc<Semaphore>,
    pub(super) open_streams: Cell<u64>,
    pub(super) ended_streams: Cell<u64>,
}

pub(in crate::proxy) async fn serve(
    worker: &Rc<Worker>,
    stream: Box<SecureStream>,
    peer: &Rc<Peer>,
    draining: &CancellationToken,
) {
    let session = Rc::new(Session {
        worker: Rc::clone(worker),
        peer: Rc::clone(peer),
        socket: RefCell::new(Socket::new(stream)),
        queue_room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
        open_streams: Cell::new(0),
        ended_streams: Cell::new(0),
    });
    let error = drive(&session, draining).await;
    let Some(cause) = session.socket.borrow().floods.cause(error.as_ref()) else { return };
    metrics::FLOODS.with_label_values(&[cause]).inc();
    let ja4 = peer.hello.as_ref().map(|hello| tracing::field::display(hello.ja4));
    tracing::warn!(ip = %peer.ip, ja4, cause, "HTTP/2 flood: GOAWAY with ENHANCE_YOUR_CALM");
    _ = Box::pin(timeout(LINGER, send_away(&session.socket))).await;
}

/// Runs the connection until it ends, stalls, or has finished its requests after a stop.
async fn drive(session: &Rc<Session>, draining: &CancellationToken) -> Option<h2::Error> {
    let patience = session.worker.shared.limits.client_timeout;
    let mut builder = Builder::new();
    builder.max_concurrent_streams(MAX_STREAMS).max_header_list_size(MAX_HEAD_BYTES as u32);
    builder.max_pending_accept_reset_streams(MAX_RESETS as usize).max_send_buffer_size(LARGE_READ_BYTES);
    builder.initial_window_size(STREAM_WINDOW_BYTES).initial_connection_window_size(CONNECTION_WINDOW_BYTES);
    let mut handshake = Box::pin(builder.handshake(Handle(&session.socket)));
    let opening = poll_fn(|cx| session.then_send(handshake.as_mut().poll(cx), cx));
    let mut connection = timeout(patience, opening).await.ok()?.ok()?;
    drop(handshake);

    let mut streams = JoinSet::new();
    let is_stalled = tokio::select! {
        biased;
        outcome = poll_fn(|cx| poll_streams(session, &mut connection, &mut streams, cx)) => return outcome.err(),
        () = session.stalled(patience) => true,
        () = draining.cancelled() => false,
    };
    connection.graceful_shutdown();
    // A request may have crossed the goodbye, and is still answered.
    tokio::select! {
        outcome = poll_fn(|cx| poll_streams(session, &mut connection, &mut streams, cx)) => outcome.err(),
        () = session.stalled(if is_stalled || session.open_streams.get() == 0 { LINGER } else { patience }) => None,
    }
}

/// Dropping `streams` ends their tasks.
fn poll_streams(
    session: &Rc<Session>,
    connection: &mut Connection<Handle<'_>, Data>,
    streams: &mut JoinSet<()>,
    cx: &mut Context<'_>,
) -> Poll<Result<(), h2::Error>> {
    while streams.try_join_next().is_some() {}
    while let Poll::Ready(accepted) = connection.poll_accept(cx) {
        let Some((request, respond)) = accepted.transpose()? else { return Poll::Ready(Ok(())) };
        if let Some(signature) = session.socket.borrow_mut().signature.take() {
            _ = session.peer.http2.set(signature);
        }
        // Boxed, since a task is copied several times on its way into the runtime.
        streams.spawn_local(Box::pin(stream::serve(Rc::clone(session), request, respond)));
    }
    session.then_send(Poll::Pending, cx)
}

impl Session {
    fn then_send<T>(&self, polled: Poll<Result<T, h2::Error>>, cx: &mut Context<'_>) -> Poll<Result<T, h2::Error>> {
        match polled {
            Poll::Pending if matches!(self.socket.borrow_mut().poll_send(cx), Poll::Ready(Err(_))) => {
                Poll::Ready(Err(h2::Reason::CANCEL.into()))
            }
            polled => polled,
        }
    }

    /// Returns once the client has for `patience` been idle, slow with its headers, or not reading. An open stream has
    /// time limits of its own.
    async fn stalled(&self, patience: Duration) {
        const LOOKS: u32 = 4;
        let progress = || self.socket.borrow().written_bytes + self.ended_streams.get() * MIN_PROGRESS_BYTES;
        let mut seen = progress();
        let mut quiet_looks = 0;
        while quiet_looks < LOOKS {
            sleep(patience / LOOKS).await;
            if self.open_streams.get() > 0 || progress() - seen >= MIN_PROGRESS_BYTES {
                seen = progress();
                quiet_looks = 0;
            } else {
                quiet_looks += 1;
            }
        }
    }
}

/// Closing on unread bytes resets the connection, and the client might never see why.
async fn send_away(socket: &RefCell<Socket>) -> io::Result<()> {
    // A client that has stopped reading in the middle of a frame can get no other.
    let goaway = socket.borrow().floods.goaway().filter(|_| socket.borrow().is_between_frames);
    let mut handle = Handle(socket);
    handle.write_all(&goaway.unwrap_or_default()).await?;
    _ = handle.shutdown().await;
    let mut discarded = 0;
    while discarded < LINGER_BYTES {
        let mut bytes = Vec::with_capacity(LARGE_READ_BYTES);
        let read = |cx: &mut Context<'_>| {
            let mut socket = socket.borrow_mut();
            tokio_util::io::poll_read_buf(Pin::new(&mut socket.stream.get_mut().0.stream), cx, &mut bytes)
        };
        match poll_fn(read).await? {
            0 => break,
            count => discarded += count as u64,
        }
    }
    Ok(())
}
