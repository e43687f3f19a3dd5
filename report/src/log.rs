//! All requests in the order of their times, whatever order the files and their lines came in.

use std::io;

use whorl_schemas::Request;
use whorl_schemas::span::{Minute, Span};

use crate::Error;
use crate::record::Record;
use crate::runs::Runs;

const BUFFER_BYTES: usize = 32 << 20;

pub struct Log {
    runs: Runs,
    is_empty: bool,
    extent: Option<Span>,
    future_requests: u64,
    /// The first. It is told at the end, so that adding cannot fail.
    written: io::Result<()>,
}

pub(crate) struct SortedLog {
    runs: Runs,
    window: Span,
    pub(crate) future_requests: u64,
}

impl Default for Log {
    fn default() -> Self {
        Self { runs: Runs::new(BUFFER_BYTES), is_empty: true, extent: None, future_requests: 0, written: Ok(()) }
    }
}

impl Log {
    pub fn add(&mut self, request: &Request<'_>, status: Option<u16>, weight: u32) {
        let record = Record::of(request, status, weight);
        self.is_empty = false;
        self.extent = extended(self.extent, record.minute());
        if self.written.is_ok() {
            let bytes = postcard::to_stdvec(&record).map_err(io::Error::other);
            self.written = bytes.and_then(|bytes| self.runs.push(record.millis.unwrap_or(u64::MAX), &bytes));
        }
    }

    /// Counts a request that is left out because its time is still to come.
    pub fn note_future_request(&mut self) {
        self.future_requests += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    pub(crate) fn extent(&self) -> Option<Span> {
        self.extent
    }

    pub(crate) fn sort(mut self, window: Span) -> Result<SortedLog, Error> {
        self.written.and_then(|()| self.runs.flush()).map_err(Error::Sorting)?;
        Ok(SortedLog { runs: self.runs, window, future_requests: self.future_requests })
    }
}

impl SortedLog {
    /// Hands over the requests in the window, and then those that have no time.
    pub(crate) fn each(&self, mut take: impl FnMut(&Record<'_>)) -> Result<(), Error> {
        let decode = |_, bytes: &[u8]| {
            let record: Record<'_> = postcard::from_bytes(bytes).map_err(io::Error::other)?;
            if record.minute().is_none_or(|minute| self.window.contains(minute)) {
                take(&record);
            }
            Ok(())
        };
        self.runs.each(decode).map_err(Error::Sorting)
    }
}

/// The least span that holds both.
pub(crate) fn extended(span: Option<Span>, minute: Option<Minute>) -> Option<Span> {
    let Some(minute) = minute else { return span };
    let span = span.unwrap_or(Span { oldest: minute, newest: minute });
    Some(Span { oldest: span.oldest.min(minute), newest: span.newest.max(minute) })
}
