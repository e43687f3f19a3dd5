//! The edge beside nginx as a plain TLS proxy. They take turns on one core, while h2load has the other.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use whorl_load_tests::Usage;
use whorl_visitors::Abuse;

use super::stage::{LOAD_CORE, Proxy, Stage};

const ROUNDS: usize = 5;
pub(super) const PATH: &str = "/api/products/4711?colour=blue";
/// An app's agent, which no heuristic decides on, so that the model runs for every request.
pub(super) const HEADERS: [&str; 6] = [
    "user-agent: Shop/5.1 (Linux; Android 15; Pixel 9) AppleWebKit/537.36 (KHTML, like Gecko)",
    "accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "accept-language: en-GB,en;q=0.9",
    "accept-encoding: gzip, deflate, br",
    "referer: https://www.shop.example/products",
    "cookie: session=8f14e45fceea167a5a36dedd4bea2543; theme=dark",
];
/// Each has 64 requests under way: its name, h2load's options, and the number of connections.
pub(super) const PROTOCOLS: [(&str, &str, u64); 2] = [("HTTP/1.1", "--h1", 64), ("HTTP/2", "-m8", 8)];

/// What one run of h2load is to do.
pub(super) struct Load<'a> {
    pub(super) path: &'a str,
    pub(super) requests: u64,
    pub(super) options: &'a [&'a str],
}

#[derive(Clone, Copy)]
pub(super) struct Rates {
    pub(super) per_cpu_second: f64,
    per_second: f64,
}

pub(super) fn requests(stage: &Stage) -> Result<()> {
    const REQUESTS: u64 = 128_000;
    let proxies = [stage.nginx_proxy(false)?, stage.nginx_proxy(true)?, stage.edge(&[])?];
    let mut through_edge = 0;
    for (name, option, connections) in PROTOCOLS {
        let options = [option, &format!("-c{connections}")];
        let [plain, logging, ours] = medians(&proxies, &Load { path: PATH, requests: REQUESTS, options: &options })?;
        println!("{name}, requests a second: nginx {:.0}, Whorl {:.0}", plain.per_second, ours.per_second);
        let job = format!("The edge on {name}, requests per CPU-second");
        print_rates(&job, "nginx", plain, ours, "0.8");
        print_rates(&job, "nginx with an access log", logging, ours, "");

        // Half of what the slower one can do, for both.
        let each_second = plain.per_second.min(ours.per_second) as u64 / 2 / connections;
        let log = stage.path("latencies");
        let paced = [options[0], options[1], &format!("--rps={each_second}"), &format!("--log-file={log}")];
        let paced = Load { path: PATH, requests: 3 * each_second * connections, options: &paced };
        let [peer, ours] = median_of_rounds([&proxies[0], &proxies[2]], |it| paced.p99_millis(it, &log), |it| *it)?;
        let rate = each_second * connections;
        println!(
            "| The edge on {name}, p99 in ms at {rate} a second | nginx | {peer:.2} | {ours:.2} | {:.2} | |",
            peer / ours
        );
        through_edge += ROUNDS as u64 * (REQUESTS + paced.requests);
    }
    stage.wait_for_count(through_edge)?;
    let peak = Usage::of_process(proxies[2].process.pid())?.peak_bytes / 1_000_000;
    println!("the hub counted all {through_edge}; the edge's peak memory was {peak} MB");
    Ok(())
}

/// Each has a full handshake and one request.
pub(super) fn handshakes(stage: &Stage) -> Result<()> {
    let proxies = [stage.nginx_proxy(false)?, stage.edge(&[])?];
    let load = Load { path: PATH, requests: 4000, options: &["--h1", "-c16", "-Hconnection: close"] };
    let [peer, ours] = medians(&proxies, &load)?;
    println!("new connections a second: nginx {:.0}, Whorl {:.0}", peer.per_second, ours.per_second);
    print_rates("The edge, new connections per CPU-second", "nginx", peer, ours, "");
    Ok(())
}

pub(super) fn downloads(stage: &Stage) -> Result<()> {
    let proxies = [stage.nginx_proxy(false)?, stage.edge(&[])?];
    for (name, option, _) in PROTOCOLS {
        let [peer, ours] = medians(&proxies, &Load { path: "/1mb", requests: 2000, options: &[option, "-c8"] })?;
        print_rates(&format!("The edge on {name}, 1 MB downloads per CPU-second"), "nginx", peer, ours, "");
    }
    Ok(())
}

/// What a process grows by from 1,000 idle connections to 5,000, each after one request.
pub(super) fn memory(stage: &Stage) -> Result<()> {
    const MORE: usize = 4000;
    for (name, protocol) in [("HTTP/1.1", "http/1.1"), ("HTTP/2", "h2")] {
        let kilobytes_each = |proxy: Proxy| -> Result<f64> {
            let _first = Abuse::idle_after_request(&proxy.site, 1000, protocol);
            let before = resident_bytes(&proxy)?;
            let _more = Abuse::idle_after_request(&proxy.site, MORE, protocol);
            let open_files = fs::read_dir(format!("/proc/{}/fd", proxy.process.pid()))?.count();
            ensure!(open_files > 1000 + MORE, "only {open_files} files are open; raise `ulimit -Hn` to 20000");
            Ok((resident_bytes(&proxy)? - before) / 1000.0 / MORE as f64)
        };
        let peer = kilobytes_each(stage.nginx_proxy(false)?)?;
        let ours =
            kilobytes_each(stage.edge(&["--max-connections-per-address", "5000", "--client-timeout", "10m"])?)?;
        println!(
            "| The edge on {name}, KB for an idle connection | nginx | {peer:.1} | {ours:.1} | {:.2} | |",
            peer / ours
        );
    }
    Ok(())
}

impl Load<'_> {
    pub(super) fn run(&self, proxy: &Proxy) -> Result<Rates> {
        let before = Usage::of_process(proxy.process.pid())?.cpu;
        let mut h2load = Command::new("taskset");
        h2load.args(["-c", LOAD_CORE, "h2load", &format!("-n{}", self.requests)]).args(self.options);
        h2load.args(HEADERS.map(|header| format!("-H{header}"))).arg(proxy.site.url(self.path));
        let printed = String::from_utf8(h2load.output()?.stdout)?;
        let cpu = Usage::of_process(proxy.process.pid())?.cpu - before;
        ensure!(printed.contains(&format!(" {} 2xx", self.requests)), "{printed}");
        let per_second = printed.split(" req/s").next().and_then(|before| before.rsplit(' ').next()?.parse().ok());
        let per_second = per_second.context("h2load gave no rate")?;
        Ok(Rates { per_cpu_second: self.requests as f64 / cpu.as_secs_f64(), per_second })
    }

    /// The options must have h2load write `log`, whose third column is each request's microseconds.
    fn p99_millis(&self, proxy: &Proxy, log: &str) -> Result<f64> {
        self.run(proxy)?;
        let lines = fs::read_to_string(log)?;
        fs::remove_file(log)?;
        let mut micros: Vec<u64> = lines.lines().filter_map(|line| line.split('\t').nth(2)?.parse().ok()).collect();
        let rank = micros.len() * 99 / 100;
        Ok(*micros.select_nth_unstable(rank).1 as f64 / 1000.0)
    }
}

fn medians<const N: usize>(proxies: &[Proxy; N], load: &Load<'_>) -> Result<[Rates; N]> {
    median_of_rounds(proxies.each_ref(), |proxy| load.run(proxy), |rates| rates.per_cpu_second)
}

/// The proxies take turns, since a machine's speed drifts.
fn median_of_rounds<T: Copy, const N: usize>(
    proxies: [&Proxy; N],
    measure: impl Fn(&Proxy) -> Result<T>,
    key: impl Fn(&T) -> f64,
) -> Result<[T; N]> {
    let mut rounds = [const { Vec::new() }; N];
    for _ in 0..ROUNDS {
        for (rounds, proxy) in rounds.iter_mut().zip(proxies) {
            rounds.push(measure(proxy)?);
        }
    }
    Ok(rounds.map(|mut rounds| *rounds.select_nth_unstable_by(ROUNDS / 2, |a, b| key(a).total_cmp(&key(b))).1))
}

fn print_rates(job: &str, peer_name: &str, peer: Rates, ours: Rates, goal: &str) {
    let [peer, ours] = [peer, ours].map(|rates| rates.per_cpu_second);
    println!("| {job} | {peer_name} | {peer:.0} | {ours:.0} | {:.2} | {goal} |", ours / peer);
}

fn resident_bytes(proxy: &Proxy) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", proxy.process.pid()))?;
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB")).context("no VmRSS")?;
    Ok(1024.0 * size.trim().parse::<f64>()?)
}
