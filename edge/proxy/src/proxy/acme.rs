//! Certificates from an ACME authority: which one is ordered next, and what is done with the outcome.
//!
//! It all runs on threads of its own, which may block on the disk, the authority and the hub.

mod authority;
mod challenges;
mod fleet;
mod folder;
mod limits;
mod managed;
mod renewal;
mod worker;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use tokio_util::sync::CancellationToken;
use whorl_client::Board;
use whorl_protect::CertificateReport;
use whorl_schemas::Timestamp;

use self::authority::Authority;
pub use self::challenges::AcmeChallenge;
use self::challenges::Challenges;
use self::fleet::Fleet;
use self::folder::Folder;
use self::limits::Budget;
pub(super) use self::managed::Managed;
use super::certificates::Certificate;

pub(super) const ALPN: &[u8] = b"acme-tls/1";
/// So that a name whose validation hangs does not hold up the others.
const WORKERS: usize = 4;

pub struct AcmeSettings {
    pub directory: String,
    pub email: Option<String>,
    /// With none, each certificate uses the one that last worked, and the other after a failure.
    pub challenge: Option<AcmeChallenge>,
    /// For the account's key, the certificates and the record of attempts, so that a restart changes nothing.
    pub folder: Option<PathBuf>,
    /// One for each hub at which this edge meets its fleet.
    pub boards: Vec<Board>,
}

pub(super) struct Acme {
    pub(super) challenges: Challenges,
    authority: Authority,
    folder: Arc<Folder>,
    fleet: Fleet,
    wanted: ArcSwap<Vec<Arc<Managed>>>,
    budget: OnceLock<Mutex<Budget>>,
    forced_challenge: Option<AcmeChallenge>,
    /// What a certificate that is new to this edge tries first.
    last_working_challenge: Mutex<AcmeChallenge>,
    created: Instant,
    started: Once,
}

/// A new list of wanted certificates in the making.
pub(super) struct Replacement<'a> {
    acme: &'a Acme,
    old: HashMap<Vec<String>, Arc<Managed>>,
    new: Vec<Arc<Managed>>,
}

impl Acme {
    pub(super) fn new(settings: AcmeSettings) -> Self {
        let AcmeSettings { directory, email, challenge, folder, boards } = settings;
        let contact = email.map(|email| format!("mailto:{email}"));
        let folder = Arc::new(Folder::new(folder, directory.clone(), contact.clone()));
        Self {
            challenges: Challenges::default(),
            authority: Authority::new(directory, contact, Arc::clone(&folder)),
            folder,
            fleet: Fleet::new(boards),
            wanted: ArcSwap::default(),
            budget: OnceLock::new(),
            forced_challenge: challenge,
            last_working_challenge: Mutex::new(AcmeChallenge::TlsAlpn01),
            created: Instant::now(),
            started: Once::new(),
        }
    }

    pub(super) fn replace_all(&self) -> Replacement<'_> {
        let old = self.wanted.load().iter().map(|managed| (managed.names.clone(), Arc::clone(managed))).collect();
        Replacement { acme: self, old, new: Vec::new() }
    }

    /// An edge that has no use for ACME has no threads for it.
    pub(super) fn start_if_wanted(self: &Arc<Self>, stop: &CancellationToken) {
        if self.wanted.load().is_empty() {
            return;
        }
        self.started.call_once(|| {
            self.fleet.begin();
            (0..self.fleet.hubs()).for_each(|hub| self.repeat(stop, move |acme| acme.fleet.keep_up(acme, hub)));
            (0..WORKERS).for_each(|_| self.repeat(stop, worker::take_turn));
        });
    }

    /// All but its state and its expiry.
    pub(super) fn report_on(&self, managed: &Managed, now: Timestamp) -> CertificateReport {
        let mut report = managed.report(self.fleet.is_alone(), now);
        let allowed_at = self.budget().allowed_at();
        report.next_order = report.next_order.map(|due| due.max(allowed_at)).filter(|due| *due > now);
        report
    }

    /// `step` says how long to pause after it.
    fn repeat(self: &Arc<Self>, stop: &CancellationToken, step: impl Fn(&Self) -> Duration + Send + 'static) {
        let acme = Arc::clone(self);
        let stop = stop.clone();
        let spawned = thread::Builder::new().name("acme".into()).spawn(move || {
            while !stop.is_cancelled() {
                thread::sleep(step(&acme));
            }
        });
        if let Err(error) = spawned {
            tracing::error!("ACME: cannot start a thread: {error}");
        }
    }

    fn budget(&self) -> MutexGuard<'_, Budget> {
        lock(self.budget.get_or_init(|| Mutex::new(self.folder.read_json(&self.folder.budget_file()))))
    }
}

impl Replacement<'_> {
    pub(super) fn keep(&mut self, names: Vec<String>) -> Arc<Managed> {
        let known = self.old.get(&as_set(&names)).cloned();
        let managed = known.unwrap_or_else(|| Arc::new(Managed::open(&names, Arc::clone(&self.acme.folder))));
        self.new.push(Arc::clone(&managed));
        managed
    }

    /// If a wanted certificate is yet to be got, this returns the stored ones that are no longer wanted, newest first.
    pub(super) fn finish(self) -> Vec<Arc<Certificate>> {
        let mut spares = Vec::new();
        if self.new.iter().any(|managed| managed.certificate().is_none()) {
            let wanted = self.new.iter().map(|managed| self.acme.folder.certificate_file(&managed.names));
            spares = self.acme.folder.certificates_but(&wanted.collect());
        }
        self.acme.wanted.store(Arc::new(self.new));
        spares
    }
}

/// To an authority, the order of names and their repeats mean nothing.
pub(super) fn as_set(names: &[String]) -> Vec<String> {
    let mut set = names.to_vec();
    set.sort();
    set.dedup();
    set
}

fn after(time: Timestamp, pause: Duration) -> Timestamp {
    Timestamp::from_millis(time.as_millis().saturating_add(pause.as_millis().try_into().unwrap_or(u64::MAX)))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
