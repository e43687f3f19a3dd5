//! Simulated traffic, sent as any edge would send it.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::value::RawValue;
use whorl_aggregator_core::Activity;
use whorl_client::{Hub, new_batch_key};
use whorl_demo::{Actor, Demo};
use whorl_protect::{Config, Protection, Replay};
use whorl_rules::Rules;
use whorl_schemas::span::Span;
use whorl_schemas::{Action, Request, Timestamp};
use whorl_scorer::internal::PolicyBundle;
use whorl_scorer::{Options, Scorer};

use crate::access::TrustFlags;
use crate::serve;

const SEED: u64 = 1;
const SECONDS_PER_BATCH: i64 = 300;
/// How much of the filled hour goes through protection.
const PROTECTED_SECONDS: i64 = Demo::SWARM_LEAD_SECONDS + 60;
/// The simulated edge has a rule of its own, after the hub's. It also hits customers behind a proxy that inspects TLS.
const GUARDED_PATH: &str = "/cart";
const OWN_RULE: &str = "
[[rule]]
name = 'no bots in the cart'
when = 'cf.bot_management.score lt 30 and http.request.uri.path eq \"/cart\"'
action = 'block'
";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The hub. Its signals will include the simulated traffic for an hour
    #[arg(long, env = "WHORL_TO", hide_env_values = true, value_name = "URL", value_parser = Hub::new)]
    to: Hub,
    #[command(flatten)]
    trust: TrustFlags,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let hub = args.trust.connect(&args.to)?;
    serve::until_signal(move || feed(&hub, || tracing::info!("filled the last hour of {hub} with SIMULATED traffic")))
}

/// Fills the last hour, calls `filled`, and then keeps up with the clock for ever.
pub(crate) fn feed(hub: &Hub, filled: impl FnOnce()) -> Result<()> {
    let seconds = |time: Timestamp| (time.as_millis() / 1000) as i64;
    let demo = Demo::new(SEED, seconds(Timestamp::now()));
    let mut next = last_simulated(hub)?.map_or(0, |last| seconds(last) + 1);
    let mut edge = Edge::new()?;
    let mut send_until_now = || -> Result<()> {
        let now = Timestamp::now();
        edge.follow_policy(hub);
        // Of the window as it will be in a moment, so that nothing arrives too old.
        next = next.max(seconds(Span::at(Timestamp::from_millis(now.as_millis() + 3000)).oldest.start()));
        while next < seconds(now) {
            let end = seconds(now).min(next + SECONDS_PER_BATCH);
            let mut lines = Vec::new();
            for mut request in (next..end).flat_map(|second| [demo.second(second), demo.swarm(second)]).flatten() {
                let is_protected = request.ts > seconds(now) - PROTECTED_SECONDS;
                let verdict = edge.refuse(&mut request, is_protected);
                serde_json::to_writer(&mut lines, &Line { origin_ms: request.origin_ms(), request, verdict })?;
                lines.push(b'\n');
            }
            if !lines.is_empty() {
                hub.send(&lines, &new_batch_key(), Duration::MAX)?;
            }
            next = end;
        }
        edge.report(hub);
        Ok(())
    };
    send_until_now()?;
    filled();
    loop {
        thread::sleep(Duration::from_secs(1));
        send_until_now()?;
    }
}

/// An event, with what the edge adds to it.
#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    request: whorl_demo::Request,
    #[serde(skip_serializing_if = "Option::is_none")]
    origin_ms: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Box<RawValue>>,
}

/// Guards the simulated shop, by the hub's rules and switches.
struct Edge {
    scorer: Scorer,
    replay: Replay,
    /// The hub's version that it runs.
    version: Option<u64>,
}

impl Edge {
    fn new() -> Result<Self> {
        let protection = Protection::new(Config { is_blind: true, ..Config::default() });
        Ok(Self { scorer: Scorer::open(Options::default())?, replay: Replay::new(protection), version: None })
    }

    /// The demo goes on without it, if it may not read it.
    fn follow_policy(&mut self, hub: &Hub) {
        let running = self.version.map(|version| version.to_string()).unwrap_or_default();
        let route = format!("/v1/rules/orders?edge={}1&running={running}", Activity::SIMULATED);
        let Ok(mut bundle) = hub.get::<PolicyBundle>(&route) else { return };
        if self.version.replace(bundle.version) != Some(bundle.version) {
            let with_own_rule = bundle.rules.clone() + OWN_RULE;
            if Rules::parse(with_own_rule.as_bytes()).is_ok() {
                bundle.rules = with_own_rule;
            }
            _ = serde_json::to_vec(&bundle).map(|bundle| self.scorer.apply_bundle(&bundle));
        }
    }

    /// The verdict, if the request is refused. The hub scores the others, since it has their signals.
    fn refuse(&mut self, simulated: &mut whorl_demo::Request, is_protected: bool) -> Option<Box<RawValue>> {
        let mut request = Request::default();
        request.ts = Some(Timestamp::from_unix(simulated.ts as u64));
        request.ja4 = simulated.ja4.parse().ok();
        request.ip = simulated.ip.as_deref().and_then(|ip| ip.parse().ok());
        request.ua = simulated.ua.as_deref();
        request.method = simulated.method.as_deref();
        request.host = simulated.host.as_deref();
        request.path = simulated.path.as_deref();
        request.asn = simulated.asn;
        request.country = simulated.country.as_deref();
        let verdict = match request.path {
            _ if is_protected => self.replay.score(&mut self.scorer, &request, simulated.status),
            Some(GUARDED_PATH) => self.scorer.score(&request),
            _ => return None,
        };
        // People pass a challenge, and get their page after all.
        if !verdict.action().is_refusal() || verdict.action() == Action::Challenge && simulated.actor == Actor::Person {
            return None;
        }
        let verdict = serde_json::value::to_raw_value(&verdict).ok();
        simulated.status = None;
        simulated.cacheable = None;
        verdict
    }

    fn report(&mut self, hub: &Hub) {
        let report =
            self.replay.protection.report(&format!("{}1", Activity::SIMULATED), &self.scorer, Timestamp::now());
        if let Ok(pooled) = hub.pool_evidence(&report) {
            self.replay.protection.pool(pooled, Timestamp::now());
        }
    }
}

/// Where an earlier demo left off, so that a restart does not fill the same hour twice.
fn last_simulated(hub: &Hub) -> Result<Option<Timestamp>> {
    let status = hub.status(Duration::MAX)?;
    let edges = status["edges"].as_object().into_iter().flatten();
    let simulated = edges.filter(|(name, _)| name.starts_with(Activity::SIMULATED));
    Ok(simulated.filter_map(|(_, edge)| edge["newest_event"].as_str()?.parse().ok()).max())
}
