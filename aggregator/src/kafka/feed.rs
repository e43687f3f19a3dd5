//! Feeds the ranker from the slices topic.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use whorl_schemas::Timestamp;
use whorl_schemas::span::Clock;
use whorl_service::clock;
use whorl_service::health::Health;
use whorl_service::kafka::{SLICES, Settings};

use super::follower::{Extent, Follower};
use super::{Error, key, retry};
use crate::checkpoint::Position;
use crate::deployment::Deployment;
use crate::ranker::{Delivery, Ended, Feed, Ranker};
use whorl_aggregator_core::Seen;

const DISCOVERY_INTERVAL: Duration = Duration::from_secs(10);
/// Short, since the tick waits meanwhile.
const DISCOVERY_WAIT: Duration = Duration::from_millis(200);

/// Runs the ranker until `stop`. The topics must exist.
pub fn rank(
    settings: &Settings,
    hash_key: Option<&str>,
    mut ranker: Ranker,
    health: &Health,
    stop: &CancellationToken,
) -> Result<(), Error> {
    while replay_and_follow(settings, hash_key, &mut ranker, health, stop)? == Ended::SetBack {}
    Ok(())
}

fn replay_and_follow(
    settings: &Settings,
    hash_key: Option<&str>,
    ranker: &mut Ranker,
    health: &Health,
    stop: &CancellationToken,
) -> Result<Ended, Error> {
    // The ranker hashes nothing itself, so without a key of its own it leaves the choice to the combiners.
    let deployment = || match hash_key {
        None => key::read(settings),
        Some(_) => {
            let deployment = key::read_or_propose(settings, hash_key)?;
            deployment.key(hash_key)?;
            Ok(Some(deployment))
        }
    };
    let since = match ranker.clock() {
        Clock::Wall => clock::believed().minus(Seen::MEMORY),
        Clock::Pinned(_) => Timestamp::default(),
    };
    let survey = || Ok((deployment()?, Extent::of(settings, SLICES, since)?));
    let Some((deployment, mut extent)) = retry("ranker", health, stop, survey)? else { return Ok(Ended::Stopped) };

    let restored = ranker.restore(|position| {
        let is_within =
            |(partition, offset): &(u64, u64)| extent.ends.get(&(*partition as i32)) >= Some(&(*offset as i64));
        deployment.as_ref().is_some_and(|ours| ours.id == position.deployment) && position.offsets.iter().all(is_within)
    });
    for (partition, offset) in restored.into_iter().flat_map(|(position, _)| position.offsets) {
        extent.starts.entry(partition as i32).and_modify(|start| *start = (offset as i64).max(*start));
    }
    let follower = Follower::new(settings, SLICES, extent, true)?;
    ranker.run(KafkaFeed { settings, health, stop, follower, deployment, discovered: Instant::now() }, stop)
}

struct KafkaFeed<'a> {
    settings: &'a Settings,
    health: &'a Health,
    stop: &'a CancellationToken,
    follower: Follower,
    /// `None` until a combiner has run.
    deployment: Option<Deployment>,
    discovered: Instant,
}

impl Feed for KafkaFeed<'_> {
    type Error = Error;

    fn next(&mut self, wait: Duration) -> Result<Option<Delivery>, Error> {
        if self.discovered.elapsed() > DISCOVERY_INTERVAL {
            self.follower.discover(DISCOVERY_WAIT).unwrap_or_else(|error| tracing::debug!("{SLICES}: {error}"));
            self.discovered = Instant::now();
        }
        let Some(message) = self.follower.next(wait) else { return Ok(None) };
        if self.deployment.is_none() {
            self.deployment = retry("ranker", self.health, self.stop, || key::read(self.settings))?.flatten();
        }
        if self.deployment.is_none() {
            tracing::warn!("skipped a message in {SLICES} that is from before any combiner started");
        }
        Ok(self.deployment.as_ref().map(|deployment| Delivery { messages: vec![message], key: deployment.key_id }))
    }

    fn is_caught_up(&mut self) -> bool {
        self.follower.is_caught_up()
    }

    fn look_for_end(&mut self) {
        match Extent::of(self.settings, SLICES, Timestamp::now()) {
            Ok(extent) => self.follower.ends = extent.ends,
            Err(error) => tracing::debug!("{SLICES}: {error}"),
        }
    }

    fn position(&self) -> Option<Position> {
        let deployment = self.deployment.as_ref()?;
        let offsets = self.follower.offsets().iter().map(|(partition, offset)| (*partition as u64, *offset as u64));
        Some(Position { deployment: deployment.id, key: deployment.key_id, offsets: offsets.collect() })
    }
}
