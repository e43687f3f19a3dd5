//! The rules, switches and models that a hub hands to its edges, their history, and the hub's named tokens.
//! Internal: not a stable API. May depend on `whorl-service` and the crates in `edge/`, but not on the aggregator.
//!
//! All of it is one log of records, in a folder or in a Kafka topic. Of two records that claim one version number the
//! first holds, so hubs that share a topic agree without a leader.

#![forbid(unsafe_code)]

mod addresses;
mod author;
pub mod backup;
mod board;
mod certificates;
mod change;
mod directories;
mod edges;
mod fetch;
mod files;
mod fleet;
mod http;
mod ledger;
mod protection;
mod store;
mod tokens;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;
use whorl_protect::{CertificateReport, Pool};
use whorl_schemas::ProtectMode;
use whorl_service::api::ApiError;
use whorl_service::signing::SigningKey;

pub use crate::addresses::{AddressList, published_lists};
pub use crate::author::UNVERIFIED;
pub use crate::directories::BotDirectory;
pub use crate::edges::EdgeReport;
use crate::edges::Edges;
pub use crate::fetch::fetch;
pub use crate::files::{SharedFiles, copies_in};
pub use crate::ledger::{Correction, Ledger, Policy, Version};
use crate::ledger::{Entry, Record};
pub use crate::protection::{protection_route, show_protection};
pub use crate::store::{Error, Store};
pub use crate::tokens::{Act, NamedToken, Standing, check_name};

/// With its envelope, a record must fit the 1 MB that a stock broker takes.
const MAX_RECORD_BYTES: usize = 900_000;
const READ_BACK: Duration = Duration::from_secs(10);

pub struct Control {
    ledger: watch::Sender<Ledger>,
    store: Store,
    /// Spares this hub's own writers a race that one of them would lose.
    writing: Mutex<()>,
    edges: Edges,
    pub files: SharedFiles,
    pool: std::sync::Mutex<Pool>,
    own_certificate: OnceLock<Box<dyn Fn() -> CertificateReport + Send + Sync>>,
    /// For edges that have no mode of their own.
    protect: Option<ProtectMode>,
    signing_key: Option<SigningKey>,
    stop: CancellationToken,
}

impl Control {
    /// A folder is read at once, and a topic by [`Self::follow`]. `stop` ends the requests that wait for new rules.
    pub fn new(
        store: Store,
        signing_key: Option<SigningKey>,
        protect: Option<ProtectMode>,
        stop: CancellationToken,
    ) -> Result<Arc<Self>, Error> {
        let ledger = watch::Sender::new(store.load()?);
        Ok(Arc::new(Self {
            ledger,
            store,
            writing: Mutex::default(),
            edges: Edges::default(),
            files: SharedFiles::default(),
            pool: Default::default(),
            own_certificate: OnceLock::new(),
            protect,
            signing_key,
            stop,
        }))
    }

    /// Blocks for as long as the hub runs, unless a record is from a newer Whorl.
    pub fn follow(&self) -> Error {
        let error = self.store.follow(&self.ledger);
        // It would miss revocations from here on.
        self.ledger.send_modify(|ledger| ledger.is_whole = false);
        error
    }

    pub async fn caught_up(&self) {
        _ = self.ledger.subscribe().wait_for(|ledger| ledger.is_whole).await;
    }

    /// Never a part of the history.
    pub fn read<T>(&self, read: impl FnOnce(&Ledger) -> T) -> Result<T, ApiError> {
        let ledger = self.ledger.borrow();
        ledger.is_whole.then(|| read(&ledger)).ok_or(ApiError::CatchingUp)
    }

    pub fn edges(&self) -> Vec<EdgeReport> {
        self.edges.reports()
    }

    /// Returns once the entry is stored durably, and the ledger has it.
    async fn record(&self, entry: Entry) -> Result<(), ApiError> {
        let bytes = Record::new(entry).to_json();
        if bytes.len() > MAX_RECORD_BYTES {
            return Err(ApiError::TooLarge(format!("{} bytes are past the limit of {MAX_RECORD_BYTES}", bytes.len())));
        }
        let _turn = self.writing.lock().await;
        let position =
            self.store.append(bytes, &self.ledger).await.map_err(|it| ApiError::Unavailable(it.to_string()))?;
        let mut ledger = self.ledger.subscribe();
        let read_back = tokio::time::timeout(READ_BACK, ledger.wait_for(|ledger| ledger.position > position)).await;
        let cause = "Kafka took the change, but has not handed it back; look at the history before you try again";
        read_back.map(drop).map_err(|_| ApiError::Unavailable(cause.into()))
    }
}
