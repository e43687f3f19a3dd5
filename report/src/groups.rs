//! Puts each request in exactly one group.

use std::cmp::Reverse;

use foldhash::HashMap;
use whorl_agents::Agent;
use whorl_scorer::BotCategory;

use crate::Error;
use crate::evidence::{Evidence, Steps, cut};
use crate::floods::Flood;
use crate::raids::Raid;
use crate::requests::{Hit, Requests};

/// A raid that known bots or scanners set off has few requests left once they have been taken out.
const MIN_RAID_REQUESTS: u64 = 40;
/// What well-meaning clients ask for without knowing whether it is there.
const CONVENTIONAL_PATHS: [&str; 4] = ["/robots.txt", "/sitemap", "/.well-known/", "/ads.txt"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Group {
    /// With its place among the floods.
    Flood(usize),
    Raid(usize),
    Scanners,
    Bots(BotCategory),
    Tools,
    /// Browsers that load assets.
    Browsers,
    /// Agents of browsers that load none.
    BrowserAgents,
    Own,
    /// The log has no agent for them.
    Unknown,
}

pub(crate) struct Threats {
    pub(crate) floods: Vec<Flood>,
    pub(crate) raids: Vec<Raid>,
}

/// The largest first.
pub(crate) type Groups = Vec<(Group, Evidence)>;

impl Group {
    pub(crate) fn is_threat(self) -> bool {
        matches!(self, Self::Flood(_) | Self::Raid(_) | Self::Scanners)
    }
}

impl Threats {
    pub(crate) fn group_of(&self, hit: &Hit<'_>, requests: &Requests<'_>) -> Group {
        if hit.is_own {
            return Group::Own;
        }
        if let Some(index) = self.floods.iter().position(|flood| flood.holds(hit, requests)) {
            return Group::Flood(index);
        }
        if hit.claim.name.is_none() && !hit.is_visitor() && requests.conduct.scans(hit.record) {
            return Group::Scanners;
        }
        if let Some(index) = self.raids.iter().position(|raid| raid.holds(hit)) {
            return Group::Raid(index);
        }
        match hit.claim.agent {
            _ if hit.is_visitor() => Group::Browsers,
            _ if hit.claim.is_browser() => Group::BrowserAgents,
            None => Group::Unknown,
            Some(agent) if agent == Agent::Crawler || hit.claim.name.is_some() => {
                Group::Bots(hit.claim.category.unwrap_or(BotCategory::Other))
            }
            Some(_) => Group::Tools,
        }
    }

    /// Forgets the raids, and the pages in them, that have too few requests of their own.
    pub(crate) fn trim_raids(&mut self, requests: &Requests<'_>) -> Result<(), Error> {
        if self.raids.is_empty() {
            return Ok(());
        }
        let mut sizes = self.raids.iter().map(|raid| vec![0; raid.shapes.len()]).collect::<Vec<_>>();
        requests.each(|hit| {
            if let Group::Raid(index) = self.group_of(hit, requests)
                && let Some(shape) = self.raids[index].shape_of(&hit.path)
            {
                sizes[index][shape] += hit.record.weight;
            }
        })?;
        self.raids.iter_mut().zip(&sizes).for_each(|(raid, sizes)| raid.keep_busy_shapes(sizes));
        let mut sizes = sizes.iter().map(|sizes| sizes.iter().sum());
        self.raids.retain(|_| sizes.next() >= Some(MIN_RAID_REQUESTS));
        Ok(())
    }
}

pub(crate) fn gather(requests: &Requests<'_>, threats: &Threats, steps: Option<Steps>) -> Result<Groups, Error> {
    let mut places = HashMap::default();
    let mut groups = Groups::new();
    requests.each(|hit| {
        let group = threats.group_of(hit, requests);
        let place = *places.entry(group).or_insert(groups.len());
        if place == groups.len() {
            groups.push((group, Evidence::default()));
        }
        let evidence = &mut groups[place].1;
        evidence.add(hit, steps);
        if group == Group::Scanners && is_probe(hit, requests) {
            evidence.probes.add(cut(&hit.path), hit.record.weight);
        }
    })?;
    groups.sort_by_key(|(_, evidence)| Reverse(evidence.requests));
    Ok(groups)
}

fn is_probe(hit: &Hit<'_>, requests: &Requests<'_>) -> bool {
    hit.record.is_missing()
        && !hit.record.is_asset
        && hit.path.len() > 1
        && !CONVENTIONAL_PATHS.iter().any(|start| hit.path.starts_with(start))
        && !requests.conduct.path_exists(hit.record)
}
