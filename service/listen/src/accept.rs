//! Takes connections until it is time to stop.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use crate::{Connections, Listener};

/// How long a connection may be idle in a drain. Closing it sooner would cross the next request of a busy client, which
/// is answered with `Connection: close` instead.
pub const DRAIN_IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// A listener that has had no client for this long stops without its grace period.
const QUIET: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// When a listener stops taking connections.
#[derive(Clone, Default)]
pub struct Stop {
    pub asked: CancellationToken,
    /// Another process now takes them, so this stops at once.
    pub replaced: CancellationToken,
    /// How long it goes on after it was asked, if it has clients. A successor can then still take its socket.
    pub grace: Duration,
}

pub struct Acceptor<T> {
    socket: Either<TcpListener, UnixListener>,
    /// While it lives, a successor is given the socket.
    _listener: Listener,
    connections: Arc<Connections<T>>,
    stop: Stop,
    last_accepted: Option<Instant>,
    grace_end: Option<Instant>,
}

pub(crate) type Stream = Either<TcpStream, UnixStream>;

impl Stop {
    pub fn at_once(asked: CancellationToken) -> Self {
        Self { asked, ..Self::default() }
    }
}

impl<T> Acceptor<T> {
    pub fn new(listener: Listener, connections: Arc<Connections<T>>, stop: Stop) -> io::Result<Self> {
        let socket = listener.socket.try_clone()?;
        socket.set_nonblocking(true)?;
        let socket = if socket.local_addr()?.is_unix() {
            Either::Right(UnixListener::from_std(socket.into())?)
        } else {
            Either::Left(TcpListener::from_std(socket.into())?)
        };
        Ok(Self { socket, _listener: listener, connections, stop, last_accepted: None, grace_end: None })
    }

    /// The next connection, or `None` at a stop. The clients of a Unix socket all count as loopback.
    pub async fn next(&mut self, count_error: impl Fn()) -> Option<(Stream, IpAddr)> {
        loop {
            let outcome = tokio::select! {
                biased;
                () = self.stop.replaced.cancelled() => return None,
                () = self.stop.asked.cancelled(), if self.grace_end.is_none() => {
                    let is_quiet = self.connections.is_empty() && self.last_accepted.is_none_or(|at| at.elapsed() > QUIET);
                    if is_quiet || self.stop.grace.is_zero() {
                        return None;
                    }
                    self.grace_end = Some(Instant::now() + self.stop.grace);
                    continue;
                }
                () = async { sleep_until(self.grace_end.unwrap_or_else(Instant::now)).await }, if self.grace_end.is_some() => return None,
                outcome = self.accept() => outcome,
            };
            match outcome {
                Ok(accepted) => {
                    self.last_accepted = Some(Instant::now());
                    return Some(accepted);
                }
                Err(error) => {
                    count_error();
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }

    async fn accept(&self) -> io::Result<(Stream, IpAddr)> {
        self.connections.settled().await;
        match &self.socket {
            Either::Left(socket) => {
                let (stream, from) = socket.accept().await?;
                _ = stream.set_nodelay(true);
                Ok((Either::Left(stream), from.ip().to_canonical()))
            }
            Either::Right(socket) => Ok((Either::Right(socket.accept().await?.0), Ipv4Addr::LOCALHOST.into())),
        }
    }
}
