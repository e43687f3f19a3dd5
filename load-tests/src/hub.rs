//! A hub with its default settings, a puller and a reader, all on this machine.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use hdrhistogram::Histogram;
use whorl_client::{Hub, new_batch_key};
use whorl_snapshot::{Reader, Snapshot};
use whorl_testbed::{ClickHouse, Kafka, Process, free_port, wait_for};

use crate::usage::Usage;
use crate::{Bench, analyze, whorl};

const PROBES: u64 = 20;
const PATIENCE: Duration = Duration::from_secs(300);

pub(crate) fn run_up(bench: &Bench) -> Result<()> {
    let address = format!("127.0.0.1:{}", free_port());
    let mut up = whorl(&["up", "--listen", &address, "--data"])?;
    up.arg(bench.scratch.join("up"));
    measure("up", bench, &address, &[("up", Process::spawn("up", up))])
}

/// Kafka's and ClickHouse's own costs are not counted.
pub(crate) fn run_services(bench: &Bench) -> Result<()> {
    let (kafka, clickhouse, address) = (Kafka::start(), ClickHouse::start(), format!("127.0.0.1:{}", free_port()));
    let combine = whorl(&["combine", "--kafka", &kafka.address(), "--listen", "127.0.0.1:0"])?;
    let mut publish =
        whorl(&["publish", "--kafka", &kafka.address(), "--clickhouse", &clickhouse.url(), "--listen", &address])?;
    publish.arg("--data").arg(bench.scratch.join("publish"));
    let processes = [("combine", Process::spawn("combine", combine)), ("publish", Process::spawn("publish", publish))];
    measure("services", bench, &address, &processes)
}

fn measure(name: &str, bench: &Bench, address: &str, processes: &[(&str, Process)]) -> Result<()> {
    let (url, folder) = (format!("http://{address}"), bench.scratch.join(format!("{name}-edge")));
    let mut pull = whorl(&["pull", &url, "--into"])?;
    pull.arg(&folder);
    let (_puller, reader, hub) = (Process::spawn("pull", pull), Reader::watch(&folder)?, Hub::new(&url)?);

    // The first one waits for the services to start.
    probe(&hub, &reader, 0)?;
    let mut millis = Histogram::<u64>::new(3)?;
    for number in 1..=PROBES {
        // Spread over the tick, which a probe sent right after the last one's arrival would not be.
        thread::sleep(Duration::from_millis(2000 * number / PROBES));
        millis.record(probe(&hub, &reader, number)?.as_millis() as u64)?;
    }
    println!(
        "{name}, from POST to an edge's reader, {PROBES} events: median {} ms, longest {} ms",
        millis.value_at_quantile(0.5),
        millis.max()
    );

    let started = Instant::now();
    Usage::of_command(whorl(&["ship", "--to", &url])?.arg(&bench.log))?;
    let events = bench.workload.events + PROBES + 1;
    let mut checked = None;
    wait_for("all events to reach the reader", PATIENCE, || {
        let is_new = |snapshot: &Snapshot| checked.replace(snapshot.generation()) != Some(snapshot.generation());
        let counted = |snapshot: &Snapshot| snapshot.rows().map(|(_, totals)| totals.reqs).sum::<u64>() >= events;
        (reader.with(is_new)? && reader.with(counted)?).then_some(())
    });
    println!("{name}: shipped and visible in {:.1} s", started.elapsed().as_secs_f64());
    for (part, process) in processes {
        Usage::of_process(process.pid())?.print(part, events);
    }
    analyze::check(&Snapshot::open(&folder)?, bench, PROBES + 1)
}

fn probe(hub: &Hub, reader: &Reader, number: u64) -> Result<Duration> {
    let (ja4, started) = (format!("t00i000000_000000000000_{number:012x}"), Instant::now());
    hub.send(format!("{{\"ja4\":\"{ja4}\"}}").as_bytes(), &new_batch_key(), PATIENCE)?;
    let ja4 = ja4.parse()?;
    wait_for("a probe to reach the reader", PATIENCE, || reader.get(&ja4));
    Ok(started.elapsed())
}
