use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result};
use whorl_rules::Rules;

use crate::input::Input;

/// More than a rules file may have, so that the parser can say so.
const MAX_READ_BYTES: u64 = 64 << 20;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Find the mistakes in a rules file
    Check {
        /// `-` is standard input
        file: PathBuf,
    },
}

pub(crate) fn run(Command::Check { file }: Command) -> Result<()> {
    let (input, mut bytes) = (Input::new(&file)?, Vec::new());
    input.open().and_then(|file| file.take(MAX_READ_BYTES).read_to_end(&mut bytes)).context(input.name.clone())?;
    let count = Rules::parse(&bytes).context(input.name.clone())?.len();
    println!("{}: {count} rule{}, no mistakes", input.name, if count == 1 { "" } else { "s" });
    Ok(())
}
