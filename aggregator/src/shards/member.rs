//! `whorl rank`: holds the shards that a hub gives it.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use whorl_aggregator_core::Seen;
use whorl_service::health::Health;
use whorl_service::kafka::Settings;
use whorl_service::metrics;

use super::protocol::{self, Assignment, HEARTBEAT_ROUTE, Heartbeat, Shards};
use super::worker::Worker;
use crate::deployment::Deployment;
use crate::kafka::{Error, read_deployment};

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);
/// Short enough for another try before the hub takes this ranker for dead.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(2);
/// A ranker that is leaving waits so long for a hub that may be restarting.
const LEAVING_PATIENCE: Duration = Duration::from_secs(5);
/// With no word of the hub's clock nothing expires, so after this long the shards are let go.
const MAX_ABSENCE: Duration = Duration::from_secs(600);
/// The one problem that every start has.
const WAITING: &str = "waiting for the hub to share out the shards";
const CHECKPOINT_PREFIX: &str = "shard-";

/// Posts a body to a route of the hub, within a time, and returns the answer's body or what went wrong.
pub type Call = Box<dyn Fn(&str, &[u8], Duration) -> Result<Vec<u8>, String> + Send + Sync>;

pub struct RankConfig {
    pub kafka: Settings,
    /// With the same one after a restart, it keeps its shards.
    pub name: String,
    /// For a checkpoint of each shard.
    pub folder: PathBuf,
    pub call: Call,
}

/// Runs until `stop`, or after `leave` until other rankers have taken over its shards.
pub fn rank(
    config: RankConfig,
    health: &Health,
    leave: &CancellationToken,
    stop: &CancellationToken,
) -> Result<(), Error> {
    let mut member =
        Member { config: Arc::new(config), workers: BTreeMap::new(), deployment: None, has_no_deployment: false };
    let outcome = member.run(health, leave, stop);
    member.workers.values().for_each(Worker::stop);
    member.workers.into_values().map(Worker::end).fold(outcome, Result::and)
}

struct Member {
    config: Arc<RankConfig>,
    workers: BTreeMap<u32, Worker>,
    deployment: Option<Deployment>,
    /// Whether the last try to read the hub's has failed.
    has_no_deployment: bool,
}

impl Member {
    fn run(&mut self, health: &Health, leave: &CancellationToken, stop: &CancellationToken) -> Result<(), Error> {
        const PART: &str = "ranker";
        let held = metrics::gauge("whorl_shards", "Shards for which this ranker can answer.");
        let mut last_heard = Instant::now();
        let mut last_problem = None;
        while !stop.is_cancelled() {
            self.workers.extract_if(.., |_, worker| worker.has_ended()).try_for_each(|(_, worker)| worker.end())?;
            let heartbeat = self.heartbeat(leave.is_cancelled());
            held.set(heartbeat.ready.len() as i64);
            let followed = self.ask(&heartbeat).and_then(|assignment| self.follow(&assignment).map(|()| assignment));
            let is_needed = match &followed {
                Ok(assignment) => !assignment.shards.is_empty(),
                Err(_) => !heartbeat.ready.is_empty() && last_heard.elapsed() < LEAVING_PATIENCE,
            };
            if heartbeat.is_leaving && !is_needed {
                break;
            }
            match &followed {
                Ok(Assignment { shards, .. }) => {
                    last_heard = Instant::now();
                    match shards.difference(&heartbeat.ready).count() {
                        _ if heartbeat.is_cut_off => health.set_unready(PART, "Kafka does not answer"),
                        0 => health.set_ready(PART),
                        behind => health.set_unready(PART, format!("catching up with {behind} of its shards")),
                    }
                }
                Err(problem) => {
                    health.set_unready(PART, problem);
                    if problem != WAITING && last_problem.as_ref() != Some(problem) {
                        tracing::warn!("{problem}");
                    }
                    if last_heard.elapsed() > MAX_ABSENCE {
                        self.workers.values().for_each(Worker::stop);
                    }
                }
            }
            last_problem = followed.err();
            thread::sleep(HEARTBEAT_INTERVAL);
        }
        Ok(())
    }

    fn heartbeat(&self, is_leaving: bool) -> Heartbeat {
        let ready = self.workers.iter().filter(|(_, worker)| worker.is_ready()).map(|(shard, _)| *shard).collect();
        let mut begun = self.tidy_checkpoints();
        begun.extend(self.workers.keys());
        let is_cut_off = self.has_no_deployment || self.workers.values().any(Worker::is_cut_off);
        Heartbeat { ranker: self.config.name.clone(), ready, begun, is_leaving, is_cut_off }
    }

    fn ask(&self, heartbeat: &Heartbeat) -> Result<Assignment, String> {
        let reply = (self.config.call)(HEARTBEAT_ROUTE, &protocol::encode(heartbeat), HEARTBEAT_TIMEOUT)?;
        let assignment: Option<_> =
            protocol::decode(&reply).map_err(|error| format!("the hub's answer cannot be read: {error}"))?;
        assignment.ok_or_else(|| WAITING.into())
    }

    fn follow(&mut self, &Assignment { terms, now, ref shards }: &Assignment) -> Result<(), String> {
        for (shard, worker) in &self.workers {
            // One that is cut off stays, to find out when Kafka is back.
            if shards.contains(shard) || worker.is_cut_off() { worker.follow(terms, now) } else { worker.stop() }
        }
        let deployment = self.deployment(terms.deployment);
        self.has_no_deployment = deployment.is_err();
        let deployment = deployment?;
        for &shard in shards {
            self.workers.entry(shard).or_insert_with(|| {
                let checkpoint = self.config.folder.join(format!("{CHECKPOINT_PREFIX}{shard}"));
                Worker::start(Arc::clone(&self.config), deployment.clone(), (terms, shard), now, checkpoint)
            });
        }
        Ok(())
    }

    /// The one in this ranker's Kafka, which must be the hub's.
    fn deployment(&mut self, id: u64) -> Result<Deployment, String> {
        let is_hubs = |deployment: &Deployment| deployment.id == id;
        if !self.deployment.as_ref().is_some_and(is_hubs) {
            self.deployment = read_deployment(&self.config.kafka).map_err(|error| format!("Kafka: {error}"))?;
        }
        self.deployment.clone().filter(is_hubs).ok_or_else(|| "the hub uses another Kafka than this ranker".into())
    }

    /// Deletes those that are too old to be of use, and returns the shards of the others.
    fn tidy_checkpoints(&self) -> Shards {
        let mut shards = Shards::new();
        for entry in fs::read_dir(&self.config.folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let Some(number) = name.to_str().and_then(|name| name.strip_prefix(CHECKPOINT_PREFIX)) else { continue };
            let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > Seen::MEMORY) {
                _ = fs::remove_file(entry.path());
            } else {
                shards.extend(number.parse::<u32>());
            }
        }
        shards
    }
}
