//! The streams that are about the whole connection, each of which goes one way (RFC 9114, section 6.2).

use std::cell::Cell;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use quinn::{Connection, SendStream};
use tokio::time::timeout;
use whorl_fingerprint::http3_signature;

use super::frames::{Code, FrameReader, SETTINGS, is_defined, write_frame, write_number};
use super::session::Session;
use crate::proxy::http2::{Kind, LINGER};
use crate::proxy::request::MAX_HEAD_BYTES;

pub(super) const LAST_POSSIBLE_STREAM: u64 = (1 << 62) - 4;
const CONTROL_STREAM: u64 = 0;
const PUSH_STREAM: u64 = 1;
const QPACK_ENCODER_STREAM: u64 = 2;
const QPACK_DECODER_STREAM: u64 = 3;
const CANCEL_PUSH: u64 = 3;
const GOAWAY: u64 = 7;
const MAX_PUSH_ID: u64 = 0x0d;
const MAX_FIELD_SECTION_SIZE: u64 = 6;
const MAX_SETTINGS_BYTES: u64 = 1024;

/// The edge's control stream.
pub(super) struct Announcer(SendStream);

impl Announcer {
    /// By leaving out QPACK's settings, it allows no dynamic table. So no request waits for another.
    pub(super) async fn open(connection: &Connection) -> Result<Self, Code> {
        let mut settings = Vec::new();
        write_number(&mut settings, MAX_FIELD_SECTION_SIZE);
        write_number(&mut settings, MAX_HEAD_BYTES as u64);
        let mut start = Vec::new();
        write_number(&mut start, CONTROL_STREAM);
        write_frame(&mut start, SETTINGS, &settings);
        let mut stream = connection.open_uni().await.or(Err(Code::NoError))?;
        // Before any response, which has 0.
        _ = stream.set_priority(1);
        stream.write_all(&start).await.or(Err(Code::ClosedCriticalStream))?;
        Ok(Self(stream))
    }

    /// Says that no request from this stream on will be answered. A client that does not read misses it.
    pub(super) async fn go_away(&mut self, first_unanswered: u64) {
        let mut id = Vec::new();
        write_number(&mut id, first_unanswered);
        let mut frame = Vec::new();
        write_frame(&mut frame, GOAWAY, &id);
        _ = timeout(LINGER, self.0.write_all(&frame)).await;
    }
}

/// Returns when the connection has ended, or must.
pub(super) async fn read_one_way_streams(session: &Session<'_>) -> Result<(), Code> {
    let seen_types = Cell::new(0);
    let mut streams = FuturesUnordered::new();
    loop {
        tokio::select! {
            biased;
            accepted = session.connection.accept_uni() => {
                let Ok(stream) = accepted else { return Ok(()) };
                streams.push(read(session, FrameReader::new(stream), &seen_types));
            }
            Some(outcome) = streams.next() => outcome?,
        }
    }
}

/// `seen_types` has a bit for each type of which there may be only one stream.
async fn read(session: &Session<'_>, mut stream: FrameReader, seen_types: &Cell<u8>) -> Result<(), Code> {
    let kind = match stream.numbers().await {
        Ok(Some([kind @ (CONTROL_STREAM | QPACK_ENCODER_STREAM | QPACK_DECODER_STREAM)])) => kind,
        Ok(Some([PUSH_STREAM])) => return Err(Code::StreamCreationError),
        _ => {
            stream.stop(Code::StreamCreationError);
            return session.spend(Kind::Empty);
        }
    };
    if seen_types.replace(seen_types.get() | 1 << kind) & 1 << kind != 0 {
        return Err(Code::StreamCreationError);
    }
    let outcome =
        if kind == CONTROL_STREAM { read_control(session, stream).await } else { discard(session, stream).await };
    Err(outcome.err().filter(|code| code.is_fatal()).unwrap_or(Code::ClosedCriticalStream))
}

async fn read_control(session: &Session<'_>, mut stream: FrameReader) -> Result<(), Code> {
    if stream.next().await? != Some(SETTINGS) {
        return Err(Code::MissingSettings);
    } else if stream.left > MAX_SETTINGS_BYTES {
        return Err(Code::ExcessiveLoad);
    }
    let mut settings = Vec::new();
    stream.read_payload(&mut settings).await?;
    _ = session.peer.http3.set(http3_signature(&settings).or(Err(Code::SettingsError))?);
    while let Some(kind) = stream.next().await? {
        if is_defined(kind) && !matches!(kind, CANCEL_PUSH | GOAWAY | MAX_PUSH_ID) {
            return Err(Code::FrameUnexpected);
        }
        session.spend(Kind::Empty)?;
    }
    Ok(())
}

/// With no dynamic table in either direction, QPACK's streams have nothing to tell.
async fn discard(session: &Session<'_>, mut stream: FrameReader) -> Result<(), Code> {
    while stream.discard().await? {
        session.spend(Kind::Empty)?;
    }
    Ok(())
}
