//! `whorl analyze`, and the services.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use whorl_load_tests::{PATIENCE, Usage, agent, metric, post, whorl};
use whorl_snapshot::Snapshot;
use whorl_testbed::{Kafka, Process, free_port, wait_for};

use crate::Bench;

/// Its CPU time, and every signal as JSON.
pub(super) fn analyze(bench: &Bench, log: &Path, threads: u32) -> Result<(Duration, String)> {
    let printed = bench.scratch.path().join("signals.jsonl");
    let mut command = Command::new("taskset");
    command.args(["-c", &format!("0-{}", threads - 1)]).arg(whorl(&[])?.get_program());
    command.args(["analyze", "--format", "json"]).arg(log).stdout(File::create(&printed)?);
    let usage = Usage::of_command(&mut command)?;
    println!("Whorl on the file, with {threads} thread(s): {:.1?}", usage.cpu);
    Ok((usage.cpu, fs::read_to_string(printed)?))
}

/// The CPU time of the services, Kafka and a puller, from the first batch until the puller has every event.
pub(super) fn pipeline(bench: &Bench) -> Result<(Duration, Snapshot)> {
    let kafka = Kafka::start();
    let [hub, intake] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let [data, edge] = ["hub", "edge"].map(|name| bench.scratch.path().join(name).display().to_string());
    let spawn = |args: &[&str]| anyhow::Ok(Process::spawn(args[0], whorl(args)?));
    let on_kafka = |args: &[&str]| spawn(&[args, &["--kafka", &kafka.address()]].concat());
    let services = [
        on_kafka(&["ingest", "--listen", &intake])?,
        on_kafka(&["combine", "--listen", "127.0.0.1:0"])?,
        on_kafka(&["publish", "--listen", &hub, "--data", &data])?,
        spawn(&["pull", &format!("http://{hub}"), "--into", &edge])?,
    ];
    wait_for("the services", PATIENCE, || Snapshot::open(&edge).ok());
    let processes = || services.iter().chain([kafka.process()]);
    let cpu = || processes().map(|it| Ok(Usage::of_process(it.pid())?.cpu)).collect::<Result<Vec<_>>>();

    let before = cpu()?;
    let agent = agent();
    let url = format!("http://{intake}/v1/events");
    in_batches(bench, 20_000, |lines| post(&agent, &url, lines))?;
    let has_all_keys = || metric(&hub, "whorl_keys").filter(|keys| *keys as u64 == bench.workload.fingerprints);
    wait_for("every fingerprint", PATIENCE, has_all_keys);
    let is_whole = |it: &Snapshot| it.rows().map(|(_, totals)| totals.reqs).sum::<u64>() == bench.workload.events;
    let snapshot = wait_for("every event", PATIENCE, || Snapshot::open(&edge).ok().filter(is_whole));
    let spent: Vec<_> = cpu()?.into_iter().zip(before).map(|(after, before)| after - before).collect();
    println!("CPU time of ingest, combine, publish, pull and Kafka: {spent:.1?}");
    Ok((spent.iter().sum(), snapshot))
}

pub(super) fn in_batches(bench: &Bench, lines: usize, mut send: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut log = BufReader::with_capacity(1 << 20, File::open(&bench.log)?);
    let mut batch = Vec::new();
    while !log.fill_buf()?.is_empty() {
        batch.clear();
        (0..lines).try_for_each(|_| log.read_until(b'\n', &mut batch).map(drop))?;
        send(&batch)?;
    }
    Ok(())
}
