//! The reverse proxy, alone or in `up`.

use std::net::{IpAddr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use ipnet::IpNet;
use whorl_proxy::{Acme, Certificates, Config, Limits, Proxy, Upstream, redirect_routes};

use crate::access::AccessFlags;
use crate::filter::{FilterFlags, LinkFlags, Started};
use crate::serve::{self, Service};
use crate::{flags, protect};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to answer HTTPS
    #[arg(long, env = "WHORL_LISTEN", default_value = "127.0.0.1:8443", value_name = "ADDR")]
    listen: String,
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
    #[arg(long, env = "WHORL_MAX_CONNECTIONS", default_value_t = 10_000, value_name = "N")]
    max_connections: usize,
    /// The most from one address, or one /64
    #[arg(long, env = "WHORL_MAX_CONNECTIONS_PER_ADDRESS", default_value_t = 1000, value_name = "N")]
    max_connections_per_address: usize,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let listener = serve::bind(&args.listen)?;
    let mut service = Service::new()?;
    let port = listener.local_addr()?.port().to_string();
    let started = args.link.start(&mut service, &args.filter, &port, false)?;
    let protection = whorl_control::protection_route(protect::view_of(&started.filter));
    args.proxy.start(&mut service, listener, args.upstream, started, || args.link.folder(&port))?;
    service.listen_for_checks(
        serve::bind_or_any(args.status_listen.as_deref(), "127.0.0.1:8083")?,
        protection,
        &args.access,
    )?;
    service.run()
}

impl ProxyFlags {
    pub(crate) fn start(
        &self,
        service: &mut Service,
        listener: TcpListener,
        upstream: Upstream,
        started: Started,
        data: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<()> {
        let address = listener.local_addr()?;
        let open_files = rlimit::increase_nofile_limit(u64::MAX)?;
        // Each client may need a connection to the origin too.
        let max_connections = self.max_connections.min((open_files.saturating_sub(128) / 2) as usize);
        if max_connections < self.max_connections {
            tracing::warn!("a limit of {open_files} open files leaves room for only {max_connections} connections");
        }
        let limits = Limits {
            client_timeout: self.client_timeout,
            upstream_timeout: self.upstream_timeout,
            max_body_bytes: self.max_body.as_u64(),
            max_connections,
            max_connections_per_address: self.max_connections_per_address,
        };
        let certificates = self.certificates(data)?;
        let proxy_protocol_from = self.proxy_protocol_from.clone();
        let config = Config { upstream: upstream.clone(), certificates, proxy_protocol_from, limits };
        let proxy = Proxy::new(config, started.filter.clone(), service.draining.clone())?;
        if let Some(plain) = &self.redirect_listen {
            service.listen_bare(serve::bind(plain)?, redirect_routes(address.port()))?;
        }
        let draining = service.draining.clone();
        let drain_timeout = self.drain_timeout;
        service.spawn_front(async move {
            let deadline = async {
                draining.cancelled().await;
                tokio::time::sleep(drain_timeout).await;
            };
            tokio::select! {
                outcome = proxy.run(listener) => outcome?,
                () = deadline => tracing::warn!("cutting off the requests that did not end within {drain_timeout:?}"),
            }
            started.send_last_events().await;
            Ok(())
        });
        tracing::info!("serving {upstream} at https://{address}");
        Ok(())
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
