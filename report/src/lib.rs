//! One page that says who is hitting a site, from an ordinary log. Internal: not a stable API. Depends on
//! `whorl-protect`, `whorl-networks`, the scorer and what they use. `docs/analyze.md` describes the method.
//!
//! A [`Log`] sorts the requests by time, on disk. [`make`] then goes through them several times, in bounded memory:
//!
//! 1. `survey` finds out whether the addresses are a proxy's, and which agents are the site's own.
//! 2. `conduct` notes what each client fetches, while `raids` replays the log through protection.
//! 3. `floods` looks for hammering.
//! 4. `groups` puts each request in exactly one group, and gathers each group's evidence.
//! 5. `trial` runs the rules of `proposals` over the log, and picks one for each group.

#![forbid(unsafe_code)]

mod claims;
mod conduct;
mod evidence;
mod floods;
mod groups;
mod log;
mod page;
mod proposals;
mod raids;
mod record;
mod requests;
mod rule;
mod runs;
mod survey;
mod text;
mod top;
mod trial;

use std::io;

use whorl_schemas::Timestamp;
use whorl_schemas::span::{Minute, Span};

use crate::conduct::Conduct;
use crate::evidence::Steps;
pub use crate::log::Log;
use crate::page::Findings;
use crate::raids::RaidFinder;
use crate::requests::Requests;
use crate::survey::Survey;
pub use crate::text::{is_unprintable, network_label, percent, printable, shortened};

/// What a report is about.
pub struct Scope {
    /// The names of the logs.
    pub inputs: Vec<String>,
    /// The end of the window, if it is not to be the newest request.
    pub at: Option<Timestamp>,
    /// The length of the window. `None` is all of the log.
    pub minutes: Option<u32>,
    /// Whether every input was read to its end.
    pub is_whole: bool,
}

pub struct Page {
    pub html: String,
    /// The most important finding, safe to print.
    pub headline: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no file holds a usable event")]
    Empty,
    #[error("no event is in the window")]
    EmptyWindow { window: Span, extent: Span },
    #[error("cannot sort the log in a temporary file: {0}\n  help: set TMPDIR to a folder that has room")]
    Sorting(io::Error),
    #[error(transparent)]
    Scorer(#[from] whorl_scorer::Error),
    #[error("cannot draw a chart: {0}")]
    Chart(String),
}

pub fn make(log: Log, scope: &Scope) -> Result<Page, Error> {
    let extent = log.extent();
    let newest = scope.at.map(Minute::of).or(extent.map(|extent| extent.newest)).unwrap_or_default();
    let window = Span::ending(newest, scope.minutes.unwrap_or(u32::MAX));
    let log = log.sort(window)?;
    let scorer = whorl_scorer::Scorer::open(whorl_scorer::Options::default())?;

    let survey = Survey::of(&log, &scorer)?;
    if survey.requests == 0 {
        return Err(extent.map_or(Error::Empty, |extent| Error::EmptyWindow { window, extent }));
    }
    let mut conduct = Conduct::new(survey.proxy.is_some());
    let mut raid_finder = RaidFinder::new(scorer.clone());
    log.each(|record| {
        conduct.add(record);
        raid_finder.add(record);
    })?;
    let requests = Requests { log: &log, scorer: &scorer, survey: &survey, conduct: &conduct };
    let mut threats = groups::Threats { floods: floods::find(&requests)?, raids: raid_finder.finish() };
    threats.trim_raids(&requests)?;
    let steps = survey.extent.map(Steps::over);
    let groups = groups::gather(&requests, &threats, steps)?;
    let rules = trial::pick(&requests, &threats, &groups)?;
    page::write(&Findings {
        scope,
        survey: &survey,
        threats: &threats,
        groups: &groups,
        rules: &rules,
        steps,
        future_requests: log.future_requests,
        is_crowded: conduct.is_crowded(),
    })
}
