//! An edge with 1,000 sites beside an edge with one. Each site has a name, a wildcard, a certificate and a rules file.

use std::fmt::Write;
use std::fs;
use std::ops::Range;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use whorl_load_tests::Usage;
use whorl_visitors::Certificate;

use super::speed::{HEADERS, Load, PATH, PROTOCOLS, Rates, median_of_rounds, medians, print_rates};
use super::stage::{LOAD_CORE, Proxy, Stage};

const SITES: usize = 1000;
const RULES: &str = "[[rule]]\nname = 'admin'\nwhen = 'http.request.uri.path eq \"/admin\"'\naction = 'block'\n";

pub(super) fn run(stage: &Stage) -> Result<()> {
    let proxies = [edge_with(stage, SITES - 1..SITES)?, edge_with(stage, 0..SITES)?];
    let compare = |load: &str, [one, many]: [Rates; 2]| {
        print_rates(&format!("1,000 sites, {load}, per CPU-second"), "one site", one, many, "0.95");
    };
    let last = format!("-H:authority: www.site-{}.test", SITES - 1);
    for (name, option, connections) in PROTOCOLS {
        let options = [option, &format!("-c{connections}"), &last];
        let load = Load { path: PATH, requests: 128_000, options: &options };
        compare(&format!("requests for the last one on {name}"), medians(&proxies, &load)?);
    }
    let load = Load { path: PATH, requests: 4000, options: &["--h1", "-c16", "-Hconnection: close", &last] };
    compare("new connections", medians(&proxies, &load)?);

    let by_turns = |proxy: &Proxy| {
        let first = if std::ptr::eq(proxy, &proxies[0]) { SITES - 1 } else { 0 };
        by_turns(stage, proxy, first..SITES)
    };
    compare("requests for all by turns", median_of_rounds(proxies.each_ref(), by_turns, |it| it.per_cpu_second)?);
    let [one, many] = proxies.each_ref().map(|it| Usage::of_process(it.process.pid()));
    println!(
        "peak memory: {} MB with one site, {} MB with all",
        one?.peak_bytes / 1_000_000,
        many?.peak_bytes / 1_000_000
    );
    Ok(())
}

fn edge_with(stage: &Stage, sites: Range<usize>) -> Result<Proxy> {
    let mut config = String::new();
    for number in sites.clone() {
        let hosts = [format!("site-{number}.test"), format!("*.site-{number}.test")];
        fs::write(stage.path(&format!("{number}.pem")), Certificate::for_names(&hosts).pem)?;
        fs::write(stage.path(&format!("{number}.toml")), RULES)?;
        writeln!(config, "[[site]]\nhosts = {hosts:?}\nupstreams = [{:?}]", stage.origin_url)?;
        writeln!(config, "cert = '{number}.pem'\nrules = '{number}.toml'")?;
    }
    let file = stage.path(&format!("{}-sites.toml", sites.len()));
    fs::write(&file, config)?;
    stage.edge(&["--config", &file])
}

/// h2load asks for only one host, so this is wrk, on HTTP/1.1.
fn by_turns(stage: &Stage, proxy: &Proxy, sites: Range<usize>) -> Result<Rates> {
    const SECONDS: u32 = 4;
    let script = format!(
        "local made, at = {{}}, 0
         function init()
           for site = {}, {} do
             wrk.headers.Host = 'www.site-' .. site .. '.test'
             made[#made + 1] = wrk.format()
           end
         end
         function request() at = at % #made + 1; return made[at] end",
        sites.start,
        sites.end - 1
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
    Ok(Rates { per_cpu_second: count / cpu.as_secs_f64(), per_second: count / f64::from(SECONDS) })
}
