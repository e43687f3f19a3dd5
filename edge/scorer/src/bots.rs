//! Bots that say who they are, and whether it is true.

mod addresses;
mod file;
mod hosts;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use whorl_bot_auth::{DirectoryUrl, KeySet, Signer};

pub(crate) use self::addresses::is_public;
pub use self::addresses::networks_in;
use self::hosts::{DnsGaps, HostPattern};
use crate::dns::Names;
use crate::{BotCategory, Error};

#[derive(Clone, Debug)]
pub(crate) struct Bot {
    pub(crate) name: String,
    pub(crate) category: BotCategory,
    agents: Vec<String>,
    /// An agent with one of these runs on anybody's device, so its address proves nothing against it.
    device_agents: Vec<String>,
    hosts: Vec<HostPattern>,
    dns_gaps: Option<DnsGaps>,
    /// Sorted, and none inside another.
    networks: Vec<IpNet>,
}

#[derive(Clone, Debug)]
pub struct Bots {
    bots: Vec<Bot>,
    finder: AhoCorasick,
    bot_by_pattern: Vec<usize>,
    /// Each has the name of one of the bots.
    signers: Vec<Signer>,
}

/// A key directory that a hub's owner has listed, with the keys that it last had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListedDirectory {
    pub bot: String,
    /// For a bot that the edge does not know. It is text, so that a new category does not make an edge refuse a bundle.
    pub category: Option<String>,
    pub url: DirectoryUrl,
    pub keys: KeySet,
}

impl Bots {
    /// The built-in ones, and what the operator's file adds or changes. `lists` gets the other files that it names.
    pub(crate) fn load(path: Option<&Path>, lists: &mut Vec<PathBuf>) -> Result<Self, Error> {
        let mut entries = file::built_in();
        if let Some(path) = path {
            entries.extend(file::entries_in(path)?);
        }
        let path = path.unwrap_or(Path::new("bots"));
        let mut bots = Vec::new();
        let mut signers = Vec::new();
        for entry in entries {
            let bot = find_or_add(&mut bots, &entry.name, BotCategory::Other);
            signers.extend(entry.signers(&bot.name, path, lists)?);
            entry.apply_to(bot, path, lists)?;
        }
        let agents =
            bots.iter().enumerate().flat_map(|(index, bot)| bot.agents.iter().map(move |agent| (agent, index)));
        let (agents, bot_by_pattern): (Vec<_>, _) = agents.unzip();
        let mut finder = AhoCorasick::builder();
        finder.ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::DFA));
        let finder = finder.build(agents).map_err(|error| Error::in_file(path, error))?;
        Ok(Self { bots, finder, bot_by_pattern, signers })
    }

    pub fn built_in() -> Self {
        Self::load(None, &mut Vec::new()).expect("the tests load it")
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.bots.iter().map(|bot| &*bot.name)
    }

    pub fn ai_crawlers(&self) -> impl Iterator<Item = &str> {
        self.bots.iter().filter(|bot| matches!(bot.category, BotCategory::AiCrawler)).map(|bot| &*bot.name)
    }

    pub(crate) fn with_addresses(&self, by_name: &BTreeMap<String, Vec<IpNet>>) -> Self {
        let mut all = self.clone();
        for (bot, more) in all.bots.iter_mut().filter_map(|bot| by_name.get(&bot.name).map(|more| (bot, more))) {
            bot.networks = IpNet::aggregate(&[&bot.networks[..], more].concat());
        }
        all
    }

    /// A bot that this adds is known by its signature alone, and never by an agent.
    pub(crate) fn with_directories(mut self, directories: &[ListedDirectory]) -> Self {
        for ListedDirectory { bot, category, url, keys } in directories {
            let category = category.as_deref().and_then(|name| category_named(name).ok());
            let name = find_or_add(&mut self.bots, bot, category.unwrap_or(BotCategory::Other)).name.clone();
            self.signers.push(Signer { name, directory: Some(url.clone()), keys: keys.clone() });
        }
        self
    }

    pub(crate) fn signers(&self) -> &[Signer] {
        &self.signers
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Bot> {
        self.bots.iter().find(|bot| bot.name == name)
    }

    pub(crate) fn at(&self, index: u32) -> &Bot {
        &self.bots[index as usize]
    }

    pub(crate) fn index_named_in(&self, ua: &str) -> Option<u32> {
        let is_letter =
            |at: Option<usize>| at.and_then(|at| ua.as_bytes().get(at)).is_some_and(u8::is_ascii_alphabetic);
        let found =
            self.finder.find_iter(ua).find(|it| !is_letter(it.start().checked_sub(1)) && !is_letter(Some(it.end())))?;
        Some(self.bot_by_pattern[found.pattern()] as u32)
    }
}

impl Bot {
    /// Whether `ip` is one of its addresses; `None` if that cannot be told, or not yet.
    pub(crate) fn has_address(&self, ip: IpAddr, names: Option<&Names>) -> Option<bool> {
        let before = self.networks.partition_point(|network| network.network() <= ip);
        if self.networks[..before].last().is_some_and(|network| network.contains(&ip)) {
            return Some(true);
        }
        // That is a proxy's address, and says nothing of the client.
        if !is_public(ip) {
            return None;
        }
        let by_list = (!self.networks.is_empty()).then_some(false);
        let Some(names) = names.filter(|_| self.is_checked_by_dns()) else { return by_list };
        let is_its = |host: &str| self.hosts.iter().any(|pattern| pattern.matches(host));
        match (names.any_of(ip, is_its)?, self.dns_gaps) {
            (false, Some(DnsGaps::Reverse)) => by_list,
            (false, Some(DnsGaps::Forward)) if names.any_unconfirmed(ip, is_its) => by_list,
            (is_confirmed, _) => Some(is_confirmed),
        }
    }

    pub(crate) fn is_checked_by_dns(&self) -> bool {
        !self.hosts.is_empty()
    }

    pub(crate) fn runs_on_devices_as(&self, ua: &str) -> bool {
        self.device_agents.iter().any(|part| ua.contains(part))
    }
}

/// The error lists the names that there are.
pub fn category_named(name: &str) -> Result<BotCategory, serde::de::value::Error> {
    BotCategory::deserialize(serde::de::value::StrDeserializer::new(name))
}

fn find_or_add<'a>(bots: &'a mut Vec<Bot>, name: &str, category: BotCategory) -> &'a mut Bot {
    let index = bots.iter().position(|bot| bot.name.eq_ignore_ascii_case(name)).unwrap_or(bots.len());
    if index == bots.len() {
        bots.push(Bot {
            name: name.into(),
            category,
            agents: vec![name.into()],
            device_agents: Vec::new(),
            hosts: Vec::new(),
            dns_gaps: None,
            networks: Vec::new(),
        });
    }
    &mut bots[index]
}
