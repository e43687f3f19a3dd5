//! Whole verdicts for the demo's requests, with its snapshot, the starter model and the example rules.

use std::hint::black_box;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use whorl_load_tests::{Usage, whorl};
use whorl_schemas::Timestamp;
use whorl_scorer::{Options, Request, Scorer};
use whorl_traffic::Demo;

const HEADERS: [(&str, &str); 6] = [
    ("accept", "*/*"),
    ("user-agent", ""),
    ("sec-fetch-mode", "cors"),
    ("referer", "https://www.shop.example/"),
    ("accept-encoding", "gzip, br"),
    ("accept-language", "en"),
];

fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let now = (Timestamp::now().as_millis() / 1000) as i64;
    let demo = Demo::new(1, now);
    let mut lines = Vec::new();
    let traffic: Vec<_> = (now - 3500..now).flat_map(|second| demo.second(second)).collect();
    traffic.iter().for_each(|request| request.write_line(&mut lines));
    let log = scratch.path().join("log");
    let snapshot = scratch.path().join("snapshot");
    std::fs::write(&log, lines)?;
    Usage::of_command(whorl(&["analyze", "--snapshot"])?.arg(&snapshot).arg(log).stdout(Stdio::null()))?;

    let mut options = Options::default();
    options.snapshot = Some(snapshot);
    options.rules = Some(concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/rules.toml").into());
    let mut scorer = Scorer::open(options)?;
    let requests: Vec<_> = traffic.iter().map(request).collect();
    let mut nanos = [Histogram::<u64>::new_with_max(1 << 40, 3)?, Histogram::new_with_max(1 << 40, 3)?];
    let mut with_signals = 0;
    let mut pass = || {
        nanos.iter_mut().for_each(Histogram::reset);
        for request in &requests {
            let started = Instant::now();
            let verdict = black_box(scorer.score(black_box(request)));
            let elapsed = started.elapsed().as_nanos() as u64;
            nanos[usize::from(verdict.source_kind() == whorl_scorer::Source::Model)].saturating_record(elapsed);
            with_signals += usize::from(verdict.signals().is_some());
        }
    };
    pass();
    let allocations = allocation_counter::measure(pass).count_total;
    ensure!(with_signals == 2 * requests.len(), "the snapshot was not used");
    for (name, nanos) in ["by a heuristic", "by the model"].iter().zip(nanos) {
        let [p50, p99, p999] = [0.5, 0.99, 0.999].map(|quantile| nanos.value_at_quantile(quantile));
        println!("a verdict {name}, {} requests: p50 {p50} ns, p99 {p99} ns, p99.9 {p999} ns", nanos.len());
    }
    println!("allocations in all those verdicts: {allocations}");
    Ok(())
}

fn request(of: &whorl_traffic::Request) -> Request<'_> {
    let mut request = Request::default();
    request.ja4 = of.ja4.parse().ok();
    request.ip = of.ip.as_ref().and_then(|ip| ip.parse().ok());
    request.ua = of.ua.as_deref();
    request.method = of.method.as_deref();
    request.headers = Some(&HEADERS[..]);
    request.host = of.host.as_deref();
    request.path = of.path.as_deref();
    request
}
