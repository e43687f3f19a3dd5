//! All that a scorer works from: the operator's own files, and the hub's policy bundle after them.

use std::sync::{Arc, Mutex, PoisonError};

use arc_swap::ArcSwap;
use whorl_rules::Rules;
use whorl_schemas::ProtectMode;
use whorl_snapshot::Snapshot;

use crate::Error;
use crate::bots::Bots;
use crate::bundle::Compiled;
use crate::model::{Model, Shadow};

/// What the operator's files hold, or the built-in parts in their place.
#[derive(Clone)]
pub(crate) struct Own {
    pub(crate) rules: Arc<Rules>,
    pub(crate) model: Arc<Model>,
    pub(crate) is_model_chosen: bool,
    pub(crate) shadows: Vec<Arc<Shadow>>,
    pub(crate) attack_model: Arc<whorl_attack::Model>,
    pub(crate) bots: Arc<Bots>,
    /// From a file. A folder has a reader of its own.
    pub(crate) snapshot: Option<Arc<Snapshot>>,
    /// Why the newest version of a file is not in use.
    pub(crate) refusals: Vec<Error>,
}

pub(crate) struct Setup {
    pub(crate) own: Own,
    hub: Option<Arc<Compiled>>,
    pub(crate) rules: Rules,
    pub(crate) model: Arc<Model>,
    pub(crate) shadows: Vec<Arc<Shadow>>,
    pub(crate) bots: Bots,
    pub(crate) observe_only: bool,
    pub(crate) protect: Option<ProtectMode>,
    /// Files and bundles change on threads of their own, and neither may undo the other.
    changing: Arc<Mutex<()>>,
}

impl Setup {
    pub(crate) fn new(own: Own) -> Self {
        Self::joined(own, None, Arc::default())
    }

    fn joined(own: Own, hub: Option<Arc<Compiled>>, changing: Arc<Mutex<()>>) -> Self {
        let from_hub = hub.as_deref();
        let hubs_model = from_hub.and_then(|hub| hub.model.as_ref()).filter(|_| !own.is_model_chosen);
        Self {
            rules: own.rules.followed_by(from_hub.map_or(&Rules::default(), |hub| &hub.rules)),
            model: Arc::clone(hubs_model.unwrap_or(&own.model)),
            shadows: own.shadows.iter().chain(from_hub.and_then(|hub| hub.shadow.as_ref())).cloned().collect(),
            bots: own.bots.with_addresses(from_hub.map_or(&Default::default(), |hub| &hub.bundle.addresses)),
            observe_only: from_hub.is_some_and(|hub| hub.bundle.observe_only),
            protect: from_hub.and_then(|hub| hub.bundle.protect),
            own,
            hub,
            changing,
        }
    }

    pub(crate) fn change_own(current: &ArcSwap<Self>, own: Own) {
        Self::change(current, |parts| parts.0 = own);
    }

    /// Returns their version.
    pub(crate) fn change_bundle(current: &ArcSwap<Self>, mut new: Compiled) -> Result<u64, String> {
        Self::change(current, |(_, hub)| {
            if let Some(old) = hub {
                if new.bundle.issued < old.bundle.issued {
                    let version = old.bundle.version;
                    return Err(format!(
                        "they are older than version {version}, which is in use; save a change to replace it"
                    ));
                }
                new.rules.keep_counts_of(&old.rules);
            }
            Ok(hub.insert(Arc::new(new)).bundle.version)
        })
    }

    fn change<T>(current: &ArcSwap<Self>, change: impl FnOnce(&mut (Own, Option<Arc<Compiled>>)) -> T) -> T {
        let changing = Arc::clone(&current.load().changing);
        let _turn = changing.lock().unwrap_or_else(PoisonError::into_inner);
        let old = current.load_full();
        let mut parts = (old.own.clone(), old.hub.clone());
        let outcome = change(&mut parts);
        current.store(Arc::new(Self::joined(parts.0, parts.1, Arc::clone(&changing))));
        outcome
    }
}
