//! Runs each proposed rule over the log with the edge's own engine, and picks the one to show.

use std::cmp::Reverse;

use foldhash::HashMap;
use whorl_rules::{Facts, Rules};
use whorl_schemas::{Action, Timestamp};
use whorl_scorer::BotCategory;

use crate::Error;
use crate::groups::{Group, Groups, Threats};
use crate::proposals::propose;
use crate::requests::{Hit, Requests};
use crate::rule::{Effect, Rule};

/// A rule that acts on this many in a hundred of its group's requests is good enough.
const ENOUGH_PERCENT: u64 = 80;
/// A challenge or a limit may trouble one wanted request for so many that it stops. A block may trouble none.
const STOPPED_PER_TROUBLED: u64 = 100;

/// A rule, and what it would have done if it were the only one.
pub(crate) struct Trial {
    pub(crate) rule: Rule,
    engine: Rules,
    /// The requests that it acts on.
    pub(crate) matched: u64,
    /// Of those, its group's.
    pub(crate) on_target: u64,
    /// Of those, the ones that the site wants and would have served.
    pub(crate) wanted: u64,
}

pub(crate) fn pick(
    requests: &Requests<'_>,
    threats: &Threats,
    groups: &Groups,
) -> Result<HashMap<Group, Trial>, Error> {
    let mut trials: Vec<Vec<Trial>> = Vec::new();
    for (group, evidence) in groups {
        trials.push(propose(*group, evidence, threats, requests.survey).into_iter().filter_map(Trial::new).collect());
    }
    let start = Timestamp::now();
    requests.each(|hit| {
        let own_group = threats.group_of(hit, requests);
        let is_wanted = is_wanted(own_group, requests.survey.has_assets) && !hit.record.is_missing();
        let facts = facts_of(hit);
        for ((group, _), trials) in groups.iter().zip(&mut trials) {
            for trial in trials {
                if trial.acts_on(&facts, hit.record.time().unwrap_or(start), hit.record.status) {
                    trial.matched += hit.record.weight;
                    trial.on_target += hit.record.weight * u64::from(own_group == *group);
                    trial.wanted += hit.record.weight * u64::from(own_group != *group && is_wanted);
                }
            }
        }
    })?;
    let picked = groups.iter().zip(trials).map(|((group, evidence), trials)| (*group, best(trials, evidence.requests)));
    Ok(picked.filter_map(|(group, trial)| Some((group, trial?))).collect())
}

/// In a log without assets, any agent of a browser may be a person's.
fn is_wanted(group: Group, has_assets: bool) -> bool {
    match group {
        Group::Browsers | Group::Own | Group::Bots(BotCategory::SearchEngine) => true,
        Group::BrowserAgents | Group::Unknown => !has_assets,
        _ => false,
    }
}

/// The first harmless one that does enough, or else the harmless one that does the most.
fn best(trials: Vec<Trial>, group_requests: u64) -> Option<Trial> {
    let enough = (u128::from(group_requests) * u128::from(ENOUGH_PERCENT) / 100) as u64;
    let useful = trials.into_iter().filter(|trial| trial.on_target > 0 && trial.is_harmless());
    useful.min_by_key(|trial| Reverse(trial.on_target.min(enough)))
}

fn facts_of<'a>(hit: &'a Hit<'_>) -> Facts<'a> {
    Facts {
        request: hit.record.request(),
        claimed_category: hit.claim.category.map(BotCategory::name),
        bot_name: hit.claim.name.as_deref(),
        static_resource: hit.record.is_asset,
        ..Facts::default()
    }
}

impl Trial {
    /// A rule that the engine refuses is never shown.
    fn new(rule: Rule) -> Option<Self> {
        let engine = Rules::parse(rule.toml.as_bytes()).ok()?;
        Some(Self { rule, engine, matched: 0, on_target: 0, wanted: 0 })
    }

    fn acts_on(&self, facts: &Facts<'_>, now: Timestamp, status: Option<u16>) -> bool {
        if self.rule.effect == Effect::Protect {
            let mut is_match = false;
            self.engine.try_out(facts, now, |_| is_match = true);
            return is_match;
        }
        let acts = self.engine.decide(facts, now).action != Action::Allow;
        if let Some(status) = status.filter(|_| !acts && self.rule.effect == Effect::LimitMisses) {
            self.engine.pending_limits(facts, now).count(status);
        }
        acts
    }

    fn is_harmless(&self) -> bool {
        match self.rule.effect {
            Effect::Block => self.wanted == 0,
            Effect::Challenge | Effect::Limit(_) | Effect::LimitMisses => {
                self.wanted <= self.on_target / STOPPED_PER_TROUBLED
            }
            Effect::Protect | Effect::Log => true,
        }
    }
}
