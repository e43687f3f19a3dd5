//! Which rule to offer for a fingerprint, and what it would have hit.

use serde::Serialize;
use whorl_aggregator_core::{Rise, Split, Weighted};
use whorl_rules::normal_path;
use whorl_schemas::Signals;
use whorl_service::api::{ApiError, Parameters};

use crate::advice::{Who, is_asset};
use crate::rules::{Action, Client, Rule, Snippet};
use crate::samples;
use crate::scope::Scope;
use crate::targets::{Located, Targets};

const PATHS: usize = 8;
const MIN_BYSTANDERS: usize = 10;
const EVERYWHERE: &str = "*";

#[derive(Serialize)]
pub(crate) struct Suggestion {
    action: Action,
    path: Option<String>,
    /// Whether any path is rising, failing or being crawled.
    is_under_attack: bool,
    /// Others to choose from.
    paths: Vec<String>,
    snippets: Vec<Snippet>,
    /// What it would have hit in the last hour. With a path, these are estimates.
    requests: f64,
    browser_requests: Option<f64>,
    /// Whether most of those were assets, in whose place no challenge can be shown.
    hits_assets: bool,
    rise: Option<Rise>,
}

/// What the operator chose instead of what was advised.
pub(crate) struct Choice {
    action: Option<Action>,
    /// A [`Scope`], or [`EVERYWHERE`].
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
        match query.text("path").map(normal_path) {
            Some(path) if path != EVERYWHERE && Scope::parse(&path).is_none() => Err(ApiError::parameter(
                "path",
                format!("expected *, or up to {} bytes that start with /", Scope::MAX_BYTES),
            )),
            path => Ok(Self { action, path: path.map(Into::into) }),
        }
    }

    /// `None` for git and verified bots, unless the operator asks for a rule. Also for a stand-in whose agent is not known, since nothing
    /// else could name it.
    pub(crate) fn suggest(
        self,
        signals: &Signals,
        who: Who,
        samples: &[Weighted],
        split: Option<Split>,
    ) -> Option<Suggestion> {
        let client =
            signals.ja4.real().map(Client::Ja4).or_else(|| Client::with_agent(samples.first()?.0.ua.as_deref()?))?;
        let action = match who {
            Who::Git | Who::Verified => self.action?,
            Who::Automated => self.action.unwrap_or(Action::Block),
            Who::Browsers | Who::Unclear => self.action.unwrap_or(Action::Challenge),
        };
        let normal: Vec<_> =
            samples.iter().map(|(event, _)| normal_path(event.path.as_deref().unwrap_or_default())).collect();
        let located: Vec<Located<'_>> = normal.iter().map(|path| &**path).zip(samples).collect();
        let targets = Targets::new(&located, split);
        let all_requests = signals.reqs_1h as f64;
        let attacked = [targets.attacked(all_requests), targets.crawled(all_requests)].concat();
        let mut offered = Vec::new();
        for scope in attacked.iter().copied().chain(targets.busiest()) {
            if offered.len() < PATHS && !offered.contains(&scope) {
                offered.push(scope);
            }
        }

        // Whoever was served elsewhere before the attack, such as the site's own app, is someone else.
        let is_bystander = |(path, (event, _)): &&Located<'_>| {
            let is_hit = attacked.first().is_none_or(|scope| scope.has(path));
            !is_hit && event.status < Some(400) && split.is_some_and(|split| split.side(event) == 0)
        };
        let bystanders = located.iter().filter(is_bystander).count();
        let is_narrow = match who {
            Who::Browsers => true,
            Who::Unclear | Who::Git | Who::Verified => !attacked.is_empty(),
            // A scanner finds a page now and then.
            Who::Automated => bystanders >= MIN_BYSTANDERS && signals.error_ratio_1h < Some(0.9),
        };
        let scope = match &self.path {
            Some(chosen) => Scope::parse(chosen),
            None => offered.first().copied().filter(|_| is_narrow),
        };

        let hit: Vec<_> =
            located.iter().filter(|(path, _)| scope.is_none_or(|it| it.has(path))).map(|it| it.1).collect();
        let (requests, browser_requests) = match scope {
            None => (all_requests, signals.browser_ratio_1h.map(|ratio| ratio * all_requests)),
            Some(_) => {
                let agents = samples::by(hit.iter().copied(), |event| event.ua.as_deref());
                let browsers = agents.iter().filter(|agent| whorl_agents::classify(agent.value).is_browser());
                (
                    samples::requests(hit.iter().copied()),
                    signals.browser_ratio_1h.map(|_| browsers.fold(0.0, |sum, it| sum + it.requests)),
                )
            }
        };
        Some(Suggestion {
            action,
            path: scope.map(|scope| scope.to_string()),
            is_under_attack: !attacked.is_empty(),
            paths: offered.iter().map(ToString::to_string).collect(),
            snippets: Rule { client, action, scope }.snippets(),
            requests,
            browser_requests,
            hits_assets: scope.is_some() && 2 * hit.iter().filter(|(event, _)| is_asset(event)).count() > hit.len(),
            rise: scope.and_then(|scope| targets.rise(scope)),
        })
    }
}
