//! What a log's events lack, all of them.

use std::sync::Arc;

use whorl_schemas::Event;

use crate::formats::Advice;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Coverage {
    has_ja4: bool,
    /// The format of the first request that had no JA4.
    without_ja4: Option<Arc<Advice>>,
    events: u64,
    /// Whether a record had a place for a JA4, and left it empty.
    pub(crate) has_empty_ja4: bool,
}

impl Coverage {
    /// A log that is still being written may open with this many plain HTTP requests.
    const FEW_EVENTS: u64 = 20;

    #[inline(always)]
    pub(crate) fn add(&mut self, event: &Event<'_>, format: &Arc<Advice>) {
        self.events += 1;
        if !event.ja4.is_stand_in() {
            self.has_ja4 = true;
        } else if self.without_ja4.is_none() {
            self.without_ja4 = Some(Arc::clone(format));
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.has_ja4 |= other.has_ja4;
        self.without_ja4 = self.without_ja4.take().or(other.without_ja4);
        self.events += other.events;
        self.has_empty_ja4 |= other.has_empty_ja4;
    }

    /// Whether the next lines may well have the JA4 that these lack.
    pub(crate) fn is_early(&self) -> bool {
        self.has_empty_ja4 && self.events < Self::FEW_EVENTS
    }

    pub(crate) fn ja4_warning(&self) -> Option<String> {
        let Advice { title, help } = &**self.without_ja4.as_ref().filter(|_| !self.has_ja4)?;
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
}

impl CoverageWatch {
    pub(crate) fn warnings(&mut self, batch: &Coverage) -> Vec<String> {
        self.so_far.merge(batch.clone());
        let of_ja4 = self.so_far.ja4_warning().filter(|_| !self.has_said_ja4 && !self.so_far.is_early());
        self.has_said_ja4 |= of_ja4.is_some();
        of_ja4.into_iter().collect()
    }
}
