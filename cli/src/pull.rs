use std::path::PathBuf;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use whorl_client::{Hub, Puller};

use crate::access::TrustFlags;
use crate::serve;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The hub
    #[arg(env = "WHORL_HUB", hide_env_values = true, value_name = "URL", value_parser = Hub::new)]
    hub: Hub,
    /// The folder that readers follow
    #[arg(long, env = "WHORL_INTO", value_name = "DIR")]
    into: PathBuf,
    /// Fetch the newest snapshot and exit
    #[arg(long, env = "WHORL_ONCE", value_parser = BoolishValueParser::new())]
    once: bool,
    #[command(flatten)]
    trust: TrustFlags,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let mut puller = Puller::new(args.trust.connect(&args.hub)?, &args.into)?;
    if !args.once {
        // It can be cut off at any moment: a file gets its name only when it is whole.
        return serve::until_signal(move || puller.follow());
    }
    match puller.pull_once()? {
        Some(snapshot) => eprintln!("pulled generation {}: {} fingerprints", snapshot.generation(), snapshot.len()),
        None => eprintln!("{} has the newest generation already", args.into.display()),
    }
    Ok(())
}
