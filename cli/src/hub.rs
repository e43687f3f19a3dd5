//! What `up` and `publish` share: the data folder, the ranker, and all that hangs on it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::Router;
use tempfile::TempDir;
use whorl_aggregator::history::HistoryWriter;
use whorl_aggregator::ranker::{self, Ranker};
use whorl_dashboard::Dashboard;
use whorl_ingest::Sink;
use whorl_publisher::Publisher;
use whorl_snapshot::internal::Folder;

use crate::flags::{self, ClickHouseFlags, ClockFlags, KeyFlags};
use crate::reading::ReadFlags;
use crate::serve::Service;

#[derive(clap::Args)]
pub(crate) struct HubFlags {
    /// Where to answer HTTP
    #[arg(long, env = "WHORL_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDR")]
    pub(crate) listen: String,
    /// How often a generation of signals is made
    #[arg(long, env = "WHORL_TICK", default_value = "2s", value_name = "DURATION", value_parser = flags::duration)]
    tick: Duration,
    #[command(flatten)]
    clock: ClockFlags,
    #[command(flatten)]
    pub(crate) key: KeyFlags,
    #[command(flatten)]
    clickhouse: ClickHouseFlags,
}

/// A folder that no other hub is using.
pub(crate) struct DataFolder {
    pub(crate) path: PathBuf,
    _lock: File,
    _temporary: Option<TempDir>,
}

impl DataFolder {
    /// With no path, a temporary one.
    pub(crate) fn open(path: Option<&Path>) -> Result<Self> {
        let temporary = if path.is_none() { Some(TempDir::with_prefix("whorl-")?) } else { None };
        let path = path.or(temporary.as_ref().map(TempDir::path)).unwrap_or(Path::new(".")).to_owned();
        let lock = fs::create_dir_all(&path).and_then(|()| File::create(path.join("lock")));
        let lock = lock.with_context(|| format!("cannot use {} for data", path.display()))?;
        lock.try_lock()
            .map_err(|_| anyhow!("another Whorl is using {}\n  help: give each its own --data", path.display()))?;
        Ok(Self { path, _lock: lock, _temporary: temporary })
    }
}

/// Starts what hangs on the ranker. The caller feeds the ranker and serves the routes.
pub(crate) fn assemble(
    service: &mut Service,
    flags: &HubFlags,
    read: &ReadFlags,
    data: &DataFolder,
    sink: Arc<dyn Sink>,
) -> Result<(Ranker, Router)> {
    let (clock, clickhouse) = (flags.clock.clock(), flags.clickhouse.server()?);
    let snapshots = Folder::new(data.path.join("snapshots"));
    let config = ranker::Config {
        clock,
        tick: flags.tick,
        checkpoint: data.path.join("checkpoint"),
        keeps_history: clickhouse.is_some(),
        last_generation: snapshots.files().unwrap_or_default().first().map_or(0, |(generation, _)| *generation),
    };
    let ranker = Ranker::new(config, service.health.clone());

    let generations = ranker.generations();
    service.spawn_until_stop(async {
        whorl_publisher::keep_files(generations, snapshots).await;
        Ok(())
    });
    let dashboard = Dashboard::new(ranker.generations(), ranker.window(), clock, clickhouse.clone());
    let watch = dashboard.watch_history();
    service.spawn_until_stop(async {
        watch.await;
        Ok(())
    });
    if let Some(clickhouse) = clickhouse {
        let marks = Folder::new(data.path.join("history"));
        let writer = HistoryWriter::new(clickhouse, ranker.generations(), ranker.window(), marks);
        let (handle, stop) = (service.handle(), service.stop.clone());
        service.spawn_blocking(move || {
            handle.block_on(stop.run_until_cancelled(writer.run()));
            Ok(())
        });
    }
    let routes = Publisher::new(ranker.generations(), service.stop.clone()).routes().merge(dashboard.routes());
    Ok((ranker, routes.merge(whorl_ingest::http::routes(sink, clock, read.reading()?))))
}
