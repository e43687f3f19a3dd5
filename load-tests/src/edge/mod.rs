//! `whorl edge`: its speed beside nginx, what one greedy address does to the others, and restarts under load.

mod abuses;
mod restarts;
mod sites;
mod speed;
mod stage;

use anyhow::Result;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Part {
    Requests,
    Handshakes,
    Downloads,
    Memory,
    Sites,
    Abuses,
    Restarts,
}

pub(crate) fn run(only: &[Part]) -> Result<()> {
    let all: &[Part] = clap::ValueEnum::value_variants();
    for part in if only.is_empty() { all } else { only } {
        let stage = stage::Stage::new()?;
        match part {
            Part::Requests => speed::requests(&stage)?,
            Part::Handshakes => speed::handshakes(&stage)?,
            Part::Downloads => speed::downloads(&stage)?,
            Part::Memory => speed::memory(&stage)?,
            Part::Sites => sites::run(&stage)?,
            Part::Abuses => abuses::run(&stage)?,
            Part::Restarts => restarts::run(&stage)?,
        }
    }
    Ok(())
}
