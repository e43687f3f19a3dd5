//! The lists of addresses that bots' operators publish.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use whorl_scorer::internal::{Bots, networks_in};
use whorl_service::metrics;

use crate::ledger::Entry;
use crate::{Control, fetch};

const PUBLISHED: [(&str, &str); 9] = [
    ("GPTBot", "https://openai.com/gptbot.json"),
    ("ChatGPT-User", "https://openai.com/chatgpt-user.json"),
    ("OAI-SearchBot", "https://openai.com/searchbot.json"),
    ("PerplexityBot", "https://www.perplexity.com/perplexitybot.json"),
    ("Perplexity-User", "https://www.perplexity.com/perplexity-user.json"),
    ("CCBot", "https://index.commoncrawl.org/ccbot.json"),
    ("Googlebot", "https://developers.google.com/static/search/apis/ipranges/googlebot.json"),
    ("Bingbot", "https://www.bing.com/toolbox/bingbot.json"),
    ("Applebot", "https://search.developer.apple.com/applebot.json"),
];

/// Where one known bot's addresses are published.
#[derive(Clone, Debug)]
pub struct AddressList {
    bot: String,
    source: String,
}

pub fn published_lists() -> Vec<AddressList> {
    PUBLISHED.map(|(bot, source)| AddressList { bot: bot.into(), source: source.into() }).into()
}

impl FromStr for AddressList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, source) = text.split_once('=').ok_or("expected a bot's name, `=` and a URL")?;
        let bots = Bots::built_in();
        let bot = bots.names().find(|known| known.eq_ignore_ascii_case(name.trim()));
        Ok(Self { bot: bot.ok_or(format!("{name:?} is no known bot"))?.into(), source: source.trim().into() })
    }
}

impl Control {
    /// It never ends. Whatever goes wrong with a list, its last good version stays.
    pub async fn refresh_addresses(self: Arc<Self>, lists: Vec<AddressList>, interval: Duration) {
        let failures = metrics::counter("whorl_address_list_failures_total", "Refreshes that kept the old list.");
        self.caught_up().await;
        loop {
            for list in &lists {
                if let Err(cause) = self.refresh(list.clone()).await {
                    failures.inc();
                    tracing::warn!("keeping {}'s old addresses: {cause}", list.bot);
                }
            }
            tokio::time::sleep(interval).await;
        }
    }

    async fn refresh(&self, AddressList { bot, source }: AddressList) -> Result<(), String> {
        let text = tokio::task::spawn_blocking(move || fetch(&source)).await.map_err(|error| error.to_string())??;
        let networks = networks_in(&text)?;
        // Rules let verified bots through, so a list must not make one of everybody.
        if let Some(network) = networks.iter().find(|network| network.prefix_len() < 8) {
            return Err(format!("{network} is too wide to be one bot's"));
        }
        if self.ledger.borrow().addresses.get(&bot) == Some(&networks) {
            return Ok(());
        }
        self.record(Entry::Addresses { bot, networks }).await.map_err(|refusal| refusal.to_string())
    }
}
