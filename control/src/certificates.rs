//! The hub's certificate among the edges', and all as metrics. A hub shows those, so alerts need no scrape of each edge.

use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{IntGaugeVec, Opts};
use whorl_protect::{CertificateReport, CertificateState, CertificateView, CertificatesView, View};

use crate::Control;

/// In the place of an edge's name.
const HOLDER: &str = "the hub";

impl Control {
    pub fn show_own_certificate(&self, report: impl Fn() -> CertificateReport + Send + Sync + 'static) {
        self.own_certificate.get_or_init(|| Box::new(report));
    }

    pub(crate) fn add_own_certificate(&self, view: &mut CertificatesView) {
        let Some(certificate) = self.own_certificate.get().map(|report| report()) else { return };
        let count = view.counts.entry(certificate.state).or_default();
        *count = count.saturating_add(1);
        // It leads those in its state, so that an alert on several names it.
        let place = view.most_urgent.partition_point(|other| other.certificate.state < certificate.state);
        view.most_urgent.insert(place, CertificateView { certificate, edges: vec![HOLDER.into()] });
    }
}

pub(crate) fn metrics(view: &View) -> Vec<MetricFamily> {
    let options = Opts::new("whorl_certificates", "Certificates by their state. Each edge's are counted.");
    let gauges = IntGaugeVec::new(options, &["state"]).expect("they are constants");
    for state in CertificateState::ALL {
        let count = view.certificates.counts.get(&state).copied().unwrap_or_default();
        gauges.with_label_values(&[state.name()]).set(count.into());
    }
    gauges.collect()
}
