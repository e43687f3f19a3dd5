//! Tells the access log what a client was sent, whatever its version of HTTP.

use std::io;
use std::task::{Context, Poll};

use super::downstream::{Responder, ResponseHead};
use super::fields::Fields;
use crate::access_log::Entry;

pub(super) struct Logged<'a, R> {
    pub(super) responder: &'a mut R,
    pub(super) entry: Option<&'a Entry<'a>>,
}

impl<R: Responder> Responder for Logged<'_, R> {
    fn send_continue(&mut self) -> impl Future<Output = io::Result<()>> {
        self.responder.send_continue()
    }

    fn start<'a>(&mut self, head: ResponseHead<'_>, headers: impl Iterator<Item = (&'a str, &'a [u8])>) {
        if let Some(entry) = self.entry {
            entry.started(head.status);
        }
        self.responder.start(head, headers);
    }

    async fn send(&mut self, data: &[u8], trailers: Option<&Fields>) -> io::Result<()> {
        self.responder.send(data, trailers).await?;
        if let Some(entry) = self.entry {
            entry.sent(data.len(), trailers.is_some());
        }
        Ok(())
    }

    fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.responder.poll_closed(cx)
    }
}
