//! Running `whorl`, and talking to it as a user would.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use ureq::http::Response;
use whorl_testbed::{Process, free_port, wait_for};
use whorl_traffic::Request;

/// Generated traffic does not have it.
pub(crate) const JA4: &str = "t13d0101h2_0123456789ab_0123456789ab";
/// The end of the generated traffic's window. Services are pinned to it, so no minute expires during a test.
pub(crate) const END: i64 = 1_767_230_399;
pub(crate) const AT: &str = "2026-01-01T01:19:59Z";
pub(crate) const KEY: &str = "a test's key";
/// Only a test that fails waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// Eighty minutes of it, up to [`END`].
pub(crate) fn traffic(seed: u64) -> Vec<Request> {
    whorl_traffic::awkward(seed, 40_000, END - 4799, 4800)
}

pub(crate) fn lines(requests: &[Request]) -> Vec<u8> {
    let mut lines = Vec::new();
    requests.iter().for_each(|request| request.write_line(&mut lines));
    lines
}

pub(crate) fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_whorl"));
    command.env_clear().args(args);
    command
}

pub(crate) struct Ran {
    pub(crate) succeeded: bool,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn rows(&self) -> Vec<Value> {
        assert!(self.succeeded, "{}", self.stderr);
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub(crate) fn assert_fails_with(&self, cause: &str) {
        assert!(!self.succeeded && self.stderr.contains(cause), "expected a failure with {cause:?}: {}", self.stderr);
    }
}

pub(crate) fn whorl(args: &[&str]) -> Ran {
    run(command(args), b"")
}

pub(crate) fn run(mut command: Command, input: &[u8]) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { succeeded: output.status.success(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// What `analyze` makes of some requests, with the key and the window that the tests' services have.
pub(crate) fn analyzed(requests: &[Request]) -> Vec<Value> {
    run(command(&["analyze", "-", "--format", "json", "--at", AT, "--hash-key", KEY]), &lines(requests)).rows()
}

pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }
}

/// A service on a port of its own, which it keeps across restarts.
pub(crate) struct Service {
    pub(crate) process: Process,
    pub(crate) url: String,
    /// A shell command that runs `"$@"`.
    launcher: Option<String>,
    args: Vec<String>,
    variables: Vec<(String, String)>,
}

pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: ureq::http::HeaderMap,
    pub(crate) body: Vec<u8>,
}

impl Answer {
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }
}

impl Service {
    /// Returns once it is ready.
    pub(crate) fn start(args: &[&str]) -> Self {
        Self::start_with(args, &[])
    }

    pub(crate) fn start_with(args: &[&str], variables: &[(&str, &str)]) -> Self {
        let mut service =
            Self::spawn(args, variables.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect());
        service.wait_until_ready();
        service
    }

    pub(crate) fn launched_by(launcher: &str, args: &[&str]) -> Self {
        let mut service = Self::spawn_by(Some(launcher), args, Vec::new());
        service.wait_until_ready();
        service
    }

    pub(crate) fn spawn(args: &[&str], variables: Vec<(String, String)>) -> Self {
        Self::spawn_by(None, args, variables)
    }

    pub(crate) fn spawn_by(launcher: Option<&str>, args: &[&str], mut variables: Vec<(String, String)>) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        // An edge is given its own --listen.
        variables.extend(["WHORL_LISTEN", "WHORL_STATUS_LISTEN"].map(|name| (name.into(), address.clone())));
        variables.push(("WHORL_TICK".into(), "200ms".into()));
        let args: Vec<String> = args.iter().map(|arg| (*arg).into()).collect();
        let process = Self::process(launcher, &args, &variables);
        Self { process, url: format!("http://{address}"), launcher: launcher.map(Into::into), args, variables }
    }

    fn process(launcher: Option<&str>, args: &[String], variables: &[(String, String)]) -> Process {
        let mut command = command(&[]);
        if let Some(launcher) = launcher {
            command = Command::new("sh");
            command.env_clear().args(["-c", launcher, "sh", env!("CARGO_BIN_EXE_whorl")]);
        }
        command.args(args).envs(variables.iter().cloned());
        Process::spawn(&args[0], command)
    }

    /// From its next start on.
    pub(crate) fn set(&mut self, variable: &str, value: &str) {
        self.variables.push((variable.into(), value.into()));
    }

    /// After `kill -9`, unless it has ended already.
    pub(crate) fn restart(&mut self) {
        self.process.kill();
        self.start_successor();
        self.wait_until_ready();
    }

    /// Starts the same command again, and returns the process that was running.
    pub(crate) fn start_successor(&mut self) -> Process {
        std::mem::replace(&mut self.process, Self::process(self.launcher.as_deref(), &self.args, &self.variables))
    }

    pub(crate) fn port(&self) -> u16 {
        self.url.rsplit(':').next().unwrap().parse().unwrap()
    }

    pub(crate) fn wait_until_ready(&mut self) {
        wait_for("the service to be ready", PATIENCE, || {
            assert_eq!(self.process.exit_status(), None, "{}", self.process.log());
            agent().get(format!("{}/readyz", self.url)).call().ok().filter(|response| response.status() == 200)
        });
    }

    pub(crate) fn get(&self, route: &str, headers: &[(&str, &str)]) -> Answer {
        let request = agent().get(format!("{}{route}", self.url));
        answer(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).call())
    }

    pub(crate) fn post(&self, body: &[u8], headers: &[(&str, &str)]) -> Answer {
        self.send("POST", "/v1/events", body, headers)
    }

    pub(crate) fn send(&self, method: &str, route: &str, body: &[u8], headers: &[(&str, &str)]) -> Answer {
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{route}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        answer(agent().run(request.body(body).unwrap()))
    }

    pub(crate) fn signals(&self) -> Vec<Value> {
        serde_json::from_value(self.get("/v1/signals?limit=100000", &[]).json()).unwrap()
    }

    /// The signals, once they count at least `requests`.
    pub(crate) fn signals_with(&self, requests: u64) -> Vec<Value> {
        wait_for("the requests to be counted", PATIENCE, || Some(self.signals()).filter(|rows| total(rows) >= requests))
    }

    pub(crate) fn peak_megabytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.pid())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() / 1024
    }

    pub(crate) fn metric(&self, name: &str) -> f64 {
        let metrics = self.get("/metrics", &[]);
        let value = metrics.text().lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {name} in {}", metrics.text())).parse().unwrap()
    }

    pub(crate) fn wait_for_count(&self, series: &str, count: usize) {
        let line = format!("{series} {count}\n");
        wait_for(&line, PATIENCE, || self.get("/metrics", &[]).text().contains(&line).then_some(()));
    }
}

pub(crate) fn total(rows: &[Value]) -> u64 {
    rows.iter().map(|row| row["reqs_1h"].as_u64().unwrap()).sum()
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(PATIENCE)).build().into()
}

fn answer(response: Result<Response<ureq::Body>, ureq::Error>) -> Answer {
    let (parts, body) = response.unwrap().into_parts();
    let body = body.into_with_config().limit(u64::MAX).read_to_vec().unwrap();
    Answer { status: parts.status.as_u16(), headers: parts.headers, body }
}

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
