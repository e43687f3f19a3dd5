//! Takes clients' first packets, and decides which of them get a handshake.
//!
//! Anyone can forge the address of a first packet. So a connection counts toward an address's share, and may evict
//! another, only once the client has shown that it receives there: by answering a Retry, or by ending its handshake.

use std::io;
use std::sync::{Arc, Once};
use std::time::Duration;

use quinn::{Endpoint, EndpointConfig, Incoming, ServerConfig, TokioRuntime, TransportConfig};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::either::Either;
use whorl_listen::{DatagramListener, Stop};

use super::connection::Attempt;
use super::ids::{ResetKey, TaggedIds};
use super::session::MIN_SEND_WINDOW_BYTES;
use super::socket::SharedSocket;
use super::tls::TappedServer;
use crate::metrics;
use crate::proxy::Shared;
use crate::proxy::alt_svc::AltSvc;
use crate::proxy::connection::cause_of;
use crate::proxy::http2::{CONNECTION_WINDOW_BYTES, MAX_STREAMS, STREAM_WINDOW_BYTES};

/// Past this many handshakes with addresses that may be forged, every client gets a Retry first.
const MAX_UNPROVEN_HANDSHAKES: usize = 64;
/// First packets that wait for a decision or for their client's turn. Further ones are dropped.
const MAX_WAITING: usize = 4096;
const MAX_WAITING_BYTES: u64 = 16 << 20;
const MAX_WAITING_BYTES_EACH: u64 = 48 << 10;
/// HTTP/3 needs three, and some clients open reserved ones.
const MAX_ONE_WAY_STREAMS: u32 = 8;
/// After a crash, each client with a connection needs a reset.
const MIN_RESET_INTERVAL: Duration = Duration::from_micros(200);
/// Clients tend to give a connection up after 30 s of silence, which is less than the origin may take.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);
/// For the last connections' goodbyes to be sent.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(200);

pub struct Http3 {
    pub listener: DatagramListener,
    /// The port to announce. `None` for the one that each request names.
    pub public_port: Option<u16>,
}

/// Gives each attempt that is let in to `take`, for as long as `tcp` runs.
pub(in crate::proxy) async fn serve_beside(
    tcp: impl Future<Output = io::Result<()>>,
    http3: Option<Http3>,
    shared: &Shared,
    stop: &Stop,
    take: impl Fn(Box<Attempt>),
) -> io::Result<()> {
    let Some(Http3 { listener, public_port }) = http3 else { return tcp.await };
    let endpoint = open(listener, shared, stop)?;
    let address = endpoint.local_addr()?;
    tracing::info!("serving HTTP/3 at {address} in UDP");
    _ = shared.alt_svc.set(AltSvc { public_port });
    let accept = async {
        let unproven = Arc::new(Semaphore::new(MAX_UNPROVEN_HANDSHAKES));
        while let Some(incoming) = endpoint.accept().await {
            let action = sort(incoming, address.port(), shared, &unproven, &take);
            metrics::QUIC_ATTEMPTS.with_label_values(&[action]).inc();
            // In a flood there is always another, and TCP's clients are accepted by this task too.
            tokio::task::consume_budget().await;
        }
        tracing::error!("the UDP socket has failed, so only TCP is served");
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = tcp => outcome,
        outcome = accept => outcome,
    };
    _ = timeout(CLOSE_TIMEOUT, endpoint.wait_idle()).await;
    outcome
}

/// Returns what was done, for the metrics.
fn sort(
    incoming: Incoming,
    port: u16,
    shared: &Shared,
    unproven: &Arc<Semaphore>,
    take: impl Fn(Box<Attempt>),
) -> &'static str {
    let ip = incoming.remote_address().ip().to_canonical();
    let admission = if shared.is_balancer(ip) {
        static WARNED: Once = Once::new();
        WARNED.call_once(|| {
            tracing::warn!("{ip} passes on QUIC, which is refused: it has no PROXY header to name the client")
        });
        incoming.refuse();
        return "refuse";
    } else if incoming.remote_address_validated() {
        match shared.admit_client(ip) {
            Ok(permit) => Either::Left(permit),
            Err(cap) => {
                metrics::count_failure(cause_of(cap));
                incoming.refuse();
                return "refuse";
            }
        }
    } else if shared.draining.is_cancelled() {
        // The client sends it again, and the next process answers.
        incoming.ignore();
        return "ignore";
    } else if let Ok(slot) = Arc::clone(unproven).try_acquire_owned() {
        Either::Right(slot)
    } else {
        // This fails only for an address that is proven.
        _ = incoming.retry();
        return "retry";
    };
    take(Box::new(Attempt { incoming, port, admission }));
    "accept"
}

fn open(listener: DatagramListener, shared: &Shared, stop: &Stop) -> io::Result<Endpoint> {
    let tls = shared.tls.as_ref().ok_or_else(|| io::Error::other("HTTP/3 needs a certificate"))?;
    let mut server = ServerConfig::with_crypto(Arc::new(TappedServer::new(tls)?));
    server.transport_config(Arc::new(transport(shared)?)).max_incoming(MAX_WAITING);
    server.incoming_buffer_size(MAX_WAITING_BYTES_EACH).incoming_buffer_size_total(MAX_WAITING_BYTES);

    let tag = listener.tag;
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
    let mut config = EndpointConfig::new(Arc::new(ResetKey(shared.filter.signer.reset_key())));
    config.cid_generator(move || Box::new(TaggedIds::new(tag, key))).min_reset_interval(MIN_RESET_INTERVAL);
    config.supported_versions(vec![1]);
    let socket = SharedSocket::new(listener, stop.replaced.clone())?;
    Endpoint::new_with_abstract_socket(config, Some(server), Arc::new(socket), Arc::new(TokioRuntime))
}

fn transport(shared: &Shared) -> io::Result<TransportConfig> {
    // The edge has time limits of its own. A request that waits for the origin is kept alive by PINGs.
    let idle_timeout = shared.limits.client_timeout + 2 * KEEP_ALIVE_INTERVAL;
    let mut transport = TransportConfig::default();
    transport.max_idle_timeout(Some(idle_timeout.try_into().map_err(io::Error::other)?));
    transport.keep_alive_interval(Some(KEEP_ALIVE_INTERVAL));
    transport.max_concurrent_bidi_streams(MAX_STREAMS.into()).max_concurrent_uni_streams(MAX_ONE_WAY_STREAMS.into());
    transport.receive_window(CONNECTION_WINDOW_BYTES.into()).stream_receive_window(STREAM_WINDOW_BYTES.into());
    transport.send_window(MIN_SEND_WINDOW_BYTES as u64).datagram_receive_buffer_size(None);
    Ok(transport)
}
