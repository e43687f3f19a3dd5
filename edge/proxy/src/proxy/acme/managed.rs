//! One set of names: its certificate, and the record of orders for it. Each change goes to disk at once.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use whorl_protect::CertificateReport;
use whorl_schemas::Timestamp;

use super::folder::{Folder, Issued};
use super::limits::Attempts;
use super::renewal::Renewal;
use super::{Certificate, as_set, lock};

pub(crate) struct Managed {
    /// Sorted, and not empty.
    pub(crate) names: Vec<String>,
    /// The same on every edge.
    pub(super) id: String,
    /// A worker has it.
    pub(super) is_taken: AtomicBool,
    /// A visitor has found it missing or expired since the last order.
    pub(super) is_awaited: AtomicBool,
    /// The first of the names as they were given.
    title: String,
    folder: Arc<Folder>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) issued: Option<Issued>,
    pub(super) record: Record,
    /// Another edge is about to order it.
    pub(super) left_until: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub(super) attempts: Attempts,
    pub(super) renewal: Renewal,
    /// The start of the certificate that `renewal` is about.
    about: Timestamp,
}

/// Of two copies, the greater holds: the start of the certificate, and then the last change to the attempts.
pub(super) type Version = (Timestamp, Timestamp);

impl Managed {
    /// Earlier releases named a certificate's file after the names in the order in which they were given.
    pub(super) fn open(given: &[String], folder: Arc<Folder>) -> Self {
        let names = as_set(given);
        let earlier = (given != names).then(|| folder.read_certificate(&folder.certificate_file(given))).flatten();
        let managed = Self {
            id: folder.id_of(&names),
            title: given.first().cloned().unwrap_or_default(),
            names,
            is_taken: AtomicBool::new(false),
            is_awaited: AtomicBool::new(false),
            folder,
            state: Mutex::new(State { issued: earlier, ..State::default() }),
        };
        managed.read_again();
        managed
    }

    pub(crate) fn certificate(&self) -> Option<Arc<Certificate>> {
        self.state().certificate().cloned()
    }

    pub(crate) fn note_visitor(&self) {
        self.is_awaited.store(true, Relaxed);
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// A predecessor may have written after this process started.
    pub(super) fn read_again(&self) {
        let mut state = self.state();
        let stored = self.folder.read_certificate(&self.folder.certificate_file(&self.names));
        if let Some(stored) = stored.filter(|stored| stored.certificate.not_before > state.version().0) {
            state.issued = Some(stored);
        }
        let record: Record = self.folder.read_json(&self.folder.record_file(&self.names));
        // What could not be written is newer than what is on disk.
        if (record.attempts.changed, record.renewal.ask_at)
            > (state.record.attempts.changed, state.record.renewal.ask_at)
        {
            state.record = record;
        }
        if state.record.about != state.version().0 {
            state.record.about = state.version().0;
            state.record.renewal = Renewal::default();
        }
    }

    /// The change holds in memory even if it cannot be written.
    pub(super) fn change(&self, change: impl FnOnce(&mut Record)) -> Result<(), String> {
        let mut state = self.state();
        change(&mut state.record);
        self.folder.write_json(&self.folder.record_file(&self.names), &state.record)
    }

    /// The certificate is written first: a record of success with no certificate would lead to another order.
    pub(super) fn install(&self, issued: Issued, is_adopted: bool, change: impl FnOnce(&mut Attempts)) {
        let mut state = self.state();
        _ = self.folder.write(&self.folder.certificate_file(&self.names), issued.pem.as_bytes());
        state.record.about = issued.certificate.not_before;
        state.record.renewal = Renewal::new(is_adopted);
        state.issued = Some(issued);
        change(&mut state.record.attempts);
        _ = self.folder.write_json(&self.folder.record_file(&self.names), &state.record);
    }

    pub(super) fn order_due_at(&self, state: &State, is_alone: bool) -> Timestamp {
        state.renewal_due_at(is_alone).max(state.record.attempts.allowed_at(self.is_awaited.load(Relaxed)))
    }

    pub(super) fn report(&self, is_alone: bool, now: Timestamp) -> CertificateReport {
        let state = self.state();
        let attempts = &state.record.attempts;
        CertificateReport {
            name: self.title.clone(),
            other_names: self.names.len() - 1,
            trouble: attempts.trouble.clone(),
            failures: attempts.errors,
            next_order: Some(self.order_due_at(&state, is_alone).max(now)).filter(|_| !self.is_taken.load(Relaxed)),
            ..CertificateReport::default()
        }
    }
}

impl State {
    pub(super) fn certificate(&self) -> Option<&Arc<Certificate>> {
        self.issued.as_ref().map(|issued| &issued.certificate)
    }

    pub(super) fn version(&self) -> Version {
        (self.certificate().map(|it| it.not_before).unwrap_or_default(), self.record.attempts.changed)
    }

    fn renewal_due_at(&self, is_alone: bool) -> Timestamp {
        self.certificate().map(|certificate| self.record.renewal.due_at(certificate, is_alone)).unwrap_or_default()
    }
}
