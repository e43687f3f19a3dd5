//! An origin and a hub on core 1, and the proxies that stand in front of that origin.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use tempfile::TempDir;
use whorl_client::Hub;
use whorl_load_tests::{PATIENCE, whorl};
use whorl_testbed::{Process, checkout, free_port, wait_for};
use whorl_visitors::{Certificate, Site};

pub(super) const PROXY_CORE: &str = "0";
pub(super) const LOAD_CORE: &str = "1";
const START_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct Stage {
    pub(super) origin_url: String,
    pub(super) certificate: Certificate,
    hub_url: String,
    scratch: TempDir,
    _servers: Vec<Process>,
}

pub(super) struct Proxy {
    pub(super) site: Site,
    pub(super) process: Process,
}

impl Stage {
    /// The origin has `/1mb` and `/large`, and answers any other path with 1 KB.
    pub(super) fn new() -> Result<Self> {
        let [origin, hub] = [(); 2].map(|()| free_port());
        let mut stage = Self {
            origin_url: format!("http://127.0.0.1:{origin}"),
            certificate: Certificate::generate(),
            hub_url: format!("http://127.0.0.1:{hub}"),
            scratch: tempfile::tempdir()?,
            _servers: Vec::new(),
        };
        fs::write(stage.path("site.pem"), &stage.certificate.pem)?;
        fs::write(stage.path("1mb"), vec![b'x'; 1_000_000])?;
        File::create(stage.path("large"))?.set_len(64 << 20)?;
        let server = format!(
            "server {{ listen 127.0.0.1:{origin}; location / {{ return 200 {}; }}
                 location ~ ^/(1mb|large)$ {{ root {}; sendfile on; }} }}",
            "x".repeat(1024),
            stage.path("")
        );
        let hub_command = whorl(&["up", "--listen", &format!("127.0.0.1:{hub}"), "--data", &stage.path("hub")])?;
        stage._servers = vec![stage.nginx(LOAD_CORE, origin, &server)?, start_on(LOAD_CORE, &hub_command, hub)];
        Ok(stage)
    }

    pub(super) fn path(&self, name: &str) -> String {
        self.scratch.path().join(name).display().to_string()
    }

    /// A plain TLS proxy, which keeps its connections to the origin and streams large bodies as the edge does.
    pub(super) fn nginx_proxy(&self, has_access_log: bool) -> Result<Proxy> {
        let port = free_port();
        let pem = self.path("site.pem");
        let log = if has_access_log { self.path("access.log") } else { "off".into() };
        let origin = self.origin_url.trim_start_matches("http://");
        let server = format!(
            "upstream origin {{ server {origin}; keepalive 512; keepalive_requests 100000000; }}
             server {{ listen 127.0.0.1:{port} ssl http2 backlog=4096; access_log {log};
                 ssl_protocols TLSv1.3; ssl_certificate {pem}; ssl_certificate_key {pem};
                 proxy_http_version 1.1; proxy_set_header Connection '';
                 location / {{ proxy_pass http://origin; }}
                 location /1mb {{ proxy_pass http://origin;
                     proxy_buffering off; proxy_buffer_size 64k; proxy_buffers 4 64k; }} }}"
        );
        Ok(Proxy { site: self.certificate.site_on(port), process: self.nginx(PROXY_CORE, port, &server)? })
    }

    /// With scoring, the example rules, protection and reports.
    pub(super) fn edge(&self, more: &[&str]) -> Result<Proxy> {
        let port = free_port();
        let mut edge = whorl(&["edge", "--listen", &format!("127.0.0.1:{port}"), "--upstream", &self.origin_url])?;
        edge.args(["--cert", &self.path("site.pem"), "--hub", &self.hub_url, "--data", &self.path(&port.to_string())]);
        edge.args(["--protect", "auto", "--rules"]).arg(checkout().join("deploy/rules.toml")).args(more);
        Ok(Proxy { site: self.certificate.site_on(port), process: start_on(PROXY_CORE, &edge, port) })
    }

    pub(super) fn wait_for_count(&self, requests: u64) -> Result<()> {
        let hub = Hub::new(&self.hub_url)?;
        wait_for("the hub to count every request", PATIENCE, || (counted_by(&hub) == Some(requests)).then_some(()));
        Ok(())
    }

    fn nginx(&self, core: &str, port: u16, servers: &str) -> Result<Process> {
        let folder = self.path(&port.to_string());
        fs::create_dir(&folder)?;
        let temporary =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path {folder}/{it};"));
        let config = format!(
            "daemon off; master_process off; pid {folder}/pid; events {{ worker_connections 8192; }}
             http {{ access_log off; keepalive_requests 100000000; {} {servers} }}",
            temporary.concat()
        );
        let file = format!("{folder}/nginx.conf");
        fs::write(&file, config)?;
        Ok(start_on(core, Command::new("/usr/sbin/nginx").args(["-e", "stderr", "-c", &file]), port))
    }
}

pub(super) fn counted_by(hub: &Hub) -> Option<u64> {
    let signals: Vec<serde_json::Value> = hub.get("/v1/signals").ok()?;
    Some(signals.iter().filter_map(|row| row["reqs_1h"].as_u64()).sum())
}

pub(super) fn wait_for_port(port: u16) {
    wait_for("a server to listen", START_TIMEOUT, || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok());
}

fn start_on(core: &str, command: &Command, port: u16) -> Process {
    let mut pinned = Command::new("prlimit");
    let open_files = rlimit::Resource::NOFILE.get_hard().expect("every process has this limit");
    pinned.args([&format!("--nofile={open_files}"), "taskset", "-c", core]);
    pinned.arg(command.get_program()).args(command.get_args());
    let process = Process::spawn(&command.get_program().display().to_string(), pinned);
    wait_for_port(port);
    process
}
