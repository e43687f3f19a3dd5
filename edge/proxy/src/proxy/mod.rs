//! The reverse proxy.

mod acme;
mod admission;
mod bodies;
mod certificates;
mod connection;
mod failure;
mod floods;
mod forward;
mod framing;
mod headers;
mod peer;
mod preamble;
mod redirect;
mod tap;
mod upstream;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;
use std::{io, net};

use ipnet::IpNet;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::acme::Acme;
use self::admission::Admission;
pub use self::certificates::Certificates;
use self::certificates::Upkeep;
pub use self::redirect::redirect_routes;
use self::upstream::Origin;
pub use self::upstream::Upstream;
use crate::{Error, Filter, metrics};

pub struct Config {
    pub upstream: Upstream,
    pub certificates: Certificates,
    /// Connections from these must start with a PROXY header. From no other is one taken.
    pub proxy_protocol_from: Vec<IpNet>,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub client_timeout: Duration,
    pub upstream_timeout: Duration,
    pub max_body_bytes: u64,
    pub max_connections: usize,
    pub max_connections_per_address: usize,
}

pub struct Proxy {
    shared: Arc<Shared>,
    upkeep: Upkeep,
}

/// What every connection needs.
struct Shared {
    filter: Arc<Filter>,
    origin: Origin,
    tls: TlsAcceptor,
    admission: Arc<Admission>,
    proxy_protocol_from: Vec<IpNet>,
    limits: Limits,
    /// Of all bodies that wait to be inspected.
    held_bytes: AtomicUsize,
    tasks: TaskTracker,
    stop: CancellationToken,
}

impl Proxy {
    pub fn new(config: Config, filter: Arc<Filter>, stop: CancellationToken) -> Result<Self, Error> {
        let Config { upstream, certificates, proxy_protocol_from, limits } = config;
        let (tls, upkeep) = certificates.open()?;
        let shared = Shared {
            filter,
            origin: Origin::new(upstream)?,
            tls,
            admission: Admission::new(limits),
            proxy_protocol_from,
            limits,
            held_bytes: AtomicUsize::new(0),
            tasks: TaskTracker::new(),
            stop,
        };
        Ok(Self { shared: Arc::new(shared), upkeep })
    }

    /// After a stop, it takes no more connections, and returns when the requests under way have ended.
    pub async fn run(self, listener: net::TcpListener) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        let shared = self.shared;
        tokio::spawn(shared.stop.clone().run_until_cancelled_owned(self.upkeep));
        while let Some(accepted) = shared.stop.run_until_cancelled(listener.accept()).await {
            match accepted {
                Ok((stream, from)) => match shared.admission.enter() {
                    Some(permit) => {
                        drop(shared.tasks.spawn(connection::serve(shared.clone(), stream, from.ip(), permit)))
                    }
                    None => metrics::count_failure("too_many_connections"),
                },
                Err(error) => {
                    metrics::count_failure("accept");
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(listener);
        shared.tasks.close();
        shared.tasks.wait().await;
        Ok(())
    }
}
