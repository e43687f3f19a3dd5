//! The key directories of the bots that sign their requests. Only the owner names one, never a request.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use whorl_bot_auth::{DirectoryUrl, KeySet, UnusableKeys};
use whorl_scorer::internal::{Bots, ListedDirectory, category_named};
use whorl_service::metrics;

use crate::Control;
use crate::fetch::fetch_directory;
use crate::ledger::Entry;

/// After a failure, unless the usual interval is shorter.
const RETRY_PAUSE: Duration = Duration::from_secs(300);
const MAX_NAME_BYTES: usize = 100;

/// Where one bot's keys are published: `URL`, `BOT=URL` or `BOT:CATEGORY=URL`.
#[derive(Clone, Debug)]
pub struct BotDirectory {
    bot: String,
    category: Option<&'static str>,
    url: DirectoryUrl,
}

impl FromStr for BotDirectory {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (label, url) = text.split_once('=').filter(|(label, _)| !label.contains("://")).unwrap_or(("", text));
        let url = url.trim().parse::<DirectoryUrl>().map_err(|error| error.to_string())?;
        let (name, category) = label.split_once(':').map_or((label, None), |(name, category)| (name, Some(category)));
        let name = Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or(url.host());
        if name.len() > MAX_NAME_BYTES {
            return Err(format!("a bot's name may have {MAX_NAME_BYTES} bytes"));
        }
        let category = category.map(|name| category_named(name.trim())).transpose();
        let category = category.map_err(|error| format!("its category: {error}"))?.map(|category| category.name());
        if category.is_some() && Bots::built_in().names().any(|known| known.eq_ignore_ascii_case(name)) {
            return Err(format!("{name} is a known bot, and has a category already"));
        }
        Ok(Self { bot: name.into(), category, url })
    }
}

impl BotDirectory {
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// With the keys that it had before, if it was listed then.
    fn listed_after(&self, before: &[ListedDirectory]) -> ListedDirectory {
        let keys = before.iter().find(|old| old.url == self.url).map(|old| old.keys.clone()).unwrap_or_default();
        ListedDirectory { bot: self.bot.clone(), category: self.category.map(Into::into), url: self.url.clone(), keys }
    }
}

impl Control {
    /// It never ends. A directory that fails keeps its last good keys, and one that is no longer `wanted` loses them.
    pub async fn refresh_directories(self: Arc<Self>, wanted: Vec<BotDirectory>, interval: Duration) {
        let failures = metrics::counter("whorl_bot_directory_failures_total", "Refreshes that kept the old keys.");
        self.caught_up().await;
        while let Err(cause) = self.record_directories(&wanted, None).await {
            tracing::warn!("the list of key directories was not stored: {cause}");
            tokio::time::sleep(interval.min(RETRY_PAUSE)).await;
        }
        loop {
            let mut pause = interval;
            for (index, directory) in wanted.iter().enumerate() {
                if let Err(cause) = self.refresh_directory(&wanted, index).await {
                    failures.inc();
                    pause = interval.min(RETRY_PAUSE);
                    tracing::warn!("keeping {}'s old keys: {}: {cause}", directory.bot, directory.url);
                }
            }
            tokio::time::sleep(pause).await;
        }
    }

    async fn refresh_directory(&self, wanted: &[BotDirectory], index: usize) -> Result<(), String> {
        let url = wanted[index].url.clone();
        let fetching = tokio::task::spawn_blocking(move || fetch_directory(url.as_str(), KeySet::MAX_BYTES));
        let json = fetching.await.map_err(|error| error.to_string())??;
        let keys = KeySet::from_json(&json, UnusableKeys::Skip).map_err(|error| error.to_string())?;
        self.record_directories(wanted, Some((index, keys))).await
    }

    /// `fetched` has the new keys of one of them.
    async fn record_directories(
        &self,
        wanted: &[BotDirectory],
        fetched: Option<(usize, KeySet)>,
    ) -> Result<(), String> {
        let before = self.ledger.borrow().directories.clone();
        let mut listed: Vec<_> = wanted.iter().map(|directory| directory.listed_after(&before)).collect();
        if let Some((index, keys)) = fetched {
            listed[index].keys = keys;
        }
        if listed == before {
            return Ok(());
        }
        let counts: Vec<_> = listed.iter().map(|it| format!("{} of {}", it.keys.len(), it.bot)).collect();
        self.record(Entry::Directories(listed)).await.map_err(|refusal| refusal.to_string())?;
        tracing::info!("bots' keys: [{}]", counts.join(", "));
        Ok(())
    }
}
