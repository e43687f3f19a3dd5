//! Whether a fingerprint is safe to block. An agent is only a claim, so a claim to be a browser is weighed against the
//! handshake and the behaviour. In doubt, the answer is no.

use serde::Serialize;
use whorl_agents::{Agent, classify};
use whorl_aggregator_core::Weighted;
use whorl_schemas::{Event, Request, Signals};

use crate::handshake::Handshake;
use crate::samples::{self, Part};

/// Fewer sampled requests say too little about behaviour.
const MIN_SAMPLES: usize = 30;
/// A browser fetches at least this share of assets. If the whole site has fewer, its log leaves them out.
const MIN_ASSETS: f64 = 0.05;
/// And this share of pages. If the whole site has fewer, it serves only assets.
const MIN_PAGES: f64 = 0.005;
/// One visit asks for few paths twice, so only this many requests make a crawl of pages with their assets.
const MIN_CRAWL_SAMPLES: usize = 200;
/// People behind one TLS-inspecting proxy have more different agents than this.
const FEW_AGENTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Who {
    Browsers,
    Unclear,
    Automated,
    /// People and build servers that fetch repositories.
    Git,
    /// A known bot, from its own addresses.
    Verified,
}

#[derive(Debug, Serialize)]
pub(crate) struct Advice {
    pub(crate) who: Who,
    reasons: Vec<String>,
    /// Who else a block would hit.
    cautions: Vec<&'static str>,
}

pub(crate) struct Evidence<'a> {
    pub(crate) signals: &'a Signals,
    /// Of the last hour.
    pub(crate) samples: &'a [Weighted],
    /// The share of its requests that were a verified bot's.
    pub(crate) verified: f64,
    /// Whether a sibling both offers HTTP/2 and claims to be a browser.
    pub(crate) has_browser_sibling: bool,
    /// The share of all the site's requests that are for assets.
    pub(crate) site_assets: f64,
}

pub(crate) fn is_asset(event: &Event<'_>) -> bool {
    Request::from(event).is_for_static_resource()
}

fn is_git(event: &Event<'_>) -> bool {
    const PARTS: [&str; 6] =
        ["/info/refs", "/git-upload-pack", "/git-receive-pack", "/info/lfs/", "/objects/", ".git/HEAD"];
    let is_named =
        event.ua.as_deref().is_some_and(|ua| ["git/", "git-lfs/", "JGit/"].iter().any(|it| ua.starts_with(it)));
    is_named && event.path.as_deref().is_none_or(|path| PARTS.iter().any(|part| path.contains(part)))
}

impl Evidence<'_> {
    pub(crate) fn advice(&self) -> Advice {
        let agents = samples::by(self.samples, |event| event.ua.as_deref());
        let agents: Vec<_> = agents.into_iter().map(|part| (classify(part.value), part)).collect();
        let (who, reasons) = self.weigh(agents.iter().filter(|it| it.0.is_browser()).map(|it| &it.1).collect());
        let cautions = [
            (
                Agent::Crawler,
                "Some of its agents name a crawler or a service. Check that none is a search engine, webhook or monitor that you need.",
            ),
            (
                Agent::Tool,
                "Some of its agents are HTTP libraries. Your own scripts, monitors and partners may use the same.",
            ),
            (Agent::Empty, "Some of its requests have no agent. Check that none of your own programs sends such."),
            (Agent::Other, "Some of its agents may be apps. Check that none is yours."),
        ];
        let applies = |(kind, _): &(Agent, _)| who == Who::Automated && agents.iter().any(|(found, _)| found == kind);
        let mut cautions: Vec<_> = cautions.into_iter().filter(applies).map(|(_, text)| text).collect();
        if who != Who::Git && self.git_share() > 0.0 {
            cautions.push("Some of its requests are git clones, which a block or a challenge would break.");
        }
        Advice { who, reasons, cautions }
    }

    fn git_share(&self) -> f64 {
        samples::requests(self.samples.iter().filter(|(event, _)| is_git(event)))
            / samples::requests(self.samples).max(1.0)
    }

    fn weigh(&self, browser_agents: Vec<&Part<&str>>) -> (Who, Vec<String>) {
        if self.verified > 0.5 {
            let reasons = [
                "It comes from its operator's own addresses.",
                "Blocking a search engine takes your pages out of its index.",
            ];
            return (Who::Verified, reasons.map(Into::into).into());
        }
        let handshake = self.signals.ja4.real().map(Handshake::of);
        if let Some(browsers) = handshake.and_then(|handshake| handshake.browsers()) {
            return (
                Who::Browsers,
                vec![
                    format!("Its ciphers are those of {browsers}."),
                    "A bot that drives or imitates a browser has the same JA4 as that browser's users.".into(),
                ],
            );
        }
        if self.git_share() > 0.5 {
            let reasons = [
                "Its agent is git, and it asks for what git asks for.",
                "A block or a challenge would stop everyone with this build of git from cloning, pulling and pushing.",
            ];
            return (Who::Git, reasons.map(Into::into).into());
        }
        let with_agent = self.samples.iter().filter(|(event, _)| event.ua.is_some()).count();
        if self.signals.browser_ratio_1h.is_none() || 2 * with_agent < self.samples.len() {
            return (Who::Unclear, vec!["Most of it was logged with no agent, so nothing says who uses it.".into()]);
        }
        if self.signals.browser_ratio_1h == Some(0.0) {
            return (Who::Automated, vec!["None of its requests claims to be a browser.".into()]);
        }
        let names: foldhash::HashSet<&str> = browser_agents.iter().map(|part| part.value).collect();
        let claims: Vec<_> =
            self.samples.iter().filter(|(it, _)| it.ua.as_deref().is_some_and(|ua| names.contains(ua))).collect();
        if claims.len() < MIN_SAMPLES {
            return (
                Who::Unclear,
                vec!["Some requests claim to be a browser, and too few were sampled to judge.".into()],
            );
        }
        let share = |wanted: fn(&Event<'_>) -> bool| {
            claims.iter().filter(|(event, _)| wanted(event)).count() as f64 / claims.len() as f64
        };
        let assets = share(|event| is_asset(event) && event.status < Some(400));
        let takes_only_assets =
            share(|event| !is_asset(event) && event.path.as_deref() != Some("/robots.txt")) < MIN_PAGES;
        let is_uniform = names.len() <= FEW_AGENTS;
        let crawls = self.signals.paths_1h.is_some_and(|paths| 2 * paths > self.signals.reqs_1h);
        let fails = self.signals.error_ratio_1h > Some(0.5);
        if assets >= MIN_ASSETS && !takes_only_assets && !fails {
            let reason = "It claims to be a browser, and fetches styles, scripts or images as one does.";
            if crawls && is_uniform && claims.len() >= MIN_CRAWL_SAMPLES {
                let doubt = "But it hardly ever asks for a path twice, and has few agents. It may be a scraper that takes both.";
                return (Who::Unclear, vec![reason.into(), doubt.into()]);
            }
            return (Who::Browsers, vec![reason.into()]);
        }
        let Some(handshake) = handshake else {
            let reasons = [
                if takes_only_assets {
                    "It claims to be a browser, but hardly fetches a page."
                } else if fails {
                    "It claims to be a browser, but most of its requests fail."
                } else {
                    "It claims to be a browser, but hardly fetches a style, script or image."
                },
                "With no JA4, a script that copies this agent cannot be told from the people who use that browser.",
            ];
            return (Who::Unclear, reasons.map(Into::into).into());
        };
        let skips_assets = self.site_assets >= MIN_ASSETS && assets < MIN_ASSETS / 5.0;
        let skips_pages = takes_only_assets && self.site_assets <= 1.0 - MIN_PAGES;
        let is_unlike = !handshake.offers_h2_or_h3() && !self.has_browser_sibling;
        let findings = [
            (crawls, "It hardly ever asks for a path twice.".into()),
            (takes_only_assets, "It takes images or other files, and hardly a page that would show them.".into()),
            (fails, "Most of its requests fail.".into()),
            (
                is_unlike,
                "It claims to be a browser, but does not ask for HTTP/2, as every current browser does.".into(),
            ),
            (
                skips_assets,
                format!(
                    "It fetched hardly a style, script or image, which are {:.0}% of your traffic.",
                    100.0 * self.site_assets
                ),
            ),
            (
                is_uniform,
                format!(
                    "Its {} sampled browser requests share {}.",
                    claims.len(),
                    ["no agent", "one agent", "two agents", "three agents"][names.len().min(FEW_AGENTS)]
                ),
            ),
        ];
        let mut reasons: Vec<String> = findings.into_iter().filter(|it| it.0).map(|it| it.1).collect();
        // An office behind a proxy that inspects TLS is unlike a browser, and uniform too. Its behaviour is not odd.
        if (is_unlike || is_uniform) && (skips_assets || skips_pages || crawls || fails) {
            return (Who::Automated, reasons);
        }
        reasons.push("That could be a new browser release, or people behind a proxy that inspects TLS.".into());
        (Who::Unclear, reasons)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_block_is_advised_only_where_nothing_speaks_for_people() {
        let library = "t13d5911h1_a33745022dd6_1f22a2ca17c4";
        let unknown_h2 = "t13d1616h2_0123456789ab_0123456789ab";
        let chrome_websocket = "t13d1516h1_8daaf6152771_e5627efa2ab1";
        for (case, ja4, browser_ratio, count, agents, path, site_assets, has_browser_sibling, who) in [
            ("a scraper", library, Some(1.0), 100, 1, "/a", 0.5, false, Who::Automated),
            ("an office, with assets on a CDN", library, Some(1.0), 100, 2, "/a", 0.0, false, Who::Unclear),
            ("with rotating agents", library, Some(1.0), 100, 50, "/a", 0.5, false, Who::Automated),
            ("over HTTP/2", unknown_h2, Some(1.0), 100, 1, "/a", 0.5, false, Who::Automated),
            ("an honest tool", library, Some(0.0), 0, 1, "/a", 0.5, false, Who::Automated),
            ("a browser's ciphers", chrome_websocket, Some(0.0), 100, 1, "/a", 0.5, false, Who::Browsers),
            ("a company's proxy", library, Some(1.0), 100, 2, "/a.CSS /a", 0.5, false, Who::Browsers),
            ("that, on a host of assets", library, Some(1.0), 100, 2, "/a.css", 1.0, false, Who::Unclear),
            ("a scraper of images", library, Some(1.0), 100, 1, "/a.jpg", 0.5, false, Who::Automated),
            ("that, with assets on a CDN", library, Some(1.0), 100, 50, "/a", 0.0, false, Who::Unclear),
            ("a new browser's WebSockets", library, Some(1.0), 100, 9, "/chat", 0.5, true, Who::Unclear),
            ("a rare client", library, Some(1.0), 5, 1, "/a", 0.5, false, Who::Unclear),
            ("a sensor", library, None, 0, 1, "/a", 0.0, false, Who::Unclear),
        ] {
            let mut signals = Signals::new(ja4.parse().unwrap(), 100);
            signals.browser_ratio_1h = browser_ratio;
            let sample = |number: usize| {
                let mut event = Event::new(signals.ja4);
                let version = 80 + number % agents;
                event.ua = Some(
                    format!("Mozilla/5.0 (X11; Linux x86_64; rv:{version}.0) Gecko/20100101 Firefox/{version}.0")
                        .into(),
                );
                event.path = path.split(' ').cycle().nth(number).map(Into::into);
                (Arc::new(event), 1.0)
            };
            let samples: Vec<_> = (0..count).map(sample).collect();
            let advice =
                Evidence { signals: &signals, samples: &samples, verified: 0.0, has_browser_sibling, site_assets }
                    .advice();
            assert_eq!(advice.who, who, "{case}: {advice:?}");
        }
    }
}
