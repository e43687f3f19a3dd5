//! What `up` and `publish` share: the data folder, the ranker, and all that hangs on it.

use std::fs::{self, File};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;
use whorl_aggregator::history::HistoryWriter;
use whorl_aggregator::ranker::{self, Ranker};
use whorl_alerts::Sources;
use whorl_client::Hub;
use whorl_control::Store;
use whorl_dashboard::Dashboard;
use whorl_ingest::Sink;
use whorl_publisher::Publisher;
use whorl_service::access::Right;
use whorl_snapshot::internal::Folder;

use crate::access::{self, AccessFlags};
use crate::control::ControlFlags;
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
    /// The most fingerprints to keep. Past it the quietest are shed, and counted
    #[arg(long, env = "WHORL_MAX_KEYS", default_value_t = 1_500_000, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(100..=20_000_000))]
    max_keys: u32,
    #[command(flatten)]
    clock: ClockFlags,
    #[command(flatten)]
    pub(crate) key: KeyFlags,
    #[command(flatten)]
    clickhouse: ClickHouseFlags,
    #[command(flatten)]
    access: AccessFlags,
    #[command(flatten)]
    pub(crate) control: ControlFlags,
}

pub(crate) struct Started {
    /// For the caller to feed.
    pub(crate) ranker: Ranker,
    pub(crate) url: String,
    /// For the clients in this process.
    pub(crate) client: Hub,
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

/// Starts what hangs on the ranker, and answers HTTP.
pub(crate) fn start(
    service: &mut Service,
    flags: &HubFlags,
    read: &ReadFlags,
    data: &DataFolder,
    listener: TcpListener,
    sink: Arc<dyn Sink>,
    store: Store,
) -> Result<Started> {
    let address = listener.local_addr()?;
    let mut tokens = access::tokens()?;
    let own_token = tokens[Right::Admin as usize].is_none().then(|| access::own_token(&data.path.join("admin-token")));
    let own_token = own_token.transpose()?.inspect(|token| tokens[Right::Admin as usize] = Some(token.clone()));
    let access = flags.access.access(address, &tokens, &[Right::Write, Right::Read])?;
    let url = local_url(address);
    let public_url = flags.control.public_url.as_ref().map_or(&*url, |url| url.as_str().trim_end_matches('/'));

    let clock = flags.clock.clock();
    let clickhouse = flags.clickhouse.server()?;
    let snapshots = Folder::new(data.path.join("snapshots"));
    let config = ranker::Config {
        clock,
        tick: flags.tick,
        checkpoint: data.path.join("checkpoint"),
        keeps_history: clickhouse.is_some(),
        max_keys: flags.max_keys as usize,
        signing_key: flags.control.signing_key()?,
        last_generation: snapshots.last_generation().unwrap_or(0),
    };
    let ranker = Ranker::new(config, service.health.clone());

    service.spawn_forever(whorl_publisher::keep_files(ranker.generations(), snapshots));
    let control = flags.control.start(service, store)?;
    let dashboard = Dashboard::new(ranker.generations(), ranker.window(), clock, clickhouse.clone(), control.clone());
    service.spawn_forever(dashboard.watch_history());
    flags.control.follow_robots(service, &dashboard);
    if let Some(webhook) = flags.control.webhook(public_url, &data.path, flags.tick)? {
        let sources =
            Sources { generations: ranker.generations(), window: ranker.window(), clock, control: control.clone() };
        service.spawn_forever(webhook.watch(sources));
    }
    if let Some(clickhouse) = clickhouse {
        let spool = Folder::new(data.path.join("history"));
        let writer = HistoryWriter::new(clickhouse, ranker.generations(), ranker.window(), spool);
        let handle = service.handle();
        let stop = service.stop.clone();
        service.spawn_blocking(move || {
            handle.block_on(stop.run_until_cancelled(writer.run()));
            Ok(())
        });
    }
    let routes = Publisher::new(ranker.generations(), service.stop.clone()).routes().merge(dashboard.routes());
    let routes = routes.merge(control.routes()).merge(whorl_ingest::http::routes(sink, clock, read.reading()?));
    service.listen(listener, routes, access)?;
    if let Some(token) = own_token {
        eprintln!("To change rules, open this link, and keep it to yourself: {public_url}/#token={token}");
    }
    Ok(Started { ranker, client: Hub::new(&url)?.trusting(access::trust(tokens)), url })
}

fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    format!("http://{address}")
}
