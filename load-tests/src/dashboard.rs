//! The page's calls, on a hub that holds the whole workload and is still taking events.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use whorl_client::{Hub, new_batch_key};
use whorl_load_tests::{Usage, whorl};
use whorl_testbed::{Process, free_port, wait_for};

use crate::Bench;

const PATIENCE: Duration = Duration::from_secs(300);
/// Long enough to meet the turn of a minute, when the whole window is walked.
const DURATION: Duration = Duration::from_secs(90);
const LIVE_EVENTS_PER_SECOND: usize = 3000;

pub(crate) fn run(bench: &Bench) -> Result<()> {
    let address = format!("127.0.0.1:{}", free_port());
    let mut up = whorl(&["up", "--listen", &address, "--data"])?;
    up.arg(bench.scratch.path().join("dashboard"));
    let _process = Process::spawn("up", up);
    let url = format!("http://{address}");
    let hub = Hub::new(&url)?;
    let agent = ureq::Agent::new_with_config(ureq::Agent::config_builder().proxy(None).build());
    let get = |route: &str| -> Result<serde_json::Value> {
        Ok(serde_json::from_slice(&agent.get(format!("{url}/ui/{route}")).call()?.body_mut().read_to_vec()?)?)
    };
    Usage::of_command(whorl(&["ship", "--to", &url])?.arg(&bench.log).stdout(Stdio::null()))?;
    let is_whole = || get("fingerprints?limit=1").ok().filter(|page| page["total"] == bench.workload.fingerprints);
    let page = wait_for("every fingerprint", PATIENCE, is_whole);
    let busiest = page["rows"][0]["ja4"].as_str().unwrap_or_default();
    let routes = [
        "status".into(),
        "traffic".into(),
        format!("traffic?ja4={busiest}"),
        "changes".into(),
        "fingerprints".into(),
        format!("fingerprints?sort=error_ratio_1h&offset={}", bench.workload.fingerprints / 2),
        format!("fingerprints?q={}", &busiest[11..23]),
        format!("fingerprints/{busiest}"),
        "search?q=/*".into(),
        "search?q=mozilla".into(),
    ];

    let mut millis = vec![Histogram::<u64>::new(3)?; routes.len()];
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| -> Result<()> {
        let feeder = scope.spawn(|| feed(bench, &hub, &is_done));
        let mut measure = || -> Result<()> {
            let started = Instant::now();
            while started.elapsed() < DURATION {
                for (route, millis) in routes.iter().zip(&mut millis) {
                    let called = Instant::now();
                    get(route)?;
                    millis.record(called.elapsed().as_millis() as u64)?;
                    // As a person would; it also lets `changes` meet a new generation, and not its cache.
                    thread::sleep(Duration::from_millis(200));
                }
            }
            Ok(())
        };
        let measured = measure();
        is_done.store(true, Ordering::Relaxed);
        measured.and(feeder.join().expect("it does not panic"))
    })?;
    ensure!(get("status")?["hub"]["fingerprints"].as_u64() >= Some(bench.workload.fingerprints), "some have expired");
    for (route, millis) in routes.iter().zip(millis) {
        let calls = millis.len();
        let median = millis.value_at_quantile(0.5);
        println!("/ui/{route}: {calls} calls, median {median} ms, longest {} ms", millis.max());
    }
    Ok(())
}

fn feed(bench: &Bench, hub: &Hub, is_done: &AtomicBool) -> Result<()> {
    let start = (whorl_schemas::Timestamp::now().as_millis() / 1000) as i64;
    let again = whorl_traffic::Workload { start, seconds: 2700, ..bench.workload };
    let mut requests = again.requests();
    while !is_done.load(Ordering::Relaxed) {
        let mut lines = Vec::new();
        requests.by_ref().take(LIVE_EVENTS_PER_SECOND).for_each(|request| request.write_line(&mut lines));
        if !lines.is_empty() {
            hub.send(&lines, &new_batch_key(), PATIENCE)?;
        }
        thread::sleep(Duration::from_secs(1));
    }
    Ok(())
}
