//! The hub's part: it keeps each edge's newest report, and answers with the sums of the others'.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use whorl_schemas::Timestamp;

use crate::counts::Spans;
use crate::report::{MAX_GROUPS, Pooled, Report, STALE, weight};
use crate::view::View;

const MAX_EDGES: usize = 1000;

#[derive(Debug, thiserror::Error)]
#[error("a hub pools the evidence of {MAX_EDGES} edges")]
pub struct TooManyEdges;

#[derive(Debug, Default)]
pub struct Pool {
    reports: BTreeMap<String, (Timestamp, Report)>,
    /// Of all reports, by host and shape.
    sums: BTreeMap<(String, String), Spans>,
}

impl Pool {
    pub fn exchange(&mut self, mut report: Report, now: Timestamp) -> Result<Pooled, TooManyEdges> {
        report.clamp();
        self.forget(|edge, heard| edge == report.edge || now.since(heard) > STALE);
        if self.reports.len() >= MAX_EDGES {
            return Err(TooManyEdges);
        }
        let mut others: Vec<_> = self.sums.iter().collect();
        others.sort_by_key(|(_, spans)| Reverse(weight(spans)));
        let others = others.into_iter().take(MAX_GROUPS);
        let groups = others.map(|((host, shape), spans)| (host.clone(), shape.clone(), *spans)).collect();
        for group in &report.groups {
            *self.sums.entry((group.host.clone(), group.shape.clone())).or_default() += group.spans;
        }
        self.reports.insert(report.edge.clone(), (now, report));
        Ok(Pooled { mode: None, groups })
    }

    pub fn view(&mut self, now: Timestamp) -> View {
        self.forget(|_, heard| now.since(heard) > STALE);
        View::of(&self.reports.values().map(|(_, report)| report).collect::<Vec<_>>())
    }

    fn forget(&mut self, is_gone: impl Fn(&str, Timestamp) -> bool) {
        for (_, (_, report)) in self.reports.extract_if(.., |edge, (heard, _)| is_gone(edge, *heard)) {
            for group in report.groups {
                self.sums.entry((group.host, group.shape)).and_modify(|sum| *sum -= group.spans);
            }
        }
        self.sums.retain(|_, sum| *sum != Spans::default());
    }
}
