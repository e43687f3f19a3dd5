//! What the page says of each group, and of its rule.

use whorl_protect::Cause;
use whorl_scorer::BotCategory;

use super::Findings;
use crate::evidence::Evidence;
use crate::groups::Group;
use crate::rule::{Effect, Rule};
use crate::text::{number, requests, share, shortened};
use crate::top::Top;
use crate::trial::Trial;

const PATH_CHARS: usize = 60;
const SHAPES_SHOWN: usize = 5;

impl Findings<'_> {
    pub(super) fn title(&self, group: Group) -> String {
        match group {
            Group::Flood(index) => match &self.threats.floods[index].target {
                Some(target) => format!("A flood on {}", shortened(&target.path, PATH_CHARS)),
                None => "A flood across the site".into(),
            },
            Group::Raid(index) => {
                let raid = &self.threats.raids[index];
                if raid.shapes.first().is_some_and(|shape| shape == "/…") {
                    return "A raid on scattered pages".into();
                }
                let host = if raid.host == "*" { "" } else { &raid.host };
                let pages = format!("{host}{}", raid.shapes.first().map_or("", |it| it.trim_start_matches("POST ")));
                format!("A raid on {}", shortened(&pages, PATH_CHARS))
            }
            Group::Scanners => "Scanners".into(),
            Group::Bots(category) => of_category(category).0.into(),
            Group::Tools => "Tools and apps".into(),
            Group::Browsers => "Browsers that load assets".into(),
            Group::BrowserAgents if self.survey.has_assets => "Browser agents that load no assets".into(),
            Group::BrowserAgents => "Browser agents".into(),
            Group::Own => "The site itself".into(),
            Group::Unknown => "Requests with no agent in the log".into(),
        }
    }

    /// The figures of a group, in one sentence.
    pub(super) fn figures(&self, evidence: &Evidence) -> String {
        let mut text =
            format!("{}, {} of all", requests(evidence.requests), share(evidence.requests, self.survey.requests));
        if evidence.addresses.distinct() > 0 {
            let owner = if self.survey.proxy.is_some() { " proxy" } else { "" };
            let ending = if evidence.addresses.distinct() == 1 { "" } else { "es" };
            text += &format!(", from {}{owner} address{ending}", distinct(&evidence.addresses));
        }
        if evidence.peak_per_minute > 1 {
            text += &format!(", and up to {} in a minute", number(evidence.peak_per_minute));
        }
        text + "."
    }

    /// Why the requests are in the group, and what that means.
    pub(super) fn meaning(&self, group: Group, evidence: &Evidence) -> String {
        match group {
            Group::Flood(index) => {
                let flood = &self.threats.floods[index];
                let what = match &flood.target {
                    Some(_) if flood.has_suspect_posts => "Clients that load no assets keep posting to this one path. Password guessing and spam look like this.",
                    Some(_) => "This one path is asked for far faster than people would. Make sure that the senders are not programs of your own.",
                    None => "Each of these senders asks for pages far faster than a person would. Make sure that they are not programs of your own.",
                };
                match evidence.from_browsers {
                    0 => what.into(),
                    count => format!("{what} {} of the requests claim to be from a browser.", share(count, evidence.requests)),
                }
            }
            Group::Raid(index) => self.meaning_of_raid(index),
            Group::Scanners => format!(
                "They try many different paths, looking for weak spots and forgotten files. {} of their requests got a 404.",
                share(evidence.statuses.get(&404), evidence.requests)
            ),
            Group::Bots(category) => of_category(category).1.into(),
            Group::Tools => "HTTP libraries, command-line tools, apps, and clients with an empty or unknown agent. Some may be your own.".into(),
            Group::Browsers => format!(
                "They name a browser and fetch styles, scripts or images, which are {} of their requests. This is as near as a log comes to showing people. An automated browser looks the same.",
                share(evidence.assets, evidence.requests)
            ),
            Group::BrowserAgents if self.survey.has_assets => "They name a browser, but fetch hardly any styles, scripts or images. They are scripts that borrow a browser's name, or people whose assets came from a cache.".into(),
            Group::BrowserAgents => "They name a browser. This log has too few assets to tell people from scripts that borrow a browser's name.".into(),
            Group::Own => "By their agent or address, these come from the site's own software, its web server or a health check. No proposed block touches them.".into(),
            Group::Unknown => "Add the User-Agent to the log's format, to tell browsers from bots.".into(),
        }
    }

    fn meaning_of_raid(&self, index: usize) -> String {
        let raid = &self.threats.raids[index];
        let shapes = raid.shapes[..raid.shapes.len().min(SHAPES_SHOWN)].join(", ");
        let more = if raid.shapes.len() > SHAPES_SHOWN { " and more" } else { "" };
        let times = if raid.waves.len() == 1 { "once".into() } else { format!("{} times", raid.waves.len()) };
        let doubt = match raid.cause {
            Cause::Strays if !self.survey.has_assets => {
                " This log has hardly any assets, so visitors who get theirs from another server look like this too."
            }
            Cause::Strays if self.survey.proxy.is_some() => {
                " Behind a CDN that caches assets, visitors can look like this too."
            }
            Cause::Surge | Cause::Strain => " A rush of real visitors can look like this too.",
            _ => "",
        };
        format!(
            "Whorl's protection would have raised the alarm {times}: {}. The pages are {shapes}{more}.{doubt}",
            raid.cause.meaning()
        )
    }
}

/// What the rule does.
pub(super) fn advice(group: Group, effect: Effect) -> String {
    match (group, effect) {
        (Group::Bots(_), Effect::Block) => "If you do not want them, this rule blocks every known bot of this kind.".into(),
        (_, Effect::Block) => "This rule blocks them.".into(),
        (_, Effect::Challenge) => "This rule asks for a challenge. People pass it in a moment. Plain scripts do not, so allow any of your own before it.".into(),
        (_, Effect::LimitMisses) => format!("This rule refuses an address that has had {} answers of 404 in ten minutes.", Rule::MAX_MISSES),
        (_, Effect::Limit(limit)) => format!("This rule lets each address make {limit} such requests a minute."),
        (_, Effect::Protect) => "Visitors use these pages too. So this rule turns protection on, which challenges newcomers only while a raid lasts.".into(),
        (Group::Tools | Group::Bots(BotCategory::Other), Effect::Log) => "This rule only marks the busiest of them. Take out the agents that you need, and then change its action to block.".into(),
        (_, Effect::Log) => "Most sites want them, so this rule only marks their requests.".into(),
    }
}

/// What the rule would have done.
pub(super) fn outcome(trial: &Trial, evidence: &Evidence) -> String {
    let verb = match trial.rule.effect {
        Effect::Limit(_) | Effect::LimitMisses => "refused",
        _ => "matched",
    };
    let wanted = match trial.wanted {
        0 => "It takes nothing from visitors, search engines or the site itself.".into(),
        count => format!("That includes {} from visitors, search engines or the site itself.", number(count)),
    };
    let others = match trial.matched - trial.on_target {
        0 => "and no others.".into(),
        count => format!("and {} more. {wanted}", number(count)),
    };
    let matched = requests(trial.matched);
    format!(
        "In this log it would have {verb} {matched}: {} of these {}, {others}",
        number(trial.on_target),
        number(evidence.requests)
    )
}

pub(super) fn distinct<K: std::hash::Hash + Ord, const MAX: usize>(top: &Top<K, MAX>) -> String {
    format!("{}{}", if top.is_exact() { "" } else { "over " }, number(top.distinct()))
}

/// A title and a meaning.
fn of_category(category: BotCategory) -> (&'static str, &'static str) {
    match category {
        BotCategory::SearchEngine => ("Search engines", "They index the site, and bring it visitors."),
        BotCategory::AiCrawler => {
            ("AI crawlers", "They fetch pages to train language models, or for an assistant's answers.")
        }
        BotCategory::Monitoring => ("Monitors", "They check that the site is up."),
        BotCategory::LinkPreview => ("Link previews", "They fetch a page when somebody shares a link to it."),
        BotCategory::FeedFetcher => ("Feed readers", "They fetch feeds for their subscribers."),
        BotCategory::Seo => ("SEO crawlers", "They gather links and rankings for marketers."),
        BotCategory::Archiver => ("Archivers", "They keep copies of pages."),
        _ => ("Other crawlers", "They say that they are bots, but are not on Whorl's list."),
    }
}
