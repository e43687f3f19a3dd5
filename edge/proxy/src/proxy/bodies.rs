//! Bodies on their way through, each under a time limit.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::{Instant, Sleep, sleep};
use whorl_scorer::MAX_BODY_BYTES;

use super::Limits;
use super::failure::Failure;
use super::peer::{Peer, Wait};

/// For the starts of all bodies together, while they wait to be inspected.
const MAX_HELD_BYTES: usize = 256 << 20;
/// So a body must average a kilobyte a second.
const TIME_PER_BYTE: Duration = Duration::from_millis(1);

type Polled = Poll<Option<Result<Frame<Bytes>, Failure>>>;

/// A request's body: the start that was inspected, and the rest as it comes.
#[derive(Default)]
pub(super) struct Upload {
    pub(super) start: Bytes,
    rest: Option<Box<Rest>>,
}

struct Rest {
    body: Incoming,
    limits: Limits,
    received: Arc<AtomicU64>,
    /// How long the client may still keep the edge waiting. Waiting for the origin uses none of it.
    allowance: Duration,
    waiting: Option<Pin<Box<Sleep>>>,
}

struct Held<'a>(&'a AtomicUsize, usize);

impl Upload {
    /// Reads a little more than is inspected, so that the verdict can tell whether there is more.
    pub(super) async fn begin(body: Incoming, limits: Limits, all_held: &AtomicUsize) -> Result<Self, Failure> {
        if body.is_end_stream() {
            return Ok(Self::default());
        } else if body.size_hint().lower() > limits.max_body_bytes {
            return Err(Failure::BodyTooLarge(limits.max_body_bytes));
        }
        let mut rest = Rest { body, limits, received: Arc::default(), allowance: limits.client_timeout, waiting: None };
        let mut start = Vec::new();
        let mut held = Held(all_held, 0);
        while start.len() <= MAX_BODY_BYTES {
            let Some(frame) = poll_fn(|cx| rest.poll(cx)).await else {
                return Ok(Self { start: start.into(), rest: None });
            };
            let data = frame?.into_data().unwrap_or_default();
            held.1 += data.len();
            if all_held.fetch_add(data.len(), Relaxed) > MAX_HELD_BYTES {
                return Err(Failure::TooManyUploads);
            }
            start.extend_from_slice(&data);
        }
        Ok(Self { start: start.into(), rest: Some(Box::new(rest)) })
    }

    /// The bytes so far, if more are to come.
    pub(super) fn meter(&self) -> Option<Arc<AtomicU64>> {
        self.rest.as_ref().map(|rest| Arc::clone(&rest.received))
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled {
        if !self.start.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.start)))));
        }
        self.rest.as_mut().map_or(Poll::Ready(None), |rest| rest.poll(cx))
    }

    fn is_end_stream(&self) -> bool {
        self.start.is_empty() && self.rest.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.rest.as_ref().map_or(Some(0), |rest| rest.body.size_hint().exact());
        rest.map_or_else(SizeHint::new, |rest| SizeHint::with_exact(rest + self.start.len() as u64))
    }
}

impl Rest {
    fn poll(&mut self, cx: &mut Context<'_>) -> Polled {
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) else {
            ready!(self.waiting.get_or_insert_with(|| Box::pin(sleep(self.allowance))).as_mut().poll(cx));
            return Poll::Ready(Some(Err(Failure::BodyTooSlow)));
        };
        // Trailers are dropped: they would reach the origin unseen by any rule.
        let data = match frame.map(|frame| frame.map(Frame::into_data)) {
            Some(Ok(Ok(data))) => data,
            Some(Err(_)) => {
                return Poll::Ready(Some(Err(Failure::BadRequest("has a body that is cut off or malformed"))));
            }
            _ => return Poll::Ready(None),
        };
        let left = self.waiting.take().map_or(self.allowance, |timer| timer.deadline() - Instant::now());
        self.allowance = self.limits.client_timeout.min(left + TIME_PER_BYTE * data.len() as u32);
        if self.received.fetch_add(data.len() as u64, Relaxed) + data.len() as u64 > self.limits.max_body_bytes {
            return Poll::Ready(Some(Err(Failure::BodyTooLarge(self.limits.max_body_bytes))));
        }
        Poll::Ready(Some(Ok(Frame::data(data))))
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

/// A response's body.
pub(super) struct Download {
    body: Incoming,
    peer: Arc<Peer>,
    timeout: Duration,
    waiting: Option<(Pin<Box<Sleep>>, Wait)>,
}

impl Download {
    pub(super) fn new(body: Incoming, peer: Arc<Peer>, timeout: Duration) -> Self {
        Self { body, peer, timeout, waiting: None }
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled {
        let it = self.get_mut();
        let polled = match Pin::new(&mut it.body).poll_frame(cx) {
            Poll::Ready(frame) => frame.map(|frame| frame.map_err(|_| Failure::OriginDown)),
            Poll::Pending => {
                let (timer, _) = it.waiting.get_or_insert_with(|| (Box::pin(sleep(it.timeout)), it.peer.wait()));
                ready!(timer.as_mut().poll(cx));
                Some(Err(Failure::OriginTimeout(it.timeout)))
            }
        };
        it.waiting = None;
        Poll::Ready(polled.map(|frame| frame.inspect_err(|failure| failure.count())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
