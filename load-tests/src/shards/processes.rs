//! The same slices, at the same pace, through a hub by itself and with rankers.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use tempfile::TempDir;
use whorl_aggregator_core::Drained;
use whorl_load_tests::{PATIENCE, Usage, agent, metric, whorl};
use whorl_snapshot::Snapshot;
use whorl_testbed::{Kafka, Process, free_port, wait_for};
use whorl_traffic::Workload;

use super::{KEY, commits, end_of, have_the_same_signals};

const TOKEN: &str = "benchmark";
const SHARDS: u32 = 12;
/// 250,000 events a second.
const EVENTS_A_COMMIT: usize = 100_000;
const COMMIT_INTERVAL: Duration = Duration::from_millis(400);

pub(super) fn run(workload: Workload) -> Result<()> {
    let commits = commits(workload, EVENTS_A_COMMIT, Some(SHARDS));
    let mut first = None;
    for count in [0, 1, 2, 4] {
        let mut hub = Deployment::start(workload, count)?;
        let before = hub.cpu()?;
        hub.feed(&commits)?;
        let snapshot = hub.snapshot_of(workload.events)?;
        let after = hub.cpu()?;
        let [own, rankers, kafka] = std::array::from_fn(|part| (after[part] - before[part]).as_secs_f64());
        let total = own + rankers;
        println!("{count} rankers: {total:.1} CPU-s, of which the hub has {own:.1}; Kafka has {kafka:.1} more");
        ensure!(have_the_same_signals(first.get_or_insert(hub.snapshot_of(workload.events)?), &snapshot));
        if count == 2 {
            hub.come_and_go()?;
            ensure!(have_the_same_signals(&hub.snapshot_of(workload.events)?, &snapshot));
        }
    }
    println!("all have the same signals");
    Ok(())
}

struct Deployment {
    /// Each with its address.
    rankers: Vec<(Process, String)>,
    hub: Process,
    address: String,
    kafka: Kafka,
    scratch: TempDir,
}

impl Deployment {
    fn start(workload: Workload, rankers: usize) -> Result<Self> {
        let kafka = Kafka::start();
        kafka.create_topic("whorl.shards", SHARDS);
        let scratch = tempfile::tempdir()?;
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = whorl(&["publish", "--listen", &address, "--kafka", &kafka.address(), "--hash-key", KEY])?;
        command.args(["--at", &end_of(workload).to_string(), "--data"]).arg(scratch.path().join("hub"));
        command.args((rankers > 0).then_some("--rankers")).env("WHORL_ADMIN_TOKEN", TOKEN);
        let mut this = Self { rankers: Vec::new(), hub: Process::spawn("publish", command), address, kafka, scratch };
        (0..rankers).try_for_each(|_| this.add_ranker())?;
        wait_for("the rankers", PATIENCE, || this.is_even().then_some(()));
        this.snapshot_of(0)?;
        Ok(this)
    }

    fn add_ranker(&mut self) -> Result<()> {
        let address = format!("127.0.0.1:{}", free_port());
        let hub = format!("http://{}", self.address);
        let mut command = whorl(&["rank", "--hub", &hub, "--listen", &address, "--kafka", &self.kafka.address()])?;
        command.arg("--data").arg(self.scratch.path().join(&address)).env("WHORL_ADMIN_TOKEN", TOKEN);
        self.rankers.push((Process::spawn("rank", command), address));
        Ok(())
    }

    fn is_even(&self) -> bool {
        let share = f64::from(SHARDS) / self.rankers.len() as f64;
        self.rankers.iter().all(|(_, address)| metric(address, "whorl_shards") == Some(share))
    }

    /// Of the hub, of all rankers, and of Kafka.
    fn cpu(&self) -> Result<[Duration; 3]> {
        let cpu = |process: &Process| anyhow::Ok(Usage::of_process(process.pid())?.cpu);
        let rankers = self.rankers.iter().map(|(process, _)| cpu(process)).sum::<Result<_>>()?;
        Ok([cpu(&self.hub)?, rankers, cpu(self.kafka.process())?])
    }

    fn feed(&self, commits: &[Drained]) -> Result<()> {
        let producer: ThreadedProducer<DefaultProducerContext> =
            ClientConfig::new().set("bootstrap.servers", self.kafka.address()).create()?;
        let send = |record: BaseRecord<(), Vec<u8>>| producer.send(record).map_err(|(error, _)| error);
        let started = Instant::now();
        for (number, commit) in (0..).zip(commits) {
            thread::sleep((number * COMMIT_INTERVAL).saturating_sub(started.elapsed()));
            commit.messages.iter().try_for_each(|message| send(BaseRecord::to("whorl.slices").payload(message)))?;
            for (shard, messages) in (0..).zip(&commit.by_shard) {
                let record = || BaseRecord::to("whorl.shards").partition(shard);
                messages.iter().try_for_each(|message| send(record().payload(message)))?;
            }
        }
        Ok(producer.flush(PATIENCE)?)
    }

    /// From the hub's folder, which costs the hub nothing.
    fn snapshot_of(&self, events: u64) -> Result<Snapshot> {
        let is_whole = |it: &Snapshot| it.rows().map(|(_, totals)| totals.reqs).sum::<u64>() == events;
        let open = || Snapshot::open(self.scratch.path().join("hub/snapshots")).ok();
        Ok(wait_for("every event", PATIENCE, || open().filter(is_whole)))
    }

    fn come_and_go(&mut self) -> Result<()> {
        self.add_ranker()?;
        self.report_pause("a third joins")?;
        let (mut leaving, _) = self.rankers.pop().context("no ranker")?;
        leaving.ask_to_stop();
        self.report_pause("it leaves")?;
        ensure!(wait_for("its end", PATIENCE, || leaving.exit_status()).success(), "{}", leaving.log());
        self.rankers.pop();
        self.report_pause("one of the two is killed")
    }

    /// Watches the generations until the shares are even again, and three ticks longer.
    fn report_pause(&self, change: &str) -> Result<()> {
        let started = Instant::now();
        let mut even_after = None;
        let mut generations = Vec::new();
        let mut ticks_left = 3;
        while ticks_left > 0 {
            let status = agent().get(format!("http://{}/v1/status", self.address)).call()?.body_mut().read_to_vec()?;
            let generation = serde_json::from_slice::<serde_json::Value>(&status)?["generation"].as_u64();
            if generations.last().is_none_or(|(last, _)| *last != generation) {
                generations.push((generation, Instant::now()));
                ticks_left -= u32::from(even_after.is_some());
            }
            even_after = even_after.or_else(|| self.is_even().then(|| started.elapsed()));
            ensure!(started.elapsed() < PATIENCE, "the shares did not become even");
            thread::sleep(Duration::from_millis(50));
        }
        let pause = generations.windows(2).map(|pair| pair[1].1 - pair[0].1).max().unwrap_or_default();
        println!(
            "  {change}: even after {:.1?}, with at most {pause:.1?} between generations",
            even_after.unwrap_or_default()
        );
        Ok(())
    }
}
