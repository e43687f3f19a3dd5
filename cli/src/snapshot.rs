use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use whorl_aggregator::analysis::Window;
use whorl_atomic_file::write_atomically;
use whorl_schemas::{Ja4, Timestamp};
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::{FORMAT_VERSION, Folder};

use crate::flags::ClickHouseFlags;
use crate::output::{self, Format};

/// History has a generation every five minutes, so a wider gap means that the hub was not running.
const EXPECTED_GAP: Duration = Duration::from_secs(360);

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Check a snapshot and describe it
    Info {
        /// A snapshot file, or a folder that `whorl pull` fills
        path: PathBuf,
    },
    /// Print the signals of every fingerprint
    Dump {
        /// A snapshot file, or a folder that `whorl pull` fills
        path: PathBuf,
        /// How the signals are printed
        #[arg(long, default_value = "json")]
        format: Format,
        /// Print only the N busiest fingerprints
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Print the signals of one fingerprint
    Get {
        /// A snapshot file, or a folder that `whorl pull` fills
        path: PathBuf,
        /// The fingerprint
        ja4: Ja4,
    },
    /// Make a snapshot from what ClickHouse holds
    Export {
        /// The file to write
        out: PathBuf,
        #[command(flatten)]
        clickhouse: ClickHouseFlags,
        /// Take the last generation up to this time: RFC 3339 or Unix time [default: the newest]
        #[arg(long, value_name = "TIME")]
        at: Option<Timestamp>,
    },
}

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::Info { path } => output::write_json(&mut io::stdout(), &describe(&open(&path)?))?,
        Command::Dump { path, format, limit } => output::print_signals(&open(&path)?, format, limit, Window::HOUR)?,
        Command::Get { path, ja4 } => {
            let signals = open(&path)?.get(&ja4).with_context(|| format!("{ja4} is not in the snapshot"))?;
            output::write_json(&mut io::stdout(), &signals)?;
        }
        Command::Export { out, clickhouse, at } => {
            let server =
                clickhouse.server()?.context("ClickHouse's address is missing\n  help: give --clickhouse URL")?;
            let snapshot = tokio::runtime::Runtime::new()?.block_on(server.export(at))?;
            write_atomically(&out, &snapshot.to_bytes()?).with_context(|| out.display().to_string())?;
            eprintln!("exported {} fingerprints, for the hour to {}", snapshot.len(), snapshot.window_end());
            if let Some(at) = at.filter(|at| at.since(snapshot.window_end()) > EXPECTED_GAP) {
                eprintln!("warning: ClickHouse holds nothing nearer to {at}");
            }
        }
    }
    Ok(())
}

fn open(path: &Path) -> Result<Snapshot> {
    let opened = if path == Path::new("-") {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes)?;
        Snapshot::from_bytes(&bytes)
    } else if path.is_dir() {
        Folder::new(path).open_newest(|path, error| eprintln!("warning: {}: {error}", path.display()))
    } else {
        Snapshot::open(path)
    };
    opened.with_context(|| path.display().to_string())
}

fn describe(snapshot: &Snapshot) -> serde_json::Value {
    json!({
        "format_version": FORMAT_VERSION,
        "generation": snapshot.generation(),
        "age_seconds": snapshot.age().as_secs_f64(),
        "window_end": snapshot.window_end(),
        "fingerprints": snapshot.len(),
        "bytes": snapshot.file_bytes(),
        "simulated": snapshot.is_simulated(),
    })
}
