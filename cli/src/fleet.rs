//! The threads that share the counts of rate limits with `scope = "fleet"`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use prometheus::IntCounter;
use whorl_client::{Error, Hub};
use whorl_rules::fleet::{Link, Moment};
use whorl_schemas::Timestamp;
use whorl_scorer::Scorer;
use whorl_service::metrics;

use crate::serve::Service;

/// A count waits up to this long at the edge that made it, and as long again for another edge to ask.
const INTERVAL: Duration = Duration::from_millis(100);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);
/// A hub that refuses counts is an older one, or wants a token. Neither changes soon.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(10);
/// After so long with no answer from any hub, the edge says that it counts for itself.
const SILENCE: Duration = Duration::from_secs(2);

/// How the sharing is going.
#[derive(Clone)]
pub(crate) struct Fleet(Arc<Mutex<State>>);

struct State {
    scorer: Scorer,
    /// When a hub last answered, or there was nothing to share. None with no hub.
    shared: Option<Instant>,
    /// Why a hub refused, if one has since then.
    refusal: Option<String>,
}

impl Fleet {
    pub(crate) fn start(service: &mut Service, scorer: &Scorer, hub: Option<&Hub>) -> Result<Self> {
        let state = State { scorer: scorer.clone(), shared: hub.map(|_| Instant::now()), refusal: None };
        let fleet = Self(Arc::new(state.into()));
        let watched = fleet.clone();
        let help = "Rate limits of the fleet's that this edge is counting for itself.";
        metrics::computed_gauge("whorl_edge_limits_unshared", help, move || watched.state().unshared() as f64);
        let exchanges = metrics::counter("whorl_edge_limit_exchanges_total", "Exchanges of counts with a hub.");
        let edge = getrandom::u64().map_err(anyhow::Error::msg)?;
        // Hubs that stand in for each other each get all the counts.
        for (number, hub) in hub.into_iter().flat_map(Hub::each).take(Link::MAX_HUBS).enumerate() {
            let fleet = fleet.clone();
            let scorer = scorer.clone();
            let exchanges = exchanges.clone();
            service.spawn_thread(move || fleet.share(Link::new(edge, number), &scorer, &hub, &exchanges));
        }
        Ok(fleet)
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let state = self.state();
        let cause = match &state.refusal {
            _ if state.shared.is_none() => "it has no --hub".into(),
            Some(refusal) => format!("{refusal}; the hub may be an older Whorl, or want another token"),
            None => "no hub answers".into(),
        };
        (state.unshared() > 0).then(|| format!("this edge counts the fleet's rate limits for itself: {cause}"))
    }

    fn share(&self, mut link: Link, scorer: &Scorer, hub: &Hub, exchanges: &IntCounter) -> ! {
        loop {
            let began = now();
            let pause = match link.report(scorer.fleet_limits(), began).map(|report| hub.pool_counts(&report)) {
                None => {
                    self.state().shared = Some(began.steady);
                    INTERVAL
                }
                Some(Ok(answer)) => {
                    link.answered(&answer, now());
                    self.state().note_answer();
                    exchanges.inc();
                    INTERVAL
                }
                Some(Err(error @ Error::Refused { .. })) => {
                    link.failed();
                    self.state().refusal = Some(error.to_string());
                    PAUSE_AFTER_REFUSAL
                }
                // The threads that pull from the hub say why it is away.
                Some(Err(_)) => {
                    link.failed();
                    PAUSE_AFTER_FAILURE
                }
            };
            thread::sleep(pause.saturating_sub(began.steady.elapsed()));
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn is_alone(&self) -> bool {
        self.shared.is_none_or(|shared| shared.elapsed() > SILENCE)
    }

    fn unshared(&self) -> usize {
        if self.is_alone() { self.scorer.fleet_limits().len() } else { 0 }
    }

    fn note_answer(&mut self) {
        if self.is_alone() {
            tracing::info!("the fleet's rate limits are shared again");
        }
        self.shared = Some(Instant::now());
        self.refusal = None;
    }
}

fn now() -> Moment {
    Moment { wall: Timestamp::now(), steady: Instant::now() }
}
