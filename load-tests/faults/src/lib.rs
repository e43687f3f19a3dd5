//! Sends known traffic through real Kafka and ClickHouse, and through `whorl up`, while every part is killed, frozen
//! and restarted. Internal. The seed decides the faults and the traffic; where in its work each finds a part is up to
//! the machine. Every failure is a panic.

mod cluster;
mod joined;
mod traffic;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use whorl_client::{Hub, Puller};
use whorl_snapshot::{Reader, Snapshot};
use whorl_testbed::wait_for;

use crate::cluster::{Cluster, Fault};
use crate::traffic::{Counts, Sent};

const PATIENCE: Duration = Duration::from_secs(300);
const STEP: Duration = Duration::from_millis(250);
/// The services get this many turns for each of Kafka's and ClickHouse's, without which nothing would get done.
const SERVICE_TURNS: usize = 3;

/// Returns a report. The run must end within the window's hour, which is room for some 1,500 faults.
pub fn run(whorl: &Path, seed: u64, faults: usize) -> String {
    let folder = tempfile::tempdir().expect("no temporary folder");
    let started = Instant::now();
    let mut cluster = Cluster::start(whorl, folder.path());
    let stop = Arc::new(AtomicBool::new(false));
    let offered = [(); 2].map(|()| Arc::new(AtomicU64::new(0)));
    let intakes = [cluster.urls("ingest"), cluster.urls("publish")].concat();
    let sender = |urls: Vec<String>, offered: &Arc<AtomicU64>| {
        let hub = Hub::new(&urls.join(",")).expect("they are URLs");
        let offered = offered.clone();
        let stop = stop.clone();
        thread::spawn(move || traffic::send(&hub, seed, &offered, &stop))
    };
    let senders = [sender(intakes, &offered[0]), sender(cluster.urls("up"), &offered[1])];
    let edge = Reader::watch(folder.path().join("edge")).expect("cannot watch the edge's folder");
    wait_for("the first traffic at the edge", PATIENCE, || edge.with(|it| !it.is_empty()).filter(|it| *it));
    let watcher = watch(edge.clone(), offered[0].clone(), stop.clone());
    let joined =
        joined::watch(&cluster.urls("publish")[1], &folder.path().join("joined"), offered[0].clone(), stop.clone());

    let tally = make_trouble(&mut cluster, seed, faults);
    stop.store(true, SeqCst);
    let [by_kafka, by_up] = senders.map(|sender| sender.join().expect("a sender failed"));
    let (generations, advances) = watcher.join().expect("the edge saw what it must not");
    let joined = joined.join().expect("the hub with rankers published what it must not");

    let hubs =
        cluster.urls("publish").into_iter().map(|url| (url, &by_kafka)).chain([(cluster.urls("up").remove(0), &by_up)]);
    for (number, (url, sent)) in hubs.enumerate() {
        let puller = Puller::new(Hub::new(&url).expect("it is a URL"), &folder.path().join(format!("final-{number}")));
        let mut puller = puller.expect("no folder");
        settle(&url, sent, || puller.pull_once().ok().flatten().map(counts));
    }
    settle("the edge", &by_kafka, || edge.with(counts));
    for query in ["SELECT ja4, reqs_1h FROM whorl.signals", "SELECT ja4, sum(reqs) FROM whorl.traffic_1m GROUP BY ja4"]
    {
        let row = |line: &str| line.split_once('\t').and_then(|(ja4, reqs)| ja4.parse().ok().zip(reqs.parse().ok()));
        settle(query, &by_kafka, || cluster.clickhouse.try_query(query).ok()?.lines().map(row).collect());
    }
    (0..Cluster::PARTS).for_each(|part| cluster.assert_alive(part));

    let tally: Vec<_> = tally.iter().map(|((part, fault), count)| format!("{part} {fault:?} {count}")).collect();
    format!(
        "{faults} faults in {} s: {}\nthrough Kafka {} events, {} batches repeated; through `up` {} and {}\n\
         the edge saw {generations} generations, {advances} with new requests\n\
         {joined} generations of the hub with rankers were checked, and none lacked a shard\n\
         exact in both hubs, in `up`, at the edge and in ClickHouse",
        started.elapsed().as_secs(),
        tally.join(", "),
        by_kafka.events,
        by_kafka.repeats,
        by_up.events,
        by_up.repeats
    )
}

/// Faults overlap. Each part has one before any has a second.
fn make_trouble(cluster: &mut Cluster, seed: u64, faults: usize) -> BTreeMap<(&'static str, Fault), usize> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut tally = BTreeMap::new();
    let mut turns = Vec::new();
    let mut under_way = Vec::<(usize, Fault, u32)>::new();
    let mut left = faults;
    let mut next_step = 0;
    for step in 0u32.. {
        under_way.extract_if(.., |(.., until)| *until <= step).for_each(|(part, fault, _)| cluster.heal(part, fault));
        if left == 0 && under_way.is_empty() {
            break;
        }
        if turns.is_empty() {
            let more = if left == faults { 0 } else { SERVICE_TURNS - 1 };
            turns = (0..Cluster::PARTS).chain((0..more).flat_map(|_| 0..Cluster::KAFKA)).collect();
            random.shuffle(&mut turns);
        }
        if left > 0
            && step >= next_step
            && let Some(part) = turns.pop_if(|part| under_way.iter().all(|it| it.0 != *part))
        {
            let fault = *random.choice(Cluster::faults_of(part)).expect("each part has some");
            cluster.inflict(part, fault);
            under_way.push((part, fault, step + random.u32(if fault == Fault::Freeze { 10..24 } else { 0..16 })));
            *tally.entry((Cluster::name(part), fault)).or_default() += 1;
            left -= 1;
            next_step = step + random.u32(1..12);
        }
        thread::sleep(STEP);
    }
    tally
}

/// Returns how many generations came, and how many of them counted more than any before.
fn watch(edge: Reader, offered: Arc<AtomicU64>, stop: Arc<AtomicBool>) -> JoinHandle<(u64, u64)> {
    thread::spawn(move || {
        let mut last = 0;
        let mut most = 0;
        let mut seen = (0, 0);
        while !stop.load(SeqCst) {
            let (generation, total) =
                edge.with(|it| (it.generation(), counts(it).values().sum::<u64>())).expect("it had one");
            assert!(generation >= last && total <= offered.load(SeqCst), "{total} requests in generation {generation}");
            assert_eq!(edge.refusal(), None);
            seen = (seen.0 + u64::from(generation > last), seen.1 + u64::from(total > most));
            last = generation;
            most = most.max(total);
            thread::sleep(STEP);
        }
        seen
    })
}

fn counts(snapshot: &Snapshot) -> Counts {
    snapshot.iter().map(|signals| (signals.ja4, signals.reqs_1h)).collect()
}

/// Waits for the right counts, and sees that they stay so while any repeat that is still on its way comes through.
fn settle(place: &str, sent: &Sent, mut read: impl FnMut() -> Option<Counts>) {
    let mut right_since = None;
    wait_for(&format!("exact counts in {place}"), PATIENCE, || {
        thread::sleep(STEP);
        let found = read()?;
        let surplus = found.iter().find(|(ja4, count)| Some(*count) > sent.counts.get(ja4));
        assert_eq!(surplus, None, "{place} counts too much");
        (found == sent.counts && right_since.get_or_insert_with(Instant::now).elapsed() > 4 * STEP).then_some(())
    });
}
