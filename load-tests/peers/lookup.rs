//! Lookups among a million fingerprints while generations are swapped in, beside `mmap-sync` with an `rkyv` hash map.

use std::collections::HashMap;
use std::hint::black_box;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use mmap_sync::synchronizer::Synchronizer;
use nix::time::ClockId;
use whorl_snapshot::internal::{Folder, Rows, Stamp, Totals};
use whorl_snapshot::{Ja4, Reader, Signals, Snapshot};
use whorl_traffic::Workload;

const KEYS: u64 = 1_000_000;
const LOOKUPS: usize = 10_000_000;
const ROUNDS: usize = 5;
const TICK: Duration = Duration::from_secs(2);

type Key = [u8; 20];
type Map = HashMap<Key, Row>;

/// The peer's rows hold their ranks and are as small as they can be, so that its lookup has nothing to work out.
#[derive(Clone, rkyv::Archive, rkyv::Serialize)]
#[archive(check_bytes)]
struct Row {
    reqs: u64,
    distinct: [u32; 3],
    ranks: [u32; 4],
    /// The ratios and the quantiles.
    shares: [f32; 8],
}

fn main() -> Result<()> {
    let mut stream = Workload { seed: 1, events: LOOKUPS as u64, fingerprints: KEYS, start: 0, seconds: 1 }.stream();
    let traffic: Vec<Ja4> = std::iter::from_fn(|| stream.draw()?.ja4.parse().ok()).collect();
    let mut counts = HashMap::<Ja4, u32>::new();
    traffic.iter().for_each(|ja4| *counts.entry(*ja4).or_default() += 1);
    let totals = |reqs: u32| Totals {
        reqs: reqs.into(),
        distinct: [1 + reqs / 6, 1 + reqs / 8, 1 + reqs / 2],
        ratios: [1, 2, 3, 4, 5, 6].map(|part| Totals::ratio((reqs / part).into(), reqs.into())),
        partial: false,
    };
    let rows: Vec<_> = counts.into_iter().map(|(ja4, reqs)| (ja4, totals(reqs))).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let anywhere: Vec<_> = (0..LOOKUPS).map(|_| rows[random.usize(..rows.len())].0).collect();

    // Both in memory, as `mmap-sync` advises.
    let scratch = tempfile::tempdir_in("/dev/shm")?;
    let folder = Folder::new(scratch.path().join("whorl"));
    let prefix = scratch.path().join("peer");
    let mut snapshot = Snapshot::build(Stamp::default(), &rows)?;
    let map: Map = snapshot.iter().map(|signals| (signals.ja4.to_key(), row_of(&signals))).collect();
    let archive = rkyv::to_bytes::<_, 1024>(&map)?;
    let mut writer = Synchronizer::new(prefix.as_os_str());
    writer.write_raw::<Map>(&archive, TICK)?;
    folder.save(&snapshot)?;
    let reader = Reader::watch(folder.path())?;

    let mut swap_theirs = || Ok(writer.write_raw::<Map>(&archive, TICK).map(drop)?);
    let mut swap_ours = || {
        let mut changed = Rows::default();
        let stamp = Stamp { generation: snapshot.generation() + 1, ..Stamp::default() };
        let some = (0..KEYS * 3 / 100).map(|_| rows[random.usize(..rows.len())]);
        some.for_each(|(ja4, totals)| changed.fingerprint(ja4, &totals));
        let part = changed.into_part(stamp, Some(&snapshot), None)?;
        snapshot = snapshot.with_changes(&part)?;
        Ok(folder.save_changes(&part)?)
    };
    for (order, keys) in [("as the traffic has them", &traffic), ("at random", &anywhere)] {
        for threads in [1, 2] {
            let mut theirs = Vec::new();
            let mut ours = Vec::new();
            for _ in 0..ROUNDS {
                theirs.push(during_swaps(threads, &mut swap_theirs, || peer(&prefix), keys)?);
                ours.push(during_swaps(threads, &mut swap_ours, || whorl(reader.clone()), keys)?);
            }
            ensure!((theirs[0].1 / ours[0].1 - 1.0).abs() < 1e-9, "the two disagree");
            let [theirs, ours] =
                [theirs, ours].map(|mut it| it.select_nth_unstable_by(ROUNDS / 2, |a, b| a.0.total_cmp(&b.0)).1.0);
            let job = format!("A lookup on {threads} thread(s), keys {order}, ns");
            let ratio = theirs / ours;
            println!("| {job} | `mmap-sync` | {theirs:.0} | {ours:.0} | {ratio:.1} | 2 |");
        }
    }
    Ok(())
}

/// Each side adds up all 16 signals, which is also how their answers are compared.
fn peer(prefix: &Path) -> impl FnMut(&Ja4) -> Option<f64> + Send + use<> {
    struct Movable(Synchronizer);
    // SAFETY: it is moved before its first use, and then used by one thread.
    unsafe impl Send for Movable {}
    let mut shared = Movable(Synchronizer::new(prefix.as_os_str()));
    move |ja4| {
        let shared = &mut shared;
        // SAFETY: the archive is valid, and a lookup ends long before the writer's grace does.
        let map = unsafe { shared.0.read::<Map>(false) }.ok()?;
        let row = map.get(&ja4.to_key())?;
        let whole = row.reqs + row.distinct.iter().chain(&row.ranks).map(|it| u64::from(*it)).sum::<u64>();
        Some(sum(whole, row.shares.map(f64::from)))
    }
}

fn whorl(reader: Reader) -> impl FnMut(&Ja4) -> Option<f64> + Send {
    move |ja4| {
        let it = reader.get(ja4)?;
        let counts = [it.ips_1h, it.uas_1h, it.paths_1h, it.ips_rank_1h, it.uas_rank_1h, it.paths_rank_1h];
        Some(sum(it.reqs_1h + it.reqs_rank_1h + counts.iter().map(|it| it.unwrap_or(0)).sum::<u64>(), shares(&it)))
    }
}

#[inline(always)]
fn sum(whole: u64, [a, b, c, d, e, f, g, h]: [f64; 8]) -> f64 {
    whole as i64 as f64 + ((a + b) + (c + d)) + ((e + f) + (g + h))
}

#[inline(always)]
fn shares(it: &Signals) -> [f64; 8] {
    let h2h3 = it.h2h3_ratio_1h;
    let browser = it.browser_ratio_1h;
    let cache = it.cache_ratio_1h;
    let heuristic = it.heuristic_ratio_1h;
    let post = it.post_ratio_1h;
    let error = it.error_ratio_1h;
    [h2h3, browser, cache, heuristic, post, error, Some(it.reqs_quantile_1h), it.ips_quantile_1h]
        .map(|it| it.unwrap_or(0.0))
}

fn row_of(it: &Signals) -> Row {
    let small = |count: Option<u64>| count.unwrap_or(0) as u32;
    Row {
        reqs: it.reqs_1h,
        distinct: [it.ips_1h, it.uas_1h, it.paths_1h].map(small),
        ranks: [Some(it.reqs_rank_1h), it.ips_rank_1h, it.uas_rank_1h, it.paths_rank_1h].map(small),
        shares: shares(it).map(|share| share as f32),
    }
}

/// The CPU time of a lookup in nanoseconds, on the threads that look up, and the sum of one pass.
fn during_swaps<L: FnMut(&Ja4) -> Option<f64> + Send>(
    threads: usize,
    swap: &mut impl FnMut() -> Result<()>,
    new: impl Fn() -> L,
    keys: &[Ja4],
) -> Result<(f64, f64)> {
    let is_done = &AtomicBool::new(false);
    let now = || ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from);
    thread::scope(|scope| {
        let look_up = |mut get: L| {
            let started = now()?;
            let mut passes = 0;
            let mut total = 0.0;
            while !is_done.load(Ordering::Relaxed) {
                total = keys.iter().map(|ja4| black_box(get(ja4)).unwrap_or(f64::NAN)).sum();
                passes += 1;
            }
            anyhow::Ok(((now()? - started).as_nanos() as f64 / (passes * keys.len()) as f64, total))
        };
        let threads: Vec<_> = (0..threads).map(|_| new()).map(|get| scope.spawn(move || look_up(get))).collect();
        thread::sleep(TICK / 4);
        let swapped = swap();
        thread::sleep(TICK / 2);
        is_done.store(true, Ordering::Relaxed);
        let results =
            threads.into_iter().map(|it| it.join().expect("it does not panic")).collect::<Result<Vec<_>>>()?;
        swapped.map(|()| (results.iter().map(|it| it.0).sum::<f64>() / results.len() as f64, results[0].1))
    })
}
