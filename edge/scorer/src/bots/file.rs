//! A file of bots: the built-in one, or the operator's.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use ipnet::IpNet;
use serde::Deserialize;
use whorl_bot_auth::{DirectoryUrl, KeySet, Signer, UnusableKeys};

use super::Bot;
use super::addresses::{network, networks_in};
use super::hosts::{DnsGaps, HostPattern};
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
pub(super) struct Entry {
    pub(super) name: String,
    category: Option<BotCategory>,
    agents: Option<Vec<String>>,
    device_agents: Option<Vec<String>>,
    dns: Option<Vec<String>>,
    dns_gaps: Option<DnsGaps>,
    #[serde(default)]
    addresses: Vec<String>,
    addresses_file: Option<PathBuf>,
    signature_agent: Option<DirectoryUrl>,
    #[serde(default)]
    keys: Vec<serde_json::Value>,
    keys_file: Option<PathBuf>,
}

pub(super) fn built_in() -> Vec<Entry> {
    toml::from_str::<File>(include_str!("../../data/bots.toml")).expect("the tests load it").bot
}

pub(super) fn entries_in(path: &Path) -> Result<Vec<Entry>, Error> {
    Ok(parse(path, |text| toml::from_str::<File>(text))?.bot)
}

/// In these, `path` is the file that has the entry, and `named` gets the other files that the entry names.
impl Entry {
    pub(super) fn apply_to(self, bot: &mut Bot, path: &Path, named: &mut Vec<PathBuf>) -> Result<(), Error> {
        let refusal = |cause: String| Error::in_file(path, format!("{:?}: {cause}", self.name));
        bot.category = self.category.unwrap_or(bot.category);
        if let Some(agents) = self.agents {
            bot.agents = agents;
        }
        if let Some(agents) = self.device_agents {
            bot.device_agents = agents;
        }
        if bot.agents.iter().chain(&bot.device_agents).any(|agent| agent.len() < 3) {
            return Err(refusal("an agent needs three characters".into()));
        }
        if let Some(hosts) = self.dns {
            bot.hosts = hosts.iter().map(|host| HostPattern::new(host)).collect::<Result<_, _>>().map_err(refusal)?;
            bot.dns_gaps = None;
        }
        bot.dns_gaps = self.dns_gaps.or(bot.dns_gaps);
        for text in &self.addresses {
            let network = network(text.trim()).ok_or_else(|| refusal(format!("{text:?} is no address or network")))?;
            bot.networks.push(network);
        }
        if let Some(name) = &self.addresses_file {
            bot.networks.extend(parse(&beside(path, name, named), networks_in)?);
        }
        bot.networks = IpNet::aggregate(&bot.networks);
        Ok(())
    }

    pub(super) fn signers(&self, bot: &str, path: &Path, named: &mut Vec<PathBuf>) -> Result<Vec<Signer>, Error> {
        let refusal = |cause: &dyn Display| Error::in_file(path, format!("{:?}: {cause}", self.name));
        let mut sets = Vec::new();
        if !self.keys.is_empty() {
            sets.push(KeySet::from_jwks(&self.keys, UnusableKeys::Refuse).map_err(|error| refusal(&error))?);
        }
        if let Some(name) = &self.keys_file {
            sets.push(parse(&beside(path, name, named), |json| KeySet::from_json(json, UnusableKeys::Refuse))?);
        }
        if sets.is_empty() && self.signature_agent.is_some() {
            return Err(refusal(&"`signature_agent` needs `keys` or `keys_file`; only a hub fetches directories"));
        }
        if !sets.is_empty() && !cfg!(feature = "signatures") {
            return Err(refusal(&"this program was built without the `signatures` feature of whorl-scorer"));
        }
        let signer = |keys| Signer { name: bot.into(), directory: self.signature_agent.clone(), keys };
        Ok(sets.into_iter().map(signer).collect())
    }
}

fn beside(path: &Path, name: &Path, named: &mut Vec<PathBuf>) -> PathBuf {
    let file = path.parent().unwrap_or(Path::new("")).join(name);
    named.push(file.clone());
    file
}

fn parse<T, E: Display>(path: &Path, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T, Error> {
    parse(&encoding_rs::UTF_8.decode(&read(path)?).0).map_err(|cause| Error::in_file(path, cause))
}
