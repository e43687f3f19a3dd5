//! One group's part of the page: its chart, its evidence and its rule.

use std::hash::Hash;

use maud::{Markup, html};

use super::{Findings, Kind, words};
use crate::Error;
use crate::evidence::Evidence;
use crate::groups::Group;
use crate::text::{number, period, share, shortened};
use crate::top::Top;

const ROWS: usize = 5;
const BOT_ROWS: usize = 15;
const STATUSES: usize = 4;
const KEY_CHARS: usize = 200;
const CHART_HEIGHT: u32 = 130;

impl Findings<'_> {
    pub(super) fn section(&self, place: usize) -> Result<Markup, Error> {
        let (group, evidence) = &self.groups[place];
        let series = [(evidence.by_step.clone(), Kind::of(*group).colour())];
        let has_names = matches!(group, Group::Bots(_)) && evidence.names.distinct() > 0;
        Ok(html! {
            section id={ "group-" (place) } aria-labelledby={ "title-" (place) } {
                h3 id={ "title-" (place) } { (self.title(*group)) }
                p { b { (self.figures(evidence)) } " " (self.meaning(*group, evidence)) }
                @if evidence.extent.is_some() { (self.chart(&series, CHART_HEIGHT)?) }
                (answers(evidence))
                @if has_names {
                    (list("Bots", &evidence.names, BOT_ROWS, String::clone))
                } @else {
                    (list("Agents", &evidence.agents, ROWS, String::clone))
                }
                div.lists {
                    (list("Paths", &evidence.paths, ROWS, String::clone))
                    @if self.survey.proxy.is_none() {
                        (list("Addresses", &evidence.addresses, ROWS, ToString::to_string))
                        (list("Networks", &evidence.networks, ROWS, String::clone))
                        (list("Countries", &evidence.countries, ROWS, String::clone))
                    }
                }
                @if let Some(trial) = self.rules.get(group) {
                    div.rule {
                        p { (words::advice(*group, trial.rule.effect)) }
                        pre { (trial.rule.toml) }
                        p.outcome { (words::outcome(trial, evidence)) }
                    }
                } @else if group.is_threat() {
                    p.rule { "No rule is proposed: each that was tried would have hit visitors, or missed these requests." }
                }
            }
        })
    }
}

fn answers(evidence: &Evidence) -> Markup {
    let statuses = evidence.statuses.ranked();
    let shares = statuses
        .iter()
        .take(STATUSES)
        .map(|(status, count)| format!("{status} ({})", share(*count, evidence.requests)));
    html! {
        p.quiet {
            @if let Some(extent) = evidence.extent { "Seen " (period(extent)) ". " }
            @if !statuses.is_empty() { "Answered with " (shares.collect::<Vec<_>>().join(", ")) "." }
        }
    }
}

fn list<K: Hash + Ord, const MAX: usize>(
    title: &str,
    top: &Top<K, MAX>,
    rows: usize,
    show: impl Fn(&K) -> String,
) -> Markup {
    html! {
        @if top.distinct() > 0 {
            table.list {
                thead { tr { th { (title) " (" (words::distinct(top)) ")" } th.count { "Requests" } } }
                tbody {
                    @for (key, count) in top.ranked().into_iter().take(rows) {
                        tr { td { code { (shortened(&show(key), KEY_CHARS)) } } td.count { (number(count)) } }
                    }
                }
            }
        }
    }
}
