//! Enforces verdicts: as a reverse proxy, or as a sidecar that another proxy asks. Internal: not a stable API.
//! Depends on `whorl-schemas`, `whorl-listen` and other crates in `edge/`.

#![forbid(unsafe_code)]

mod access_log;
mod arrival;
mod beacon;
mod challenge;
mod challenge_pages;
mod cookies;
mod filter;
mod forwarding;
#[doc(hidden)]
pub mod fuzz;
mod inspection;
mod metrics;
mod pages;
mod proof;
mod proxy;
mod rule_replies;
mod sidecar;
mod site;
mod token;
mod upstream_headers;

pub use access_log::{AccessLog, AccessLogConfig, AccessLogFormat};
pub use filter::{Filter, FilterConfig};
pub use forwarding::Forwarding;
pub use pages::{Pages, PagesConfig};
pub use proxy::acme::{AcmeChallenge, AcmeSettings};
pub use proxy::certificates::{
    CertificateSource, CertificateStatus, KeyPair, PreparedCertificates, SiteCertificate, WantedCertificates,
    read_key_pair,
};
pub use proxy::{
    Certificates, Config, HostPattern, Http3, Limits, MAX_UPSTREAMS, Proxy, ProxyListeners, SiteConfig, SiteTable,
    Sites, Upstream, redirect_routes,
};
pub use sidecar::sidecar_routes;
pub use site::SiteContext;

/// Why an edge cannot start. The fault is in its settings.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
