//! From what an operator asks for to the next version. No I/O.

use serde::{Deserialize, Deserializer};
use whorl_rules::Rules;
use whorl_schemas::{ProtectMode, Timestamp};
use whorl_scorer::internal::{Bots, Browsers};
use whorl_service::api::ApiError;
use whorl_service::roles::Caller;

use crate::author::author;
use crate::files::check_list_files;
use crate::ledger::{Ledger, Policy, Version};

const MAX_NOTE_BYTES: usize = 1000;

/// What is left out stays as it is.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Change {
    /// The version that the operator was looking at. Only a switch may be thrown without it.
    pub(crate) base: Option<u64>,
    /// It counts only with the shared admin token.
    pub(crate) who: String,
    pub(crate) why: String,
    rollback_to: Option<u64>,
    rules: Option<String>,
    observe_only: Option<bool>,
    #[serde(deserialize_with = "given")]
    protect: Option<Option<ProtectMode>>,
    block_ai_crawlers: Option<bool>,
    allowed_ai_crawlers: Option<Vec<String>>,
    #[serde(deserialize_with = "given")]
    model: Option<Option<String>>,
    #[serde(deserialize_with = "given")]
    shadow_model: Option<Option<String>>,
    #[serde(deserialize_with = "given")]
    browsers: Option<Option<String>>,
}

fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

impl Change {
    /// Before the ledger is read, since a large file takes a while.
    pub(crate) fn check(&self) -> Result<(), ApiError> {
        if self.who.len().max(self.why.len()) > MAX_NOTE_BYTES {
            return Err(ApiError::TooLarge(format!("`who` and `why` may have {MAX_NOTE_BYTES} bytes each")));
        }
        let bots = Bots::built_in();
        let is_known = |name: &&String| bots.ai_crawlers().any(|known| known == *name);
        if let Some(name) = self.allowed_ai_crawlers.iter().flatten().find(|name| !is_known(name)) {
            return Err(ApiError::parameter("allowed_ai_crawlers", format!("{name:?} is no known AI crawler")));
        }
        if let Some(Some(file)) = &self.browsers {
            Browsers::parse(file.as_bytes()).map_err(|cause| ApiError::parameter("browsers", cause))?;
        }
        let parsed = self.rules.as_ref().map(|rules| Rules::parse(rules.as_bytes())).transpose();
        let rules = parsed.map_err(|mistakes| ApiError::parameter("rules", mistakes))?;
        rules.as_ref().map_or(Ok(()), check_list_files).map_err(|cause| ApiError::parameter("rules", cause))
    }

    /// `None` if it would change nothing.
    pub(crate) fn next_version(&self, caller: &Caller, ledger: &Ledger) -> Result<Option<Version>, ApiError> {
        let policy_of = |name, version: u64| {
            let found = ledger.versions.get(version as usize).map(|version| &version.policy);
            found.ok_or_else(|| ApiError::parameter(name, format!("there is no version {version}")))
        };
        let current = ledger.current();
        let old = &current.policy;
        let mut new = self.rollback_to.map_or(Ok(old), |version| policy_of("rollback_to", version))?.clone();
        new.rules = self.rules.clone().unwrap_or(new.rules);
        // A rollback neither ends nor starts these: whoever threw such a switch in an incident counts on it.
        new.observe_only = self.observe_only.unwrap_or(old.observe_only);
        new.protect = self.protect.unwrap_or(old.protect);
        new.block_ai_crawlers = self.block_ai_crawlers.unwrap_or(new.block_ai_crawlers);
        new.allowed_ai_crawlers = self.allowed_ai_crawlers.clone().unwrap_or(new.allowed_ai_crawlers);
        new.model = self.model.clone().unwrap_or(new.model);
        new.shadow_model = self.shadow_model.clone().unwrap_or(new.shadow_model);
        new.browsers = self.browsers.clone().unwrap_or(new.browsers);
        if new == *old {
            return Ok(None);
        } else if self.model.is_some() && new.model.is_some() && new.model != old.shadow_model {
            return Err(ApiError::parameter("model", "only the model that runs as a shadow can be made live"));
        } else if new.shadow_model.as_ref().is_some_and(|id| !ledger.models.contains_key(id)) {
            return Err(ApiError::parameter("shadow_model", "the hub has no such model"));
        }

        if self.rollback_to.is_some() || self.rules.is_some() || self.allowed_ai_crawlers.is_some() {
            let base =
                self.base.ok_or_else(|| ApiError::parameter("base", "give the version that this starts from"))?;
            let seen = policy_of("base", base)?;
            if self.rollback_to.is_some() && seen != old
                || self.rules.is_some() && seen.rules != old.rules
                || self.allowed_ai_crawlers.is_some() && seen.allowed_ai_crawlers != old.allowed_ai_crawlers
            {
                let cause =
                    format!("someone else changed this after version {base}; the hub is at {}", current.version);
                return Err(ApiError::Conflict(cause));
            }
        }
        let back = self.rollback_to.map(|version| format!("back to version {version}"));
        let changes = back.into_iter().chain(differences(old, &new).map(Into::into)).collect();
        let (who, verified_by) = author(caller, &self.who, ledger);
        let why = self.why.trim().into();
        let version = current.version + 1;
        Ok(Some(Version { version, who, verified_by, when: Timestamp::now(), why, changes, policy: new }))
    }
}

fn differences(old: &Policy, new: &Policy) -> impl Iterator<Item = &'static str> {
    let protection = match new.protect {
        None => "protection left to the edges",
        Some(ProtectMode::Off) => "protection off",
        Some(ProtectMode::Always) => "protection always on",
        Some(_) => "protection on",
    };
    let all = [
        (old.protect != new.protect, protection),
        (old.rules != new.rules, "rules"),
        (old.observe_only != new.observe_only, if new.observe_only { "observe-only on" } else { "observe-only off" }),
        (
            old.block_ai_crawlers != new.block_ai_crawlers,
            if new.block_ai_crawlers { "AI crawlers blocked" } else { "AI crawlers let in" },
        ),
        (old.allowed_ai_crawlers != new.allowed_ai_crawlers, "allowed AI crawlers"),
        (old.model != new.model, "live model"),
        (old.shadow_model != new.shadow_model, "shadow model"),
        (old.browsers != new.browsers, "browsers"),
    ];
    all.into_iter().filter_map(|(differs, words)| differs.then_some(words))
}
