//! Reads a client's HTTP/2 preface, and notices the floods that `h2` has no limit for.
//!
//! Each kind of frame that costs work and asks for nothing has a budget. It grows with time, and with each response:
//! Go sends a reset and a PING for every body that it closes unread, so a limit on their rate alone would hit it.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use whorl_fingerprint::Http2Reader;

use super::peer::Peer;
use super::tap::Watch;

pub(super) const MAX_STREAMS: u32 = 128;
/// A browser that leaves a page cancels all its streams at once, and may do so a few times running.
pub(super) const MAX_RESETS: u32 = 8 * MAX_STREAMS;

const MAGIC_BYTES: usize = 24;
/// Each kind's name, its budget, and what that gains in a second.
const KINDS: [(&str, f64, f64); 4] = [
    ("ping", 200.0, 2.0),
    ("settings", 100.0, 1.0),
    ("reset", MAX_RESETS as f64, 50.0),
    ("empty_frames", 1024.0, 50.0),
];
const GAIN_PER_RESPONSE: f64 = 2.0;
/// Some clients measure the link with a PING whenever data comes.
const GAIN_PER_BYTE_WRITTEN: f64 = 1.0 / 4096.0;

pub(super) struct Http2Watch {
    peer: Arc<Peer>,
    preface: Http2Reader,
    header: Vec<u8>,
    payload_left: usize,
    last_frame_type: u8,
    budgets: [f64; KINDS.len()],
    /// As of the last refill.
    refilled: Instant,
    responses: u64,
    written: usize,
    flood: Option<&'static str>,
    /// `h2` flushes only between frames.
    is_between_frames: bool,
}

impl Http2Watch {
    pub(super) fn new(peer: Arc<Peer>) -> Self {
        Self {
            peer,
            preface: Http2Reader::new(),
            header: Vec::new(),
            payload_left: MAGIC_BYTES,
            last_frame_type: 0,
            budgets: KINDS.map(|(_, budget, _)| budget),
            refilled: Instant::now(),
            responses: 0,
            written: 0,
            flood: None,
            is_between_frames: true,
        }
    }

    /// The flood that ended the connection, whether this found it or `h2` did. That does not say which it found.
    pub(super) fn cause(&self, error: Option<&hyper::Error>) -> Option<&'static str> {
        let of_library = error.and_then(Error::source).and_then(|source| source.downcast_ref::<h2::Error>());
        let of_library = of_library.filter(|it| it.is_library() && it.reason() == Some(h2::Reason::ENHANCE_YOUR_CALM));
        self.flood.or(of_library.map(|_| match self.last_frame_type {
            0 => "empty_frames",
            9 => "continuation",
            _ => "reset",
        }))
    }

    /// The GOAWAY that is still to be sent. A client that has stopped reading in the middle of a frame can get none.
    pub(super) fn goaway(&self) -> Option<Vec<u8>> {
        let cause = self.flood.filter(|_| self.is_between_frames)?;
        let last_stream = i32::MAX.to_be_bytes();
        let reason = u32::from(h2::Reason::ENHANCE_YOUR_CALM).to_be_bytes();
        Some([&[0, 0, 8 + cause.len() as u8, 7, 0, 0, 0, 0, 0], &last_stream[..], &reason, cause.as_bytes()].concat())
    }

    fn spend(&mut self, kind: usize) -> io::Result<()> {
        let now = Instant::now();
        let responses = self.peer.responses.load(Relaxed);
        let seconds = (now - std::mem::replace(&mut self.refilled, now)).as_secs_f64();
        let earned = (responses - std::mem::replace(&mut self.responses, responses)) as f64 * GAIN_PER_RESPONSE
            + std::mem::take(&mut self.written) as f64 * GAIN_PER_BYTE_WRITTEN;
        for (budget, (_, most, per_second)) in self.budgets.iter_mut().zip(KINDS) {
            // What a burst of responses earns is spent a round trip later, so it may exceed the budget.
            *budget = (*budget + seconds * per_second).min(most.max(*budget)) + earned;
            *budget = budget.min(most + f64::from(MAX_RESETS));
        }
        self.budgets[kind] -= 1.0;
        if self.budgets[kind] < 0.0 {
            self.flood = Some(KINDS[kind].0);
            return Err(io::Error::other("a flood of HTTP/2 frames"));
        }
        Ok(())
    }
}

/// Its place in [`KINDS`], by the frame types of RFC 9113.
fn kind_of(frame_type: u8, length: usize, flags: u8) -> Option<usize> {
    const END_STREAM: u8 = 1;
    match frame_type {
        6 => Some(0),
        4 => Some(1),
        3 => Some(2),
        0 => (length == 0 && flags & END_STREAM == 0).then_some(3),
        1 | 8 | 9 => None,
        // PRIORITY, and types that are passed over.
        _ => Some(3),
    }
}

impl Watch for Http2Watch {
    fn read(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if let Ok(Some(preface)) = self.preface.feed(bytes) {
            _ = self.peer.http2.set(preface.signature().into());
        }
        loop {
            let skipped = self.payload_left.min(bytes.len());
            let taken = (9 - self.header.len()).min(bytes.len() - skipped);
            self.header.extend(&bytes[skipped..skipped + taken]);
            self.payload_left -= skipped;
            bytes = &bytes[skipped + taken..];
            let [high, middle, low, frame_type, flags, _, _, _, _] = self.header[..] else { return Ok(()) };
            self.header.clear();
            self.last_frame_type = frame_type;
            self.payload_left = u32::from_be_bytes([0, high, middle, low]) as usize;
            if let Some(kind) = kind_of(frame_type, self.payload_left, flags) {
                self.spend(kind)?;
            }
        }
    }

    fn wrote(&mut self, bytes: usize) {
        self.written += bytes;
        self.is_between_frames = false;
        self.peer.wrote(bytes);
    }

    fn flushing(&mut self) {
        self.is_between_frames = true;
    }
}
