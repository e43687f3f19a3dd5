//! The flags that say how logs are read.

use std::path::PathBuf;

use anyhow::Result;
use whorl_ingest::{DateOrder, ReadOptions, Reading};

use crate::networks::NetworkFlags;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading logs")]
pub(crate) struct ReadFlags {
    /// Insist on one format: whorl, whorl-access, json, csv, nginx, apache, nginx-proxy-manager, haproxy, envoy, caddy,
    /// traefik, w3c, cloudflare, cloudfront, aws-alb, aws-waf, google-lb, zeek, suricata, or a mapping's name
    /// [default: recognised from each record]
    #[arg(long, env = "WHORL_INPUT_FORMAT", value_name = "NAME")]
    input_format: Option<String>,
    /// The lines' format, as in nginx's log_format or Apache's LogFormat
    #[arg(long, env = "WHORL_LOG_FORMAT", value_name = "STRING")]
    log_format: Option<String>,
    /// A TOML file that says which field of a record means what. May be repeated
    #[arg(long, env = "WHORL_MAPPING", value_name = "FILE")]
    mapping: Vec<PathBuf>,
    /// HAProxy's captured request headers in their order, such as host,user-agent,ja4
    #[arg(long, env = "WHORL_CAPTURES", value_name = "NAME,...", value_delimiter = ',')]
    captures: Vec<String>,
    /// The zone of times that name none: Europe/Paris, +01:00 or local [default: UTC]
    #[arg(long, env = "WHORL_TIME_ZONE", value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<String>,
    /// Whether 01/02/2026 has the day first (dmy) or the month (mdy)
    #[arg(long, env = "WHORL_DATE_ORDER", value_name = "ORDER")]
    date_order: Option<DateOrder>,
    #[command(flatten)]
    pub(crate) networks: NetworkFlags,
}

impl ReadFlags {
    pub(crate) fn reading(&self) -> Result<Reading> {
        self.reading_with(false)
    }

    /// If databases `may_come` later, as a hub's do, it looks for them at each record.
    pub(crate) fn reading_with(&self, may_come: bool) -> Result<Reading> {
        let networks = self.networks.open()?;
        Ok(Reading::new(&ReadOptions {
            input_format: self.input_format.clone(),
            mappings: self.mapping.clone(),
            log_format: self.log_format.clone(),
            captures: self.captures.clone(),
            time_zone: self.time_zone.clone(),
            date_order: self.date_order,
            trusted_proxies: networks.trusted.clone(),
            locator: Some(networks.locator.clone()).filter(|it| may_come || !it.databases().is_empty()),
        })?)
    }
}
