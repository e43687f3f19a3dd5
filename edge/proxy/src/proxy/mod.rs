//! The reverse proxy.
//!
//! One task accepts connections, and deals them out to a worker thread for each core. A connection, its requests and
//! their connections to the origin then stay on that thread, so a request crosses no channel and wakes no other thread.

mod acme;
mod certificates;
mod connection;
mod downstream;
mod failure;
mod fields;
mod forward;
mod handshake;
mod headers;
mod hello;
mod http1;
mod http2;
mod peer;
mod pool;
mod preamble;
mod progress;
mod redirect;
mod relay;
mod request;
mod sender;
mod shares;
mod upload;
mod upstream;
mod wire;
mod worker;

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use whorl_listen::{Acceptor, Caps, Connections, Listener, Stop};

pub use self::acme::Acme;
pub use self::certificates::Certificates;
use self::certificates::Upkeep;
use self::connection::Accepted;
use self::handshake::TlsServer;
pub use self::redirect::redirect_routes;
use self::shares::{Budgets, Share};
use self::upstream::Origin;
pub use self::upstream::Upstream;
use self::worker::Workers;
use crate::{Error, Filter, metrics};

/// How long connections wait for a stored certificate to be read. If there is none, the authority must get through.
const STORED_CERTIFICATE_TIMEOUT: Duration = Duration::from_millis(500);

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
    /// Each client's connection may use one connection to the origin. These are for the further streams of HTTP/2.
    pub max_extra_origin_connections: usize,
    pub max_idle_origin_connections: usize,
}

pub struct Proxy {
    shared: Arc<Shared>,
    workers: Workers,
    upkeep: Upkeep,
}

/// What every connection needs.
struct Shared {
    filter: Arc<Filter>,
    origin: Origin,
    tls: TlsServer,
    connections: Arc<Connections<Share>>,
    budgets: Budgets,
    proxy_protocol_from: Vec<IpNet>,
    limits: Limits,
    draining: CancellationToken,
}

impl Proxy {
    pub fn new(config: Config, filter: Arc<Filter>) -> Result<Self, Error> {
        let Config { upstream, certificates, proxy_protocol_from, limits } = config;
        let (tls, upkeep) = certificates.open()?;
        let caps = Caps { all: limits.max_connections, per_client: limits.max_connections_per_address };
        let shared = Arc::new(Shared {
            filter,
            origin: Origin::new(upstream)?,
            tls,
            connections: Connections::new(caps),
            budgets: Budgets::new(limits),
            proxy_protocol_from,
            limits,
            draining: CancellationToken::new(),
        });
        let workers = Workers::start(&shared).map_err(|error| Error(format!("cannot start a thread: {error}")))?;
        Ok(Self { shared, workers, upkeep })
    }

    pub fn upstream(&self) -> &Upstream {
        &self.shared.origin.upstream
    }

    /// After a stop, it takes no more connections, and returns when the requests under way have ended.
    pub async fn run(self, listener: Listener, stop: Stop) -> io::Result<()> {
        let Self { shared, workers, upkeep } = self;
        tokio::spawn(stop.asked.clone().run_until_cancelled_owned(upkeep.task));
        if let Some(loaded) = upkeep.loaded {
            _ = tokio::time::timeout(STORED_CERTIFICATE_TIMEOUT, loaded.cancelled()).await;
        }
        let tasks = TaskTracker::new();
        let mut acceptor = Acceptor::new(listener, shared.connections.clone(), stop)?;
        while let Some((Either::Left(stream), from)) = acceptor.next(|| metrics::count_failure("accept")).await {
            let connections = &shared.connections;
            let admitted =
                if shared.is_balancer(from) { connections.admit_balancer(from) } else { connections.admit(from) };
            match admitted {
                Ok(permit) => match stream.into_std() {
                    Ok(stream) => workers.take(Accepted { stream, from, permit }, tasks.token()),
                    Err(_) => metrics::count_failure("accept"),
                },
                Err(cap) => metrics::count_failure(connection::cause_of(cap)),
            }
        }
        drop(acceptor);
        shared.draining.cancel();
        tasks.close();
        tasks.wait().await;
        Ok(())
    }
}

impl Shared {
    fn is_balancer(&self, ip: IpAddr) -> bool {
        self.proxy_protocol_from.iter().any(|network| network.contains(&ip))
    }
}
