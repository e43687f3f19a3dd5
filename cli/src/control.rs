//! A hub's rules, and what it does on a schedule: address lists, keys, databases, `robots.txt` and alerts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use whorl_alerts::Webhook;
use whorl_client::{Feed, SharedFile};
use whorl_control::{AddressList, BotDirectory, Control, Store, copies_in, published_lists};
use whorl_dashboard::Dashboard;
use whorl_networks::{Database, Locator, Slot};
use whorl_schemas::ProtectMode;
use whorl_service::signing::SigningKey;

use crate::networks::take_database;
use crate::serve::Service;
use crate::{access, flags};

const ADDRESSES_INTERVAL: Duration = Duration::from_secs(6 * 3600);
const DATABASES_INTERVAL: Duration = Duration::from_secs(24 * 3600);
/// Networks and countries from the project ip-location-db, in the public domain under the PDDL.
const OPEN_DATABASES: [&str; 2] = [
    "https://github.com/sapics/ip-location-db/releases/download/latest/origin-asn.mmdb",
    "https://github.com/sapics/ip-location-db/releases/download/latest/user-country.mmdb",
];

#[derive(clap::Args)]
pub(crate) struct ControlFlags {
    /// Sign snapshots and rules with this Ed25519 key, in PEM form
    #[arg(long, env = "WHORL_SIGNING_KEY", value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// Fetch the addresses that bots' operators publish this often, and hand them to the edges [default: never]
    #[arg(long, env = "WHORL_REFRESH_BOT_ADDRESSES", value_name = "DURATION", value_parser = flags::duration)]
    #[arg(num_args = 0..=1, default_missing_value = "6h")]
    refresh_bot_addresses: Option<Duration>,
    /// Fetch these lists, and not the built-in ones. May be repeated
    #[arg(long, env = "WHORL_BOT_ADDRESSES", value_name = "BOT=URL", value_delimiter = ',')]
    bot_addresses: Vec<AddressList>,
    /// Verify this bot's signed requests (Web Bot Auth), with the keys in its directory. May be repeated
    #[arg(long, env = "WHORL_BOT_DIRECTORY", value_name = "[BOT[:CATEGORY]=]URL", value_delimiter = ',')]
    bot_directory: Vec<BotDirectory>,
    /// Fetch those directories this often
    #[arg(long, env = "WHORL_REFRESH_BOT_DIRECTORIES", value_name = "DURATION", value_parser = flags::duration)]
    #[arg(default_value = "1h")]
    refresh_bot_directories: Duration,
    /// Fetch these MMDB files daily, and hand them to the edges [if bare: open ones of networks and countries]
    #[arg(long, env = "WHORL_FETCH_MMDB", value_name = "URL|FILE", value_delimiter = ',')]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    fetch_mmdb: Vec<String>,
    /// The site's robots.txt, to show which AI crawlers ignore it [default: that of --upstream]
    #[arg(long, env = "WHORL_ROBOTS_TXT", value_name = "URL|FILE")]
    pub(crate) robots_txt: Option<String>,
    /// Where to POST alerts, as Slack takes them
    #[arg(long, env = "WHORL_ALERT_WEBHOOK", hide_env_values = true, value_name = "URL")]
    alert_webhook: Option<String>,
    /// Where people reach the dashboard, for links [default: where it listens]
    #[arg(long, env = "WHORL_PUBLIC_URL", value_name = "URL")]
    pub(crate) public_url: Option<url::Url>,
    /// The mode of edges that have none.
    #[arg(skip)]
    pub(crate) protect: Option<ProtectMode>,
}

impl ControlFlags {
    pub(crate) fn signing_key(&self) -> Result<Option<SigningKey>> {
        self.signing_key.as_deref().map(|path| access::from_pem(path, SigningKey::from_pem)).transpose()
    }

    pub(crate) fn start(&self, service: &mut Service, store: Store) -> Result<Arc<Control>> {
        let mut urls = BTreeSet::new();
        if let Some(repeated) = self.bot_directory.iter().map(BotDirectory::url).find(|url| !urls.insert(*url)) {
            anyhow::bail!("--bot-directory names {repeated} twice, but a directory belongs to one bot");
        }
        let control = Control::new(store, self.signing_key()?, self.protect, service.stop.clone())?;
        for lost in control.read(|ledger| ledger.lost.clone()).unwrap_or_default() {
            service
                .degrade("rules-history", &anyhow::anyhow!("{lost}; going on with the newest rules that can be read"));
        }
        let pooling = control.clone();
        whorl_control::show_protection(move || pooling.protection());
        let follower = control.clone();
        let loaded = control.clone();
        let health = service.health.clone();
        health.set_unready("rules", "catching up");
        service.handle().spawn(async move {
            loaded.caught_up().await;
            health.set_ready("rules");
        });
        service.spawn_thread(move || Err(follower.follow().into()));
        if self.refresh_bot_addresses.is_some() || !self.bot_addresses.is_empty() {
            let lists = if self.bot_addresses.is_empty() { published_lists() } else { self.bot_addresses.clone() };
            let interval = self.refresh_bot_addresses.unwrap_or(ADDRESSES_INTERVAL);
            service.spawn_forever(control.clone().refresh_addresses(lists, interval));
        }
        // With none listed, this still withdraws the keys of those that were.
        let directories = self.bot_directory.clone();
        service.spawn_forever(control.clone().refresh_directories(directories, self.refresh_bot_directories));
        Ok(control)
    }

    /// The files and URLs of `--fetch-mmdb`. A variable is as likely to be given `true` as a URL.
    pub(crate) fn databases(&self) -> impl Iterator<Item = &str> {
        self.fetch_mmdb.iter().flat_map(|source| match source.trim() {
            "true" | "1" => OPEN_DATABASES.to_vec(),
            "false" | "0" | "" => Vec::new(),
            source => vec![source],
        })
    }

    /// The hub's own `locator` gets the databases too.
    pub(crate) fn share_files(&self, service: &mut Service, control: &Arc<Control>, locator: &Locator, data: &Path) {
        for (index, source) in self.databases().enumerate() {
            let feed = if source.contains("://") {
                Feed::Url { url: source.into(), interval: DATABASES_INTERVAL, copies: Some(copies_in(data)) }
            } else {
                Feed::File(source.into())
            };
            let take = take_database(locator.clone(), Slot::Shared(index));
            control.files.share(SharedFile::Database(index), feed, Database::MAX_FILE_BYTES, take);
        }
        service.spawn_forever(control.clone().follow_lists(data.into()));
    }

    pub(crate) fn follow_robots(&self, service: &mut Service, dashboard: &Arc<Dashboard>) {
        if let Some(source) = self.robots_txt.clone() {
            service.spawn_forever(dashboard.clone().follow_robots(source));
        }
    }

    pub(crate) fn webhook(&self, public_url: &str, data: &Path, tick: Duration) -> Result<Option<Webhook>> {
        let Some(url) = self.alert_webhook.clone().filter(|url| !url.is_empty()) else { return Ok(None) };
        let is_url = url::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        anyhow::ensure!(is_url, "--alert-webhook is not an http or https URL");
        Ok(Some(Webhook { url, dashboard: public_url.into(), file: data.join("alerts"), interval: 5 * tick }))
    }
}
