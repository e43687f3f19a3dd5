//! The policy bundle: the rules, switches, addresses, keys, browsers and models that a hub hands to its edges.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use whorl_rules::Rules;
use whorl_schemas::ProtectMode;

use crate::bots::ListedDirectory;
use crate::browsers::Browsers;
use crate::model::{Model, Shadow};

/// Raised whenever an edge that passed over something new would act wrongly.
const BUNDLE_FORMAT: u32 = 2;
/// The name under which the AI crawler switch acts.
pub const AI_RULE: &str = "AI crawler switch";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PolicyBundle {
    pub format: u32,
    /// Unix milliseconds. It grows with every change, and a refreshed list of addresses makes no new version.
    pub issued: u64,
    pub version: u64,
    pub rules: String,
    pub observe_only: bool,
    /// `None` leaves it to each edge's own flag.
    #[serde(default)]
    pub protect: Option<ProtectMode>,
    pub block_ai_crawlers: bool,
    pub allowed_ai_crawlers: Vec<String>,
    /// By the bot's name.
    pub addresses: BTreeMap<String, Vec<IpNet>>,
    /// An edge that passes over these only leaves signed requests unverified, so they need no new format.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub directories: Vec<ListedDirectory>,
    pub model: Option<PackedModel>,
    pub shadow_model: Option<PackedModel>,
    /// A file of browsers. An edge that passes over it still has its built-in ones, so it needs no new format.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub browsers: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackedModel {
    pub id: String,
    base64: String,
}

/// A bundle whose rules and models are ready to run.
pub(crate) struct Compiled {
    pub(crate) bundle: PolicyBundle,
    pub(crate) rules: Rules,
    pub(crate) model: Option<Arc<Model>>,
    pub(crate) shadow: Option<Arc<Shadow>>,
    pub(crate) browsers: Option<Browsers>,
}

impl PackedModel {
    /// Only one that a scorer would take.
    pub fn new(id: String, file: &[u8]) -> Result<Self, String> {
        Model::new(file).map(|_| Self { id, base64: BASE64_STANDARD.encode(file) })
    }

    fn open(&self) -> Result<Model, String> {
        let file = BASE64_STANDARD.decode(&self.base64).map_err(|error| error.to_string());
        file.and_then(|file| Model::new(&file)).map_err(|cause| format!("the model {}: {cause}", self.id))
    }
}

impl PolicyBundle {
    /// The oldest format that these rules fit, so that older edges take them if they can. Format 2 has lists from files
    /// and URLs.
    pub fn format_for(rules: &str) -> u32 {
        let has_lists = Rules::parse(rules.as_bytes()).is_ok_and(|rules| rules.external_lists().next().is_some());
        if has_lists { 2 } else { 1 }
    }

    /// The switch's rule, then the others. An allowed crawler's name is no way in for one who is proven not to be it.
    pub fn all_rules(&self) -> Result<Rules, String> {
        let rules = Rules::parse(self.rules.as_bytes()).map_err(|mistakes| mistakes.to_string())?;
        if !self.block_ai_crawlers {
            return Ok(rules);
        }
        let when = "whorl.bot_category eq \"ai_crawler\" and http.request.uri.path ne \"/robots.txt\" \
            and (not whorl.bot_name in $allowed or any(cf.bot_management.detection_ids[*] eq 4))";
        let allowed = toml::Value::from(self.allowed_ai_crawlers.clone());
        let file =
            format!("lists.allowed = {allowed}\n[[rule]]\nname = '{AI_RULE}'\nwhen = '{when}'\naction = 'block'");
        Ok(Rules::parse(file.as_bytes()).map_err(|mistakes| mistakes.to_string())?.followed_by(&rules))
    }
}

impl Compiled {
    pub(crate) fn from_json(json: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Format {
            format: u32,
        }

        let unreadable = |error: serde_json::Error| format!("they cannot be read: {error}");
        let Format { format } = serde_json::from_slice(json).map_err(unreadable)?;
        if format > BUNDLE_FORMAT {
            return Err(format!("they are in format {format}, and this Whorl knows only {BUNDLE_FORMAT}; upgrade it"));
        }
        let bundle: PolicyBundle = serde_json::from_slice(json).map_err(unreadable)?;
        let shadow = |packed: &PackedModel| Ok::<_, String>(Arc::new(Shadow::new(packed.id.as_ref(), packed.open()?)));
        let browsers = bundle.browsers.as_ref().map(|file| Browsers::parse(file.as_bytes())).transpose();
        Ok(Self {
            browsers: browsers.map_err(|cause| format!("the browsers: {cause}"))?,
            rules: bundle.all_rules()?,
            model: bundle.model.as_ref().map(PackedModel::open).transpose()?.map(Arc::new),
            shadow: bundle.shadow_model.as_ref().map(shadow).transpose()?,
            bundle,
        })
    }
}
