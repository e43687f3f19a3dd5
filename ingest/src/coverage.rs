//! What a log's events lack, all of them.

use std::sync::Arc;

use whorl_schemas::Event;

use crate::formats::Advice;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Coverage {
    has_ja4: bool,
    /// The format of the first request that had no JA4.
    without_ja4: Option<Arc<Advice>>,
    /// The format of the first record that was more than a TLS connection.
    with_requests: Option<Arc<Advice>>,
    has_agent: bool,
    has_path: bool,
    has_status: bool,
    events: u64,
    /// Whether a record had a place for a JA4, and left it empty.
    pub(crate) has_empty_ja4: bool,
}

impl Coverage {
    /// A log that is still being written may open with this many plain HTTP or broken requests.
    const FEW_EVENTS: u64 = 20;

    /// With `may_be_connection`, an event that has a JA4 and nothing of a request lacks nothing.
    #[inline(always)]
    pub(crate) fn add(&mut self, event: &Event<'_>, format: &Arc<Advice>, may_be_connection: bool) {
        self.events += 1;
        self.has_agent |= event.ua.as_ref().is_some_and(|agent| !agent.is_empty());
        self.has_path |= event.path.is_some();
        self.has_status |= event.status.is_some();
        if self.with_requests.is_none() {
            let has_http = event.ua.is_some() || self.has_path || self.has_status;
            let is_request = has_http || !may_be_connection || event.ja4.is_stand_in();
            self.with_requests = is_request.then(|| Arc::clone(format));
        }
        if !event.ja4.is_stand_in() {
            self.has_ja4 = true;
        } else if self.without_ja4.is_none() {
            self.without_ja4 = Some(Arc::clone(format));
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.has_ja4 |= other.has_ja4;
        self.without_ja4 = self.without_ja4.take().or(other.without_ja4);
        self.with_requests = self.with_requests.take().or(other.with_requests);
        self.has_agent |= other.has_agent;
        self.has_path |= other.has_path;
        self.has_status |= other.has_status;
        self.events += other.events;
        self.has_empty_ja4 |= other.has_empty_ja4;
    }

    pub(crate) fn gap_warning(&self) -> Option<String> {
        const HELP: &str =
            "if the log has that, say where with --log-format or --mapping; see docs/logs.md#your-own-format";
        let Advice { title, agent_help, .. } = &**self.with_requests.as_ref()?;
        let fields = [(self.has_agent, "no user agent"), (self.has_path, "no path"), (self.has_status, "no status")];
        let gaps: Vec<_> = fields.into_iter().filter(|(has, _)| !has).map(|(_, gap)| gap).collect();
        let help = agent_help.as_deref().filter(|_| !self.has_agent).unwrap_or(HELP);
        (!gaps.is_empty()).then(|| format!("read as {title}, it has {}\n  help: {help}", gaps.join(" and ")))
    }

    pub(crate) fn ja4_warning(&self) -> Option<String> {
        let Advice { title, help, .. } = &**self.without_ja4.as_ref().filter(|_| !self.has_ja4)?;
        Some(format!(
            "it is in {title}, and has no JA4. Its requests count, but a JA4 would tell a script from the browser \
             that it claims to be\n  help: {help}"
        ))
    }
}

/// Watches a log that comes in batches, and says once what it lacks.
#[derive(Debug, Default)]
pub(crate) struct CoverageWatch {
    so_far: Coverage,
    has_said_ja4: bool,
    has_said_gaps: bool,
}

impl CoverageWatch {
    pub(crate) fn warnings(&mut self, batch: &Coverage) -> Vec<String> {
        self.so_far.merge(batch.clone());
        let is_early = self.so_far.events < Coverage::FEW_EVENTS;
        let may_get_ja4 = is_early && self.so_far.has_empty_ja4;
        let of_ja4 = self.so_far.ja4_warning().filter(|_| !self.has_said_ja4 && !may_get_ja4);
        let of_gaps = self.so_far.gap_warning().filter(|_| !self.has_said_gaps && !is_early);
        self.has_said_ja4 |= of_ja4.is_some();
        self.has_said_gaps |= of_gaps.is_some();
        of_ja4.into_iter().chain(of_gaps).collect()
    }
}
