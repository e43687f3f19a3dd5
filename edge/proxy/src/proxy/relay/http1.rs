//! One try at an origin in HTTP/1.

use std::io;
use std::time::Duration;

use hyper::StatusCode;
use tokio::time::timeout;

use super::progress::Progress;
use super::sender::Sender;
use super::{MAX_RESPONSE_HEAD_BYTES, Relay, Tried, Try};
use crate::proxy::downstream::{BodySource, Responder, has_body};
use crate::proxy::fields::{Field, Fields};
use crate::proxy::headers;
use crate::proxy::http1::{BodyDecoder, Framing, HeadEnd, OriginHead};
use crate::proxy::origin::OriginStream;
use crate::proxy::pool::OriginConnection;
use crate::proxy::upload::Upload;
use crate::proxy::wire::{Input, LARGE_READ_BYTES, SMALL_READ_BYTES, Wire};

/// How long a head waits for a small body that was written apart from it.
const SMALL_BODY_PATIENCE: Duration = Duration::from_millis(50);

impl Relay<'_, '_> {
    pub(super) async fn try_http1<S: BodySource>(
        &mut self,
        attempt: Try<'_>,
        upload: &mut Upload<'_, S>,
        responder: &mut impl Responder,
    ) -> Tried {
        let pool = &self.worker.pool;
        let origin = attempt.origin;
        let kept = attempt.may_reuse.then(|| pool.take(origin.id, attempt.may_retry)).flatten();
        let mut connection = match kept {
            Some(connection) => connection,
            None => match Box::pin(origin.connect(false)).await {
                Ok(stream) => OriginConnection::new(stream),
                Err(error) => return Tried::Unreachable(error),
            },
        };
        let OriginConnection { wire, input, .. } = &mut *connection;
        let progress = Progress::new(self.site.upstream_timeout);
        let sender = Sender { client: self.client, head: self.head, added: self.added, wire, progress: &progress };
        let ending = tokio::select! {
            biased;
            failure = sender.run(upload) => Err(progress.after_failed_upload(failure)),
            ending = self.receive(attempt, wire, input, &progress, responder) => ending,
        };
        match ending {
            Ok(Ending::Upgraded) => return Tried::Upgraded(connection),
            Ok(Ending::Reusable) if connection.input.is_empty() => {
                connection.finish_response();
                pool.put(origin.id, connection);
            }
            Ok(_) => {}
            Err(tried) => return tried,
        }
        Tried::Answered
    }

    async fn receive(
        &mut self,
        attempt: Try<'_>,
        wire: &Wire<OriginStream>,
        input: &mut Input,
        progress: &Progress,
        responder: &mut impl Responder,
    ) -> Result<Ending, Tried> {
        let origin = attempt.origin;
        let mut head_end = HeadEnd::default();
        let response = loop {
            if let Some(length) = head_end.find(input.unread()) {
                match OriginHead::parse(input.consume(length)) {
                    Ok(response) if response.is_interim() => continue,
                    Ok(response) => break response,
                    Err(cause) => return Err(Tried::Failed(self.down(origin, &cause))),
                }
            } else if input.unread().len() > MAX_RESPONSE_HEAD_BYTES {
                return Err(Tried::Failed(self.down(origin, &"its headers are too long")));
            }
            return Err(match progress.wait(wire.read(input, SMALL_READ_BYTES), responder).await {
                None => Tried::Broken,
                Some(Ok(0)) => Tried::Unanswered(io::Error::other("it closed the connection with no answer")),
                Some(Ok(_)) => continue,
                Some(Err(error)) if error.kind() == io::ErrorKind::TimedOut => Tried::Failed(self.silent(origin)),
                Some(Err(error)) => Tried::Unanswered(error),
            });
        };
        let is_upgrade = response.status == StatusCode::SWITCHING_PROTOCOLS;
        if is_upgrade && (headers::upgrade_of(self.head).is_none() || headers::upgrades_to_http(&response.fields)) {
            return Err(Tried::Failed(self.down(origin, &"it switched to a protocol that was not asked for")));
        }
        let has_body = has_body(&self.head.method, response.status);
        let framing = if has_body { response.framing } else { Framing::Length(0) };
        if attempt.may_retry && self.site.balancer.has_several() {
            await_small_body(wire, input, framing).await.map_err(Tried::Unanswered)?;
        }
        self.start_response(origin, &response, has_body, responder);
        progress.is_responding.set(true);

        let mut decoder = BodyDecoder::new(framing);
        let mut is_closed = false;
        loop {
            let Ok((data, trailers)) = decoder.decode(input, is_closed) else {
                return Err(self.cut_off(origin, &io::Error::other("its response is cut off or malformed")));
            };
            let trailers = trailers.map(|it| headers::end_to_end(&it).map(Field::pair).collect::<Fields>());
            responder.send(data, trailers.as_ref()).await.map_err(|_| Tried::Broken)?;
            if is_upgrade {
                return Ok(Ending::Upgraded);
            } else if trailers.is_some() {
                let is_reusable = response.keeps_alive && !is_closed && progress.is_sent_whole.get();
                return Ok(if is_reusable { Ending::Reusable } else { Ending::Spent });
            }
            match progress.wait(wire.read(input, LARGE_READ_BYTES), responder).await.ok_or(Tried::Broken)? {
                Ok(count) => is_closed = count == 0,
                // Many servers close TLS without a word, as nginx allows them to.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => is_closed = true,
                Err(error) => return Err(self.cut_off(origin, &error)),
            }
        }
    }
}

/// What a connection is good for after a whole response.
enum Ending {
    Reusable,
    Spent,
    Upgraded,
}

/// If the origin dies between its head and its body, the client has then been sent nothing, and another can answer.
async fn await_small_body(wire: &Wire<OriginStream>, input: &mut Input, framing: Framing) -> io::Result<()> {
    let length = framing.length().filter(|length| *length <= LARGE_READ_BYTES as u64).unwrap_or(0) as usize;
    if input.unread().len() >= length {
        return Ok(());
    }
    let reading = async {
        while input.unread().len() < length {
            if wire.read(input, LARGE_READ_BYTES).await? == 0 {
                return Err(io::Error::other("its response is cut off"));
            }
        }
        Ok(())
    };
    Box::pin(timeout(SMALL_BODY_PATIENCE, reading)).await.unwrap_or(Ok(()))
}
