//! The flags of the access log, and its place in a service's life.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use whorl_aggregator_core::network_of;
use whorl_proxy::{AccessLog, AccessLogConfig, AccessLogFormat, Filter};

use crate::serve::Service;

const LAST_LINES_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(crate) struct AccessLogFlags {
    /// Write a line for each request to this file, which may be rotated. `-` is standard output
    #[arg(long, env = "WHORL_ACCESS_LOG", value_name = "FILE")]
    access_log: Option<PathBuf>,
    /// How those lines are written
    #[arg(long, env = "WHORL_ACCESS_LOG_FORMAT", default_value = "json", value_name = "FORMAT")]
    access_log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Combined,
}

impl AccessLogFlags {
    pub(crate) fn start(&self, service: &mut Service, filter: &Filter, anonymizes: bool) -> Result<()> {
        let Some(path) = &self.access_log else { return Ok(()) };
        let log = AccessLog::open(AccessLogConfig {
            path: (path.as_os_str() != "-").then(|| path.clone()),
            format: match self.access_log_format {
                Format::Json => AccessLogFormat::Json,
                Format::Combined => AccessLogFormat::Combined,
            },
            anonymize: anonymizes.then_some(network_of),
        })?;
        filter.set_access_log(log.clone());
        // Scripts that rotate logs send these. Once caught, they no longer end the process.
        for kind in [SignalKind::hangup(), SignalKind::user_defined1()] {
            service.handle().block_on(async { signal(kind).map(drop) })?;
        }
        let stop = service.stop.clone();
        service.spawn(async move {
            stop.cancelled().await;
            Ok(tokio::task::spawn_blocking(move || log.flush(LAST_LINES_TIMEOUT)).await?)
        });
        Ok(())
    }
}
