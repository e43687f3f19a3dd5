//! Scoring a client by what the snapshot knows of it.

use whorl_agents::Agent;
use whorl_catboost::Category;
use whorl_schemas::{HeaderOrder, Ja4, Request};
use whorl_snapshot::Snapshot;

use crate::detection::{Finding, Findings};
use crate::features::{Features, Known};
use crate::model::HUMAN;
use crate::setup::Setup;

/// The model may call a request automated only once it has seen this many requests from its address, or from its
/// fingerprint if no browser has that. So being rare is never enough.
const ENOUGH_FROM_ADDRESS: u32 = 100;
const ENOUGH_FROM_FINGERPRINT: u64 = 1000;

pub(crate) fn look_up(snapshot: &Snapshot, request: &Request<'_>, agent: Option<Agent>) -> Known {
    let [address, network] = request.ip.map(|ip| snapshot.stats_of(ip)).unwrap_or_default();
    let pairing = request.ja4.zip(agent.and_then(Agent::family));
    let pairing_networks = pairing.and_then(|(ja4, family)| snapshot.networks_of((ja4, family as u8)));
    // A log seldom has the order of the headers.
    let as_logged = || snapshot.get(&Ja4::stand_in(request.ua, HeaderOrder::UNKNOWN));
    let signals = snapshot.get(&request.fingerprint()).or_else(|| request.ja4.is_none().then(as_logged)?);
    Known { signals, address, network, pairing_networks }
}

/// The score, and the lowest that it could have been.
pub(crate) fn by_model(
    setup: &Setup,
    request: &Request<'_>,
    features: &Features,
    known: &Known,
    findings: &mut Findings,
) -> (u8, u8) {
    // Anyone can send the agent that people send.
    let is_browsers = request.ja4.is_none_or(|ja4| setup.browsers.is_any_browsers(ja4));
    let is_shared = is_browsers || findings.has(Finding::NewRelease);
    // Many share an address, and a passed challenge says more of this client than the others' requests do.
    let address = known.address.filter(|_| !request.solved_challenge && request.pass.is_none());
    let has_seen_enough = address.is_some_and(|address| address.reqs >= ENOUGH_FROM_ADDRESS)
        || !is_shared && known.signals.is_some_and(|signals| signals.reqs_1h >= ENOUGH_FROM_FINGERPRINT);
    let floor = if has_seen_enough { 2 } else { HUMAN };
    let hashed = features.categories().map(Category::of);
    let own = setup.model.score(features, &hashed);
    findings.add_if(own < HUMAN, if has_seen_enough { Finding::ModelSuspects } else { Finding::TooLittle });
    (own.max(floor), floor)
}
