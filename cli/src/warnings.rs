//! What is wrong with an edge's files and rules, for its log, its metrics and the dashboard.

use std::collections::{BTreeMap, HashSet};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use whorl_client::Hub;
use whorl_proxy::Filter;
use whorl_schemas::Sources;
use whorl_scorer::Scorer;
use whorl_service::metrics;

use crate::filter::Running;
use crate::fleet::Fleet;
use crate::networks::Networks;
use crate::serve::Service;

const INTERVAL: Duration = Duration::from_millis(500);

/// Tells each warning once, and again if it comes back.
#[derive(Default)]
pub(crate) struct Told(Vec<String>);

impl Told {
    pub(crate) fn new_in(&mut self, warnings: Vec<String>) -> Vec<String> {
        let told: HashSet<_> = std::mem::replace(&mut self.0, warnings).into_iter().collect();
        self.0.iter().filter(|warning| !told.contains(*warning)).cloned().collect()
    }
}

/// The warnings of other parts of the edge, by the part. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Notices(Arc<Mutex<BTreeMap<&'static str, Vec<String>>>>);

impl Notices {
    pub(crate) fn set(&self, part: &'static str, warnings: Vec<String>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(part, warnings);
    }

    fn all(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).values().flatten().cloned().collect()
    }
}

pub(crate) fn refusals_of(scorer: &Scorer) -> Vec<String> {
    scorer.refusals().iter().map(|refusal| format!("not taken into use: {refusal}")).collect()
}

pub(crate) fn passed_over(scorer: &Scorer, lacking: Sources) -> Vec<String> {
    let rules = scorer.passed_over(lacking).into_iter();
    rules.map(|(name, why)| format!("the rule {name:?} is passed over: {why}")).collect()
}

/// A database may cover only one family of addresses.
fn passed_over_by(filter: &Filter, scorer: &Scorer) -> Vec<String> {
    let always = passed_over(scorer, filter.lacking(None));
    let mut all = always.clone();
    for (family, ip) in [("IPv4", Ipv4Addr::LOCALHOST.into()), ("IPv6", Ipv6Addr::LOCALHOST.into())] {
        let more = passed_over(scorer, filter.lacking(Some(ip))).into_iter().filter(|it| !always.contains(it));
        all.extend(more.map(|warning| format!("for {family} clients, {warning}")));
    }
    all
}

/// The client logs it.
pub(crate) fn watch_token(service: &mut Service, hub: Hub) {
    const PART: &str = "token";
    let health = service.health.clone();
    service.spawn_thread(move || {
        loop {
            match hub.token_refusal() {
                Some(refusal) => health.set_degraded(PART, refusal),
                None => health.set_ready(PART),
            }
            thread::sleep(INTERVAL);
        }
    });
}

/// Feeds log their own troubles.
pub(crate) fn watch(service: &mut Service, running: Running, networks: Networks, fleet: Fleet) {
    let refused = metrics::gauge("whorl_edge_refused_files", "Files whose newest version is not in use.");
    let idle = metrics::gauge("whorl_edge_rules_passed_over", "Rules that lack a source or a list.");
    service.spawn_thread(move || {
        let mut told = Told::default();
        let Running { filter, scorer, notices, .. } = &running;
        loop {
            running.downloads().keep_up();
            let refusals = refusals_of(scorer);
            let passed_over = passed_over_by(filter, scorer);
            let feeds = networks.troubles().chain(running.downloads().troubles()).collect::<Vec<_>>();
            let feeds: Vec<_> = feeds.iter().map(|trouble| format!("not taken into use: {trouble}")).collect();
            refused.set((refusals.len() + feeds.len()) as i64);
            if idle.get() > 0 && passed_over.is_empty() {
                tracing::info!("every rule is now in force");
            }
            idle.set(passed_over.len() as i64);
            let own = [notices.all(), refusals, passed_over, Vec::from_iter(fleet.warning())].concat();
            told.new_in(own.clone()).iter().for_each(|warning| tracing::warn!("{warning}"));
            filter.set_warnings([feeds, own].concat());
            thread::sleep(INTERVAL);
        }
    });
}
