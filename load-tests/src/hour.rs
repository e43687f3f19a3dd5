//! The services with a whole hour in their window, under live traffic: memory, freshness, bandwidth and a restart.
//!
//! The hour comes from a combiner in this process, straight into the slices topic, as fast as it can be made.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use hdrhistogram::Histogram;
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use whorl_aggregator_core::{Combiner, HashKey};
use whorl_load_tests::{PATIENCE, Usage, agent, event_of, metric, post, whorl};
use whorl_schemas::{Ja4, Timestamp};
use whorl_snapshot::{Reader, Snapshot};
use whorl_testbed::{ClickHouse, Kafka, Process, free_port, wait_for};
use whorl_traffic::{Request, Stream, Workload};

use crate::relay::Relay;

const KEY: &str = "a benchmark's key";
const SECONDS: u32 = 90 * 60;
const BATCHES_A_SECOND: u64 = 10;
/// The ranker is killed so long after a checkpoint is done: half-way to the next, when it has an average amount to replay.
const KILL_AFTER: Duration = Duration::from_secs(150);

pub(crate) fn run(seed: u64, rate: u64, fingerprints: u64) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let kafka = Kafka::start();
    let clickhouse = ClickHouse::start();
    let [hub, intake] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let to_hub = Relay::to(&hub)?;
    let to_clickhouse = Relay::to(&clickhouse.url())?;
    let [data, edge] = ["hub", "edge"].map(|name| scratch.path().join(name).display().to_string());
    let spawn = |args: &[&str]| anyhow::Ok(Process::spawn(args[0], whorl(args)?));
    let on_kafka = |args: &[&str]| spawn(&[args, &["--kafka", &kafka.address()]].concat());
    let publish = ["publish", "--hash-key", KEY, "--listen", &hub, "--data", &data];
    let mut ranker = on_kafka(&publish)?;
    wait_for("the hub", PATIENCE, || metric(&hub, "whorl_keys"));

    // Half of the fingerprints are seen once, and an hour holds two thirds of those.
    let start = seconds_now() - 3660;
    let events = rate * u64::from(SECONDS);
    let mut stream = Workload { seed, events, fingerprints: fingerprints * 6 / 5, start, seconds: SECONDS }.stream();
    let filled = fill(&kafka, &mut stream, rate)?;
    let is_idle = || metric(&hub, "whorl_consumer_lag").filter(|lag| *lag < 50.0);
    wait_for("the ranker to catch up", PATIENCE, is_idle);
    let peak = |process: &Process| Usage::of_process(process.pid()).map(|usage| usage.peak_bytes as f64 / 1e9);
    println!("filled with {filled} events: peak memory {:.2} GB", peak(&ranker)?);

    // History starts with the live traffic, as it would have kept up with the hour.
    let publish = [&publish[..], &["--clickhouse", &to_clickhouse.url]].concat();
    ensure!(ranker.terminate().success(), "{}", ranker.log());
    ranker = on_kafka(&publish)?;
    let combiner = on_kafka(&["combine", "--hash-key", KEY, "--listen", "127.0.0.1:0"])?;
    let ingest = on_kafka(&["ingest", "--listen", &intake])?;
    let puller = spawn(&["pull", &to_hub.url, "--into", &edge])?;
    let reader = Reader::watch(&edge)?;
    let is_done = AtomicBool::new(false);
    let (probes, acknowledged) = mpsc::channel();
    wait_for("the first snapshot", PATIENCE, || reader.age());

    let topics = PathBuf::from(format!("/proc/{}/cwd/data", kafka.process().pid()));
    let bytes = || -> Result<[u64; 5]> {
        let [events, slices] = ["whorl.events", "whorl.slices"].map(|topic| topic_bytes(&topics, topic));
        Ok([to_hub.bytes(), written_by(&puller)?, events?, slices?, to_clickhouse.bytes()])
    };
    thread::scope(|scope| {
        let sender = scope.spawn(|| send(&mut stream, rate, &intake, probes, &is_done));
        let mut measure = || -> Result<()> {
            let parts = [&ingest, kafka.process(), &combiner, &ranker, clickhouse.process(), &puller];
            let cpu = || parts.iter().map(|it| Ok(Usage::of_process(it.pid())?.cpu)).collect::<Result<Vec<_>>>();
            let before = bytes()?;
            let cpu_before = cpu()?;
            let started = Instant::now();
            let millis = watch(&reader, &acknowledged, &Path::new(&data).join("checkpoint"))?;
            let seconds = started.elapsed().as_secs_f64();
            let keys = reader.with(Snapshot::len).unwrap_or(0);
            let [p50, p99, worst] = [0.5, 0.99, 1.0].map(|quantile| millis.value_at_quantile(quantile));
            let sent = millis.len() as f64 * (rate / BATCHES_A_SECOND) as f64 / seconds;
            println!("live for {seconds:.0} s at {sent:.0} events a second, with {keys} fingerprints");
            println!("from acknowledgement to an edge's reader: median {p50} ms, p99 {p99} ms, worst {worst} ms");
            println!("the ranker's peak memory: {:.2} GB", peak(&ranker)?);
            let names = ["ingest", "Kafka", "combine", "publish", "ClickHouse", "pull"];
            for ((name, after), before) in names.iter().zip(cpu()?).zip(cpu_before) {
                println!("{name}: {:.3} cores", (after - before).as_secs_f64() / seconds);
            }
            let names = ["to an edge", "to its disk", "to whorl.events", "to whorl.slices", "to ClickHouse"];
            for ((name, after), before) in names.iter().zip(bytes()?).zip(before) {
                println!("{name}: {:.2} MB a second", (after - before) as f64 / seconds / 1e6);
            }
            compare_with_whole(&hub, &reader)?;

            ranker.kill();
            let killed = Instant::now();
            let last = Timestamp::now().as_millis();
            ranker = on_kafka(&publish)?;
            wait_for("a new generation", PATIENCE, || metric(&hub, "whorl_keys").filter(|keys| *keys > 0.0));
            let published = killed.elapsed().as_secs_f64();
            wait_for("the edge", PATIENCE, || reader.with(Snapshot::generation).filter(|it| *it > last));
            let seen = killed.elapsed().as_secs_f64();
            println!("after kill -9: publishing in {published:.1} s, at the edge in {seen:.1} s");
            println!("the ranker's peak memory since: {:.2} GB", peak(&ranker)?);
            Ok(())
        };
        let measured = measure();
        is_done.store(true, Ordering::Relaxed);
        measured.and(sender.join().expect("it does not panic"))
    })
}

fn seconds_now() -> i64 {
    (Timestamp::now().as_millis() / 1000) as i64
}

/// Until the stream has caught up with the clock. Returns the number of events.
fn fill(kafka: &Kafka, stream: &mut Stream, rate: u64) -> Result<u64> {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", kafka.address()).set("queue.buffering.max.kbytes", "200000");
    let producer: ThreadedProducer<DefaultProducerContext> = config.create()?;
    let mut combiner = Combiner::new(HashKey::new(KEY), 1, false);
    let mut events = 0;
    loop {
        let mut time = Timestamp::default();
        // As many as a combiner gathers for one commit.
        for _ in 0..rate * 2 / 5 {
            let event = event_of(stream.draw().context("the hour took over half an hour to make")?);
            time = event.ts.unwrap_or_default();
            events += 1;
            combiner.add(&event, time);
        }
        for message in combiner.drain() {
            let send = || producer.send(BaseRecord::<(), _>::to("whorl.slices").payload(&message)).ok();
            wait_for("Kafka", PATIENCE, send);
        }
        if time >= Timestamp::now() {
            return Ok(producer.flush(PATIENCE).map(|()| events)?);
        }
    }
}

/// Each batch ends in a probe: an event with a fingerprint of its own.
fn send(
    stream: &mut Stream,
    rate: u64,
    intake: &str,
    probes: mpsc::Sender<(Ja4, Instant)>,
    is_done: &AtomicBool,
) -> Result<()> {
    let agent = agent();
    let url = format!("http://{intake}/v1/events");
    let started = Instant::now();
    let mut lines = Vec::new();
    for batch in (1..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
        let probe = format!("t00i000000_000000000000_{batch:012x}");
        let ts = seconds_now();
        lines.clear();
        for _ in 0..rate / BATCHES_A_SECOND {
            Request { ts, ..stream.draw().context("the workload ran out")?.into() }.write_line(&mut lines);
        }
        lines.extend(format!("{{\"ja4\":\"{probe}\"}}").bytes());
        post(&agent, &url, &lines)?;
        probes.send((probe.parse()?, Instant::now()))?;
        thread::sleep(Duration::from_millis(1000 * batch / BATCHES_A_SECOND).saturating_sub(started.elapsed()));
    }
    Ok(())
}

/// The probes' delays in milliseconds, up to a checkpoint and beyond.
fn watch(reader: &Reader, probes: &mpsc::Receiver<(Ja4, Instant)>, checkpoint: &Path) -> Result<Histogram<u64>> {
    let written = || fs::metadata(checkpoint)?.modified();
    let mut millis = Histogram::new(3)?;
    let mut waiting = Vec::new();
    let first = written()?;
    while written()? == first || written()?.elapsed()? < KILL_AFTER {
        waiting.extend(probes.try_iter());
        for (_, acknowledged) in waiting.extract_if(.., |(probe, _)| reader.get(probe).is_some()) {
            millis.record(acknowledged.elapsed().as_millis() as u64)?;
        }
        ensure!(waiting.iter().all(|(_, at)| at.elapsed() < Duration::from_secs(60)), "a probe is a minute late");
        thread::sleep(Duration::from_millis(10));
    }
    Ok(millis)
}

/// Checks that the changes have led to the whole file's answers, and says what whole files would cost.
fn compare_with_whole(hub: &str, reader: &Reader) -> Result<()> {
    let request = || agent().get(format!("http://{hub}/v1/snapshots/latest?wait=60"));
    let (compressed, whole) = wait_for("the edge and the hub to have one generation", PATIENCE, || {
        reader.with(|pulled| {
            let request = request().header("accept-encoding", "zstd");
            let compressed = request.call().ok()?.body_mut().with_config().limit(u64::MAX).read_to_vec().ok()?;
            let whole = Snapshot::from_bytes(&zstd::decode_all(&compressed[..]).ok()?).ok()?;
            let is_same = || whole.len() == pulled.len() && whole.iter().all(|it| pulled.get(&it.ja4) == Some(it));
            (whole.generation() == pulled.generation())
                .then(|| (compressed.len(), is_same().then(|| whole.file_bytes())))
        })?
    });
    let [wire, disk] = [compressed, whole.context("the changes led to other answers")?].map(|it| it as f64 / 2e6);
    println!("a whole file every 2 s would be {wire:.2} MB a second to an edge, and {disk:.2} to its disk");
    Ok(())
}

fn topic_bytes(folder: &Path, topic: &str) -> Result<u64> {
    let partitions = fs::read_dir(folder)?.flatten().filter(|it| it.file_name().to_string_lossy().starts_with(topic));
    let files = partitions.flat_map(|partition| fs::read_dir(partition.path())).flatten().flatten();
    let logs = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "log"));
    Ok(logs.flat_map(|file| file.metadata()).map(|metadata| metadata.len()).sum())
}

fn written_by(process: &Process) -> Result<u64> {
    let counts = fs::read_to_string(format!("/proc/{}/io", process.pid()))?;
    Ok(counts.lines().find_map(|line| line.strip_prefix("write_bytes: ")).context("no write_bytes")?.parse()?)
}
