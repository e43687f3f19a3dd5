//! A client's connection, from one request to the next.

use std::cell::Cell;
use std::io;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use whorl_listen::DRAIN_IDLE_TIMEOUT;
use whorl_schemas::Protocol;

use super::body::BodyDecoder;
use super::head::{HeadEnd, keeps_alive, parse_request};
use super::responder::Http1Responder;
use super::tunnel::tunnel;
use crate::proxy::alt_svc::Announcing;
use crate::proxy::connection::{ClientStream, socket_of};
use crate::proxy::downstream::BodySource;
use crate::proxy::failure::Failure;
use crate::proxy::fields::Fields;
use crate::proxy::forward::{self, Outcome};
use crate::proxy::own_reply::refuse;
use crate::proxy::peer::Peer;
use crate::proxy::pool::OriginConnection;
use crate::proxy::request::MAX_HEAD_BYTES;
use crate::proxy::upload::Upload;
use crate::proxy::wire::{Input, LARGE_READ_BYTES, SMALL_READ_BYTES, Wire};
use crate::proxy::worker::Worker;

/// How long a client that is being closed may pause in what it still sends.
const LINGER_PAUSE: Duration = Duration::from_secs(5);

struct Connection<'a> {
    worker: &'a Worker,
    peer: &'a Peer,
    draining: &'a CancellationToken,
    wire: Wire<ClientStream>,
    input: Input,
}

/// What follows a request.
enum Next {
    Request,
    Close { is_client_sending: bool },
    Abort,
    Tunnel(Box<OriginConnection>),
}

struct Http1Body<'a> {
    wire: &'a Wire<ClientStream>,
    input: &'a mut Input,
    decoder: BodyDecoder,
    unread_bytes: &'a Cell<Option<u64>>,
}

pub(in crate::proxy) async fn serve(worker: &Worker, stream: ClientStream, peer: &Peer, draining: &CancellationToken) {
    let mut connection = Connection { worker, peer, draining, wire: Wire::new(stream), input: Input::default() };
    loop {
        let next = match connection.read_head().await {
            Some(length) => Box::pin(connection.answer(length)).await,
            None => Next::Close { is_client_sending: false },
        };
        peer.permit.set_busy(matches!(next, Next::Tunnel(_)));
        match next {
            // A client that sends its requests ahead would otherwise keep the thread.
            Next::Request if !connection.input.is_empty() => tokio::task::yield_now().await,
            Next::Request => {}
            Next::Close { is_client_sending } => return Box::pin(connection.close(is_client_sending)).await,
            Next::Abort => return,
            Next::Tunnel(origin) => {
                // A tunnel has no end to wait for.
                let tunnel = tunnel(&mut connection.wire, &connection.input, origin);
                return Box::pin(draining.run_until_cancelled(tunnel)).await.unwrap_or_default();
            }
        }
    }
}

impl Connection<'_> {
    /// The length of the next head, which is over the limit if it has no end there. `None` if there is no next one.
    async fn read_head(&mut self) -> Option<usize> {
        let since = Instant::now();
        let deadline = since + self.worker.shared.limits.client_timeout;
        let mut end = HeadEnd::default();
        loop {
            let line_breaks = self.input.unread().iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
            self.input.consume(line_breaks);
            let unread = self.input.unread();
            if let Some(length) = end.find(unread).or(Some(unread.len()).filter(|length| *length > MAX_HEAD_BYTES)) {
                return Some(length);
            }
            let drained = async {
                self.draining.cancelled().await;
                Box::pin(sleep_until(since + DRAIN_IDLE_TIMEOUT)).await;
            };
            let is_idle = unread.is_empty();
            let read = tokio::select! {
                biased;
                read = timeout_at(deadline, self.wire.read(&mut self.input, SMALL_READ_BYTES)) => read,
                () = drained, if is_idle => return None,
            };
            read.ok()?.ok().filter(|count| *count > 0)?;
        }
    }

    async fn answer(&mut self, head_length: usize) -> Next {
        self.peer.permit.set_busy(true);
        let bytes = self.input.consume(head_length);
        let parsed = match head_length {
            ..=MAX_HEAD_BYTES => parse_request(bytes, || name_connected_to(self.wire.get_mut())),
            _ => Err(Failure::HeadTooLarge),
        };
        let limits = &self.worker.shared.limits;
        let unread_bytes = Cell::new(None);
        let mut responder = Http1Responder {
            wire: &self.wire,
            draining: self.draining,
            patience: limits.client_timeout,
            is_http11: true,
            unread_bytes: &unread_bytes,
            awaits_continue: false,
            keeps_alive: false,
            is_chunked: false,
            unsent: Vec::new(),
        };
        let (head, framing) = match parsed {
            Ok(parsed) => parsed,
            Err(failure) => {
                let is_head = bytes.starts_with(b"HEAD ");
                Box::pin(refuse(self.worker, self.peer, Protocol::Http11, &mut responder, failure, is_head)).await;
                return Next::Close { is_client_sending: true };
            }
        };
        unread_bytes.set(framing.length());
        responder.is_http11 = head.protocol == Protocol::Http11;
        responder.keeps_alive = keeps_alive(responder.is_http11, &head.fields);
        responder.awaits_continue = framing.length() != Some(0) && head.expects_continue();

        let decoder = BodyDecoder::new(framing);
        let mut body = Http1Body { wire: &self.wire, input: &mut self.input, decoder, unread_bytes: &unread_bytes };
        let mut upload = Upload::new(&mut body, limits);
        let mut announcing = Announcing::new(&mut responder, &self.worker.shared, self.peer, &head);
        match forward::handle(self.worker, self.peer, &head, &mut upload, &mut announcing).await {
            Outcome::Answered if !responder.keeps_alive => Next::Close { is_client_sending: !upload.has_ended() },
            Outcome::Answered if upload.has_ended() => Next::Request,
            Outcome::Answered => {
                let discarded = Box::pin(upload.discard(self.peer.share(), limits.client_timeout)).await;
                discarded.map_or(Next::Abort, |()| Next::Request)
            }
            Outcome::Upgraded(origin) if upload.has_ended() => Next::Tunnel(origin),
            _ => Next::Abort,
        }
    }

    /// Closing on unread bytes resets the connection, and the client might never see its response (RFC 9112, 9.6).
    async fn close(&mut self, is_client_sending: bool) {
        let stream = self.wire.get_mut();
        let must_linger = is_client_sending || !self.input.is_empty();
        self.input = Input::default();
        let closing = async {
            timeout(LINGER_PAUSE, stream.shutdown()).await??;
            let tcp = socket_of(stream);
            while must_linger && timeout(LINGER_PAUSE, tcp.readable()).await?.is_ok() {
                let mut discarded = Vec::with_capacity(LARGE_READ_BYTES);
                match tcp.try_read_buf(&mut discarded) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    Ok(0) | Err(_) => break,
                    Ok(count) => {
                        drop(discarded);
                        self.peer.share().pace_discarding(count as u64).await;
                    }
                }
            }
            io::Result::Ok(())
        };
        _ = timeout(self.worker.shared.limits.client_timeout, closing).await;
    }
}

/// The name in the TLS handshake, or else the edge's own address.
fn name_connected_to(stream: &ClientStream) -> String {
    let name = if let Either::Left(secure) = stream { secure.get_ref().1.server_name() } else { None };
    let address = || Some(socket_of(stream).local_addr().ok()?.to_string());
    name.map(str::to_owned).or_else(address).unwrap_or_default()
}

impl BodySource for Http1Body<'_> {
    fn unread_bytes(&self) -> Option<u64> {
        self.decoder.unread_bytes()
    }

    async fn read(&mut self, into: &mut Vec<u8>) -> io::Result<Option<Fields>> {
        let mut is_closed = false;
        loop {
            let (data, trailers) =
                self.decoder.decode(self.input, is_closed).inspect_err(|_| self.unread_bytes.set(None))?;
            if !data.is_empty() || trailers.is_some() {
                into.extend_from_slice(data);
                self.unread_bytes.set(self.decoder.unread_bytes());
                return Ok(trailers);
            }
            is_closed = self.wire.read(self.input, LARGE_READ_BYTES).await? == 0;
        }
    }
}
