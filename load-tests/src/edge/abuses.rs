//! What a visitor notices while another address tries to take all of something. Nothing is pinned to a core.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use whorl_load_tests::whorl;
use whorl_testbed::{Process, free_port};
use whorl_visitors::{Abuse, Site, visit};

use super::stage::{Stage, wait_for_port};

const VISITS: usize = 400;
const RULES: &str = r#"
rule = [
    { name = "attacks", when = 'cf.waf.score.class eq "attack"', action = "block" },
    { name = "blocked", when = 'ip.src eq 127.0.0.1 and http.request.uri.path eq "/blocked"', action = "block" },
]"#;
/// How long an abuse runs before the visitor comes.
const HEAD_START: Duration = Duration::from_secs(2);

/// `whorl up` as hub and edge.
struct Target {
    site: Site,
    redirect_port: u16,
    hub_port: u16,
    _process: Process,
}

/// The listener that the visitor uses.
#[derive(Clone, Copy, PartialEq)]
enum Listener {
    Https,
    Redirect,
    Hub,
}

type Case = (&'static str, Option<u32>, Listener, fn(&Target) -> Abuse);

/// Each with its limit of open files, if it has one.
const CASES: [Case; 9] = [
    ("A blocked address posts forms, HTTP/1.1", None, Listener::Https, |it| {
        Abuse::large_forms(&it.site, "/blocked", "http/1.1")
    }),
    ("A blocked address posts forms, HTTP/2", None, Listener::Https, |it| {
        Abuse::large_forms(&it.site, "/blocked", "h2")
    }),
    ("An address that is not blocked posts forms", None, Listener::Https, |it| {
        Abuse::large_forms(&it.site, "/", "http/1.1")
    }),
    ("301 connections of unfinished uploads", None, Listener::Https, |it| Abuse::unfinished_uploads(&it.site)),
    ("8 connections of unread downloads", Some(1024), Listener::Https, |it| {
        Abuse::unread_downloads(&it.site, "/large")
    }),
    ("500 idle connections", Some(1024), Listener::Https, |it| Abuse::idle_after_request(&it.site, 500, "http/1.1")),
    ("500 connections that send nothing", Some(1024), Listener::Https, |it| {
        Abuse::stalled_connections(it.site.port, 500, b"")
    }),
    ("1,100 connections to `--redirect-listen`", Some(1024), Listener::Redirect, |it| {
        Abuse::stalled_connections(it.redirect_port, 1100, b"")
    }),
    ("1,050 connections to the hub", Some(1024), Listener::Hub, |it| {
        Abuse::stalled_connections(it.hub_port, 1050, b"")
    }),
];

pub(super) fn run(stage: &Stage) -> Result<()> {
    std::fs::write(stage.path("rules.toml"), RULES)?;
    println!("abuse: the visitor's median in ms, before and beside it, on a kept connection; on new ones");
    for (name, open_files, listener, start) in CASES {
        let target = Target::start(stage, open_files)?;
        let before = target.median_millis(listener)?;
        let _abuse = start(&target);
        std::thread::sleep(HEAD_START);
        let beside = target.median_millis(listener)?;
        if listener != Listener::Https {
            target.median_millis(Listener::Https)?;
        }
        println!("{name}: {:.2}, {:.2}; {:.2}, {:.2}", before[0], beside[0], before[1], beside[1]);
    }
    Ok(())
}

impl Target {
    fn start(stage: &Stage, open_files: Option<u32>) -> Result<Self> {
        let [port, redirect_port, hub_port] = [(); 3].map(|()| free_port());
        let mut command = Command::new("prlimit");
        command.args(open_files.map(|count| format!("--nofile={count}"))).arg(whorl(&[])?.get_program());
        command.args(["up", "--upstream", &stage.origin_url, "--protect", "auto", "--cert", &stage.path("site.pem")]);
        command.args(["--rules", &stage.path("rules.toml"), "--data", &stage.path(&port.to_string())]);
        for (flag, port) in [("edge-listen", port), ("redirect-listen", redirect_port), ("listen", hub_port)] {
            command.arg(format!("--{flag}=127.0.0.1:{port}"));
        }
        let process = Process::spawn("up", command);
        wait_for_port(port);
        Ok(Self { site: stage.certificate.site_on(port), redirect_port, hub_port, _process: process })
    }

    /// On a kept connection, and on new ones. Any wrong answer is an error.
    fn median_millis(&self, listener: Listener) -> Result<[f64; 2]> {
        let (url, options, status): (_, &[&str], _) = match listener {
            Listener::Https => (self.site.url("/login"), &["-d", "user=me"], 200),
            Listener::Redirect => (format!("http://127.0.0.1:{}/", self.redirect_port), &[], 308),
            Listener::Hub => (format!("http://127.0.0.1:{}/healthz", self.hub_port), &[], 200),
        };
        let median = |connection: &str| {
            let mut visits = visit(&url, VISITS, &[options, &["--http1.1", "-H", connection]].concat());
            ensure!(visits.iter().all(|visit| visit.status == status), "the visitor saw an error: {visits:?}");
            Ok(visits.select_nth_unstable_by_key(VISITS / 2, |visit| visit.time).1.time.as_secs_f64() * 1e3)
        };
        Ok([median("Connection: keep-alive")?, median("Connection: close")?])
    }
}
