//! The reverse proxy, alone or in `up`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use ipnet::IpNet;
use whorl_listen::{Caps, HttpServer, Listener};
use whorl_proxy::{Acme, Certificates, Config, Filter, Limits, Proxy, ProxyListeners, Upstream, redirect_routes};

use crate::access::AccessFlags;
use crate::filter::{FilterFlags, LinkFlags};
use crate::listen::{Listeners, MAX_CONNECTIONS, Role};
use crate::serve::Service;
use crate::{flags, protect};

const USUAL_HTTPS_ADDRESS: &str = "127.0.0.1:8443";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to answer HTTPS [default: 127.0.0.1:8443; nowhere with --listen-http and no certificate]
    #[arg(long, env = "WHORL_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// The origin, such as http://127.0.0.1:3000
    #[arg(long, env = "WHORL_UPSTREAM", value_name = "URL")]
    upstream: Upstream,
    /// Where to answer health checks and metrics [default: 127.0.0.1:8083, or a free port if that is taken]
    #[arg(long, env = "WHORL_STATUS_LISTEN", value_name = "ADDR")]
    status_listen: Option<String>,
    #[command(flatten)]
    access: AccessFlags,
    #[command(flatten)]
    link: LinkFlags,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    proxy: ProxyFlags,
}

#[derive(clap::Args)]
pub(crate) struct ProxyFlags {
    /// Where to proxy plain HTTP, as from a CDN or a load balancer. See --trusted-proxy
    #[arg(long, env = "WHORL_LISTEN_HTTP", value_name = "ADDR")]
    listen_http: Option<String>,
    /// A certificate chain in PEM form, read again when it changes. Repeat it for more names; the first is the default
    #[arg(long, env = "WHORL_CERT", value_name = "FILE", value_delimiter = ',')]
    cert: Vec<PathBuf>,
    /// The key of each --cert, in their order [default: in the certificate's own file]
    #[arg(long, env = "WHORL_KEY", value_name = "FILE", value_delimiter = ',')]
    key: Vec<PathBuf>,
    /// Make up a certificate, which browsers will warn of
    #[arg(long, env = "WHORL_SELF_SIGNED", value_parser = BoolishValueParser::new())]
    #[arg(conflicts_with_all = ["cert", "acme_domain"])]
    self_signed: bool,
    /// Get a certificate for this name by ACME, which accepts the authority's terms. Port 443 must reach the edge
    #[arg(long, env = "WHORL_ACME_DOMAIN", value_name = "NAME", value_delimiter = ',', conflicts_with = "cert")]
    acme_domain: Vec<String>,
    /// The ACME account's contact
    #[arg(long, env = "WHORL_ACME_EMAIL", value_name = "ADDRESS")]
    acme_email: Option<String>,
    /// The ACME authority
    #[arg(long, env = "WHORL_ACME_DIRECTORY", value_name = "URL")]
    #[arg(default_value = "https://acme-v02.api.letsencrypt.org/directory")]
    acme_directory: String,
    /// Where to answer plain HTTP with a redirect to HTTPS
    #[arg(long, env = "WHORL_REDIRECT_LISTEN", value_name = "ADDR")]
    redirect_listen: Option<String>,
    /// Load balancers, whose connections start with a PROXY header
    #[arg(long, env = "WHORL_PROXY_PROTOCOL_FROM", value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    proxy_protocol_from: Vec<IpNet>,
    /// How long a client may be idle, take over its headers, or pause in a body
    #[arg(long, env = "WHORL_CLIENT_TIMEOUT", default_value = "30s", value_name = "DURATION", value_parser = flags::duration)]
    client_timeout: Duration,
    /// How long the origin may be silent
    #[arg(long, env = "WHORL_UPSTREAM_TIMEOUT", default_value = "60s", value_name = "DURATION", value_parser = flags::duration)]
    upstream_timeout: Duration,
    /// How long a stop waits for the requests under way
    #[arg(long, env = "WHORL_DRAIN_TIMEOUT", default_value = "6s", value_name = "DURATION", value_parser = flags::duration)]
    drain_timeout: Duration,
    /// The largest request body
    #[arg(long, env = "WHORL_MAX_BODY", default_value = "100MiB", value_name = "SIZE")]
    max_body: bytesize::ByteSize,
    /// The most connections from clients
    #[arg(long, env = "WHORL_MAX_CONNECTIONS", default_value_t = MAX_CONNECTIONS, value_name = "N")]
    max_connections: usize,
    /// The most from one address, or one /64
    #[arg(long, env = "WHORL_MAX_CONNECTIONS_PER_ADDRESS", default_value_t = 1000, value_name = "N")]
    max_connections_per_address: usize,
    #[command(flatten)]
    http3: crate::http3::Http3Flags,
}

pub(crate) struct EdgeListeners {
    /// That of HTTPS, if it serves that.
    pub(crate) port: u16,
    proxy: ProxyListeners,
    redirect: Option<Listener>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let mut service = Service::new()?;
    let address = args.proxy.main_address(args.listen.as_deref());
    let data = args.link.folder(port_in(address)).ok();
    service.listeners.look_for_predecessor(data.as_deref(), address);
    let status = args.status_listen.map(|it| service.listeners.bind("--status-listen", &it, Role::Side)).transpose()?;
    let listeners = args.proxy.bind(&mut service.listeners, "--listen", args.listen.as_deref())?;
    let status = status.map_or_else(|| service.listeners.bind_usual_or_any("127.0.0.1:8083"), Ok)?;
    let port = listeners.port.to_string();
    let filter = args.link.start(&mut service, &args.filter, &port, false)?;
    let protection = whorl_control::protection_route(protect::view_of(&filter));
    // Nothing may take a connection before all that can fail is done: it might be the predecessor's.
    let proxy = args.proxy.open(&service.listeners, &listeners, args.upstream, filter, || args.link.folder(&port))?;
    service.listen_for_checks(status, protection, &args.access)?;
    args.proxy.start(&mut service, proxy, listeners)?;
    service.run()
}

pub(crate) fn port_in(address: &str) -> &str {
    address.rsplit(':').next().unwrap_or_default()
}

impl ProxyFlags {
    /// The address that names this edge, to a successor and in its data folder. `https` is what the flag gave.
    pub(crate) fn main_address<'a>(&'a self, https: Option<&'a str>) -> &'a str {
        self.https_address(https).or(self.listen_http.as_deref()).unwrap_or(USUAL_HTTPS_ADDRESS)
    }

    fn https_address<'a>(&self, given: Option<&'a str>) -> Option<&'a str> {
        let has_certificate = self.self_signed || !self.cert.is_empty() || !self.acme_domain.is_empty();
        let is_wanted = self.listen_http.is_none() || has_certificate || self.redirect_listen.is_some();
        given.or(is_wanted.then_some(USUAL_HTTPS_ADDRESS))
    }

    pub(crate) fn bind(&self, listeners: &mut Listeners, flag: &str, https: Option<&str>) -> Result<EdgeListeners> {
        let https = self.https_address(https);
        let mut bind = |flag, address: Option<&str>, role| address.map(|it| listeners.bind(flag, it, role)).transpose();
        let redirect = bind("--redirect-listen", self.redirect_listen.as_deref(), Role::Side)?;
        let http_role = if https.is_some() { Role::Side } else { Role::Main };
        let http = bind("--listen-http", self.listen_http.as_deref(), http_role)?;
        let https = bind(flag, https, Role::Main)?;
        let http3 = self.http3.bind(listeners, https.as_ref())?;
        let main = https.as_ref().or(http.as_ref()).context("there is nowhere to listen")?;
        Ok(EdgeListeners { port: main.local_addr()?.port(), proxy: ProxyListeners { https, http, http3 }, redirect })
    }

    pub(crate) fn open(
        &self,
        listeners: &Listeners,
        bound: &EdgeListeners,
        upstream: Upstream,
        filter: Arc<Filter>,
        data: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<Proxy> {
        let limits = self.limits(listeners);
        let certificates = bound.proxy.https.is_some().then(|| self.certificates(data)).transpose()?;
        let proxy_protocol_from = self.proxy_protocol_from.clone();
        Ok(Proxy::new(Config { upstream, certificates, proxy_protocol_from, limits }, filter)?)
    }

    pub(crate) fn start(&self, service: &mut Service, proxy: Proxy, listeners: EdgeListeners) -> Result<()> {
        if let Some(listener) = listeners.redirect {
            let routes = redirect_routes(listeners.port);
            // A balancer sends no PROXY header here, so all its clients have its address.
            let is_direct = self.proxy_protocol_from.is_empty();
            let per_client = if is_direct { self.max_connections_per_address } else { usize::MAX };
            let caps = Caps { per_client, ..service.listeners.caps_for(Role::Side) };
            let idle_timeout = Some(self.client_timeout);
            service
                .spawn_front(self.drain_timeout, |stop| HttpServer { routes, caps, idle_timeout, stop }.run(listener));
        }
        for (scheme, listener) in [("https", &listeners.proxy.https), ("http", &listeners.proxy.http)] {
            if let Some(listener) = listener {
                tracing::info!("serving {} at {scheme}://{}", proxy.upstream(), listener.local_addr()?);
            }
        }
        service.spawn_front(self.drain_timeout, |stop| proxy.run(listeners.proxy, stop));
        Ok(())
    }

    /// Each client's connection may need one to the origin. A fifth of the files is kept for HTTP/2's further streams.
    fn limits(&self, listeners: &Listeners) -> Limits {
        let files = listeners.files_for(Role::Main);
        let max_connections = self.max_connections.min(files * 2 / 5);
        if max_connections < self.max_connections {
            let open_files = listeners.open_files;
            tracing::warn!("a limit of {open_files} open files leaves room for only {max_connections} connections");
        }
        Limits {
            client_timeout: self.client_timeout,
            upstream_timeout: self.upstream_timeout,
            max_body_bytes: self.max_body.as_u64(),
            max_connections,
            max_connections_per_address: self.max_connections_per_address,
            max_extra_origin_connections: (files - 2 * max_connections).min(self.max_connections.max(MAX_CONNECTIONS)),
            max_idle_origin_connections: listeners.files_for(Role::Side),
        }
    }

    fn certificates(&self, data: impl FnOnce() -> Result<PathBuf>) -> Result<Certificates> {
        ensure!(self.key.is_empty() || self.key.len() == self.cert.len(), "give one --key for each --cert, or none");
        Ok(if !self.acme_domain.is_empty() {
            let domains = self.acme_domain.clone();
            let email = self.acme_email.clone();
            Certificates::Acme(Acme {
                domains,
                email,
                directory: self.acme_directory.clone(),
                folder: data()?.join("acme"),
            })
        } else if !self.cert.is_empty() {
            let keys = if self.key.is_empty() { &self.cert } else { &self.key };
            Certificates::Files(self.cert.iter().zip(keys).map(|(chain, key)| [chain.clone(), key.clone()]).collect())
        } else {
            if !self.self_signed {
                tracing::warn!("with no --cert or --acme-domain, the certificate is self-signed");
            }
            Certificates::SelfSigned
        })
    }
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).map_err(|_| "expected an address or a network")
}
