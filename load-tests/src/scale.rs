//! How `whorl up` grows with the fingerprints in its window.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use whorl_client::{Hub, Puller};
use whorl_load_tests::{PATIENCE, Usage, agent, metric, post, whorl};
use whorl_snapshot::Snapshot;
use whorl_testbed::{Process, free_port, wait_for};
use whorl_traffic::{Request, Workload};

const BATCH: usize = 50_000;
/// Afterwards, the same light traffic at every size shows what a tick costs.
const LIGHT_RATE: usize = 5000;
const LIGHT_SECONDS: u32 = 20;

pub(crate) fn run(base: Workload, millions: &[f64]) -> Result<()> {
    println!(
        "| fingerprints | CPU time an event | peak memory | a key in the snapshot | a tick afterwards | a restart |"
    );
    println!("|---|---|---|---|---|---|");
    millions
        .iter()
        .map(|millions| (millions * 1e6) as u64)
        .try_for_each(|fingerprints| measure(Workload { events: 10 * fingerprints, fingerprints, ..base }))
}

fn measure(workload: Workload) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let address = format!("127.0.0.1:{}", free_port());
    let data = scratch.path().join("data").display().to_string();
    let start = || {
        whorl(&["up", "--max-keys", "20000000", "--listen", &address, "--data", &data])
            .map(|it| Process::spawn("up", it))
    };
    let mut up = start()?;
    let agent = agent();
    let url = format!("http://{address}/v1/events");
    let send = |requests: &mut dyn Iterator<Item = Request>| {
        let mut lines = Vec::new();
        requests.for_each(|request| request.write_line(&mut lines));
        post(&agent, &url, &lines)
    };
    let mut requests = workload.requests().peekable();
    while requests.peek().is_some() {
        send(&mut requests.by_ref().take(BATCH))?;
    }
    let has_all = || metric(&address, "whorl_keys").filter(|keys| *keys as u64 == workload.fingerprints);
    wait_for("every fingerprint", PATIENCE, has_all);
    let filled = Usage::of_process(up.pid())?.cpu;

    let ticks = || metric(&address, "whorl_tick_seconds_sum").zip(metric(&address, "whorl_tick_seconds_count"));
    let mut again = workload.requests().skip(BATCH);
    let started = Instant::now();
    let before = wait_for("the metrics", PATIENCE, ticks);
    for second in 1..=LIGHT_SECONDS {
        send(&mut again.by_ref().take(LIGHT_RATE))?;
        thread::sleep((second * Duration::from_secs(1)).saturating_sub(started.elapsed()));
    }
    let after = wait_for("the metrics", PATIENCE, ticks);

    let folder = scratch.path().join("edge");
    let events = workload.events + LIGHT_RATE as u64 * u64::from(LIGHT_SECONDS);
    let mut puller = Puller::new(Hub::new(&format!("http://{address}"))?, &folder)?;
    let requests = |snapshot: &Snapshot| snapshot.rows().map(|(_, totals)| totals.reqs).sum::<u64>();
    let (keys, bytes) = wait_for("every event", PATIENCE, || {
        let snapshot = puller.pull_once().ok()?.filter(|snapshot| requests(snapshot) == events)?;
        Some((snapshot.len(), snapshot.file_bytes()))
    });
    ensure!(keys as u64 == workload.fingerprints, "the snapshot has {keys} fingerprints");
    let peak_bytes = Usage::of_process(up.pid())?.peak_bytes;

    up.kill();
    let killed = Instant::now();
    let _up = start()?;
    wait_for("a new generation", PATIENCE, has_all);
    println!(
        "| {} million | {:.2} µs | {:.2} GB | {} bytes | {:.0} ms | {:.0} s |",
        keys as f64 / 1e6,
        filled.as_secs_f64() * 1e6 / workload.events as f64,
        peak_bytes as f64 / 1e9,
        bytes / keys,
        1e3 * (after.0 - before.0) / (after.1 - before.1),
        killed.elapsed().as_secs_f64()
    );
    Ok(())
}
