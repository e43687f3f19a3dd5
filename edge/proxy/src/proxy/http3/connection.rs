//! One client's connection, from its handshake to its end.

use std::net::SocketAddr;
use std::time::Duration;

use quinn::{Connection, Incoming};
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::either::Either;
use whorl_listen::Permit;

use super::frames::Code;
use super::session::Session;
use super::tls::Tapped;
use crate::metrics::{self, OpenConnection};
use crate::proxy::Shared;
use crate::proxy::connection::cause_of;
use crate::proxy::http2::LINGER;
use crate::proxy::peer::Peer;
use crate::proxy::shares::Share;
use crate::proxy::worker::Worker;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const TLS_1_3: u16 = 0x0304;

/// A first packet that is to get a handshake.
pub(in crate::proxy) struct Attempt {
    pub(super) incoming: Incoming,
    /// The edge's own.
    pub(super) port: u16,
    /// A place among its address's connections or, if the address may be forged, among the unproven handshakes.
    pub(super) admission: Either<Permit<Share>, OwnedSemaphorePermit>,
}

/// The cause in the metrics, and the error for the log.
type Fault = (&'static str, String);

pub(in crate::proxy) async fn serve(worker: &Worker, attempt: Attempt) {
    let from = attempt.incoming.remote_address().ip().to_canonical();
    let (connection, peer) = match open(&worker.shared, attempt).await {
        Ok(opened) => opened,
        Err((cause, error)) => {
            metrics::count_failure(cause);
            return tracing::debug!(ip = %from, cause, "a QUIC connection failed: {error}");
        }
    };
    let _counted = OpenConnection::count();
    let session = Session::new(worker, &peer, &connection);
    let code = tokio::select! {
        code = session.run() => code,
        () = peer.permit.evicted() => {
            metrics::count_failure("evicted");
            Code::ExcessiveLoad
        }
    };
    let flood = session.floods.borrow().found;
    connection.close(code.into(), flood.unwrap_or_default().as_bytes());
    let ja4 = peer.hello.as_ref().map(|hello| tracing::field::display(hello.ja4));
    if let Some(cause) = flood {
        metrics::HTTP3_FLOODS.with_label_values(&[cause]).inc();
        tracing::warn!(ip = %peer.ip, ja4, cause, "HTTP/3 flood: closed with H3_EXCESSIVE_LOAD");
    } else {
        let quic = peer.hello.as_ref().and_then(|hello| hello.quic.as_deref());
        let sni = peer.server_name();
        tracing::debug!(ip = %peer.ip, sni, ja4, quic, http3 = peer.http3.get(), ?code, "an HTTP/3 connection ended");
    }
}

async fn open(shared: &Shared, attempt: Attempt) -> Result<(Connection, Peer), Fault> {
    let Attempt { incoming, port, admission } = attempt;
    let deadline = Instant::now() + HANDSHAKE_TIMEOUT.min(shared.limits.client_timeout);
    let client = incoming.remote_address();
    let ip = client.ip().to_canonical();
    let server = incoming.local_ip().map(|ip| SocketAddr::new(ip, port));
    let is_proxy = shared.is_trusted(ip);
    let (connection, permit) = match admission {
        Either::Left(permit) => {
            let in_turn = async {
                if !is_proxy {
                    permit.shared().take_handshake_turn().await;
                }
                shake_hands(shared, incoming, deadline).await
            };
            let connection = tokio::select! {
                biased;
                () = permit.evicted() => Err(("evicted", "the edge is full".into())),
                outcome = in_turn => outcome,
            };
            (connection?, permit)
        }
        Either::Right(slot) => {
            let outcome = shake_hands(shared, incoming, deadline).await.and_then(|it| admit(shared, it, client));
            if outcome.is_err() {
                // Or a forger would have handshakes fail at once, and be given new ones as fast as it asks.
                spawn_local(async move {
                    sleep_until(deadline).await;
                    drop(slot);
                });
            }
            outcome?
        }
    };
    let tapped = connection.handshake_data().and_then(|data| data.downcast().ok());
    let Tapped { hello, cipher } = *tapped.ok_or_else(|| ("handshake", "it had no hello".into()))?;
    let facts = whorl_schemas::Connection {
        server,
        client_port: Some(client.port()),
        tls_version: Some(TLS_1_3),
        tls_cipher: cipher,
        hello_bytes: hello.length.try_into().ok(),
        client_random: hello.random,
        ..Default::default()
    };
    Ok((connection, Peer::new(ip, Some(hello), facts, permit, is_proxy)))
}

async fn shake_hands(shared: &Shared, incoming: Incoming, deadline: Instant) -> Result<Connection, Fault> {
    let stopped = async {
        shared.draining.cancelled().await;
        sleep(LINGER).await;
    };
    tokio::select! {
        outcome = incoming => outcome.map_err(|error| ("handshake", error.to_string())),
        () = sleep_until(deadline) => Err(("handshake_timeout", "it took too long".into())),
        () = stopped => Err(("handshake_timeout", "the edge is stopping".into())),
    }
}

fn admit(shared: &Shared, connection: Connection, client: SocketAddr) -> Result<(Connection, Permit<Share>), Fault> {
    match shared.admit_client(client.ip().to_canonical()) {
        Ok(permit) => Ok((connection, permit)),
        Err(cap) => {
            connection.close(Code::ExcessiveLoad.into(), b"too many connections");
            Err((cause_of(cap), "there is no room".into()))
        }
    }
}
