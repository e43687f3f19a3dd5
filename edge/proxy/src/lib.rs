//! Enforces verdicts: as a reverse proxy, or as a sidecar that another proxy asks. Internal: not a stable API.
//! Depends on `whorl-schemas`, `whorl-listen` and other crates in `edge/`.

#![forbid(unsafe_code)]

mod arrival;
mod beacon;
mod challenge;
mod challenge_pages;
mod cookies;
mod filter;
mod forwarding;
mod inspection;
mod metrics;
mod pages;
mod proof;
mod proxy;
mod rule_replies;
mod sidecar;
mod token;
mod upstream_headers;

pub use filter::{Filter, FilterConfig};
pub use forwarding::Forwarding;
pub use proxy::{Acme, Certificates, Config, Limits, Proxy, ProxyListeners, Upstream, redirect_routes};
pub use sidecar::sidecar_routes;

/// Why an edge cannot start. The fault is in its settings.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
