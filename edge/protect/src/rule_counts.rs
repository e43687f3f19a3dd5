//! What became of the challenges that rules set.

use std::time::Duration;

use foldhash::HashMap;
use whorl_schemas::Timestamp;

use crate::Subject;
use crate::counts::{Counts, Spans};
use crate::group::Load;
use crate::report::RuleReport;
use crate::site::Sites;

/// A rule's counts start afresh once it has set no challenge for this long.
const KEEP_IDLE: Duration = Duration::from_secs(3600);

#[derive(Debug, Default)]
pub(crate) struct RuleCounts(HashMap<Subject, (RuleReport, Timestamp)>);

impl RuleCounts {
    pub(crate) fn challenged(&mut self, name: &str, sites: &Sites, now: Timestamp) {
        let new =
            || (RuleReport { name: name.into(), since: now, totals: Counts::default(), before: load_of(sites) }, now);
        let (report, last) = self.0.entry(Subject::of_rule(name)).or_insert_with(new);
        report.totals.challenged += 1;
        *last = now;
    }

    pub(crate) fn counts(&mut self, subject: Subject) -> Option<&mut Counts> {
        self.0.get_mut(&subject).map(|(report, _)| &mut report.totals)
    }

    pub(crate) fn forget_idle(&mut self, now: Timestamp) {
        self.0.retain(|_, (_, last)| now.since(*last) < KEEP_IDLE);
    }

    pub(crate) fn reports(&self) -> Vec<RuleReport> {
        self.0.values().map(|(report, _)| report.clone()).collect()
    }
}

/// All that this edge sends to origins.
pub(crate) fn load_of(sites: &Sites) -> Load {
    Load::of(&sites.by_host.values().flat_map(|site| site.groups.values()).map(|group| group.own).sum::<Spans>())
}
