//! Flags that several commands share.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use whorl_aggregator::history::ClickHouse;
use whorl_schemas::Timestamp;
use whorl_schemas::span::Clock;
use whorl_service::kafka::Settings;

#[derive(Args)]
pub(crate) struct ClockFlags {
    /// Pin the end of the window, to study an old log: RFC 3339 or Unix time
    #[arg(long, env = "WHORL_AT", value_name = "TIME")]
    at: Option<Timestamp>,
}

impl ClockFlags {
    pub(crate) fn clock(&self) -> Clock {
        self.at.map_or(Clock::Wall, Clock::Pinned)
    }
}

#[derive(Args)]
pub(crate) struct KeyFlags {
    /// The secret under which addresses, agents and paths are hashed [default: made on first start]
    #[arg(long, env = "WHORL_HASH_KEY", hide_env_values = true, value_name = "SECRET")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub(crate) hash_key: Option<String>,
}

#[derive(Args)]
pub(crate) struct SampleFlags {
    /// Keep only the /24 or /48 of addresses, in samples and snapshots. Distinct counts are not affected
    #[arg(long, env = "WHORL_ANONYMIZE_IPS", value_parser = BoolishValueParser::new())]
    pub(crate) anonymize_ips: bool,
}

#[derive(Args)]
pub(crate) struct KafkaFlags {
    /// Kafka's bootstrap servers
    #[arg(long, env = "WHORL_KAFKA", value_name = "HOST:PORT,...")]
    kafka: Option<String>,
    /// A librdkafka property, such as security.protocol=SASL_SSL. Repeat it, or separate several by semicolons
    #[arg(long, env = "WHORL_KAFKA_OPTION", hide_env_values = true, value_name = "NAME=VALUE", value_delimiter = ';')]
    kafka_option: Vec<String>,
    /// A file of librdkafka properties, one NAME=VALUE a line, as kcat reads it
    #[arg(long, env = "WHORL_KAFKA_CONFIG", value_name = "FILE")]
    kafka_config: Option<PathBuf>,
    /// The partitions of topics that do not exist yet; at most this many combiners share the work
    #[arg(long, env = "WHORL_KAFKA_PARTITIONS", default_value_t = 12, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(i32).range(1..=10_000))]
    kafka_partitions: i32,
}

impl KafkaFlags {
    pub(crate) fn is_given(&self) -> bool {
        self.kafka.is_some()
    }

    pub(crate) fn settings(&self) -> Result<Settings> {
        let brokers =
            self.kafka.clone().context("Kafka's address is missing\n  help: give --kafka HOST:PORT or WHORL_KAFKA")?;
        let mut options = Vec::new();
        // An entry may hold a password, so a message names its place and not its text.
        let mut add = |entry: &str, place: String| -> Result<()> {
            let entry = entry.trim();
            if !entry.is_empty() && !entry.starts_with('#') {
                let (name, value) = entry.split_once('=').with_context(|| format!("{place} is not NAME=VALUE"))?;
                options.push((name.trim().to_owned(), value.trim().to_owned()));
            }
            Ok(())
        };
        if let Some(path) = &self.kafka_config {
            let bytes = fs::read(path).with_context(|| path.display().to_string())?;
            for (number, line) in (1..).zip(encoding_rs::UTF_8.decode(&bytes).0.lines()) {
                add(line, format!("{}: line {number}", path.display()))?;
            }
        }
        for (number, entry) in (1..).zip(&self.kafka_option) {
            add(entry, format!("--kafka-option number {number}"))?;
        }
        Ok(Settings { brokers, options, partitions: self.kafka_partitions })
    }
}

#[derive(Args)]
pub(crate) struct ClickHouseFlags {
    /// ClickHouse's HTTP or HTTPS address, which may hold user:password@
    #[arg(long, env = "WHORL_CLICKHOUSE", hide_env_values = true, value_name = "URL")]
    clickhouse: Option<String>,
    /// The ClickHouse user
    #[arg(long, env = "WHORL_CLICKHOUSE_USER", value_name = "NAME")]
    clickhouse_user: Option<String>,
    /// That user's password
    #[arg(long, env = "WHORL_CLICKHOUSE_PASSWORD", hide_env_values = true, value_name = "SECRET")]
    clickhouse_password: Option<String>,
}

impl ClickHouseFlags {
    pub(crate) fn server(&self) -> Result<Option<ClickHouse>> {
        let user = self.clickhouse_user.as_deref();
        let password = self.clickhouse_password.as_deref();
        let url = self.clickhouse.as_deref().filter(|url| !url.is_empty());
        Ok(url.map(|url| ClickHouse::new(url, user, password)).transpose()?)
    }
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<jiff::SignedDuration>().ok().and_then(|duration| Duration::try_from(duration).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a duration such as 500ms, 2s or 5m")
}

/// systemd's `StateDirectory=`, or else the user's.
pub(crate) fn state_folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let of_user = || variable("XDG_STATE_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    variable("STATE_DIRECTORY").or_else(|| Some(of_user()?.join("whorl")))
}
