//! Bots that say who they are, and whether it is true.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use ipnet::IpNet;
use serde::Deserialize;

use crate::dns::Names;
use crate::reload::read;
use crate::{BotCategory, Error};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    bot: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    category: Option<BotCategory>,
    agents: Option<Vec<String>>,
    dns: Option<Vec<String>>,
    #[serde(default)]
    addresses: Vec<String>,
    addresses_file: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct Bot {
    pub(crate) name: String,
    pub(crate) category: BotCategory,
    agents: Vec<String>,
    domains: Vec<String>,
    /// Sorted, and none inside another.
    networks: Vec<IpNet>,
}

#[derive(Clone, Debug)]
pub struct Bots {
    bots: Vec<Bot>,
    finder: AhoCorasick,
    bot_by_pattern: Vec<usize>,
}

impl Bots {
    /// The built-in ones, and what the operator's file adds or changes. `lists` gets the other files that it names.
    pub(crate) fn load(path: Option<&Path>, lists: &mut Vec<PathBuf>) -> Result<Self, Error> {
        let mut entries = toml::from_str::<File>(include_str!("../data/bots.toml")).expect("the tests load it").bot;
        let refusal = |cause: String| Error::in_file(path.unwrap_or(Path::new("bots")), cause);
        if let Some(path) = path {
            let file: Result<File, _> = toml::from_str(&encoding_rs::UTF_8.decode(&read(path)?).0);
            entries.extend(file.map_err(|error| refusal(error.to_string()))?.bot);
        }
        let mut bots: Vec<Bot> = Vec::new();
        for entry in entries {
            let index = bots.iter().position(|bot| bot.name.eq_ignore_ascii_case(&entry.name)).unwrap_or(bots.len());
            if index == bots.len() {
                let name = entry.name.clone();
                let category = BotCategory::Other;
                bots.push(Bot {
                    agents: vec![name.clone()],
                    name,
                    category,
                    domains: Vec::new(),
                    networks: Vec::new(),
                });
            }
            let bot = &mut bots[index];
            bot.category = entry.category.unwrap_or(bot.category);
            entry.agents.into_iter().for_each(|agents| bot.agents = agents);
            entry
                .dns
                .into_iter()
                .for_each(|it| bot.domains = it.iter().map(|it| it.trim_matches(['.', '*']).to_lowercase()).collect());
            if bot.agents.iter().any(|agent| agent.len() < 3) || bot.domains.iter().any(|domain| !domain.contains('.'))
            {
                return Err(refusal(format!("{:?}: an agent needs three characters, and a domain a dot", bot.name)));
            }
            for text in &entry.addresses {
                bot.networks
                    .push(network(text.trim()).ok_or_else(|| refusal(format!("{text:?} is no address or network")))?);
            }
            if let Some(list) = entry.addresses_file {
                let list = path.and_then(Path::parent).unwrap_or(Path::new("")).join(list);
                lists.push(list.clone());
                let networks = networks_in(&encoding_rs::UTF_8.decode(&read(&list)?).0);
                bot.networks.extend(networks.map_err(|cause| Error::in_file(&list, cause))?);
            }
            bot.networks = IpNet::aggregate(&bot.networks);
        }
        let agents =
            bots.iter().enumerate().flat_map(|(index, bot)| bot.agents.iter().map(move |agent| (agent, index)));
        let (agents, bot_by_pattern): (Vec<_>, _) = agents.unzip();
        let mut finder = AhoCorasick::builder();
        finder.ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::DFA));
        Ok(Self { finder: finder.build(agents).map_err(|error| refusal(error.to_string()))?, bots, bot_by_pattern })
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
        let is_its =
            |host: &str| self.domains.iter().any(|it| host.strip_suffix(it).is_some_and(|rest| rest.ends_with('.')));
        match names.filter(|_| !self.domains.is_empty()) {
            // That is a proxy's address, and says nothing of the client.
            _ if !is_public(ip) => None,
            Some(names) => names.any_of(ip, is_its),
            None => (!self.networks.is_empty()).then_some(false),
        }
    }

    pub(crate) fn is_checked_by_dns(&self) -> bool {
        !self.domains.is_empty()
    }
}

pub(crate) fn is_public(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => !(ip.is_private() || ip.is_loopback() || ip.is_link_local()),
        IpAddr::V6(ip) => !(ip.is_unique_local() || ip.is_loopback()),
    }
}

fn network(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

/// Operators publish their lists as JSON of several shapes, as CSV and as text. In all of them, an address is a word.
pub fn networks_in(text: &str) -> Result<Vec<IpNet>, &'static str> {
    // An error page may well name an address, such as that of whoever asked.
    let text =
        Some(text).filter(|text| !text.trim_start().starts_with('<')).ok_or("it is a web page")?.replace("\\/", "/");
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or(line));
    let words =
        lines.flat_map(|line| line.split(|letter: char| !letter.is_ascii_alphanumeric() && !".:/".contains(letter)));
    let networks: Vec<_> = words.filter_map(network).collect();
    // An error page in place of the list would make an impostor of every real bot.
    if networks.is_empty() { Err("it holds no address") } else { Ok(IpNet::aggregate(&networks)) }
}
