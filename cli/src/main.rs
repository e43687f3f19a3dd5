//! The `whorl` command: flags and wiring. The logic is in the other crates.

#![forbid(unsafe_code)]

mod access;
mod analyze;
mod bot_names;
mod browsers;
mod control;
mod data_folder;
mod demo;
mod edge;
mod filter;
mod fingerprint;
mod flags;
mod fleet;
mod hub;
mod input;
mod listen;
mod lists;
mod logs;
mod networks;
mod output;
mod protect;
mod pull;
mod reading;
#[cfg(test)]
mod released;
mod report;
mod rules;
mod score;
mod serve;
mod services;
mod ship;
mod sidecar;
mod snapshot;
mod up;
mod warnings;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The window is millions of small lists, reached at random. This allocator keeps them in huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TOKENS: &str = "Tokens come from WHORL_WRITE_TOKEN, WHORL_READ_TOKEN and WHORL_ADMIN_TOKEN, or from the files that \
    the same names with _FILE give.";

/// Works out how every TLS fingerprint (JA4) behaved in the last hour, and puts the answer in each edge's memory.
#[derive(Parser)]
#[command(name = "whorl", version, max_term_width = 110, after_help = TOKENS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How Whorl's own logs are written to standard error. WHORL_LOG sets their level
    #[arg(long, global = true, env = "WHORL_LOGS", default_value = "text", display_order = 100)]
    logs: logs::Format,
}

#[derive(Subcommand)]
#[expect(clippy::large_enum_variant, reason = "one is made")]
enum Command {
    /// Run a whole hub in one process, with no other server
    Up(up::Args),
    /// Stand in front of a site: fingerprint, score, enforce the rules and report
    Edge(edge::Args),
    /// Give verdicts to the proxy that is already there
    Sidecar(sidecar::Args),
    /// Print the signals of log files
    Analyze(analyze::Args),
    /// Send log files to a hub
    Ship(ship::Args),
    /// Print the JA4 of each flow in packet captures
    Fingerprint(fingerprint::Args),
    /// Give each request a bot score and a verdict
    Score(score::Args),
    /// Check rules files, and keep a hub's rules
    #[command(subcommand)]
    Rules(rules::Command),
    /// Send a bot model to a hub
    #[command(subcommand)]
    Model(rules::ModelCommand),
    /// Learn browsers' handshakes from real browsers, and send them to a hub
    #[command(subcommand)]
    Browsers(browsers::Command),
    /// Keep a folder supplied with a hub's newest snapshot
    Pull(pull::Args),
    /// Look into a snapshot, or make one from ClickHouse
    #[command(subcommand)]
    Snapshot(snapshot::Command),
    /// Send simulated traffic to a hub
    Demo(demo::Args),
    /// Create or update ClickHouse's tables and Kafka's topics
    Migrate(services::MigrateArgs),
    /// Service: take events over HTTP into Kafka
    Ingest(services::IngestArgs),
    /// Service: add Kafka's events up to slices
    Combine(services::CombineArgs),
    /// Service: rank Kafka's slices and serve the signals; this is the hub
    Publish(services::PublishArgs),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    logs::start(cli.logs);
    let outcome = match cli.command {
        Command::Up(args) => up::run(args),
        Command::Edge(args) => edge::run(args),
        Command::Sidecar(args) => sidecar::run(args),
        Command::Analyze(args) => analyze::run(&args),
        Command::Ship(args) => ship::run(&args),
        Command::Fingerprint(args) => fingerprint::run(&args),
        Command::Score(args) => score::run(&args),
        Command::Rules(command) => rules::run(command),
        Command::Model(command) => rules::run_model(command),
        Command::Browsers(command) => browsers::run(command),
        Command::Pull(args) => pull::run(args),
        Command::Snapshot(command) => snapshot::run(command),
        Command::Demo(args) => demo::run(&args),
        Command::Migrate(args) => services::migrate(&args),
        Command::Ingest(args) => services::ingest(&args),
        Command::Combine(args) => services::combine(args),
        Command::Publish(args) => services::publish(args),
    };
    let code = match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads the results has seen enough, as `head` does.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            output::print_error(&error);
            ExitCode::FAILURE
        }
    };
    logs::finish();
    code
}
