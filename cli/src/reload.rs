//! Gives a running edge its configuration again, when the file changes or SIGHUP comes.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result};
use futures_util::FutureExt;
use prometheus::{IntCounterVec, register_int_counter_vec};
use tokio::signal::unix::{Signal, SignalKind, signal};
use whorl_scorer::internal::{POLL_INTERVAL, Watch};
use whorl_service::health::Health;

use crate::config::{self, Config};
use crate::serve::Service;
use crate::sites::LiveEdge;

/// The keys that [`LiveEdge::apply`] reads.
const RELOADED: [&str; 14] = [
    "upstream",
    "upstream_timeout",
    "max_body",
    "rules",
    "protect",
    "origin_capacity",
    "dry_run",
    "cert",
    "key",
    "self_signed",
    "acme_domain",
    "pages",
    "logo",
    "contact",
];
/// The fault may be in a file that the configuration names, which is not watched.
const RETRY_INTERVAL: Duration = Duration::from_secs(5);
/// Its name in `/readyz` and among the warnings.
const PART: &str = "config";

struct Reloader {
    edge: LiveEdge,
    health: Health,
    /// The file's flags as the process started with them.
    first_flags: BTreeMap<String, Vec<OsString>>,
    reloads: IntCounterVec,
    /// When the last try failed, and why.
    refusal: Option<(Instant, String)>,
}

pub(crate) fn start(service: &mut Service, edge: LiveEdge, config: &Config) -> Result<()> {
    let hangup = service.handle().block_on(async { signal(SignalKind::hangup()) })?;
    let help = "Reloads of the configuration, by their outcome.";
    let reloads = register_int_counter_vec!("whorl_edge_config_reloads_total", help, &["outcome"])?;
    let health = service.health.clone();
    let reloader = Reloader { edge, health, first_flags: config.flags.clone(), reloads, refusal: None };
    let watch = config.watch.clone();
    service.spawn_thread(move || reloader.run(watch, hangup));
    Ok(())
}

impl Reloader {
    fn run(mut self, mut watch: Option<Watch>, mut hangup: Signal) -> ! {
        loop {
            thread::sleep(POLL_INTERVAL);
            let is_asked = watch.as_mut().is_some_and(Watch::is_due) | hangup.recv().now_or_never().is_some();
            if is_asked || self.refusal.as_ref().is_some_and(|(when, _)| when.elapsed() >= RETRY_INTERVAL) {
                _ = watch.as_mut().map(Watch::begin_reading);
                let outcome = self.reload();
                self.report(outcome, is_asked);
            }
        }
    }

    /// Returns the keys whose new values need a restart.
    fn reload(&self) -> Result<Vec<String>> {
        let (cli, config) = config::read(env::args_os().collect())?;
        let settings = cli.command.edge_settings(&config).context("this command is no edge")?;
        self.edge.apply(&settings)?;
        tracing::info!("reloaded the configuration; serving {}", settings.describe_sites());
        let keys: BTreeSet<_> = config.flags.keys().chain(self.first_flags.keys()).collect();
        let is_pending =
            |key: &&String| !RELOADED.contains(&key.as_str()) && config.flags.get(*key) != self.first_flags.get(*key);
        Ok(keys.into_iter().filter(is_pending).cloned().collect())
    }

    /// Only the log has the file's own lines, since one may hold a secret.
    fn report(&mut self, outcome: Result<Vec<String>>, is_asked: bool) {
        let earlier = self.refusal.take().map(|(_, cause)| cause);
        let warning = match outcome {
            Ok(pending) => {
                self.reloads.with_label_values(&["applied"]).inc();
                (!pending.is_empty()).then(|| format!("a restart is needed to change {}", pending.join(", ")))
            }
            Err(error) => {
                let cause = format!("{error:#}");
                if is_asked || earlier.as_ref() != Some(&cause) {
                    self.reloads.with_label_values(&["refused"]).inc();
                    tracing::error!("keeping the old configuration: {cause}");
                }
                let warning = format!("the new configuration is not in use: {}", cause.lines().next().unwrap_or(""));
                self.refusal = Some((Instant::now(), cause));
                Some(warning)
            }
        };
        match &warning {
            Some(warning) => self.health.set_degraded(PART, warning),
            None => self.health.set_ready(PART),
        }
        self.edge.running.notices.set(PART, warning.into_iter().collect());
    }
}
