//! An edge's counters, in the process's Prometheus registry.

use std::sync::LazyLock;

use prometheus::{IntCounter, IntCounterVec, IntGauge, register_int_counter_vec, register_int_gauge};
use whorl_scorer::Action;

type ByLabel = LazyLock<IntCounterVec>;

static REQUESTS: ByLabel = LazyLock::new(|| by("whorl_edge_requests_total", "Requests, by what was done.", "action"));
static ALLOWED: LazyLock<IntCounter> = LazyLock::new(|| REQUESTS.with_label_values(&[Action::Allow.name()]));
pub(crate) static RULES: ByLabel =
    LazyLock::new(|| by("whorl_edge_rule_hits_total", "Requests that each rule decided.", "rule"));
pub(crate) static FAILURES: ByLabel = LazyLock::new(|| {
    by("whorl_edge_failures_total", "Requests and connections that ended in an error, by its cause.", "cause")
});
pub(crate) static FLOODS: ByLabel =
    LazyLock::new(|| by("whorl_edge_http2_floods_total", "HTTP/2 connections that were sent away.", "cause"));
pub(crate) static HTTP3_FLOODS: ByLabel =
    LazyLock::new(|| by("whorl_edge_http3_floods_total", "HTTP/3 connections that were sent away.", "cause"));
pub(crate) static QUIC_ATTEMPTS: ByLabel =
    LazyLock::new(|| by("whorl_edge_quic_attempts_total", "First packets of QUIC, by what was done.", "action"));
static CONNECTIONS: LazyLock<IntGauge> = LazyLock::new(|| {
    register_int_gauge!("whorl_edge_connections", "Open connections from clients.").expect("it is made once")
});

/// Counts a client's connection until it is dropped.
pub(crate) struct OpenConnection(());

impl OpenConnection {
    pub(crate) fn count() -> Self {
        CONNECTIONS.inc();
        Self(())
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        CONNECTIONS.dec();
    }
}

fn by(name: &str, help: &str, label: &str) -> IntCounterVec {
    register_int_counter_vec!(name, help, &[label]).expect("each is made once")
}

pub(crate) fn count_request(action: &str) {
    if action == Action::Allow.name() { ALLOWED.inc() } else { REQUESTS.with_label_values(&[action]).inc() }
}

pub(crate) fn count_failure(cause: &str) {
    FAILURES.with_label_values(&[cause]).inc();
}
