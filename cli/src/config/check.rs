//! `whorl config check`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::CommandFactory;
use toml::de::DeTable;
use whorl_proxy::SiteTable;
use whorl_scorer::Scorer;

use crate::Cli;
use crate::sites::Prepared;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Find the mistakes in a file for --config, and in the files that it names
    Check {
        #[arg(env = "WHORL_CONFIG")]
        file: PathBuf,
        /// The command that is to read it [default: `up` if it has a key that only `up` takes, or else `edge`]
        #[arg(long = "for", value_name = "COMMAND", value_parser = ["edge", "up"])]
        command: Option<String>,
    },
}

/// It listens nowhere, writes nothing and asks no other server.
pub(crate) fn run(Command::Check { file, command }: Command) -> Result<()> {
    let command = command.as_deref().map_or_else(|| command_for(&file), Ok)?;
    let (cli, config) = super::read(vec!["whorl".into(), command.into(), "--config".into(), file.clone().into()])?;
    let settings = cli.command.edge_settings(&config).context("only `edge` and `up` read such a file")?;
    // With no site, `up` is only a hub.
    if command == "edge" || settings.has_sites() {
        let mut options = settings.filter.scorer.options();
        options.snapshot = None;
        options.dns = whorl_scorer::Dns::Off;
        let scorer = Scorer::open(options)?;
        let prepared = Prepared::new(&settings, &scorer, &SiteTable::default());
        let prepared = prepared.with_context(|| file.display().to_string())?;
        let serves_https = settings.https_address(cli.command.https_flag()).is_some();
        ensure!(serves_https || !config.flags.contains_key("http3"), "{}: `http3` needs HTTPS", file.display());
        if settings.names_certificate() {
            let certificates = settings.certificates().with_context(|| file.display().to_string())?;
            certificates.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        }
        prepared.rules.commit(false);
        if let Some(refusal) = scorer.refusals().first() {
            bail!("{}: a list that its rules name: {refusal}", file.display());
        }
    }
    let count = config.sites.len();
    let plural = if count == 1 { "" } else { "s" };
    writeln!(io::stdout(), "{}: {count} site{plural} for `whorl {command}`, no mistakes", file.display())?;
    Ok(())
}

fn command_for(file: &Path) -> Result<&'static str> {
    let text = super::text_of(file)?;
    let whorl = Cli::command();
    let takes = |command: &str, key: &str| {
        let mut flags = whorl.find_subcommand(command).into_iter().flat_map(clap::Command::get_arguments);
        flags.any(|flag| flag.get_long() == Some(&key.replace('_', "-")))
    };
    let (document, _) = DeTable::parse_recoverable(&text);
    let is_for_up = document.get_ref().keys().any(|key| takes("up", key.get_ref()) && !takes("edge", key.get_ref()));
    Ok(if is_for_up { "up" } else { "edge" })
}
