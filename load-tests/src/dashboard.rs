//! The page's views, on a hub that holds the whole workload and is still taking events. Then its intake, under many readers.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use serde_json::{Value, json};
use whorl_client::{Hub, new_batch_key};
use whorl_load_tests::{Usage, whorl};
use whorl_schemas::Timestamp;
use whorl_testbed::{Process, free_port, wait_for};

use crate::Bench;

const PATIENCE: Duration = Duration::from_secs(300);
/// Long enough to meet the turn of a minute, when the whole window is walked.
const DURATION: Duration = Duration::from_secs(90);
const LIVE_EVENTS_PER_SECOND: usize = 3000;
const READERS: usize = 32;
const DRAFT: &str =
    "rule = [{ name = 'a', when = 'cf.bot_management.score lt 30 and reqs_1h gt 100', action = 'block' }]";

/// A name, and the calls that the page makes side by side for it.
type View = (&'static str, Vec<String>);

struct Reader {
    agent: ureq::Agent,
    url: String,
}

pub(crate) fn run(bench: &Bench) -> Result<()> {
    let address = format!("127.0.0.1:{}", free_port());
    let mut up = whorl(&["up", "--listen", &address, "--data"])?;
    up.arg(bench.scratch.path().join("dashboard"));
    let _process = Process::spawn("up", up);
    let url = format!("http://{address}");
    let hub = Hub::new(&url)?;
    Usage::of_command(whorl(&["ship", "--to", &url])?.arg(&bench.log).stdout(Stdio::null()))?;
    let reader = Reader { agent: ureq::Agent::new_with_config(ureq::Agent::config_builder().proxy(None).build()), url };
    let is_whole =
        || reader.call("fingerprints?limit=1").ok().filter(|page| page["total"] == bench.workload.fingerprints);
    let page = wait_for("every fingerprint", PATIENCE, is_whole);
    let busiest = page["rows"][0]["ja4"].as_str().unwrap_or_default();
    refuse_many(&hub, &reader, busiest)?;
    let views = views(busiest, bench.workload.fingerprints);

    let mut millis = vec![Histogram::<u64>::new(3)?; views.len()];
    let one_reader = while_feeding(bench, &hub, || {
        let started = Instant::now();
        while started.elapsed() < DURATION {
            for (view, millis) in views.iter().zip(&mut millis) {
                let opened = Instant::now();
                reader.open(view)?;
                millis.record(opened.elapsed().as_millis() as u64)?;
                // As a person would; it also lets `changes` meet a new generation, and not its cache.
                thread::sleep(Duration::from_millis(200));
            }
        }
        Ok(())
    })?;
    ensure!(
        reader.call("status")?["hub"]["fingerprints"].as_u64() >= Some(bench.workload.fingerprints),
        "some have expired"
    );
    views.iter().zip(&millis).for_each(|((name, _), millis)| print(name, millis));

    let many_readers = while_feeding(bench, &hub, || {
        let started = Instant::now();
        let busy = |first: usize| {
            let mut endless = views.iter().cycle().skip(first).take_while(|_| started.elapsed() < DURATION);
            endless.try_for_each(|view| reader.open(view))
        };
        thread::scope(|scope| {
            let readers: Vec<_> = (0..READERS).map(|first| scope.spawn(move || busy(first))).collect();
            readers.into_iter().try_for_each(|reader| reader.join().expect("it does not panic"))
        })
    })?;
    for (readers, [acknowledged, published]) in [(1, one_reader), (READERS, many_readers)] {
        print(&format!("A batch is acknowledged, with {readers} reading"), &acknowledged);
        print(&format!("A batch is in the signals, with {readers} reading"), &published);
    }
    Ok(())
}

fn views(busiest: &str, fingerprints: u64) -> Vec<View> {
    let overview = |query: &str| {
        let routes = ["overview?", "traffic?", "changes?", "fingerprints?limit=5&", "requests?action=block&limit=3&"];
        routes.map(|route| format!("{route}{query}")).into()
    };
    let one = |route: &str| vec![route.into()];
    let search = |text: &str| vec![format!("search?q={text}"), format!("requests?limit=10&q={text}")];
    vec![
        ("Overview", overview("")),
        ("Overview, filtered", overview("kind=people")),
        ("Traffic by agent", one("breakdown?by=agent")),
        ("Traffic by network", one("breakdown?by=network")),
        ("Traffic by pages", one("breakdown?by=pages")),
        ("Refusals", one("requests?limit=25")),
        ("What changed", one("changes?minutes=5")),
        ("Fingerprints", one("fingerprints")),
        ("Fingerprints, far down", one(&format!("fingerprints?sort=error_ratio_1h&offset={}", fingerprints / 2))),
        ("Fingerprints, searched", one(&format!("fingerprints?q={}", &busiest[11..23]))),
        ("The busiest fingerprint", vec![format!("fingerprints/{busiest}"), format!("traffic?ja4={busiest}")]),
        ("Search for all paths", search("/*")),
        ("Search for most agents", search("mozilla")),
        ("Verdicts", one("verdicts")),
        ("AI crawlers", one("crawlers")),
        ("Rules", one("draft")),
    ]
}

/// As many as one minute's budget lets through.
fn refuse_many(hub: &Hub, reader: &Reader, ja4: &str) -> Result<()> {
    const EACH: u32 = 30_000;
    for action in ["block", "challenge", "rate_limit"] {
        let line = |number: u32| {
            let ip = std::net::Ipv4Addr::from_bits(0xc612_0000 + number);
            let verdict = json!({"score": 1, "action": action, "rule": "tools", "detections": [1]});
            let event = json!({"ja4": ja4, "ip": ip, "ua": "curl/8.5.0", "path": format!("/item/{number}"), "verdict": verdict});
            format!("{event}\n")
        };
        hub.send((0..EACH).map(line).collect::<String>().as_bytes(), &new_batch_key(), PATIENCE)?;
    }
    wait_for("the refusals", PATIENCE, || {
        reader.call("requests?limit=0").ok().filter(|page| page["total"] == 3 * EACH)
    });
    Ok(())
}

impl Reader {
    /// As the page does on its first visit: the status, then the view's calls, then the names of their fingerprints.
    fn open(&self, (_, routes): &View) -> Result<()> {
        let with_names = |route: &str| {
            let answer = self.call(route)?.to_string();
            let keys: Vec<_> = answer.split('"').filter(|text| text.parse::<whorl_schemas::Ja4>().is_ok()).collect();
            if keys.is_empty() { Ok(()) } else { self.call(&format!("clients?of={}", keys.join(","))).map(drop) }
        };
        self.call("status")?;
        thread::scope(|scope| {
            let calls: Vec<_> = routes.iter().map(|route| scope.spawn(|| with_names(route))).collect();
            calls.into_iter().try_for_each(|call| call.join().expect("it does not panic"))
        })
    }

    fn call(&self, route: &str) -> Result<Value> {
        let url = format!("{}/ui/{route}", self.url);
        let mut response = match route {
            "draft" => self.agent.post(url).send(json!({"rules": DRAFT}).to_string())?,
            _ => self.agent.get(url).call()?,
        };
        Ok(serde_json::from_slice(&response.body_mut().read_to_vec()?)?)
    }
}

/// The milliseconds from sending each batch until it was acknowledged, and until the signals had it.
fn while_feeding(bench: &Bench, hub: &Hub, work: impl FnOnce() -> Result<()>) -> Result<[Histogram<u64>; 2]> {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let feeder = scope.spawn(|| feed(bench, hub, &is_done));
        let prober = scope.spawn(|| probe(hub, &is_done));
        let worked = work();
        is_done.store(true, Ordering::Relaxed);
        let [acknowledged, published] = [feeder, prober].map(|thread| thread.join().expect("it does not panic"));
        worked.and(Ok([acknowledged?, published?]))
    })
}

fn feed(bench: &Bench, hub: &Hub, is_done: &AtomicBool) -> Result<Histogram<u64>> {
    let start = (Timestamp::now().as_millis() / 1000) as i64;
    let again = whorl_traffic::Workload { start, seconds: 2700, ..bench.workload };
    let mut requests = again.requests();
    let mut millis = Histogram::new(3)?;
    while !is_done.load(Ordering::Relaxed) {
        let mut lines = Vec::new();
        requests.by_ref().take(LIVE_EVENTS_PER_SECOND).for_each(|request| request.write_line(&mut lines));
        let sent = Instant::now();
        if !lines.is_empty() {
            hub.send(&lines, &new_batch_key(), PATIENCE)?;
            millis.record(sent.elapsed().as_millis() as u64)?;
        }
        thread::sleep(Duration::from_secs(1).saturating_sub(sent.elapsed()));
    }
    Ok(millis)
}

/// Each fingerprint is sent as the last one appears, just after a tick, and so waits for most of the next.
fn probe(hub: &Hub, is_done: &AtomicBool) -> Result<Histogram<u64>> {
    let mut millis = Histogram::new(3)?;
    while !is_done.load(Ordering::Relaxed) {
        let ja4 = format!("t13d0101h2_000000000000_{:012x}", Timestamp::now().as_millis());
        let sent = Instant::now();
        hub.send(json!({"ja4": ja4}).to_string().as_bytes(), &new_batch_key(), PATIENCE)?;
        wait_for("the probe", PATIENCE, || hub.get::<Value>(&format!("/v1/signals/{ja4}")).ok());
        millis.record(sent.elapsed().as_millis() as u64)?;
    }
    Ok(millis)
}

fn print(name: &str, millis: &Histogram<u64>) {
    println!(
        "{name}: {} times, median {} ms, longest {} ms",
        millis.len(),
        millis.value_at_quantile(0.5),
        millis.max()
    );
}
