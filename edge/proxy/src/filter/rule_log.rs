//! Counts verdicts, and tells the process's own log of those that a rule acted on.

use whorl_protect::Mitigation;
use whorl_schemas::Request;
use whorl_scorer::{Action, Verdict};

use crate::metrics;
use crate::pages::RequestId;

pub(super) fn record(request: &Request<'_>, verdict: &Verdict<'_>, mitigation: Mitigation, id: RequestId) {
    metrics::count_request(verdict.action_name());
    let Some(rule) = verdict.rule() else { return };
    metrics::RULES.with_label_values(&[rule]).inc();
    // A raid is logged as a whole, or its thousands of requests would bury everything else.
    let is_swarms = mitigation != Mitigation::Forward && !tracing::enabled!(tracing::Level::DEBUG);
    if verdict.action() != Action::Allow && !is_swarms {
        let short = |text: Option<&'_ str>| text.map(|text| text[..text.floor_char_boundary(300)].to_owned());
        tracing::info!(
            request_id = %id,
            rule,
            ip = request.ip.map(tracing::field::display),
            ja4 = request.ja4.map(tracing::field::display),
            score = verdict.score(),
            method = short(request.method),
            host = short(request.host),
            path = short(request.path),
            "{}{}",
            if verdict.withheld().is_some() { "would " } else { "" },
            verdict.decided_name(),
        );
    }
}
