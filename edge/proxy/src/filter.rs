//! What the proxy and the sidecar do with every request: score it, protect the site, log it and report it.

mod context;
mod judge;
mod rule_log;

use std::borrow::Cow;
use std::cell::{RefCell, RefMut};
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, Guard};
use thread_local::ThreadLocal;
use whorl_client::Reporter;
use whorl_networks::Locator;
use whorl_protect::{CertificatesReport, Protection, Report};
use whorl_schemas::{Protocol, Request, Sources, Timestamp};
use whorl_scorer::{Attack, Scorer};

pub(crate) use self::context::RequestContext;
use crate::access_log::Entry;
use crate::inspection::Inspectors;
use crate::site::SiteContext;
use crate::token::Signer;
use crate::{AccessLog, Forwarding, Pages};

const DNS_POLL: Duration = Duration::from_millis(5);
/// With these, a report stays far below what a hub takes.
const MAX_WARNINGS: usize = 20;
const MAX_WARNING_CHARS: usize = 600;

pub struct FilterConfig {
    pub name: String,
    /// Filters with the same one honour each other's passes.
    pub secret: String,
    pub reporter: Option<Reporter>,
    pub locator: Locator,
    pub forwarding: Forwarding,
    /// For requests that belong to no site.
    pub pages: Pages,
}

pub struct Filter {
    scorer: Mutex<Scorer>,
    scorers: ThreadLocal<RefCell<Scorer>>,
    inspectors: Inspectors,
    protection: Mutex<Protection>,
    pub(crate) signer: Signer,
    reporter: Option<Reporter>,
    name: String,
    locator: Locator,
    pub(crate) forwarding: Forwarding,
    default_site: ArcSwap<SiteContext>,
    access_log: OnceLock<AccessLog>,
    /// What the proxy or the sidecar cannot know of some clients.
    front_lacks: Mutex<Sources>,
    warnings: Mutex<Vec<String>>,
    certificates: Mutex<CertificatesReport>,
}

impl Filter {
    pub fn new(scorer: Scorer, protection: Protection, config: FilterConfig) -> io::Result<Self> {
        let FilterConfig { name, secret, reporter, locator, forwarding, pages } = config;
        let signer = Signer::new(&secret);
        Ok(Self {
            inspectors: Inspectors::start(&scorer)?,
            scorer: scorer.into(),
            scorers: ThreadLocal::new(),
            protection: protection.into(),
            signer,
            reporter,
            name,
            locator,
            forwarding,
            default_site: ArcSwap::from_pointee(SiteContext::unnamed(pages.into())),
            access_log: OnceLock::new(),
            front_lacks: Mutex::default(),
            warnings: Mutex::default(),
            certificates: Mutex::default(),
        })
    }

    /// What it has no source for, with some requests or with all. With `ip`, for clients in that address's family.
    pub fn lacking(&self, ip: Option<IpAddr>) -> Sources {
        *lock(&self.front_lacks) | self.locator.databases().lacking(ip)
    }

    pub(crate) fn set_front_lacks(&self, lacking: Sources) {
        *lock(&self.front_lacks) = lacking;
    }

    /// Replaces those of [`FilterConfig::pages`].
    pub fn set_pages(&self, pages: Arc<Pages>) {
        self.default_site.store(Arc::new(SiteContext::unnamed(pages)));
    }

    pub(crate) fn default_site(&self) -> Guard<Arc<SiteContext>> {
        self.default_site.load()
    }

    /// Only the first one is taken.
    pub fn set_access_log(&self, log: AccessLog) {
        _ = self.access_log.set(log);
    }

    /// The request's line, if there is an access log. `protocol` is what the peer speaks, which may be a proxy.
    pub(crate) fn log_entry<'a>(
        &'a self,
        request: &'a Request<'a>,
        protocol: Protocol,
        site: &'a SiteContext,
    ) -> Option<Box<Entry<'a>>> {
        Some(Box::new(Entry::new(self.access_log.get()?, request, protocol, &self.name, site.name.as_deref())))
    }

    /// They go into its reports.
    pub fn set_warnings(&self, warnings: Vec<String>) {
        let shortened = warnings.iter().take(MAX_WARNINGS).map(|it| it.chars().take(MAX_WARNING_CHARS).collect());
        *lock(&self.warnings) = shortened.collect();
    }

    pub fn set_certificates(&self, certificates: CertificatesReport) {
        *lock(&self.certificates) = certificates;
    }

    pub fn protection(&self) -> MutexGuard<'_, Protection> {
        lock(&self.protection)
    }

    /// What protection has seen and done.
    pub fn report(&self) -> Report {
        let mut report = self.protection().report(&self.name, &self.scorer(), Timestamp::now());
        report.secret_id = self.signer.id();
        report.warnings = lock(&self.warnings).clone();
        report.certificates = lock(&self.certificates).clone();
        report
    }

    fn scorer(&self) -> RefMut<'_, Scorer> {
        self.scorers.get_or(|| lock(&self.scorer).clone().into()).borrow_mut()
    }

    /// Every use of the scorer that can read a site's rules goes through this.
    fn scorer_for(&self, site: &SiteContext) -> RefMut<'_, Scorer> {
        let mut scorer = self.scorer();
        scorer.select_site(site.policy.as_deref());
        scorer
    }

    /// Returns at once, unless the agent names a bot that DNS has yet to verify.
    pub(crate) async fn wait_for_dns(&self, request: &Request<'_>, patience: Duration) {
        let mut waited = Duration::ZERO;
        while waited < patience && self.scorer().awaits_dns(request) {
            let began = Instant::now();
            Box::pin(tokio::time::sleep(DNS_POLL)).await;
            waited += began.elapsed();
        }
    }

    /// The attack scores of a request with this start of a body.
    pub(crate) async fn inspect<'a>(
        &self,
        request: &Request<'a>,
        body: Option<&'a [u8]>,
        site: &SiteContext,
    ) -> Attack {
        let with_body = || {
            let mut request = *request;
            request.body = body;
            request
        };
        if let Some(attack) = self.inspect_here(&with_body(), site) {
            return attack;
        }
        let elsewhere = Box::pin(async { self.inspectors.inspect(&with_body(), site.policy.clone()).await });
        elsewhere.await.unwrap_or_else(|| self.scorer_for(site).inspect(&with_body()))
    }

    fn inspect_here(&self, request: &Request<'_>, site: &SiteContext) -> Option<Attack> {
        self.inspectors.try_here(request, || self.scorer_for(site).inspect(request))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}
