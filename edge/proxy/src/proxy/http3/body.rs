//! A request's body.

use std::io;

use futures_util::FutureExt;

use super::frames::{Code, DATA, FrameReader, HEADERS, is_defined};
use super::head::Section;
use super::session::Session;
use crate::proxy::downstream::BodySource;
use crate::proxy::fields::Fields;
use crate::proxy::http2::Kind;
use crate::proxy::wire::LARGE_READ_BYTES;

/// They count toward no share, so they have a small bound of their own.
const MAX_TRAILER_BYTES: u64 = 8 << 10;

pub(super) struct Http3Body<'a, 's> {
    session: &'a Session<'s>,
    frames: &'a mut FrameReader,
    /// By its `Content-Length`. The origin is told that length, so a body that has another must fail.
    unread_bytes: Option<u64>,
    state: State,
    pub(super) fault: Option<Code>,
}

enum State {
    BetweenFrames,
    InData,
    InTrailers(Vec<u8>),
    Ended,
}

impl<'a, 's> Http3Body<'a, 's> {
    pub(super) fn new(session: &'a Session<'s>, frames: &'a mut FrameReader, length: Option<u64>) -> Self {
        let has_more = frames.fill().now_or_never().unwrap_or(Ok(true));
        let state = if has_more == Ok(false) && length.is_none() { State::Ended } else { State::BetweenFrames };
        Self { session, frames, unread_bytes: length, state, fault: has_more.err() }
    }

    /// Waits for a part of the body, or for its end.
    async fn read_part(&mut self, into: &mut Vec<u8>) -> Result<Option<Fields>, Code> {
        loop {
            match &mut self.state {
                State::InData if self.frames.left > 0 => {
                    let part = self.frames.part().await?;
                    if let Some(unread) = &mut self.unread_bytes {
                        *unread = unread.checked_sub(part.len() as u64).ok_or(Code::MessageError)?;
                    }
                    into.extend_from_slice(&part);
                    return Ok(None);
                }
                State::InData => self.state = State::BetweenFrames,
                State::BetweenFrames => self.state = self.next_frame().await?,
                State::InTrailers(block) => {
                    self.frames.read_payload(block).await?;
                    let section = Section::decode(block).or(Err(Code::DecompressionFailed))?;
                    self.state = State::Ended;
                    return section.ok().and_then(Section::into_trailers).map(Some).ok_or(Code::MessageError);
                }
                State::Ended => return Ok(Some(Fields::default())),
            }
        }
    }

    async fn next_frame(&mut self) -> Result<State, Code> {
        match self.frames.next().await? {
            Some(DATA) if self.frames.left > 0 => Ok(State::InData),
            None | Some(HEADERS) if self.unread_bytes > Some(0) => Err(Code::MessageError),
            None => Ok(State::Ended),
            Some(HEADERS) if self.frames.left > MAX_TRAILER_BYTES => Err(Code::MessageError),
            Some(HEADERS) => Ok(State::InTrailers(Vec::new())),
            Some(kind) if kind != DATA && is_defined(kind) => Err(Code::FrameUnexpected),
            Some(_) => self.session.spend(Kind::Empty).map(|()| State::BetweenFrames),
        }
    }
}

impl BodySource for Http3Body<'_, '_> {
    fn unread_bytes(&self) -> Option<u64> {
        if matches!(self.state, State::Ended) { Some(0) } else { self.unread_bytes }
    }

    async fn read(&mut self, into: &mut Vec<u8>) -> io::Result<Option<Fields>> {
        let enough = into.len() + LARGE_READ_BYTES;
        let mut outcome = match self.fault {
            None => self.read_part(into).await,
            Some(code) => Err(code),
        };
        while matches!(outcome, Ok(None)) && into.len() < enough {
            let Some(next) = self.read_part(into).now_or_never() else { break };
            outcome = next;
        }
        self.fault = outcome.as_ref().err().copied();
        outcome.or(Err(io::ErrorKind::InvalidData.into()))
    }
}
