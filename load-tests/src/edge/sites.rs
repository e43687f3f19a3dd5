//! An edge with 1,000 sites beside an edge with one, which gets the same requests. Each site has a certificate and rules.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use whorl_load_tests::Usage;
use whorl_visitors::Certificate;

use super::speed::{HEADERS, Load, PATH, PROTOCOLS};
use super::stage::{LOAD_CORE, Proxy, Stage};

const SITES: usize = 1000;
const ROUNDS: usize = 11;
const RULES: &str = "[[rule]]\nname = 'admin'\nwhen = 'http.request.uri.path eq \"/admin\"'\naction = 'block'\n";

pub(super) fn run(stage: &Stage) -> Result<()> {
    let all = (0..SITES).map(|number| vec![format!("site-{number}.test"), format!("*.site-{number}.test")]);
    let proxies = [edge_with(stage, "one", &[vec!["*.test".into()]])?, edge_with(stage, "all", &Vec::from_iter(all))?];
    let last = format!("-H:authority: www.site-{}.test", SITES - 1);
    compare("requests for all by turns", &proxies, |proxy| by_turns(stage, proxy))?;
    for (name, option, connections) in PROTOCOLS {
        let options = [option, &format!("-c{connections}"), &last];
        let load = Load { path: PATH, requests: 64_000, options: &options };
        compare(&format!("requests for the last one on {name}"), &proxies, |it| Ok(load.run(it)?.per_cpu_second))?;
    }
    let load = Load { path: PATH, requests: 8000, options: &["--h1", "-c16", "-Hconnection: close", &last] };
    compare("new connections", &proxies, |proxy| Ok(load.run(proxy)?.per_cpu_second))?;
    let [one, all] =
        proxies.each_ref().map(|it| Usage::of_process(it.process.pid()).map(|it| it.peak_bytes / 1_000_000));
    println!("peak memory: {} MB with one site, {} MB with all", one?, all?);
    Ok(())
}

/// The machine's speed drifts by more than the difference, so this takes the median of the ratios of rounds.
fn compare(load: &str, [one, all]: &[Proxy; 2], per_cpu_second: impl Fn(&Proxy) -> Result<f64>) -> Result<()> {
    let mut ratios = Vec::new();
    for round in 0..ROUNDS {
        let is_one_first = round % 2 == 0;
        let first = per_cpu_second(if is_one_first { one } else { all })?;
        let second = per_cpu_second(if is_one_first { all } else { one })?;
        ratios.push(if is_one_first { second / first } else { first / second });
    }
    ratios.sort_by(f64::total_cmp);
    let [low, median, high] = [ROUNDS / 4, ROUNDS / 2, ROUNDS * 3 / 4].map(|rank| ratios[rank]);
    println!("1,000 sites beside one, {load}: {median:.3} (quartiles {low:.3} and {high:.3}; the goal is 0.95)");
    Ok(())
}

fn edge_with(stage: &Stage, name: &str, sites: &[Vec<String>]) -> Result<Proxy> {
    let mut config = String::new();
    for (number, hosts) in sites.iter().enumerate() {
        fs::write(stage.path(&format!("{name}-{number}.pem")), Certificate::for_names(hosts).pem)?;
        fs::write(stage.path(&format!("{name}-{number}.toml")), RULES)?;
        writeln!(config, "[[site]]\nhosts = {hosts:?}\nupstreams = [{:?}]", stage.origin_url)?;
        writeln!(config, "cert = '{name}-{number}.pem'\nrules = '{name}-{number}.toml'")?;
    }
    let file = stage.path(&format!("{name}.toml"));
    fs::write(&file, config)?;
    stage.edge(&["--config", &file])
}

/// h2load asks for only one host, so this is wrk, on HTTP/1.1.
fn by_turns(stage: &Stage, proxy: &Proxy) -> Result<f64> {
    const SECONDS: u32 = 2;
    let script = format!(
        "local made, at = {{}}, 0
         function init()
           for site = 0, {SITES} - 1 do
             wrk.headers.Host = 'www.site-' .. site .. '.test'
             made[#made + 1] = wrk.format()
           end
         end
         function request() at = at % #made + 1; return made[at] end"
    );
    fs::write(stage.path("hosts.lua"), script)?;
    let before = Usage::of_process(proxy.process.pid())?.cpu;
    let mut wrk = Command::new("taskset");
    wrk.args(["-c", LOAD_CORE, "wrk", "-t1", "-c64", &format!("-d{SECONDS}"), "-s", &stage.path("hosts.lua")]);
    wrk.args(HEADERS.map(|header| format!("-H{header}"))).arg(proxy.site.url(PATH));
    let printed = String::from_utf8(wrk.output()?.stdout)?;
    let cpu = Usage::of_process(proxy.process.pid())?.cpu - before;
    ensure!(!printed.contains("Non-2xx") && !printed.contains("errors"), "{printed}");
    let count = printed.split(" requests in").next().and_then(|before| before.split_whitespace().last()?.parse().ok());
    let count: f64 = count.context("wrk gave no count; install it")?;
    Ok(count / cpu.as_secs_f64())
}
