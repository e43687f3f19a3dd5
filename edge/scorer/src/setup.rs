//! All that a scorer works from: the operator's own files, and the hub's policy bundle after them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use arc_swap::ArcSwap;
use whorl_rules::{ExternalList, ListItems, ListSource, Rules};
use whorl_schemas::ProtectMode;
use whorl_snapshot::Snapshot;

use crate::Error;
use crate::bots::Bots;
use crate::browsers::Browsers;
use crate::bundle::Compiled;
use crate::lists::Supplied;
use crate::model::{Model, Shadow};

/// What the operator's files hold, or the built-in parts in their place.
#[derive(Clone)]
pub(crate) struct Own {
    pub(crate) rules: Arc<Rules>,
    /// Those of the rules' lists that are files.
    pub(crate) lists: BTreeMap<ListSource, Arc<ListItems>>,
    pub(crate) model: Arc<Model>,
    pub(crate) is_model_chosen: bool,
    pub(crate) shadows: Vec<Arc<Shadow>>,
    pub(crate) attack_model: Arc<whorl_attack::Model>,
    pub(crate) bots: Arc<Bots>,
    pub(crate) browsers: Arc<Browsers>,
    /// From a file. A folder has a reader of its own.
    pub(crate) snapshot: Option<Arc<Snapshot>>,
    /// Why the newest version of a file is not in use.
    pub(crate) refusals: Vec<Error>,
}

/// What a setup is made of. Each changes by itself.
struct Parts {
    own: Own,
    hub: Option<Arc<Compiled>>,
    supplied: Supplied,
}

pub(crate) struct Setup {
    pub(crate) own: Own,
    hub: Option<Arc<Compiled>>,
    pub(crate) supplied: Supplied,
    pub(crate) rules: Rules,
    pub(crate) model: Arc<Model>,
    pub(crate) shadows: Vec<Arc<Shadow>>,
    pub(crate) bots: Bots,
    pub(crate) browsers: Arc<Browsers>,
    pub(crate) observe_only: bool,
    pub(crate) protect: Option<ProtectMode>,
    /// Files and bundles change on threads of their own, and neither may undo the other.
    changing: Arc<Mutex<()>>,
}

impl Setup {
    pub(crate) fn new(own: Own) -> Self {
        Self::joined(Parts { own, hub: None, supplied: Supplied::default() }, Arc::default())
    }

    fn joined(Parts { own, hub, mut supplied }: Parts, changing: Arc<Mutex<()>>) -> Self {
        supplied.downloaded.retain(|source, _| own.rules.external_lists().any(|list| list.source == *source));
        let from_hub = hub.as_deref();
        let hubs_model = from_hub.and_then(|hub| hub.model.as_ref()).filter(|_| !own.is_model_chosen);
        let own_list =
            |list: &ExternalList| own.lists.get(&list.source).or(supplied.downloaded.get(&list.source)).cloned();
        let hubs_list = |list: &ExternalList| supplied.from_hub.get(&list.source.to_string()).cloned();
        let hubs_rules = from_hub.map(|hub| hub.rules.with_lists(hubs_list)).unwrap_or_default();
        let with_hubs_bots =
            |hub: &Compiled| own.bots.with_addresses(&hub.bundle.addresses).with_directories(&hub.bundle.directories);
        let hubs_browsers = from_hub.and_then(|hub| hub.browsers.as_ref());
        Self {
            rules: own.rules.with_lists(own_list).followed_by(&hubs_rules),
            model: Arc::clone(hubs_model.unwrap_or(&own.model)),
            shadows: own.shadows.iter().chain(from_hub.and_then(|hub| hub.shadow.as_ref())).cloned().collect(),
            bots: from_hub.map_or_else(|| Bots::clone(&own.bots), with_hubs_bots),
            browsers: hubs_browsers.map_or_else(|| Arc::clone(&own.browsers), |more| Arc::new(own.browsers.with(more))),
            observe_only: from_hub.is_some_and(|hub| hub.bundle.observe_only),
            protect: from_hub.and_then(|hub| hub.bundle.protect),
            own,
            hub,
            supplied,
            changing,
        }
    }

    pub(crate) fn change_own(current: &ArcSwap<Self>, own: Own) {
        Self::change(current, |parts| parts.own = own);
    }

    pub(crate) fn change_supplied(current: &ArcSwap<Self>, change: impl FnOnce(&mut Supplied)) {
        Self::change(current, |parts| change(&mut parts.supplied));
    }

    /// Returns their version.
    pub(crate) fn change_bundle(current: &ArcSwap<Self>, mut new: Compiled) -> Result<u64, String> {
        Self::change(current, |Parts { hub, .. }| {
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

    fn change<T>(current: &ArcSwap<Self>, change: impl FnOnce(&mut Parts) -> T) -> T {
        let changing = Arc::clone(&current.load().changing);
        let _turn = changing.lock().unwrap_or_else(PoisonError::into_inner);
        let old = current.load_full();
        let mut parts = Parts { own: old.own.clone(), hub: old.hub.clone(), supplied: old.supplied.clone() };
        let outcome = change(&mut parts);
        current.store(Arc::new(Self::joined(parts, Arc::clone(&changing))));
        outcome
    }
}
