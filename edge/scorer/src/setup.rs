//! All that a scorer works from: the operator's own files, and the hub's policy bundle after them.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use arc_swap::ArcSwap;
use whorl_rules::fleet::FleetLimits;
use whorl_rules::{ExternalList, Rules};
use whorl_schemas::ProtectMode;
use whorl_snapshot::Snapshot;

use crate::Error;
use crate::bots::Bots;
use crate::browsers::Browsers;
use crate::bundle::Compiled;
use crate::lists::Supplied;
use crate::model::{Model, Shadow};
use crate::rules_file::RulesFile;
use crate::sites::SitePolicy;

/// What the operator's files hold, or the built-in parts in their place. Rules are apart.
#[derive(Clone)]
pub(crate) struct Own {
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

/// What a setup is made of, beside [`Own`]. Each changes by itself.
#[derive(Clone, Default)]
pub(crate) struct Parts {
    pub(crate) rules_file: Option<Arc<RulesFile>>,
    /// Those that have rules of their own.
    pub(crate) sites: Vec<Weak<SitePolicy>>,
    pub(crate) dry_run: bool,
    pub(crate) supplied: Supplied,
    hub: Option<Arc<Compiled>>,
}

pub(crate) struct Setup {
    pub(crate) own: Own,
    pub(crate) parts: Parts,
    /// The operator's own, and then the hub's.
    pub(crate) rules: Rules,
    /// Of those, and of the sites' rules.
    pub(crate) fleet_limits: FleetLimits,
    pub(crate) model: Arc<Model>,
    pub(crate) shadows: Vec<Arc<Shadow>>,
    pub(crate) bots: Bots,
    pub(crate) browsers: Arc<Browsers>,
    pub(crate) is_dry_run: bool,
    pub(crate) protect: Option<ProtectMode>,
    pub(crate) upkeep: Arc<Upkeep>,
}

/// What a setup has in common with those that follow it.
#[derive(Default)]
pub(crate) struct Upkeep {
    /// Files and bundles change on threads of their own, and neither may undo the other.
    changing: Mutex<()>,
    pub(crate) are_rules_watched: AtomicBool,
}

impl Setup {
    pub(crate) fn new(own: Own, rules_file: Option<Arc<RulesFile>>, dry_run: bool) -> Self {
        Self::joined(own, Parts { rules_file, dry_run, ..Parts::default() }, Arc::default())
    }

    /// It brings the sites' rules up to date too.
    fn joined(own: Own, mut parts: Parts, upkeep: Arc<Upkeep>) -> Self {
        parts.sites.retain(|site| site.strong_count() > 0);
        let lists = parts.own_lists();
        parts.supplied.downloaded.retain(|source, _| lists.iter().any(|list| list.source == *source));
        let supplied = &parts.supplied;
        let from_hub = parts.hub.as_deref();
        let hubs_model = from_hub.and_then(|hub| hub.model.as_ref()).filter(|_| !own.is_model_chosen);
        let hubs_list = |list: &ExternalList| supplied.from_hub.get(&list.source.to_string()).cloned();
        let hubs_rules = from_hub.map(|hub| hub.rules.with_lists(hubs_list)).unwrap_or_default();
        let own_rules = parts.rules_file.as_ref().map(|file| file.rules_with_lists(supplied)).unwrap_or_default();
        let rules = own_rules.followed_by(&hubs_rules);
        let of_sites: Vec<_> = parts.sites().filter_map(|site| site.join_rules(supplied, &rules)).collect();
        let with_hubs_bots =
            |hub: &Compiled| own.bots.with_addresses(&hub.bundle.addresses).with_directories(&hub.bundle.directories);
        let hubs_browsers = from_hub.and_then(|hub| hub.browsers.as_ref());
        Self {
            fleet_limits: FleetLimits::of(of_sites.iter().map(Arc::as_ref).chain([&rules])),
            rules,
            model: Arc::clone(hubs_model.unwrap_or(&own.model)),
            shadows: own.shadows.iter().chain(from_hub.and_then(|hub| hub.shadow.as_ref())).cloned().collect(),
            bots: from_hub.map_or_else(|| Bots::clone(&own.bots), with_hubs_bots),
            browsers: hubs_browsers.map_or_else(|| Arc::clone(&own.browsers), |more| Arc::new(own.browsers.with(more))),
            is_dry_run: parts.dry_run || from_hub.is_some_and(|hub| hub.bundle.observe_only),
            protect: from_hub.and_then(|hub| hub.bundle.protect),
            own,
            parts,
            upkeep,
        }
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

    pub(crate) fn change_own(current: &ArcSwap<Self>, new: Own) {
        Self::change_all(current, |own, _| *own = new);
    }

    pub(crate) fn change<T>(current: &ArcSwap<Self>, change: impl FnOnce(&mut Parts) -> T) -> T {
        Self::change_all(current, |_, parts| change(parts))
    }

    fn change_all<T>(current: &ArcSwap<Self>, change: impl FnOnce(&mut Own, &mut Parts) -> T) -> T {
        let upkeep = Arc::clone(&current.load().upkeep);
        let _turn = upkeep.changing.lock().unwrap_or_else(PoisonError::into_inner);
        let old = current.load_full();
        let mut own = old.own.clone();
        let mut parts = old.parts.clone();
        let outcome = change(&mut own, &mut parts);
        current.store(Arc::new(Self::joined(own, parts, Arc::clone(&upkeep))));
        outcome
    }
}

impl Parts {
    pub(crate) fn sites(&self) -> impl Iterator<Item = Arc<SitePolicy>> {
        self.sites.iter().filter_map(Weak::upgrade)
    }

    /// The lists that the operator's rules declare.
    pub(crate) fn own_lists(&self) -> Vec<ExternalList> {
        let rules: Vec<_> = self.rules_files().iter().map(|file| file.rules()).collect();
        rules.iter().flat_map(|rules| rules.external_lists().cloned()).collect()
    }

    /// Each of the operator's rules files once.
    pub(crate) fn rules_files(&self) -> Vec<Arc<RulesFile>> {
        let of_sites = self.sites().filter_map(|site| site.file.clone());
        let mut files: Vec<_> = self.rules_file.clone().into_iter().chain(of_sites).collect();
        files.sort_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
        files.dedup_by(|one, other| Arc::ptr_eq(one, other));
        files
    }
}
