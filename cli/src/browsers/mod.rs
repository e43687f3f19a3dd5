//! `whorl browsers`: renewing the file of browsers' handshakes, and sending it to a hub.

mod launch;
mod listener;

use std::fs::File;
use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::json;
use whorl_scorer::internal::{Browsers, Visit, renew};

use self::launch::{Browser, installed_browsers};
use self::listener::Listener;
use crate::rules::ChangeFlags;
use crate::{flags, output};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Add what real browsers do to a file of browsers, for --browsers or `push`. Nothing is taken out of it
    Renew(RenewArgs),
    /// Have every edge of a hub use a file of browsers, beside its own
    Push {
        /// As `renew` writes it
        file: PathBuf,
        #[command(flatten)]
        change: ChangeFlags,
    },
}

#[derive(clap::Args)]
pub(crate) struct RenewArgs {
    /// If it does not exist, it starts as a copy of the built-in one
    file: PathBuf,
    /// Start this browser, which is built on Chromium or on Firefox. May be repeated [default: those on the PATH]
    #[arg(long, value_name = "PROGRAM")]
    browser: Vec<PathBuf>,
    /// Start no browser. Listen here, and print a URL to open in any browser [if bare: a free port on 127.0.0.1]
    #[arg(long, value_name = "ADDRESS", conflicts_with = "browser")]
    #[arg(num_args = 0..=1, default_missing_value = "127.0.0.1:0")]
    visit: Option<SocketAddr>,
    /// How long to wait for each browser
    #[arg(long, default_value = "2m", value_name = "DURATION", value_parser = flags::duration)]
    timeout: Duration,
}

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::Renew(args) => {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(args.run())
        }
        Command::Push { file, change } => change.make(json!({"browsers": read(&file)?})).map(drop),
    }
}

/// The text of a valid file.
fn read(path: &Path) -> Result<String> {
    let name = || path.display().to_string();
    let mut bytes = Vec::new();
    let limit = Browsers::MAX_FILE_BYTES as u64 + 1;
    File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)).with_context(name)?;
    Browsers::parse(&bytes).and_then(|_| Browsers::text_of(&bytes)).map_err(anyhow::Error::msg).with_context(name)
}

impl RenewArgs {
    async fn run(&self) -> Result<()> {
        let mut text = match read(&self.file) {
            Err(error) if error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::NotFound) => {
                Browsers::BUILT_IN_FILE.into()
            }
            read => read?,
        };
        if let Some(address) = self.visit {
            let listener = Listener::bind(address).await?;
            eprintln!("open {} in the browser, and accept its certificate", listener.url());
            return self.learn(&mut text, &self.wait_for(listener.visit()).await?);
        }
        let programs = if self.browser.is_empty() { installed_browsers() } else { self.browser.clone() };
        if programs.is_empty() {
            bail!("neither Chromium nor Firefox is on the PATH\n  help: give --browser PROGRAM, or --visit");
        }
        let mut errors = Vec::new();
        for program in programs {
            let learnt = self.visit_from(&program).await.and_then(|visit| self.learn(&mut text, &visit));
            errors.extend(learnt.with_context(|| program.display().to_string()).err());
        }
        output::last_error(errors)
    }

    async fn visit_from(&self, program: &Path) -> Result<Visit> {
        let listener = Listener::bind((Ipv4Addr::LOCALHOST, 0).into()).await?;
        let mut browser = Browser::start(program, &listener)?;
        let mut visit = tokio::select! {
            visit = self.wait_for(listener.visit()) => visit?,
            failure = browser.failure() => return Err(failure),
        };
        visit.ua = visit.ua.replace("HeadlessChrome/", "Chrome/");
        Ok(visit)
    }

    async fn wait_for(&self, visit: impl Future<Output = Result<Visit>>) -> Result<Visit> {
        let waited = tokio::time::timeout(self.timeout, visit).await;
        waited.map_err(|_| anyhow!("no browser opened the page over HTTP/2 within {:?}", self.timeout))?
    }

    fn learn(&self, text: &mut String, visit: &Visit) -> Result<()> {
        let visitor = format!("{} with {}", whorl_agents::name(&visit.ua), visit.ja4);
        let (renewed, news) = renew(text, visit).map_err(|cause| anyhow!("{visitor} was not learnt from: {cause}"))?;
        let path = self.file.canonicalize().unwrap_or_else(|_| self.file.clone());
        whorl_atomic_file::write_atomically(&path, renewed.as_bytes())
            .with_context(|| self.file.display().to_string())?;
        eprintln!(
            "{visitor}: {}",
            if news.is_empty() { "nothing new".into() } else { format!("added {}", news.join("; ")) }
        );
        *text = renewed;
        Ok(())
    }
}
