//! A client that invents a fingerprint and an address for every request, beside a thousand busy fingerprints.

use std::io::Write;
use std::net::Ipv6Addr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use whorl_client::{Hub, Puller, new_batch_key};
use whorl_load_tests::{Usage, whorl};
use whorl_snapshot::Snapshot;
use whorl_testbed::{Process, free_port, wait_for};

const ONE_OFFS: u64 = 20_000_000;
const BUSY: u64 = 1000;
const BATCH: u64 = 50_000;
const MAX_BYTES: u64 = 1_000_000_000;
const PATIENCE: Duration = Duration::from_secs(300);

pub(crate) fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let address = format!("127.0.0.1:{}", free_port());
    let mut up = whorl(&["up", "--listen", &address, "--data"])?;
    up.arg(scratch.path().join("data"));
    let up = Process::spawn("up", up);
    let hub = Hub::new(&format!("http://{address}"))?;
    let started = Instant::now();
    let batches = ONE_OFFS / BATCH;
    let busy = |number: u64| format!("t13d1516h2_8daaf6152771_{number:012x}");
    for batch in 0..batches {
        let mut lines = Vec::new();
        for number in 0..BUSY {
            writeln!(
                lines,
                r#"{{"ja4":"{}","ip":"192.0.2.{}","weight":{}}}"#,
                busy(number),
                batch % 100,
                1 + number % 3
            )?;
        }
        for number in batch * BATCH..(batch + 1) * BATCH {
            let ip = Ipv6Addr::from_bits((0x2001 << 48 | u128::from(number) << 16) << 64);
            writeln!(lines, r#"{{"ja4":"t13d1010h1_000000000000_{number:012x}","ip":"{ip}","ua":"a","path":"/"}}"#)?;
        }
        hub.send(&lines, &new_batch_key(), PATIENCE)?;
    }
    let total = ONE_OFFS + batches * (0..BUSY).map(|number| 1 + number % 3).sum::<u64>();
    let mut puller = Puller::new(hub.clone(), &scratch.path().join("edge"))?;
    let shed = wait_for("every request to be kept or shed", PATIENCE, || {
        let snapshot = puller.pull_once().ok()??;
        let status = hub.status(PATIENCE).ok()?;
        let kept: u64 = snapshot.rows().map(|(_, totals)| totals.reqs).sum();
        (kept + status["shed"]["requests"].as_u64()? == total).then(|| status["shed"]["keys"].clone())
    });
    let snapshot = Snapshot::open(scratch.path().join("edge"))?;
    for number in 0..BUSY {
        let found = snapshot.get(&busy(number).parse()?).map(|it| (it.reqs_1h, it.ips_1h, it.partial));
        ensure!(found == Some((batches * (1 + number % 3), Some(100), false)), "a busy fingerprint has {found:?}");
    }
    let usage = Usage::of_process(up.pid())?;
    let seconds = started.elapsed().as_secs();
    println!(
        "{ONE_OFFS} one-offs in {seconds} s: {} keys kept, {shed} shed, the {BUSY} busy ones exact",
        snapshot.len()
    );
    usage.print("up", ONE_OFFS + batches * BUSY);
    ensure!(usage.peak_bytes < MAX_BYTES, "that is over {MAX_BYTES} bytes");
    Ok(())
}
