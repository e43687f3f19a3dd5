use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use ureq::Agent;

use crate::watchdog::Scratch;
use crate::{Process, free_port};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// A Prometheus server with its HTTP API.
pub struct Prometheus {
    // Declared first, so that it ends before its folder is removed.
    _process: Process,
    _dir: Scratch,
    agent: Agent,
    url: String,
}

impl Prometheus {
    /// Starts a server in a folder with these files, one of them `prometheus.yml`, and waits until it serves.
    pub fn start(files: &[(&str, &str)]) -> Self {
        let dir = Scratch::new();
        files.iter().for_each(|(name, contents)| dir.write(name, contents));
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new("prometheus");
        command.current_dir(dir.path());
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address", &address]);

        let config = Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent: Agent = config.timeout_global(Some(REQUEST_TIMEOUT)).build().into();
        let url = format!("http://{address}");
        let mut process = Process::spawn("prometheus", command);
        process.wait_until_ready(|_| agent.get(format!("{url}/-/ready")).call().is_ok_and(|it| it.status() == 200));
        Self { _process: process, _dir: dir, agent, url }
    }

    /// The series that a PromQL expression gives now, each as its labels and its value.
    #[track_caller]
    pub fn query(&self, expression: &str) -> Vec<(Value, f64)> {
        let data = self.get("query", &[("query", expression)]);
        let series = |series: &Value| Some((series["metric"].clone(), series["value"][1].as_str()?.parse().ok()?));
        let all = data["result"].as_array().and_then(|result| result.iter().map(series).collect());
        all.unwrap_or_else(|| panic!("{expression} gave no instant vector: {data}"))
    }

    /// The loaded rules, each with its `name`, `query` and `health`.
    #[track_caller]
    pub fn rules(&self) -> Vec<Value> {
        let data = self.get("rules", &[]);
        let groups = data["groups"].as_array().into_iter().flatten();
        groups.filter_map(|group| group["rules"].as_array()).flatten().cloned().collect()
    }

    #[track_caller]
    fn get(&self, route: &str, parameters: &[(&str, &str)]) -> Value {
        let request = self.agent.get(format!("{}/api/v1/{route}", self.url)).query_pairs(parameters.iter().copied());
        let body = request.call().and_then(|response| response.into_body().read_to_vec());
        let mut reply: Value = serde_json::from_slice(&body.expect("Prometheus did not answer")).expect("not JSON");
        assert_eq!(reply["status"], "success", "{parameters:?}: {reply}");
        reply["data"].take()
    }
}
