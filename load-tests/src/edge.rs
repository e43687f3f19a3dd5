//! `whorl edge` beside nginx as a plain TLS proxy. Each in turn has core 0; the load, the origin and the hub have core 1.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use whorl_client::Hub;
use whorl_load_tests::{Usage, whorl};
use whorl_testbed::{Process, certificate, checkout, free_port, wait_for};

const ROUNDS: usize = 5;
const PATIENCE: Duration = Duration::from_secs(60);
/// An app's agent, which no heuristic decides on, so that the model runs for every request.
const HEADERS: [&str; 6] = [
    "user-agent: Shop/5.1 (Linux; Android 15; Pixel 9) AppleWebKit/537.36 (KHTML, like Gecko)",
    "accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "accept-language: en-GB,en;q=0.9",
    "accept-encoding: gzip, deflate, br",
    "referer: https://www.shop.example/products",
    "cookie: session=8f14e45fceea167a5a36dedd4bea2543; theme=dark",
];

pub(crate) fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let path = |name: &str| scratch.path().join(name).display().to_string();
    let [origin, plain, edge, hub] = [(); 4].map(|()| format!("127.0.0.1:{}", free_port()));
    let pem = path("site.pem");
    let hub_url = format!("http://{hub}");
    let rules = checkout().join("deploy/rules.toml");
    std::fs::write(&pem, certificate())?;
    let _origin =
        nginx(1, &path("origin"), &format!("server {{ listen {origin}; return 200 {}; }}", "x".repeat(1024)))?;
    let proxy = format!(
        "upstream origin {{ server {origin}; keepalive 512; keepalive_requests 100000000; }}
         server {{ listen {plain} ssl http2; ssl_protocols TLSv1.3; ssl_certificate {pem}; ssl_certificate_key {pem};
             location / {{ proxy_pass http://origin; proxy_http_version 1.1; proxy_set_header Connection ''; }} }}"
    );
    let peer = nginx(0, &path("proxy"), &proxy)?;
    let _hub = on_core(1, &whorl(&["up", "--listen", &hub, "--data", &path("hub")])?);
    let mut ours = whorl(&["edge", "--listen", &edge, "--upstream", &format!("http://{origin}"), "--cert", &pem])?;
    let ours = on_core(0, ours.args(["--hub", &hub_url, "--data", &path("edge"), "--rules"]).arg(rules));
    wait_for("the servers", PATIENCE, || {
        [&origin, &plain, &edge, &hub].iter().try_for_each(|it| TcpStream::connect(it).ok().map(drop))
    });

    let mut through_edge = 0;
    for (name, options) in [("HTTP/1.1", ["--h1", "-c64"]), ("HTTP/2", ["-m8", "-c8"])] {
        let mut rounds = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for (rounds, (address, process)) in rounds.iter_mut().zip([(&plain, &peer), (&edge, &ours)]) {
                let before = Usage::of_process(process.pid())?.cpu;
                let (requests, per_second) = load(address, options)?;
                rounds.push((
                    per_second,
                    (Usage::of_process(process.pid())?.cpu - before).as_secs_f64() * 1e6 / requests as f64,
                ));
                through_edge += if *address == edge { requests } else { 0 };
            }
        }
        let [peer, ours] =
            rounds.map(|mut rounds| *rounds.select_nth_unstable_by(ROUNDS / 2, |a, b| a.0.total_cmp(&b.0)).1);
        println!("{name}, CPU time a request: nginx {:.1} µs, Whorl {:.1} µs", peer.1, ours.1);
        let ratio = ours.0 / peer.0;
        println!(
            "| The edge on {name}, requests a second | nginx | {:.0} | {:.0} | {ratio:.2} | 0.8 |",
            peer.0, ours.0
        );
    }
    let hub = Hub::new(&hub_url)?;
    let counted = || {
        Some(
            hub.get::<Vec<serde_json::Value>>("/v1/signals")
                .ok()?
                .iter()
                .filter_map(|it| it["reqs_1h"].as_u64())
                .sum::<u64>(),
        )
    };
    wait_for("the hub to count every request", PATIENCE, || counted().filter(|counted| *counted == through_edge));
    println!(
        "the hub counted all {through_edge}; the edge's peak memory was {} MB",
        Usage::of_process(ours.pid())?.peak_bytes / 1_000_000
    );
    Ok(())
}

fn on_core(core: u8, command: &Command) -> Process {
    let mut pinned = Command::new("taskset");
    pinned.args(["-c", &core.to_string()]).arg(command.get_program()).args(command.get_args());
    Process::spawn(&command.get_program().display().to_string(), pinned)
}

fn nginx(core: u8, folder: &str, servers: &str) -> Result<Process> {
    std::fs::create_dir(folder)?;
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path {folder}/{it};"));
    let config = format!(
        "daemon off; master_process off; pid {folder}/pid; events {{ worker_connections 4096; }}
         http {{ access_log off; keepalive_requests 100000000; {} {servers} }}",
        temporary.concat()
    );
    let file = Path::new(folder).join("nginx.conf");
    std::fs::write(&file, config)?;
    Ok(on_core(core, Command::new("/usr/sbin/nginx").args(["-e", "stderr", "-c"]).arg(file)))
}

/// The number of requests, and their rate.
fn load(address: &str, options: [&str; 2]) -> Result<(u64, f64)> {
    const REQUESTS: u64 = 128_000;
    let mut h2load = Command::new("taskset");
    h2load
        .args(["-c", "1", "h2load", &format!("-n{REQUESTS}")])
        .args(options)
        .args(HEADERS.map(|it| format!("-H{it}")));
    let printed =
        String::from_utf8(h2load.arg(format!("https://{address}/api/products/4711?colour=blue")).output()?.stdout)?;
    ensure!(printed.contains(&format!("{REQUESTS} 2xx")), "{printed}");
    let rate = printed.split(" req/s").next().and_then(|before| before.rsplit(' ').next()?.parse().ok());
    Ok((REQUESTS, rate.context("h2load gave no rate")?))
}
