use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use whorl_client::{Error, Feed, Hub};
use whorl_control::{Standing, UNVERIFIED, Version};
use whorl_rules::{ListSource, Rules};
use whorl_schemas::Timestamp;
use whorl_scorer::internal::next_list;

use crate::access::TrustFlags;
use crate::input::Input;
use crate::lists::MAX_LIST_BYTES;
use crate::token::printable;

/// More than a rules file may have, so that the parser can say so.
const MAX_READ_BYTES: u64 = 64 << 20;
const NEEDS_DATABASE: &str =
    "asks where the client is; an edge passes over it unless it has --mmdb or its hub --fetch-mmdb";
/// `pull` writes it as the first line, and `push` reads it and brings it up to date.
const VERSION_COMMENT: &str = "# whorl: this file starts from the hub's version ";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Find the mistakes in a rules file
    Check {
        /// `-` is standard input
        file: PathBuf,
    },
    /// Make a rules file the hub's, and so every edge's
    Push {
        /// `-` is standard input
        file: PathBuf,
        /// Replace the hub's rules even if someone else has changed them
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        change: ChangeFlags,
    },
    /// Print the hub's rules
    Pull {
        /// An earlier version's
        #[arg(long, value_name = "N")]
        version: Option<u64>,
        #[command(flatten)]
        hub: HubFlags,
    },
    /// List the hub's versions, the newest first
    History {
        #[command(flatten)]
        hub: HubFlags,
    },
    /// Make a new version with an earlier one's rules, AI switch, models and browsers
    Rollback {
        /// [default: only undo the last change to the rules]
        version: Option<u64>,
        #[command(flatten)]
        change: ChangeFlags,
    },
}

#[derive(clap::Subcommand)]
pub(crate) enum ModelCommand {
    /// Have every edge run a model as a shadow. The dashboard shows how it differs, and makes it live
    Push {
        /// A CatBoost .cbm file
        file: PathBuf,
        #[command(flatten)]
        change: ChangeFlags,
    },
}

#[derive(clap::Args)]
pub(crate) struct HubFlags {
    /// The hub
    #[arg(long, visible_alias = "from", alias = "hub", env = "WHORL_HUB", hide_env_values = true, value_name = "URL")]
    #[arg(value_parser = Hub::new)]
    to: Hub,
    #[command(flatten)]
    trust: TrustFlags,
}

#[derive(clap::Args)]
pub(crate) struct ChangeFlags {
    /// The reason, for the history
    #[arg(long, short = 'm', default_value = "", hide_default_value = true)]
    why: String,
    /// Your name, for the history. A named token has its own, and this is then ignored
    #[arg(long, env = "USER", default_value = "command line")]
    who: String,
    #[command(flatten)]
    hub: HubFlags,
}

pub(crate) fn run(command: Command) -> Result<()> {
    let mut out = io::stdout().lock();
    match command {
        Command::Check { file } => {
            let (name, rules, _) = read(&file)?;
            check_lists(&file, &rules)?;
            let count = rules.len();
            writeln!(out, "{name}: {count} rule{}, no mistakes", if count == 1 { "" } else { "s" })?;
        }
        Command::Push { file, force, change } => push(&file, force, &change)?,
        Command::Pull { version, hub } => {
            let hub = hub.connect()?;
            let query = version.map(|it| format!("?version={it}")).unwrap_or_default();
            let it: Version = hub.get(&format!("/v1/rules{query}"))?;
            write!(out, "{VERSION_COMMENT}{}\n{}", it.version, it.policy.rules)?;
        }
        Command::History { hub } => {
            for it in history(&hub.connect()?)? {
                let text = |value: &Value| printable(value.as_str().unwrap_or_default());
                let changes: Vec<_> = it["changes"].as_array().into_iter().flatten().map(text).collect();
                let [when, who, why] = ["when", "who", "why"].map(|name| text(&it[name]));
                let proof = printable(it["verified_by"].as_str().unwrap_or("unverified"));
                writeln!(out, "{}\t{when}\t{who}\t{}\t{why}\t{proof}", it["version"], changes.join(", "))?;
            }
        }
        Command::Rollback { version, change } => {
            let hub = change.hub.connect()?;
            let base = hub.get::<Version>("/v1/rules")?.version;
            change.make(match version {
                Some(version) => json!({"base": base, "rollback_to": version}),
                None => {
                    let last = last_change_of_rules(&hub)?.and_then(|last| last["version"].as_u64());
                    let before = last.context("the hub has had no rules yet")? - 1;
                    eprintln!("going back to the rules of version {before}");
                    json!({"base": base, "rules": hub.get::<Version>(&format!("/v1/rules?version={before}"))?.policy.rules})
                }
            })?;
        }
    }
    Ok(())
}

pub(crate) fn run_model(ModelCommand::Push { file, change }: ModelCommand) -> Result<()> {
    let bytes = std::fs::read(&file).with_context(|| file.display().to_string())?;
    change.make(json!({"shadow_model": change.hub.connect()?.add_model(&bytes)?["id"]})).map(drop)
}

/// Reads the lists that are files, as an edge would. It downloads nothing.
fn check_lists(file: &Path, rules: &Rules) -> Result<()> {
    for list in rules.external_lists() {
        let ListSource::File(name) = &list.source else {
            eprintln!("note: the list `{}` comes from a URL, and was not fetched", list.name);
            continue;
        };
        let feed = Feed::File(file.with_file_name(name));
        let items = feed.read(MAX_LIST_BYTES).and_then(|bytes| next_list(rules, &list.source, None, &bytes));
        items.map_err(|cause| anyhow!("the list `{}`: {feed}: {cause}", list.name))?;
    }
    Ok(())
}

/// Its name, its rules, and its text.
fn read(file: &Path) -> Result<(String, Rules, String)> {
    let input = Input::new(file)?;
    let mut bytes = Vec::new();
    input.open().and_then(|file| file.take(MAX_READ_BYTES).read_to_end(&mut bytes)).context(input.name.clone())?;
    let rules = Rules::parse(&bytes).context(input.name.clone())?;
    for rule in rules.summaries().filter(|rule| rule.expires.is_some_and(|expires| expires <= Timestamp::now())) {
        eprintln!("warning: the rule {:?} has expired", rule.name);
    }
    rules
        .summaries()
        .filter(|rule| rule.reads_whereabouts)
        .for_each(|rule| eprintln!("note: {:?} {NEEDS_DATABASE}", rule.name));
    Ok((input.name, rules, encoding_rs::UTF_8.decode(&bytes).0.into()))
}

fn history(hub: &Hub) -> Result<Vec<Value>> {
    Ok(hub.get(&format!("/v1/rules/history?limit={}", u32::MAX))?)
}

fn last_change_of_rules(hub: &Hub) -> Result<Option<Value>> {
    let is_of_rules = |it: &Value| it["changes"].as_array().is_some_and(|changes| changes.contains(&json!("rules")));
    Ok(history(hub)?.into_iter().find(is_of_rules))
}

fn push(file: &Path, force: bool, change: &ChangeFlags) -> Result<()> {
    const HELP: &str = "\n  help: `whorl rules pull`, and merge your change into that; or give --force";
    let (_, _, text) = read(file)?;
    let hub = change.hub.connect()?;
    let pulled_version = text.lines().find_map(|line| line.strip_prefix(VERSION_COMMENT)).map(str::trim_end);
    let rules: String = text.split_inclusive('\n').filter(|line| !line.starts_with(VERSION_COMMENT)).collect();
    let current = hub.get::<Version>("/v1/rules")?;
    let rules = rules.replace("\r\n", "\n");
    let base = match pulled_version.filter(|_| !force) {
        Some(number) => {
            number.parse().with_context(|| format!("{}: its line from `pull` names no version", file.display()))?
        }
        None => current.version,
    };
    // A file that was never pulled may replace only its sender's own rules.
    if pulled_version.is_none()
        && !force
        && !current.policy.rules.is_empty()
        && current.policy.rules != rules
        && let Some(last) = last_change_of_rules(&hub)?
        && !change.is_author_of(&last, &hub)?
    {
        bail!("{} changed the hub's rules in version {}{HELP}", last["who"], last["version"]);
    }
    let made = change.make(json!({"base": base, "rules": rules})).map_err(|error| match error.downcast_ref() {
        Some(Error::Refused { cause, .. }) if cause.starts_with("409") => anyhow!("{error}{HELP}"),
        _ => error,
    })?;
    if let Some(number) = pulled_version.filter(|_| file.is_file()) {
        let text = text.replacen(&format!("{VERSION_COMMENT}{number}"), &format!("{VERSION_COMMENT}{made}"), 1);
        if let Err(error) = whorl_atomic_file::write_atomically(&file.canonicalize()?, text.as_bytes()) {
            eprintln!("warning: {}: {error}; put {made} in its line from `pull` before the next push", file.display());
        }
    }
    Ok(())
}

impl HubFlags {
    pub(crate) fn connect(&self) -> Result<Hub> {
        self.trust.connect(&self.to)
    }
}

impl ChangeFlags {
    /// `version` is a row of the history.
    fn is_author_of(&self, version: &Value, hub: &Hub) -> Result<bool> {
        let caller = hub.as_admin().whoami::<Standing>()?.map(|it| it.caller).unwrap_or_default();
        let who = version["who"].as_str().unwrap_or_default();
        let own_name = caller.name.as_deref().unwrap_or(self.who.trim());
        Ok(version["verified_by"] == json!(caller.verified_by) && who.trim_end_matches(UNVERIFIED) == own_name)
    }

    /// Returns the hub's version after it.
    pub(crate) fn make(&self, mut change: Value) -> Result<u64> {
        change["who"] = json!(self.who);
        change["why"] = json!(self.why);
        let Version { version, policy, changes, .. } = self.hub.connect()?.change_rules(&change)?;
        eprintln!(
            "the hub is at version {version} ({})",
            if changes.is_empty() { "no rules".into() } else { changes.join(", ") }
        );
        if policy.observe_only {
            eprintln!("warning: observe-only is on, so no rule is enforced");
        }
        Ok(version)
    }
}
