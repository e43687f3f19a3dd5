//! How the certificates stand, for `/readyz`, the metrics and the hub.

use std::sync::Arc;
use std::time::Duration;

use whorl_protect::{CertificateReport, CertificateState};
use whorl_schemas::Timestamp;

use super::{Certificate, Stock, Store, Supply};

/// A certificate is expiring for the last eighth of its life, or for this long if that is less.
const MAX_NOTICE: Duration = Duration::from_secs(14 * 86_400);

pub struct CertificateStatus {
    /// Whether any site at all has a certificate from a file, or a good one from ACME.
    pub can_serve: bool,
    /// The worst come first. The self-signed one is not among them.
    pub certificates: Vec<CertificateReport>,
}

impl CertificateStatus {
    pub(super) fn of(store: &Store, stock: &Stock, held: &[Option<Arc<Certificate>>], now: Timestamp) -> Self {
        let shelf = store.shelf.load();
        let mut can_serve = stock.wants_self_signed;
        let mut certificates = Vec::with_capacity(held.len());
        for (entry, certificate) in stock.entries.iter().zip(held) {
            let mut report = match &entry.supply {
                Supply::Files(files) => CertificateReport {
                    name: files.certificate.names.first().cloned().unwrap_or_else(|| "no name".into()),
                    other_names: files.certificate.names.len().saturating_sub(1),
                    file: Some(files.paths[0].display().to_string()),
                    trouble: files.trouble.as_deref().and_then(|it| it.lines().next()).map(Into::into),
                    ..CertificateReport::default()
                },
                Supply::Acme(managed) => {
                    can_serve = can_serve || managed.names.iter().any(|name| shelf.has_valid_one_for(name));
                    store.acme.report_on(managed, now)
                }
            };
            report.expires = certificate.as_ref().map(|it| it.not_after);
            report.state = state_of(certificate.as_deref(), report.trouble.is_some(), now);
            // A CDN in front may take an expired file, and taking every edge out of a balancer would mend nothing.
            can_serve |= report.state.is_usable() || report.file.is_some();
            certificates.push(report);
        }
        certificates.sort_by_key(CertificateReport::urgency);
        Self { can_serve, certificates }
    }
}

pub(super) fn state_of(certificate: Option<&Certificate>, has_trouble: bool, now: Timestamp) -> CertificateState {
    match certificate {
        None => CertificateState::Missing,
        Some(it) if it.has_expired(now) => CertificateState::Expired,
        Some(it) if it.not_after.since(now) < MAX_NOTICE.min(it.lifetime() / 8) => CertificateState::Expiring,
        Some(_) if has_trouble => CertificateState::Failing,
        Some(_) => CertificateState::Valid,
    }
}
