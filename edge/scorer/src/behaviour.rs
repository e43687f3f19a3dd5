//! Scoring a client by what the snapshot knows of it.

use whorl_agents::Agent;
use whorl_catboost::Category;
use whorl_schemas::{HeaderOrder, Ja4, Request};
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::Habits;

use crate::browsers::Browsers;
use crate::detection::{Finding, Findings};
use crate::evidence::Seen;
use crate::features::{Features, Known};
use crate::model::HUMAN;
use crate::setup::Setup;

pub(crate) fn look_up(snapshot: &Snapshot, browsers: &Browsers, request: &Request<'_>, agent: Option<Agent>) -> Known {
    let [address, network] = request.ip.map(|ip| snapshot.stats_of(ip)).unwrap_or_default();
    let listed = request.ip.filter(|_| address.or(network).is_some());
    let habits = listed.map(|ip| snapshot.habits_of(ip)).unwrap_or_default();
    let [address_habits, network_habits] = habits.map(|habits| fit_for(agent, habits.unwrap_or_default()));
    let pairing = request.ja4.zip(agent.and_then(Agent::family));
    let networks_of_pairing = pairing.and_then(|(ja4, family)| snapshot.networks_of((ja4, family as u8)));
    let pairing_networks = networks_of_pairing.max(browsers.networks_of_greased(snapshot, request, agent));
    // A log seldom has the order of the headers.
    let as_logged = || snapshot.get(&Ja4::stand_in(request.ua, HeaderOrder::UNKNOWN));
    let signals = snapshot.get(&request.fingerprint()).or_else(|| request.ja4.is_none().then(as_logged)?);
    Known { signals, address, network, address_habits, network_habits, pairing_networks }
}

/// An app in someone's hands loads no assets and sends no `Referer`, and that must not count against it.
fn fit_for(agent: Option<Agent>, habits: Habits) -> Habits {
    match agent {
        Some(Agent::Other) => Habits { asset_ratio: None, referer_ratio: None, same_site_ratio: None, ..habits },
        _ => habits,
    }
}

/// The score, and what it rests on.
pub(crate) fn by_model(
    setup: &Setup,
    request: &Request<'_>,
    features: &Features,
    known: &Known,
    findings: &mut Findings,
) -> (u8, Seen) {
    // Anyone can send the agent that people send.
    let is_browsers = request.ja4.is_none_or(|ja4| setup.browsers.is_any_browsers(ja4));
    let seen = Seen::of(request, known, is_browsers || findings.has(Finding::NewRelease));
    let own = setup.model.rate(features, &features.categories().map(Category::of));
    let score = seen.limit(own, &setup.model);
    if score < HUMAN {
        findings.add(Finding::ModelSuspects);
    } else if seen.is_nothing() {
        findings.add(Finding::NoEvidence);
    } else {
        findings.add_if(own < HUMAN, Finding::TooLittle);
    }
    (score, seen)
}
