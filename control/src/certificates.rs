//! The edges' certificates as metrics. A hub shows them too, so alerts need no scrape of each edge.

use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{IntGaugeVec, Opts};
use whorl_protect::{CertificateState, View};

pub(crate) fn metrics(view: &View) -> Vec<MetricFamily> {
    let options = Opts::new("whorl_certificates", "Certificates by their state. Each edge's are counted.");
    let gauges = IntGaugeVec::new(options, &["state"]).expect("they are constants");
    for state in CertificateState::ALL {
        let count = view.certificates.counts.get(&state).copied().unwrap_or_default();
        gauges.with_label_values(&[state.name()]).set(count.into());
    }
    gauges.collect()
}
