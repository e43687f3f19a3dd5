//! An edge's certificates: their flags, and their part in `/readyz`, the metrics and the report to the hub.

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use prometheus::{IntGaugeVec, register_int_gauge_vec};
use whorl_client::{Board, Hub};
use whorl_protect::{CertificateReport, CertificateState, CertificatesReport};
use whorl_proxy::{
    AcmeChallenge, AcmeSettings, CertificateStatus, Certificates, Filter, PreparedCertificates, SiteCertificate,
    WantedCertificates,
};
use whorl_service::health::Health;

use crate::warnings::Told;

const PART: &str = "certificates";
/// Whoever reads the hub's board can try secrets against it at leisure.
const MIN_SECRET_CHARS: usize = 20;

static EXPIRY: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let help = "When each certificate expires, by its first name. 0 if it has not been issued yet.";
    register_int_gauge_vec!("whorl_edge_certificate_expiry_timestamp_seconds", help, &["name"])
        .expect("it is made once")
});

#[derive(Clone, clap::Args)]
pub(crate) struct CertificateFlags {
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
    /// Get a certificate for this name by ACME, which accepts the authority's terms. Port 443 or 80 must reach the edge
    #[arg(long, env = "WHORL_ACME_DOMAIN", value_name = "NAME", value_delimiter = ',', conflicts_with = "cert")]
    acme_domain: Vec<String>,
    /// The ACME account's contact
    #[arg(long, env = "WHORL_ACME_EMAIL", value_name = "ADDRESS")]
    acme_email: Option<String>,
    /// The ACME authority
    #[arg(long, env = "WHORL_ACME_DIRECTORY", value_name = "URL")]
    #[arg(default_value = "https://acme-v02.api.letsencrypt.org/directory")]
    acme_directory: String,
    /// How the authority checks a name. `auto` uses the one that last worked, and the other after a failure
    #[arg(long, env = "WHORL_ACME_CHALLENGE", value_name = "TYPE", default_value = "auto", ignore_case = true)]
    acme_challenge: Challenge,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Challenge {
    Auto,
    #[value(name = "tls-alpn-01")]
    TlsAlpn01,
    #[value(name = "http-01")]
    Http01,
}

/// Where an edge keeps and shares what it gets by ACME.
pub(crate) struct Keeping<'a> {
    /// An error counts only if ACME is used.
    pub(crate) data: Result<PathBuf>,
    pub(crate) hub: Option<Hub>,
    /// Only one that the operator gave, since no other edge has one that this edge made.
    pub(crate) secret: Option<&'a str>,
}

impl CertificateFlags {
    pub(crate) fn names_any(&self) -> bool {
        self.self_signed || !self.cert.is_empty() || !self.acme_domain.is_empty()
    }

    /// Reads and checks the files of these flags and of the sites. It changes nothing, and needs no network.
    pub(crate) fn prepare(&self, sites: Vec<SiteCertificate>) -> Result<PreparedCertificates> {
        ensure!(self.key.is_empty() || self.key.len() == self.cert.len(), "give one --key for each --cert, or none");
        let keys = if self.key.is_empty() { &self.cert } else { &self.key };
        let files = self.cert.iter().zip(keys).map(|(chain, key)| [chain.clone(), key.clone()]).collect();
        let has_any = self.names_any() || sites.iter().any(|site| site.source.is_some());
        let mut prepared = WantedCertificates { files, acme_names: self.acme_domain.clone(), sites }.prepare()?;
        if !has_any {
            prepared.warnings.push("with no --cert or --acme-domain, the certificate is self-signed".into());
        }
        let is_https = url::Url::parse(&self.acme_directory).is_ok_and(|url| url.scheme() == "https");
        ensure!(is_https || !prepared.uses_acme(), "--acme-directory: expected a URL that starts with https://");
        Ok(prepared)
    }

    /// The store, with `prepared` in it. Nothing is ordered until the proxy runs.
    pub(crate) fn open(
        &self,
        prepared: PreparedCertificates,
        keeping: Keeping<'_>,
        health: &Health,
        filter: &Arc<Filter>,
    ) -> Result<Certificates> {
        let fleet = keeping.hub.zip(keeping.secret);
        let folder = match keeping.data {
            Ok(data) => Some(data.join("acme")),
            Err(error) if prepared.uses_acme() => return Err(error),
            Err(_) => None,
        };
        if let Some(folder) = folder.as_ref().filter(|_| prepared.uses_acme()) {
            let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
            created.with_context(|| folder.display().to_string())?;
            if fleet.as_ref().is_some_and(|(_, secret)| secret.chars().count() < MIN_SECRET_CHARS) {
                tracing::warn!(
                    "--challenge-secret seals private keys, so give it {MIN_SECRET_CHARS} random characters"
                );
            }
        }
        let settings = AcmeSettings {
            directory: self.acme_directory.clone(),
            email: self.acme_email.clone(),
            challenge: match self.acme_challenge {
                Challenge::Auto => None,
                Challenge::TlsAlpn01 => Some(AcmeChallenge::TlsAlpn01),
                Challenge::Http01 => Some(AcmeChallenge::Http01),
            },
            folder,
            boards: fleet.map(|(hub, secret)| Board::at_each(&hub, secret)).unwrap_or_default(),
        };
        let watch = Mutex::new(Watch {
            health: health.clone(),
            filter: Arc::clone(filter),
            expiries: BTreeMap::new(),
            told: Told::default(),
        });
        let show = move |status| watch.lock().unwrap_or_else(PoisonError::into_inner).show(status);
        let certificates = Certificates::new(settings, show);
        prepared.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        certificates.commit(prepared);
        Ok(certificates)
    }
}

struct Watch {
    health: Health,
    filter: Arc<Filter>,
    /// As the metric has them.
    expiries: BTreeMap<String, u64>,
    told: Told,
}

impl Watch {
    fn show(&mut self, status: CertificateStatus) {
        self.show_health(&status);
        self.show_expiries(&status.certificates);
        // ACME and the files log their own failures.
        let is_running_out =
            |it: &&CertificateReport| matches!(it.state, CertificateState::Expiring | CertificateState::Expired);
        let warning =
            |it: &CertificateReport| CertificateReport { trouble: None, next_order: None, ..it.clone() }.to_string();
        let warnings = status.certificates.iter().filter(is_running_out).map(warning).collect();
        self.told.new_in(warnings).iter().for_each(|warning| tracing::warn!("{warning}"));
        self.filter.set_certificates(CertificatesReport::of(status.certificates));
    }

    /// One site's trouble is no reason for a balancer to take the edge away from the other sites.
    fn show_health(&self, status: &CertificateStatus) {
        let mut unsound = status.certificates.iter().filter(|it| it.state != CertificateState::Valid);
        let Some(worst) = unsound.next() else { return self.health.set_ready(PART) };
        let why = match unsound.count() {
            0 => worst.to_string(),
            more => format!("{worst} (and {more} more)"),
        };
        if status.can_serve { self.health.set_degraded(PART, why) } else { self.health.set_unready(PART, why) }
    }

    fn show_expiries(&mut self, certificates: &[CertificateReport]) {
        let mut expiries = BTreeMap::<String, u64>::new();
        for certificate in certificates {
            let seconds = certificate.expires.unwrap_or_default().as_millis() / 1000;
            expiries.entry(certificate.name.clone()).and_modify(|it| *it = seconds.min(*it)).or_insert(seconds);
        }
        for name in self.expiries.keys().filter(|name| !expiries.contains_key(*name)) {
            _ = EXPIRY.remove_label_values(&[name]);
        }
        for (name, seconds) in expiries.iter().filter(|(name, seconds)| self.expiries.get(*name) != Some(seconds)) {
            EXPIRY.with_label_values(&[name]).set(seconds.cast_signed());
        }
        self.expiries = expiries;
    }
}
