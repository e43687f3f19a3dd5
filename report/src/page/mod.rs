//! The page: one file with no script, which loads nothing. `maud` escapes all that is put into it.

mod chart;
mod notes;
mod section;
mod words;

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use plotters::style::RGBColor;
use sha2::{Digest, Sha256};
use whorl_scorer::BotCategory;

use crate::evidence::Steps;
use crate::groups::{Group, Groups, Threats};
use crate::survey::Survey;
use crate::text::{number, period, requests, share, shortened};
use crate::trial::Trial;
use crate::{Error, Page, Scope};

const STYLE: &str = include_str!("style.css");
/// Text in a chart shrinks with it, so a phone gets a chart of its own.
const CHART_WIDTHS: [(&str, u32); 2] = [("wide", 780), ("narrow", 340)];
const CHART_HEIGHT: u32 = 200;
const INPUTS_SHOWN: usize = 3;
/// Crawlers that a site may not want lead the page only with one request in so many.
const NOTABLE_CRAWLERS: u64 = 10;
/// Likewise for scanners, of which every site has a few.
const NOTABLE_SCANNERS: u64 = 100;

pub(crate) struct Findings<'a> {
    pub(crate) scope: &'a Scope,
    pub(crate) survey: &'a Survey,
    pub(crate) threats: &'a Threats,
    pub(crate) groups: &'a Groups,
    pub(crate) rules: &'a HashMap<Group, Trial>,
    /// `None` if no request has a time.
    pub(crate) steps: Option<Steps>,
    pub(crate) future_requests: u64,
    pub(crate) is_crowded: bool,
}

/// A part of the page, and a colour in its charts.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Threats,
    Bots,
    Browsers,
    Rest,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Threats, Self::Bots, Self::Browsers, Self::Rest];

    fn of(group: Group) -> Self {
        match group {
            Group::Flood(_) | Group::Raid(_) | Group::Scanners => Self::Threats,
            Group::Bots(_) | Group::Tools => Self::Bots,
            Group::Browsers | Group::BrowserAgents => Self::Browsers,
            Group::Own | Group::Unknown => Self::Rest,
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Threats => "Floods, raids and scanners",
            Self::Bots => "Declared bots and tools",
            Self::Browsers => "Browsers",
            Self::Rest => "The rest",
        }
    }

    fn colour(self) -> RGBColor {
        match self {
            Self::Threats => RGBColor(0xe5, 0x48, 0x3d),
            Self::Bots => RGBColor(0xe0, 0xa5, 0x26),
            Self::Browsers => RGBColor(0x3b, 0x82, 0xf6),
            Self::Rest => RGBColor(0x9a, 0xa1, 0xad),
        }
    }
}

pub(crate) fn write(findings: &Findings<'_>) -> Result<Page, Error> {
    let lead = findings.lead();
    let (title, figures) = findings.headline(lead);
    let style_hash = BASE64_STANDARD.encode(Sha256::digest(STYLE));
    let policy = format!("default-src 'none'; style-src 'sha256-{style_hash}'; base-uri 'none'; form-action 'none'");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Whorl" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { (title) }
                    p.lead {
                        (figures)
                        @if let Some(place) = lead { " " a href={ "#group-" (place) } { "See the evidence, and what to do." } }
                    }
                    p.quiet { (findings.subject()) }
                    @for warning in findings.warnings() { p.warning { (warning) } }
                }
                main {
                    (findings.overview()?)
                    @for kind in Kind::ALL {
                        @if findings.places(kind).next().is_some() { h2 { (kind.title()) } }
                        @for place in findings.places(kind) { (findings.section(place)?) }
                    }
                }
                footer {
                    h2 { "How to read this" }
                    ul { @for note in findings.notes() { li { (note) } } }
                }
            }
        }
    };
    Ok(Page { html: page.into_string(), headline: format!("{title}. {figures}") })
}

impl Findings<'_> {
    /// The place of the group that matters most. A request of a flood or a raid costs a site more than a crawler's.
    fn lead(&self) -> Option<usize> {
        let importance = |group, requests: u64| match group {
            Group::Flood(_) | Group::Raid(_) => requests.saturating_mul(10),
            Group::Scanners if requests >= self.survey.requests / NOTABLE_SCANNERS => requests.saturating_mul(2),
            Group::Bots(BotCategory::AiCrawler | BotCategory::Seo)
                if requests >= self.survey.requests / NOTABLE_CRAWLERS =>
            {
                requests
            }
            _ => 0,
        };
        let all = self.groups.iter().map(|(group, evidence)| importance(*group, evidence.requests));
        all.enumerate().filter(|(_, importance)| *importance > 0).max_by_key(|(_, it)| *it).map(|(place, _)| place)
    }

    /// A title, and a sentence of figures.
    fn headline(&self, lead: Option<usize>) -> (String, String) {
        let Some((group, evidence)) = lead.map(|place| &self.groups[place]) else {
            let [bots, browsers] =
                [Kind::Bots, Kind::Browsers].map(|it| share(self.requests_of(it), self.survey.requests));
            let figures = format!("Browsers made {browsers} of the requests, and declared bots and tools {bots}.");
            return ("No flood, raid or scanner stands out".into(), figures);
        };
        let ending = match group {
            Group::Scanners => " are probing the site",
            Group::Bots(_) => " are busy on the site",
            _ => "",
        };
        (self.title(*group) + ending, self.figures(evidence))
    }

    fn subject(&self) -> String {
        let inputs = &self.scope.inputs;
        let names: Vec<_> =
            inputs.iter().take(INPUTS_SHOWN).map(|it| shortened(it.rsplit('/').next().unwrap_or(it), 60)).collect();
        let more = if inputs.len() > INPUTS_SHOWN {
            format!(" and {} more", inputs.len() - INPUTS_SHOWN)
        } else {
            String::new()
        };
        let time = self.survey.extent.map(|extent| format!(", {}", period(extent))).unwrap_or_default();
        format!("Whorl's report on {} in {}{more}{time}.", requests(self.survey.requests), names.join(", "))
    }

    fn overview(&self) -> Result<Markup, Error> {
        let series = [Kind::Browsers, Kind::Rest, Kind::Bots, Kind::Threats].map(|kind| {
            let sum = |step| self.places(kind).filter_map(|place| self.groups[place].1.by_step.get(step)).sum();
            ((0..self.steps.map_or(0, |steps| steps.count as usize)).map(sum).collect(), kind.colour())
        });
        let all = self.survey.requests;
        Ok(html! {
            section aria-labelledby="overview" {
                h2 #overview { "Who is hitting the site" }
                (self.chart(&series, CHART_HEIGHT)?)
                table.shares {
                    thead { tr { th { "Who" } th.count { "Requests" } th.count { "Share" } } }
                    @for kind in Kind::ALL.into_iter().filter(|kind| self.requests_of(*kind) > 0) {
                        tbody {
                            @let total = self.requests_of(kind);
                            tr.kind { th { (swatch(kind)) (kind.title()) } td.count { (number(total)) } td.count { (share(total, all)) } }
                            @for place in self.places(kind) {
                                @let (group, evidence) = &self.groups[place];
                                tr {
                                    td { a href={ "#group-" (place) } { (self.title(*group)) } }
                                    td.count { (number(evidence.requests)) }
                                    td.count { (share(evidence.requests, all)) }
                                }
                            }
                        }
                    }
                }
            }
        })
    }

    fn chart(&self, series: &[chart::Series], height: u32) -> Result<Markup, Error> {
        let Some(steps) = self.steps else { return Ok(html! {}) };
        let draw = |width| chart::draw(series, steps, (width, height)).map_err(|error| Error::Chart(error.to_string()));
        let step = match steps.minutes {
            1 => "minute".into(),
            60 => "hour".into(),
            1440 => "day".into(),
            minutes @ ..60 => format!("{minutes} minutes"),
            minutes @ ..1440 => format!("{} hours", minutes / 60),
            minutes => format!("{} days", minutes / 1440),
        };
        Ok(html! {
            figure {
                figcaption { "Requests per " (step) ", in UTC" }
                @for (class, width) in CHART_WIDTHS { div class=(class) aria-hidden="true" { (PreEscaped(draw(width)?)) } }
            }
        })
    }

    fn places(&self, kind: Kind) -> impl Iterator<Item = usize> {
        (0..self.groups.len()).filter(move |place| Kind::of(self.groups[*place].0) == kind)
    }

    fn requests_of(&self, kind: Kind) -> u64 {
        self.places(kind).map(|place| self.groups[place].1.requests).sum()
    }
}

fn swatch(kind: Kind) -> Markup {
    let RGBColor(red, green, blue) = kind.colour();
    html! { svg.swatch viewBox="0 0 1 1" aria-hidden="true" { rect width="1" height="1" fill=(format!("rgb({red} {green} {blue})")) {} } }
}
