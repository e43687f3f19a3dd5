//! A connection to an origin in HTTP/2.
//!
//! It carries one request at a time. So a client that reads slowly holds up no other, and no client can spend the
//! origin's patience with resets on a connection that others use.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use h2::client::{Builder, SendRequest};
use tokio::sync::oneshot;
use tokio::task::spawn_local;
use tokio::time::sleep;

use crate::proxy::origin::OriginStream;
use crate::proxy::pool::Reusable;
use crate::proxy::relay::MAX_RESPONSE_HEAD_BYTES;

/// What the origin may send ahead of a client that reads slowly.
const WINDOW_BYTES: u32 = 256 << 10;
/// For the last frames of a connection that is no longer wanted.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub(in crate::proxy) struct Http2Connection {
    pub(super) sender: SendRequest<Bytes>,
    /// The task that drives the connection ends soon after this is dropped.
    _alive: oneshot::Sender<()>,
}

impl Http2Connection {
    pub(super) async fn open(stream: OriginStream) -> Result<Self, h2::Error> {
        let (sender, connection) = Builder::new()
            .enable_push(false)
            .initial_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_header_list_size(MAX_RESPONSE_HEAD_BYTES as u32)
            .handshake(stream)
            .await?;
        let (alive, dropped) = oneshot::channel();
        spawn_local(async move {
            let unwanted = async {
                _ = dropped.await;
                sleep(CLOSE_TIMEOUT).await;
            };
            tokio::select! {
                _ = connection => {}
                () = unwanted => {}
            }
        });
        Ok(Self { sender, _alive: alive })
    }
}

/// An origin says so before it closes such a connection, and says which requests it has not acted on.
impl Reusable for Http2Connection {
    fn is_known_closed(&mut self) -> bool {
        !matches!(self.sender.poll_ready(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(())))
    }

    fn is_dependable(&self, _: Duration) -> bool {
        true
    }

    fn is_open_now(&mut self) -> bool {
        true
    }
}
