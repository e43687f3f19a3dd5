//! Where HTTP requests go, and how they are made.

use std::time::Duration;

use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use url::{Host, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For a whole exchange with a hub, on top of any time that it was asked to wait.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);

/// With and without its credentials. People paste a route's address as often as the hub's, so both are taken.
pub(crate) fn base_of(url: &str) -> Option<(String, String)> {
    let mut url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let cut = |url: &Url| {
        let url = url.as_str().trim_end_matches('/');
        url.trim_end_matches("/v1/events").trim_end_matches("/v1/snapshots/latest").to_owned()
    };
    let base = cut(&url);
    url.set_username("").and_then(|()| url.set_password(None)).ok()?;
    Some((base, cut(&url)))
}

pub(crate) fn hub_agent(url: &str, roots: RootCerts) -> Agent {
    // A followed redirect would turn a POST into a GET, and its 200 into a false receipt.
    config(url, roots, TIMEOUT).http_status_as_error(false).max_redirects(0).build().into()
}

/// For a URL that is not a hub's.
pub fn web_agent(url: &str, timeout: Duration) -> Agent {
    config(url, RootCerts::PlatformVerifier, timeout).build().into()
}

fn config(url: &str, roots: RootCerts, timeout: Duration) -> ConfigBuilder<AgentScope> {
    let is_local = Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    });
    Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(roots).build())
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(timeout))
        .user_agent(concat!("whorl/", env!("CARGO_PKG_VERSION")))
}
