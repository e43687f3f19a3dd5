//! Ends the transactions of combiners that are gone, which would hold up every reader.
//!
//! Each combiner has one. A wrong guess costs only time: the owner of an aborted transaction starts again from what was
//! committed.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};
use tokio_util::sync::CancellationToken;
use whorl_service::health::Health;
use whorl_service::kafka::{Context, REQUEST_TIMEOUT, RETRY_PAUSE, Settings};

use super::follower::{Client, offsets_at};
use super::{Detached, Error, leftovers};
use crate::deployment::random;

const PART: &str = "transactions";
/// With as much again at random, so that watchdogs seldom act at once.
const INTERVAL_MILLIS: u64 = 500;
/// A stock broker looks for transactions to abort every 10 s.
const BROKERS_TURN: Duration = Duration::from_secs(20);

/// A topic, a partition, and the offset of an open transaction's first record there.
type Place = (&'static str, i32, i64);

struct Watchdog<'a> {
    settings: &'a Settings,
    timeout: Duration,
    committed: Client,
    uncommitted: Client,
    /// Since when each has been seen.
    open: BTreeMap<Place, Instant>,
}

/// Runs until `stop`. `timeout` is the longest that a transaction may last.
pub(super) fn run(settings: &Settings, timeout: Duration, health: &Health, stop: &CancellationToken) {
    let watch = || -> Result<(), Error> {
        let committed = client(settings, "read_committed")?;
        let uncommitted = client(settings, "read_uncommitted")?;
        let mut watchdog = Watchdog { settings, timeout, committed, uncommitted, open: BTreeMap::new() };
        while !stop.is_cancelled() {
            watchdog.look()?;
            watchdog.end_overdue(health)?;
            thread::sleep(Duration::from_millis(INTERVAL_MILLIS + random() % INTERVAL_MILLIS));
        }
        Ok(())
    };
    while let Err(error) = watch()
        && !stop.is_cancelled()
    {
        tracing::warn!("the watch for open transactions starts again: {error}");
        thread::sleep(RETRY_PAUSE);
    }
}

fn client(settings: &Settings, isolation: &str) -> Result<Client, Error> {
    let mut config = settings.config(&[("fetch.wait.max.ms", "10")]);
    config.set("group.id", "whorl-read").set("enable.auto.commit", "false").set("isolation.level", isolation);
    Detached::new(config.set("auto.offset.reset", "earliest").create_with_context(Context::default()))
}

impl Watchdog<'_> {
    fn look(&mut self) -> Result<(), Error> {
        let mut open = BTreeMap::new();
        let partitions = leftovers::written_partitions(&self.uncommitted)?;
        let ends = offsets_at(&self.uncommitted, &partitions, Offset::End)?;
        for ((topic, number), stable) in offsets_at(&self.committed, &partitions, Offset::End)? {
            if Some(&stable) < ends.get(&(topic, number)) {
                let place = (topic, number, stable);
                open.insert(place, self.open.get(&place).copied().unwrap_or_else(Instant::now));
            }
        }
        self.open = open;
        // Their events would pile up.
        self.committed.poll(Duration::ZERO);
        self.uncommitted.poll(Duration::ZERO);
        Ok(())
    }

    fn end_overdue(&self, health: &Health) -> Result<(), Error> {
        let mut authors = BTreeSet::new();
        let mut unnamed = None;
        for (place, since) in self.open.iter().filter(|(_, since)| since.elapsed() > self.timeout) {
            match self.author(*place)? {
                Some(id) => _ = authors.insert(id),
                None if since.elapsed() > self.timeout + BROKERS_TURN => unnamed = Some(place),
                None => {}
            }
        }
        for id in authors {
            tracing::warn!("aborting the transaction that {id} has left open");
            leftovers::take_over(self.settings, &id, self.timeout)?;
        }
        match unnamed {
            Some((topic, partition, _)) => {
                let help = "start a combiner with the --instance that it had";
                let why = format!("an older release has left one open in {topic}, partition {partition}: {help}");
                health.set_degraded(PART, why);
            }
            None => health.set_ready(PART),
        }
        Ok(())
    }

    fn author(&self, (topic, partition, offset): Place) -> Result<Option<String>, KafkaError> {
        let mut start = TopicPartitionList::new();
        start.add_partition_offset(topic, partition, Offset::Offset(offset))?;
        self.uncommitted.assign(&start)?;
        let message = self.uncommitted.poll(REQUEST_TIMEOUT);
        self.uncommitted.unassign()?;
        let message = message.ok_or(KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut))??;
        Ok(leftovers::author(&message))
    }
}
