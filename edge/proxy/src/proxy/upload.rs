//! A request's body on its way through, under its limits of size and time.

use std::time::Duration;

use tokio::time::{Instant, timeout};
use whorl_scorer::MAX_BODY_BYTES;

use super::Limits;
use super::downstream::BodySource;
use super::failure::Failure;
use super::fields::Fields;
use super::shares::{Lease, Share};

/// The most of a refused body that can come before the reply does. It is paced by delaying the reply, and the rest as
/// it is read.
pub(super) const MAX_UNASKED_BODY_BYTES: u64 = 1 << 20;
/// So a body must average a kilobyte a second.
const TIME_PER_BYTE: Duration = Duration::from_millis(1);
/// In some calls the server speaks first.
const FIRST_MESSAGE_PATIENCE: Duration = Duration::from_millis(50);

pub(super) struct Upload<'a, S> {
    source: &'a mut S,
    limits: &'a Limits,
    /// The site's.
    max_bytes: u64,
    /// Whether it is a stream of gRPC's messages, which may wait for answers and so for any time.
    is_grpc: bool,
    /// What has been read, and not yet passed on.
    pub(super) buffer: Vec<u8>,
    /// Once the body has ended.
    pub(super) trailers: Option<Fields>,
    received: u64,
    /// How long the client may still keep the edge waiting. Waiting for the origin uses none of it.
    allowance: Duration,
}

impl<'a, S: BodySource> Upload<'a, S> {
    pub(super) fn new(source: &'a mut S, limits: &'a Limits) -> Self {
        let trailers = (source.unread_bytes() == Some(0)).then(Fields::default);
        Self {
            source,
            limits,
            max_bytes: MAX_UNASKED_BODY_BYTES,
            is_grpc: false,
            buffer: Vec::new(),
            trailers,
            received: 0,
            allowance: limits.client_timeout,
        }
    }

    /// Call this once the request's site is known.
    pub(super) fn admit(&mut self, max_bytes: u64, is_grpc: bool) {
        self.max_bytes = max_bytes;
        self.is_grpc = is_grpc;
    }

    pub(super) fn is_grpc(&self) -> bool {
        self.is_grpc
    }

    pub(super) fn has_ended(&self) -> bool {
        self.trailers.is_some()
    }

    pub(super) fn unread_bytes(&self) -> Option<u64> {
        if self.has_ended() { Some(0) } else { self.source.unread_bytes() }
    }

    pub(super) fn check_declared_size(&self) -> Result<(), Failure> {
        let most = self.max_bytes;
        if self.unread_bytes() > Some(most) { Err(Failure::BodyTooLarge(most)) } else { Ok(()) }
    }

    /// Reads a little more than is inspected, so that the verdict can tell whether there is more. Of a gRPC call it
    /// reads only what comes at once, since the client may send no more before it has an answer.
    pub(super) async fn read_start(&mut self, memory: &mut Lease<'_>) -> Result<(), Failure> {
        if self.is_grpc {
            let count = timeout(FIRST_MESSAGE_PATIENCE, self.read()).await.unwrap_or(Ok(0))?;
            return if memory.grow(count) { Ok(()) } else { Err(Failure::TooManyUploads) };
        }
        while !self.has_ended() && self.buffer.len() <= MAX_BODY_BYTES {
            let count = self.read().await?;
            if !memory.grow(count) {
                return Err(Failure::TooManyUploads);
            }
        }
        Ok(())
    }

    /// Returns how many bytes it added to the buffer.
    pub(super) async fn read(&mut self) -> Result<usize, Failure> {
        let before = self.buffer.len();
        let began = Instant::now();
        let allowance = if self.is_grpc { Duration::MAX } else { self.allowance };
        let outcome = timeout(allowance, self.source.read(&mut self.buffer)).await;
        let outcome = outcome.map_err(|_| Failure::BodyTooSlow)?;
        self.trailers = outcome.map_err(|_| Failure::BadRequest("has a body that is cut off or malformed"))?;
        let count = self.buffer.len() - before;
        let left = self.allowance.saturating_sub(began.elapsed());
        self.allowance = self.limits.client_timeout.min(left + TIME_PER_BYTE * count as u32);
        // A message begins with 0 or 1. Otherwise any body could escape inspection by calling itself gRPC.
        if self.is_grpc && self.received == 0 && self.buffer.get(before).is_some_and(|byte| *byte > 1) {
            return Err(Failure::BadRequest("says that it is gRPC, but its body is not"));
        }
        self.received += count as u64;
        if self.received > self.max_bytes {
            return Err(Failure::BodyTooLarge(self.max_bytes));
        }
        Ok(count)
    }

    /// Reads the rest of a body whose request has been answered. It fails if the client pauses for longer than `pause`.
    pub(super) async fn discard(&mut self, share: &Share, pause: Duration) -> Result<(), Failure> {
        let mut discarded = 0;
        self.is_grpc = false;
        while !self.has_ended() {
            self.buffer = Vec::new();
            self.allowance = self.allowance.min(pause);
            let count = self.read().await? as u64;
            discarded += count;
            if discarded > MAX_UNASKED_BODY_BYTES {
                share.pace_discarding(count).await;
            }
        }
        Ok(())
    }
}
