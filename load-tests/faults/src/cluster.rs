//! Every part of a deployment, and what can befall each.

use std::path::Path;
use std::process::Command;

use whorl_testbed::{ClickHouse, Kafka, Process, free_port};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fault {
    Kill,
    /// For longer than a combiner's session, mostly.
    Freeze,
    /// By SIGTERM.
    Leave,
    /// A ranker is stopped or killed for good, and one with no name and no checkpoints joins.
    Replace {
        is_orderly: bool,
    },
}

pub(crate) struct Cluster {
    services: Vec<Service>,
    pub(crate) clickhouse: ClickHouse,
    kafka: Kafka,
}

struct Service {
    kind: &'static str,
    url: String,
    command: Vec<String>,
    data: String,
    process: Process,
}

impl Cluster {
    /// Parts are numbered: the services, then Kafka, then ClickHouse.
    pub(crate) const PARTS: usize = Self::SERVICES.len() + 2;
    pub(crate) const KAFKA: usize = Self::SERVICES.len();
    const SERVICES: [&str; 12] = [
        "ingest", "ingest", "combine", "combine", "combine", "publish", "publish", "rank", "rank", "rank", "up", "pull",
    ];

    /// The puller fills `folder/edge` from both hubs. The second of those has the rankers.
    pub(crate) fn start(whorl: &Path, folder: &Path) -> Self {
        let mut cluster = Self { services: Vec::new(), clickhouse: ClickHouse::start(), kafka: Kafka::start() };
        let kafka = cluster.kafka.address();
        let clickhouse = cluster.clickhouse.url();
        for (number, kind) in Self::SERVICES.into_iter().enumerate() {
            let address = format!("127.0.0.1:{}", free_port());
            let [data, edge] = [&number.to_string(), "edge"].map(|name| folder.join(name).display().to_string());
            let hubs = cluster.urls("publish").join(",");
            let on_kafka = ["--listen", &address, "--kafka", &kafka, "--kafka-partitions", "6"];
            let flags = match kind {
                "ingest" => on_kafka.into(),
                "combine" => [&on_kafka[..], &["--session-timeout", "3s"]].concat(),
                "publish" => {
                    let rankers = if hubs.is_empty() { &[][..] } else { &["--rankers"] };
                    [&on_kafka[..], &["--data", &data, "--clickhouse", &clickhouse, "--tick", "500ms"], rankers]
                        .concat()
                }
                "rank" => {
                    let hub = hubs.rsplit(',').next().expect("hubs come first");
                    [&on_kafka[..], &["--hub", hub, "--data", &data, "--drain-timeout", "3s"]].concat()
                }
                "up" => vec!["--listen", &address, "--data", &data, "--tick", "500ms"],
                _ => vec![&*hubs, "--into", &edge],
            };
            let command: Vec<_> =
                [whorl.to_str().expect("a plain path"), kind].into_iter().chain(flags).map(String::from).collect();
            cluster.services.push(Service {
                kind,
                url: format!("http://{address}"),
                process: spawn(&command),
                command,
                data,
            });
        }
        cluster
    }

    pub(crate) fn urls(&self, kind: &str) -> Vec<String> {
        self.services.iter().filter(|service| service.kind == kind).map(|service| service.url.clone()).collect()
    }

    pub(crate) fn name(part: usize) -> &'static str {
        Self::SERVICES.get(part).unwrap_or(if part == Self::KAFKA { &"Kafka" } else { &"ClickHouse" })
    }

    /// Those that can befall a part. A kill is the likeliest.
    pub(crate) fn faults_of(part: usize) -> &'static [Fault] {
        const ALL: [Fault; 6] = [
            Fault::Kill,
            Fault::Freeze,
            Fault::Kill,
            Fault::Leave,
            Fault::Replace { is_orderly: true },
            Fault::Replace { is_orderly: false },
        ];
        match Self::SERVICES.get(part) {
            Some(&"rank") => &ALL,
            Some(_) => &ALL[..4],
            None => &ALL[..2],
        }
    }

    pub(crate) fn inflict(&mut self, part: usize, fault: Fault) {
        self.assert_alive(part);
        match (fault, self.services.get_mut(part)) {
            (Fault::Freeze, _) => self.process(part).freeze(),
            (Fault::Kill | Fault::Replace { is_orderly: false }, Some(service)) => service.process.kill(),
            (Fault::Leave | Fault::Replace { is_orderly: true }, Some(service)) => _ = service.process.terminate(),
            (_, None) if part == Self::KAFKA => self.kafka.stop(),
            (_, None) => self.clickhouse.stop(),
        }
    }

    pub(crate) fn heal(&mut self, part: usize, fault: Fault) {
        match (fault, self.services.get_mut(part)) {
            (Fault::Freeze, _) => self.process(part).thaw(),
            (_, Some(service)) => {
                if matches!(fault, Fault::Replace { .. }) {
                    _ = std::fs::remove_dir_all(&service.data);
                }
                service.process = spawn(&service.command);
            }
            (_, None) if part == Self::KAFKA => self.kafka.restart(),
            (_, None) => self.clickhouse.restart(),
        }
    }

    /// No fault of another part may end a service.
    pub(crate) fn assert_alive(&mut self, part: usize) {
        if let Some(service) = self.services.get_mut(part) {
            assert_eq!(service.process.exit_status(), None, "{} ended by itself", service.kind);
        }
    }

    fn process(&self, part: usize) -> &Process {
        let server = || if part == Self::KAFKA { self.kafka.process() } else { self.clickhouse.process() };
        self.services.get(part).map_or_else(server, |service| &service.process)
    }
}

fn spawn(words: &[String]) -> Process {
    let mut command = Command::new(&words[0]);
    command.env_clear().env("WHORL_ADMIN_TOKEN", "faults").args(&words[1..]);
    Process::spawn(&words[1], command)
}
