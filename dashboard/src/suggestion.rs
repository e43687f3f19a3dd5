//! Which rule to offer for a fingerprint, and what it would have hit.

use serde::Serialize;
use whorl_aggregator_core::Weighted;
use whorl_schemas::{Event, Signals};
use whorl_service::api::{ApiError, Parameters};

use crate::advice::{Who, is_asset};
use crate::agents::agent_in;
use crate::rules::{Action, Client, Rule, Snippet};
use crate::samples;
use whorl_aggregator_core::{Rise, Split};

const PATHS: usize = 8;
const MIN_BYSTANDERS: usize = 10;

#[derive(Serialize)]
pub(crate) struct Suggestion {
    action: Action,
    path: Option<String>,
    /// Whether any path is rising or failing.
    is_under_attack: bool,
    /// Others to choose from.
    paths: Vec<String>,
    snippets: Vec<Snippet>,
    /// What it would have hit in the last hour. With a path, these are estimates.
    requests: f64,
    browser_requests: Option<f64>,
    rise: Option<Rise>,
}

/// What the operator chose instead of what was advised.
pub(crate) struct Choice {
    action: Option<Action>,
    /// With `*` at its end, all paths that start so. `*` alone is the whole site.
    path: Option<String>,
}

impl Choice {
    pub(crate) fn of(query: &Parameters) -> Result<Self, ApiError> {
        let action = match query.text("action") {
            None => None,
            Some("block") => Some(Action::Block),
            Some("challenge") => Some(Action::Challenge),
            Some(_) => return Err(ApiError::parameter("action", "expected block or challenge")),
        };
        match query.text("path") {
            Some(path) if path != "*" && !is_usable(path) => Err(ApiError::parameter(
                "path",
                format!("expected *, or up to {} bytes that start with /", Rule::MAX_PATH_BYTES),
            )),
            path => Ok(Self { action, path: path.map(Into::into) }),
        }
    }

    /// `None` for a stand-in whose agent is not known, since nothing else could name it in a rule.
    pub(crate) fn suggest(
        self,
        signals: &Signals,
        who: Who,
        samples: &[Weighted],
        split: Option<Split>,
    ) -> Option<Suggestion> {
        let client = signals.ja4.real().map(Client::Ja4).or_else(|| Client::with_agent(agent_in(samples)?))?;
        let pages = || {
            samples.iter().filter(|(event, _)| {
                event.path.as_deref().is_some_and(|it| is_usable(it) && !it.ends_with('*')) && !is_asset(event)
            })
        };
        let rises = split.map(|split| rises(split, pages())).unwrap_or_default();
        // An attack that has run for the whole hour is no rise, but it still fails.
        let failing =
            samples::by(pages().filter(|(event, _)| event.status >= Some(400)), |event| event.path.as_deref());
        let failing = failing.iter().filter(|part| part.requests >= 30f64.max(0.05 * signals.reqs_1h as f64));
        let attacked: Vec<&str> =
            rises.iter().map(|it| &*it.0).take(PATHS).chain(failing.map(|part| part.value)).collect();
        let mut paths: Vec<String> = Vec::new();
        let busiest = samples::by(pages(), |event| event.path.as_deref());
        for path in attacked.iter().copied().chain(busiest.iter().map(|part| part.value)) {
            if paths.len() < PATHS && !paths.iter().any(|listed| listed == path) {
                paths.push(path.into());
            }
        }

        // Whoever used it elsewhere before the attack, such as the site's own app, is someone else.
        let is_bystander = |(event, _): &&Weighted| {
            let is_hit = attacked.first().is_none_or(|path| is_on(event, path));
            !is_hit && split.is_some_and(|split| split.side(event) == 0)
        };
        let is_narrow = match who {
            Who::Browsers => true,
            Who::Unclear => !attacked.is_empty(),
            Who::Automated => samples.iter().filter(is_bystander).count() >= MIN_BYSTANDERS,
        };
        let path = self.path.or(paths.first().filter(|_| is_narrow).cloned()).filter(|path| path != "*");
        let action = self.action.unwrap_or(if who == Who::Automated { Action::Block } else { Action::Challenge });
        let (requests, browser_requests) = match &path {
            None => (signals.reqs_1h as f64, signals.browser_ratio_1h.map(|ratio| ratio * signals.reqs_1h as f64)),
            Some(path) => {
                let hit = || samples.iter().filter(|(event, _)| is_on(event, path));
                let agents = samples::by(hit(), |event| event.ua.as_deref());
                let browsers = agents.iter().filter(|agent| whorl_agents::classify(agent.value).is_browser());
                (
                    samples::requests(hit()),
                    signals.browser_ratio_1h.map(|_| browsers.fold(0.0, |sum, it| sum + it.requests)),
                )
            }
        };
        Some(Suggestion {
            action,
            snippets: Rule { client, action, path: path.as_deref() }.snippets(),
            rise: rises.iter().find(|(risen, _)| Some(risen) == path.as_ref()).map(|(_, rise)| *rise),
            is_under_attack: !attacked.is_empty(),
            path,
            paths,
            requests,
            browser_requests,
        })
    }
}

fn is_usable(path: &str) -> bool {
    path.starts_with('/') && path.len() <= Rule::MAX_PATH_BYTES
}

fn is_on(event: &Event<'_>, target: &str) -> bool {
    event.path.as_deref().is_some_and(|path| target.strip_suffix('*').map_or(path == target, |it| path.starts_with(it)))
}

/// A scraper asks for each path once, so it shows only in the rise of their folder.
fn rises<'a>(split: Split, pages: impl Iterator<Item = &'a Weighted> + Clone) -> Vec<(String, Rise)> {
    let paths = split.rises(pages.clone(), |event| event.path.as_deref());
    let folders = split.rises(pages, |event| event.path.as_deref().and_then(|it| it.get(..it[1..].find('/')? + 2)));
    let is_spread = |(folder, whole): &(&str, Rise)| {
        !paths.iter().any(|(path, part)| path.starts_with(folder) && part.extra() > whole.extra() / 2.0)
    };
    let mut rises: Vec<_> =
        folders.into_iter().filter(is_spread).map(|(folder, rise)| (format!("{folder}*"), rise)).collect();
    rises.extend(paths.iter().map(|(path, rise)| ((*path).to_owned(), *rise)));
    rises.sort_by(|a, b| b.1.extra().total_cmp(&a.1.extra()));
    rises
}
