//! The metric of when certificates expire, which an edge and a hub in one process share.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use prometheus::{IntGaugeVec, register_int_gauge_vec};
use whorl_protect::CertificateReport;

static EXPIRY: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let help = "When each certificate expires, by its first name. 0 if it has not been issued yet.";
    register_int_gauge_vec!("whorl_edge_certificate_expiry_timestamp_seconds", help, &["name"])
        .expect("it is made once")
});

/// By [`Holder`].
static HELD: Mutex<[Expiries; 2]> = Mutex::new([Expiries::new(), Expiries::new()]);

/// In seconds, by name.
type Expiries = BTreeMap<String, u64>;

#[derive(Clone, Copy)]
pub(crate) enum Holder {
    Edge,
    Hub,
}

/// Of several with one name, the first to expire is shown.
pub(crate) fn show(holder: Holder, certificates: &[CertificateReport]) {
    let mut expiries = Expiries::new();
    for certificate in certificates {
        let seconds = certificate.expires.unwrap_or_default().as_millis() / 1000;
        expiries.entry(certificate.name.clone()).and_modify(|it| *it = seconds.min(*it)).or_insert(seconds);
    }
    let mut held = HELD.lock().unwrap_or_else(PoisonError::into_inner);
    let before = std::mem::replace(&mut held[holder as usize], expiries);
    let now = &held[holder as usize];
    for name in before.keys().chain(now.keys()).filter(|name| before.get(*name) != now.get(*name)) {
        match held.iter().filter_map(|expiries| expiries.get(name)).min() {
            Some(seconds) => EXPIRY.with_label_values(&[name]).set(seconds.cast_signed()),
            None => _ = EXPIRY.remove_label_values(&[name]),
        }
    }
}
