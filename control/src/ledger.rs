//! The records, and what they add up to. No I/O.

use std::collections::BTreeMap;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use whorl_schemas::{ProtectMode, Timestamp};
use whorl_scorer::internal::{ListedDirectory, PackedModel, PolicyBundle};
use whorl_service::roles::Proof;

use crate::tokens::{Act, NamedToken, Tokens};

const FORMAT: u32 = 1;

/// All that a version decides.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// A rules file, with its lists.
    pub rules: String,
    pub observe_only: bool,
    /// `None` leaves it to each edge's own flag.
    #[serde(default)]
    pub protect: Option<ProtectMode>,
    pub block_ai_crawlers: bool,
    pub allowed_ai_crawlers: Vec<String>,
    pub model: Option<String>,
    pub shadow_model: Option<String>,
    /// A file of browsers' handshakes, which adds to each edge's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub browsers: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub version: u64,
    pub who: String,
    /// Without it, `who` is only what the sender typed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verified_by: Option<Proof>,
    pub when: Timestamp,
    pub why: String,
    /// What differs from the version before, in words.
    pub changes: Vec<String>,
    #[serde(flatten)]
    pub policy: Policy,
}

/// An operator's word on a request id, an address, a network or a JA4.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Correction {
    pub subject: String,
    /// `None` takes a correction back.
    pub label: Option<Label>,
    #[serde(default)]
    pub who: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verified_by: Option<Proof>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    Bot,
    Human,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    Version(Version),
    Correction(Correction),
    Model(PackedModel),
    Addresses {
        bot: String,
        networks: Vec<IpNet>,
    },
    /// All that are listed, in the place of those before.
    Directories(Vec<ListedDirectory>),
    Token {
        hash: String,
        token: NamedToken,
    },
    Revocation {
        hash: String,
        act: Act,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    format: u32,
    when: Timestamp,
    entry: Entry,
}

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it is in format {0}, and this Whorl knows only {FORMAT}; upgrade it")]
    Newer(u64),
    #[error("it is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
}

impl Record {
    pub(crate) fn new(entry: Entry) -> Self {
        Self::at(Timestamp::now(), entry)
    }

    pub(crate) fn at(when: Timestamp, entry: Entry) -> Self {
        Self { format: FORMAT, when, entry }
    }

    pub(crate) fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("its keys are strings")
    }
}

pub struct Ledger {
    /// By number. The first is 0, with no rules.
    pub versions: Vec<Version>,
    pub corrections: BTreeMap<String, Correction>,
    pub addresses: BTreeMap<String, Vec<IpNet>>,
    pub(crate) directories: Vec<ListedDirectory>,
    /// Why each record that was passed over could not be read.
    pub lost: Vec<String>,
    pub(crate) models: BTreeMap<String, PackedModel>,
    pub(crate) tokens: Tokens,
    pub(crate) issued: u64,
    /// That of the next record in its store.
    pub(crate) position: u64,
    pub(crate) is_whole: bool,
}

impl Ledger {
    pub(crate) fn new() -> Self {
        Self {
            versions: vec![Version::default()],
            corrections: Default::default(),
            addresses: Default::default(),
            directories: Vec::new(),
            lost: Vec::new(),
            models: Default::default(),
            tokens: Tokens::default(),
            issued: 0,
            position: 0,
            is_whole: false,
        }
    }

    pub fn current(&self) -> &Version {
        self.versions.last().expect("there is always version 0")
    }

    pub(crate) fn apply(&mut self, json: &[u8], position: u64) -> Result<(), Unreadable> {
        self.position = position + 1;
        let value: serde_json::Value = serde_json::from_slice(json)?;
        if let Some(format) = value["format"].as_u64().filter(|format| *format > FORMAT.into()) {
            return Err(Unreadable::Newer(format));
        }
        let Record { when, entry, .. } = serde_json::from_value(value)?;
        let issued = when.as_millis().max(self.issued + 1);
        if let Entry::Version(version) = &entry {
            self.fill_lost_versions(version.version);
        }
        match entry {
            Entry::Version(version) if version.version == self.versions.len() as u64 => {
                self.versions.push(version);
                self.issued = issued;
            }
            Entry::Version(_) => {}
            Entry::Addresses { bot, networks } => {
                self.addresses.insert(bot, networks);
                self.issued = issued;
            }
            Entry::Directories(listed) => {
                self.directories = listed;
                self.issued = issued;
            }
            Entry::Correction(it) if it.label.is_none() => drop(self.corrections.remove(&it.subject)),
            Entry::Correction(it) => drop(self.corrections.insert(it.subject.clone(), it)),
            Entry::Model(model) => drop(self.models.insert(model.id.clone(), model)),
            Entry::Token { hash, token } => self.tokens.add(hash, token),
            Entry::Revocation { hash, act } => self.tokens.revoke(&hash, act),
        }
        Ok(())
    }

    /// Each version has the whole policy, so those after a lost one still hold.
    fn fill_lost_versions(&mut self, next: u64) {
        let missing = self.versions.len() as u64..next;
        if missing.end.saturating_sub(missing.start) <= self.lost.len() as u64 {
            for version in missing {
                let why = "its record is damaged; these are the rules of the version before".into();
                let Version { when, policy, .. } = self.current().clone();
                self.versions.push(Version { version, when, why, policy, ..Version::default() });
            }
        }
    }

    pub fn bundle(&self) -> PolicyBundle {
        let Version { version, policy, .. } = self.current().clone();
        let model = |id: Option<String>| self.models.get(&id?).cloned();
        PolicyBundle {
            format: PolicyBundle::format_for(&policy.rules),
            issued: self.issued,
            version,
            rules: policy.rules,
            observe_only: policy.observe_only,
            protect: policy.protect,
            block_ai_crawlers: policy.block_ai_crawlers,
            allowed_ai_crawlers: policy.allowed_ai_crawlers,
            addresses: self.addresses.clone(),
            directories: self.directories.clone(),
            model: model(policy.model),
            shadow_model: model(policy.shadow_model),
            browsers: policy.browsers,
        }
    }
}
