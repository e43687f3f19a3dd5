//! Notices the floods that `h2` has no limit for, and their like in HTTP/3. No I/O.
//!
//! Each kind of frame that costs work and asks for nothing has a budget. It grows with time, and with each response:
//! Go sends a reset and a PING for every body that it closes unread, so a limit on their rate alone would hit it.

use std::time::Instant;

pub(in crate::proxy) const MAX_STREAMS: u32 = 128;
/// A browser that leaves a page cancels all its streams at once, and may do so a few times running.
pub(super) const MAX_RESETS: u32 = 8 * MAX_STREAMS;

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

/// In the order of [`KINDS`].
#[derive(Clone, Copy)]
pub(in crate::proxy) enum Kind {
    Ping,
    Settings,
    Reset,
    Empty,
}

pub(in crate::proxy) struct Floods {
    budgets: [f64; KINDS.len()],
    refilled: Instant,
    /// Since then.
    earned: f64,
    last_frame_type: u8,
    /// The kind whose budget ran out.
    pub(in crate::proxy) found: Option<&'static str>,
}

impl Floods {
    pub(in crate::proxy) fn new() -> Self {
        let budgets = KINDS.map(|(_, budget, _)| budget);
        Self { budgets, refilled: Instant::now(), earned: 0.0, last_frame_type: 0, found: None }
    }

    pub(in crate::proxy) fn count_response(&mut self) {
        self.earned += GAIN_PER_RESPONSE;
    }

    /// gRPC's clients may send a PING for each message that they get, however small.
    pub(super) fn count_part(&mut self) {
        self.earned += 1.0;
    }

    pub(super) fn count_written(&mut self, bytes: usize) {
        self.earned += bytes as f64 * GAIN_PER_BYTE_WRITTEN;
    }

    pub(super) fn count_frame(&mut self, frame_type: u8, length: usize, flags: u8) {
        self.last_frame_type = frame_type;
        if let Some(kind) = kind_of(frame_type, length, flags) {
            self.count(kind);
        }
    }

    pub(in crate::proxy) fn count(&mut self, kind: Kind) {
        let kind = kind as usize;
        let now = Instant::now();
        let seconds = (now - std::mem::replace(&mut self.refilled, now)).as_secs_f64();
        let earned = std::mem::take(&mut self.earned);
        for (budget, (_, most, per_second)) in self.budgets.iter_mut().zip(KINDS) {
            // What a burst of responses earns is spent a round trip later, so it may exceed the budget.
            *budget = (*budget + seconds * per_second).min(most.max(*budget)) + earned;
            *budget = budget.min(most + f64::from(MAX_RESETS));
        }
        self.budgets[kind] -= 1.0;
        if self.budgets[kind] < 0.0 {
            self.found = Some(KINDS[kind].0);
        }
    }

    /// The flood that ended the connection, whether this found it or `h2` did. That does not say which it found.
    pub(super) fn cause(&self, error: Option<&h2::Error>) -> Option<&'static str> {
        let of_library = error.filter(|it| it.is_library() && it.reason() == Some(h2::Reason::ENHANCE_YOUR_CALM));
        self.found.or(of_library.map(|_| match self.last_frame_type {
            0 => "empty_frames",
            9 => "continuation",
            _ => "reset",
        }))
    }

    /// The frame that tells the client of the flood that was found.
    pub(super) fn goaway(&self) -> Option<Vec<u8>> {
        let cause = self.found?;
        let last_stream = i32::MAX.to_be_bytes();
        let reason = u32::from(h2::Reason::ENHANCE_YOUR_CALM).to_be_bytes();
        Some([&[0, 0, 8 + cause.len() as u8, 7, 0, 0, 0, 0, 0], &last_stream[..], &reason, cause.as_bytes()].concat())
    }
}

/// By the frame types of RFC 9113.
fn kind_of(frame_type: u8, length: usize, flags: u8) -> Option<Kind> {
    const END_STREAM: u8 = 1;
    match frame_type {
        6 => Some(Kind::Ping),
        4 => Some(Kind::Settings),
        3 => Some(Kind::Reset),
        0 => (length == 0 && flags & END_STREAM == 0).then_some(Kind::Empty),
        1 | 8 | 9 => None,
        // PRIORITY, and types that are passed over.
        _ => Some(Kind::Empty),
    }
}
