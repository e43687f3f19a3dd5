//! The rules that might deal with a group, the best first. A trial on the log picks one.

use whorl_networks::is_private;
use whorl_scorer::BotCategory;

use crate::evidence::{Evidence, MAX_TEXT_BYTES, Texts};
use crate::floods::Flood;
use crate::groups::{Group, Threats};
use crate::raids::Raid;

use crate::rule::{Effect, Rule, one_of, string};
use crate::survey::Survey;

const MAX_ADDRESSES: usize = 30;
const MAX_AGENTS: usize = 10;
const MAX_PATHS: usize = 40;
const REQUESTS_PER_MINUTE: u32 = 20;
const NO_SEARCH_ENGINE: &str = "not whorl.bot_category eq \"search_engine\"";
const NO_ASSET: &str = "not cf.bot_management.static_resource";

/// A proposal is dropped if one of its conditions is `None`.
type Proposal = (Vec<Option<String>>, Effect);

pub(crate) fn propose(group: Group, evidence: &Evidence, threats: &Threats, survey: &Survey) -> Vec<Rule> {
    let parts = Parts { evidence, has_own_addresses: survey.proxy.is_none() && evidence.addresses.distinct() > 0 };
    let (name, proposals) = match group {
        Group::Flood(index) => {
            let flood = &threats.floods[index];
            let place = flood.target.as_ref().map_or("the site", |target| &target.path);
            (format!("flood {} on {place}", index + 1), parts.against_flood(flood))
        }
        Group::Raid(index) => (format!("raid {}", index + 1), parts.against_raid(&threats.raids[index])),
        Group::Scanners => ("scanners".into(), parts.against_scanners()),
        Group::Tools => ("tools".into(), vec![(vec![parts.agents()], Effect::Log)]),
        Group::Bots(BotCategory::Other) => ("other crawlers".into(), vec![(vec![parts.agents()], Effect::Log)]),
        Group::Bots(category) => {
            let is_unwanted = matches!(category, BotCategory::AiCrawler | BotCategory::Seo);
            let condition = one_of("whorl.bot_category", &[string(category.name())]);
            (
                format!("bots: {category}"),
                vec![(vec![condition], if is_unwanted { Effect::Block } else { Effect::Log })],
            )
        }
        Group::Browsers | Group::BrowserAgents | Group::Own | Group::Unknown => return Vec::new(),
    };
    let rule = |(conditions, effect): Proposal| {
        Some(Rule::new(&name, &conditions.into_iter().collect::<Option<Vec<_>>>()?, effect))
    };
    proposals.into_iter().filter_map(rule).collect()
}

struct Parts<'a> {
    evidence: &'a Evidence,
    /// Whether the addresses are the clients', so that a rule may go by them.
    has_own_addresses: bool,
}

impl Parts<'_> {
    /// A path is challenged and never blocked, since people may need it even if none did in this log.
    fn against_flood(&self, flood: &Flood) -> Vec<Proposal> {
        let Some(target) = &flood.target else {
            return vec![
                (vec![self.addresses()], Effect::Block),
                (vec![self.agents(), fixed(NO_ASSET)], Effect::Challenge),
                (vec![self.by_address(NO_ASSET), fixed(NO_SEARCH_ENGINE)], Effect::Limit(3 * REQUESTS_PER_MINUTE)),
            ];
        };
        let mut place = vec![one_of("http.request.uri.path", &[string(&target.path)])];
        place.extend(target.method.iter().map(|method| one_of("http.request.method", &[string(method)])));
        let is_post = target.method.as_deref() == Some("POST");
        let here = |more: Option<String>| [&place[..], &[more]].concat();
        let everybody = if is_post { place.clone() } else { here(fixed(NO_SEARCH_ENGINE)) };
        let mut proposals = vec![
            (vec![self.addresses()], Effect::Block),
            (here(self.agents()), Effect::Challenge),
            (here(self.by_address(NO_SEARCH_ENGINE)), Effect::Limit(REQUESTS_PER_MINUTE)),
        ];
        // Those who guess at passwords change addresses and agents, but not the path.
        proposals.insert(if flood.has_suspect_posts { 0 } else { proposals.len() }, (everybody, Effect::Challenge));
        proposals
    }

    fn against_raid(&self, raid: &Raid) -> Vec<Proposal> {
        let mut pages = vec![Some(format!("http.request.uri.path matches r\"{}\"", raid.pattern()))];
        if !matches!(&*raid.host, "" | "*") {
            pages.push(one_of("http.host", &[string(&raid.host)]));
        }
        pages.extend([fixed(NO_ASSET), fixed(NO_SEARCH_ENGINE)]);
        let by_agents = [&pages[..], &[self.agents()]].concat();
        vec![(pages.clone(), Effect::Challenge), (by_agents, Effect::Challenge), (pages, Effect::Protect)]
    }

    fn against_scanners(&self) -> Vec<Proposal> {
        vec![
            (vec![self.by_address(NO_ASSET), fixed(NO_SEARCH_ENGINE)], Effect::LimitMisses),
            (vec![commonest("http.request.uri.path", &self.evidence.probes, MAX_PATHS)], Effect::Block),
            (vec![self.addresses()], Effect::Block),
        ]
    }

    fn addresses(&self) -> Option<String> {
        let public = self.evidence.addresses.ranked().into_iter().filter(|(ip, _)| !is_private(**ip));
        let literals: Vec<_> = public.take(MAX_ADDRESSES).map(|(ip, _)| ip.to_string()).collect();
        one_of("ip.src", &literals).filter(|_| self.has_own_addresses)
    }

    fn agents(&self) -> Option<String> {
        commonest("http.user_agent", &self.evidence.agents, MAX_AGENTS)
    }

    /// A condition of a rule that counts by address.
    fn by_address(&self, condition: &str) -> Option<String> {
        fixed(condition).filter(|_| self.has_own_addresses)
    }
}

fn fixed(condition: &str) -> Option<String> {
    Some(condition.into())
}

fn commonest(field: &str, texts: &Texts, most: usize) -> Option<String> {
    let whole = texts.ranked().into_iter().filter(|(text, _)| text.len() <= MAX_TEXT_BYTES);
    one_of(field, &whole.take(most).map(|(text, _)| string(text)).collect::<Vec<_>>())
}
