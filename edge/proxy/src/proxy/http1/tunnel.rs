//! Carries bytes both ways after an upgrade, as to a WebSocket.

use std::cell::Cell;
use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, copy_bidirectional, join, split};
use tokio::time::{Instant, sleep_until};
use tokio_util::io::InspectReader;

use crate::proxy::connection::ClientStream;
use crate::proxy::pool::OriginConnection;
use crate::proxy::wire::{Input, Wire};

const IDLE_TIMEOUT: Duration = Duration::from_secs(3600);

/// Either side may have sent bytes with its head.
pub(super) async fn tunnel(client: &mut Wire<ClientStream>, from_client: &Input, mut origin: Box<OriginConnection>) {
    let last_read = Cell::new(Instant::now());
    let mut client = resumed(client.get_mut(), from_client, &last_read);
    let mut origin = resumed(origin.wire.get_mut(), &origin.input, &last_read);
    let idle = async {
        while last_read.get().elapsed() < IDLE_TIMEOUT {
            sleep_until(last_read.get() + IDLE_TIMEOUT).await;
        }
    };
    tokio::select! {
        _ = copy_bidirectional(&mut client, &mut origin) => {}
        () = idle => {}
    }
}

fn resumed(
    stream: impl AsyncRead + AsyncWrite,
    input: &Input,
    last_read: &Cell<Instant>,
) -> impl AsyncRead + AsyncWrite + Unpin {
    let (reader, writer) = split(stream);
    let reader = io::Cursor::new(input.unread()).chain(reader);
    join(InspectReader::new(reader, |_| last_read.set(Instant::now())), writer)
}
