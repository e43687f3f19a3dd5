//! The reverse proxy.
//!
//! One task accepts connections, and deals them out to a worker thread for each core. A connection, its requests and
//! their connections to the origin then stay on that thread, so a request crosses no channel and wakes no other thread.

pub(crate) mod acme;
mod alt_svc;
mod balancer;
pub(crate) mod certificates;
mod connection;
mod downstream;
mod failure;
mod fields;
mod forward;
pub(crate) mod fuzz;
mod handshake;
mod headers;
mod health;
mod hello;
mod hosts;
mod http1;
mod http2;
mod http3;
mod logged;
mod origin;
mod own_reply;
mod peer;
mod pool;
mod preamble;
mod redirect;
mod relay;
mod request;
mod shares;
mod sites;
mod upload;
mod upstream;
mod wire;
mod worker;

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hyper::Response;
use ipnet::IpNet;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use whorl_listen::{Acceptor, Caps, Connections, Listener, OverCap, Permit, Stop};
use whorl_schemas::{Request, Sources};

pub use self::balancer::MAX_UPSTREAMS;
pub use self::certificates::Certificates;
use self::connection::Accepted;
use self::handshake::TlsServer;
pub use self::hosts::HostPattern;
pub use self::http3::Http3;
pub use self::redirect::redirect_routes;
use self::shares::{Budgets, Share};
pub use self::sites::{SiteConfig, SiteTable, Sites};
pub use self::upstream::Upstream;
use self::worker::Workers;
use crate::{Error, Filter, metrics};

pub struct Config {
    pub sites: SiteTable,
    /// `None` if it serves only plain HTTP.
    pub certificates: Option<Certificates>,
    /// Connections from these must start with a PROXY header. From no other is one taken.
    pub proxy_protocol_from: Vec<IpNet>,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub client_timeout: Duration,
    pub max_connections: usize,
    pub max_connections_per_address: usize,
    /// Each client's connection may use one connection to the origin. These are for the further streams of HTTP/2.
    pub max_extra_origin_connections: usize,
    pub max_idle_origin_connections: usize,
}

pub struct ProxyListeners {
    pub https: Option<Listener>,
    pub http: Option<Listener>,
    pub http3: Option<Http3>,
}

pub struct Proxy {
    shared: Arc<Shared>,
    workers: Workers,
}

/// What every connection needs.
struct Shared {
    filter: Arc<Filter>,
    sites: SiteTable,
    tls: Option<Arc<TlsServer>>,
    certificates: Option<Certificates>,
    /// Of a client that connects by itself.
    lacking: Sources,
    connections: Arc<Connections<Share>>,
    budgets: Budgets,
    proxy_protocol_from: Vec<IpNet>,
    limits: Limits,
    draining: CancellationToken,
    /// Set once HTTP/3 is served.
    alt_svc: std::sync::OnceLock<alt_svc::AltSvc>,
}

impl Proxy {
    pub fn new(config: Config, filter: Arc<Filter>) -> Result<Self, Error> {
        let Config { sites, certificates, proxy_protocol_from, limits } = config;
        let tls = certificates.as_ref().map(Certificates::tls_server).transpose()?;
        let forwarding = &filter.forwarding;
        // On an edge that also serves HTTPS, plain HTTP must be no way past the rules on fingerprints.
        let lacking = if tls.is_some() { Sources::NONE } else { forwarding.lacking_without_tls() };
        filter.set_front_lacks(if forwarding.trusted.0.is_empty() { lacking } else { forwarding.lacking() });
        let caps = Caps { all: limits.max_connections, per_client: limits.max_connections_per_address };
        let shared = Arc::new(Shared {
            filter,
            sites,
            tls: tls.map(Arc::new),
            certificates,
            lacking,
            connections: Connections::new(caps),
            budgets: Budgets::new(limits),
            proxy_protocol_from,
            limits,
            draining: CancellationToken::new(),
            alt_svc: Default::default(),
        });
        let workers = Workers::start(&shared).map_err(|error| Error(format!("cannot start a thread: {error}")))?;
        Ok(Self { shared, workers })
    }

    pub fn certificates(&self) -> Option<Certificates> {
        self.shared.certificates.clone()
    }

    /// After a stop, it takes no more connections, and returns when the requests under way have ended.
    pub async fn run(self, listeners: ProxyListeners, stop: Stop) -> io::Result<()> {
        if let Some(certificates) = &self.shared.certificates {
            certificates.start(stop.asked.clone())?;
        }
        let Self { shared, workers } = self;
        let tasks = TaskTracker::new();
        let accept = async |listener: Option<Listener>, tls: Option<Arc<TlsServer>>| {
            let Some(listener) = listener else { return io::Result::Ok(()) };
            let mut acceptor = Acceptor::new(listener, shared.connections.clone(), stop.clone())?;
            while let Some((Either::Left(stream), from)) = acceptor.next(|| metrics::count_failure("accept")).await {
                let admitted = if shared.is_balancer(from) {
                    shared.connections.admit_balancer(from)
                } else {
                    shared.admit_client(from)
                };
                match (admitted, stream.into_std()) {
                    (Ok(permit), Ok(stream)) => {
                        workers.take(Either::Left(Accepted { stream, from, permit, tls: tls.clone() }), tasks.token());
                    }
                    (Err(cap), _) => metrics::count_failure(connection::cause_of(cap)),
                    (_, Err(_)) => metrics::count_failure("accept"),
                }
            }
            Ok(())
        };
        let tcp = async {
            tokio::try_join!(accept(listeners.https, shared.tls.clone()), accept(listeners.http, None))?;
            shared.draining.cancel();
            tasks.close();
            tasks.wait().await;
            Ok(())
        };
        let take = |attempt| workers.take(Either::Right(attempt), tasks.token());
        http3::serve_beside(tcp, listeners.http3, &shared, &stop, take).await
    }
}

impl Shared {
    fn answer_validation(&self, request: &Request<'_>) -> Option<Response<Bytes>> {
        self.certificates.as_ref()?.answer_validation(request.path?)
    }

    fn is_balancer(&self, ip: IpAddr) -> bool {
        self.proxy_protocol_from.iter().any(|network| network.contains(&ip))
    }

    fn is_trusted(&self, ip: IpAddr) -> bool {
        self.filter.forwarding.trusted.contains(ip)
    }

    /// A trusted proxy is many clients, so the cap on one address does not hold for it.
    fn admit_client(&self, ip: IpAddr) -> Result<Permit<Share>, OverCap> {
        if self.is_trusted(ip) { self.connections.admit_balancer(ip) } else { self.connections.admit(ip) }
    }
}
