//! Clients that must notice nothing.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

/// One request of curl's.
#[derive(Clone, Copy, Debug)]
pub struct Visit {
    /// 0 if no answer came.
    pub status: u16,
    pub time: Duration,
}

/// Go's client, which only posts, and so never sends a request again that may have been read. It has eight
/// callers each on HTTP/1.1, on HTTP/2, and on a new connection for every request.
pub struct SteadyLoad {
    child: Child,
    report: BufReader<ChildStdout>,
}

/// curl makes `count` requests from 127.0.0.2, a hundred a second.
pub fn visit(url: &str, count: usize, options: &[&str]) -> Vec<Visit> {
    let mut curl = Command::new("curl");
    curl.args(["-q", "-sk", "--noproxy", "*", "--interface", "127.0.0.2", "-m", "20", "--rate", "100/s"]);
    curl.args(["-w", "%{stderr}%{http_code} %{time_total}\n"]).args(options).arg(format!("{url}?visit=[1-{count}]"));
    let printed = String::from_utf8(curl.output().expect("cannot run curl").stderr).unwrap();
    let parse = |line: &str| {
        let (status, seconds) = line.split_once(' ')?;
        Some(Visit { status: status.parse().ok()?, time: Duration::from_secs_f64(seconds.parse().ok()?) })
    };
    let visits: Vec<_> = printed.lines().filter_map(parse).collect();
    assert_eq!(visits.len(), count, "{printed}");
    visits
}

impl SteadyLoad {
    /// Returns once every caller has had an answer.
    pub fn start(url: &str) -> Self {
        let mut go = Command::new("go");
        go.args(["run", concat!(env!("CARGO_MANIFEST_DIR"), "/src/steady.go"), url]).env("CGO_ENABLED", "0");
        let mut child = go.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("cannot run go");
        let mut report = BufReader::new(child.stdout.take().unwrap());
        assert!(report.read_line(&mut String::new()).unwrap() > 0, "the load did not start");
        Self { child, report }
    }

    /// The number of requests that got a 200, and what became of each of the others.
    pub fn finish(mut self) -> (u64, Vec<String>) {
        drop(self.child.stdin.take());
        let mut lines: Vec<_> = self.report.lines().map(Result::unwrap).collect();
        assert!(self.child.wait().unwrap().success());
        (lines.pop().unwrap().parse().unwrap(), lines)
    }
}
