//! The lists of addresses that bots' operators publish.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use whorl_scorer::internal::{Bots, networks_in};
use whorl_service::metrics;

use crate::ledger::Entry;
use crate::{Control, fetch};

/// Each list, and the bots that crawl from it. Google's lists of user-triggered fetchers are left out, since anyone can
/// make those send a request.
const PUBLISHED: &[(&str, &[&str])] = &[
    ("https://openai.com/gptbot.json", &["GPTBot"]),
    ("https://openai.com/chatgpt-user.json", &["ChatGPT-User"]),
    ("https://openai.com/searchbot.json", &["OAI-SearchBot"]),
    ("https://claude.com/crawling/bots.json", &["ClaudeBot", "Claude-User", "Claude-SearchBot"]),
    ("https://www.perplexity.ai/perplexitybot.json", &["PerplexityBot"]),
    ("https://www.perplexity.ai/perplexity-user.json", &["Perplexity-User"]),
    ("https://mistral.ai/mistralai-user-ips.json", &["MistralAI-User"]),
    ("https://index.commoncrawl.org/ccbot.json", &["CCBot"]),
    ("https://developer.amazon.com/amazonbot/ip-addresses/", &["Amazonbot"]),
    ("https://developer.amazon.com/amazonbot/searchbot-ip-addresses/", &["Amzn-SearchBot"]),
    ("https://developer.amazon.com/amazonbot/live-ip-addresses/", &["Amzn-User"]),
    (
        "https://developers.google.com/static/crawling/ipranges/common-crawlers.json",
        &["Googlebot", "GoogleOther", "Google-InspectionTool", "Storebot-Google", "Google-CloudVertexBot"],
    ),
    (
        "https://developers.google.com/static/crawling/ipranges/special-crawlers.json",
        &["AdsBot-Google", "Mediapartners-Google"],
    ),
    ("https://developers.google.com/static/crawling/ipranges/user-triggered-agents.json", &["Google-Agent"]),
    ("https://www.bing.com/toolbox/bingbot.json", &["Bingbot"]),
    ("https://search.developer.apple.com/applebot.json", &["Applebot"]),
    ("https://duckduckgo.com/duckduckbot.json", &["DuckDuckBot"]),
    ("https://duckduckgo.com/duckassistbot.json", &["DuckAssistBot"]),
    ("https://www.facebook.com/peering/geofeed", &["facebookexternalhit"]),
    ("https://cdn.discordapp.com/ipranges/discord.json", &["Discordbot"]),
    ("https://cdn.uptimerobot.com/api/IPv4andIPv6.txt", &["UptimeRobot"]),
    ("https://my.pingdom.com/probes/ipv4", &["Pingdom"]),
    ("https://my.pingdom.com/probes/ipv6", &["Pingdom"]),
    ("https://stripe.com/files/ips/ips_webhooks.json", &["Stripe"]),
];

/// Where one known bot's addresses are published. A bot may have several.
#[derive(Clone, Debug)]
pub struct AddressList {
    bot: String,
    source: String,
}

pub fn published_lists() -> Vec<AddressList> {
    let pairs = PUBLISHED.iter().flat_map(|(source, bots)| bots.iter().map(move |bot| (*bot, *source)));
    pairs.map(|(bot, source)| AddressList { bot: bot.into(), source: source.into() }).collect()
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

/// What each source gave in this round, since several bots may share one.
type Fetched = BTreeMap<String, Result<Vec<IpNet>, String>>;

impl Control {
    /// It never ends. Whatever goes wrong with a list, its last good version stays.
    pub async fn refresh_addresses(self: Arc<Self>, lists: Vec<AddressList>, interval: Duration) {
        let failures = metrics::counter("whorl_address_list_failures_total", "Refreshes that kept the old list.");
        let mut sources_by_bot = BTreeMap::<_, Vec<_>>::new();
        for AddressList { bot, source } in lists {
            sources_by_bot.entry(bot).or_default().push(source);
        }
        self.caught_up().await;
        loop {
            let mut fetched = Fetched::new();
            for (bot, sources) in &sources_by_bot {
                if let Err(cause) = self.refresh(bot, sources, &mut fetched).await {
                    failures.inc();
                    tracing::warn!("keeping {bot}'s old addresses: {cause}");
                }
            }
            tokio::time::sleep(interval).await;
        }
    }

    async fn refresh(&self, bot: &str, sources: &[String], fetched: &mut Fetched) -> Result<(), String> {
        let mut networks = Vec::new();
        for source in sources {
            if !fetched.contains_key(source) {
                fetched.insert(source.clone(), networks_at(source.clone()).await);
            }
            networks.extend(fetched[source].clone()?);
        }
        let networks = IpNet::aggregate(&networks);
        if self.ledger.borrow().addresses.get(bot) == Some(&networks) {
            return Ok(());
        }
        self.record(Entry::Addresses { bot: bot.into(), networks }).await.map_err(|refusal| refusal.to_string())
    }
}

async fn networks_at(source: String) -> Result<Vec<IpNet>, String> {
    let text = tokio::task::spawn_blocking(move || fetch(&source)).await.map_err(|error| error.to_string())??;
    let networks = networks_in(&text)?;
    // Rules let verified bots through, so a list must not make one of everybody.
    match networks.iter().find(|network| network.prefix_len() < 8) {
        Some(network) => Err(format!("{network} is too wide to be one bot's")),
        None => Ok(networks),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_list_is_a_known_bots() {
        let bots = Bots::built_in();
        for AddressList { bot, .. } in published_lists() {
            assert!(bots.names().any(|known| known == bot), "{bot}");
        }
    }
}
