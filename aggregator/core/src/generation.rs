//! The signals of one tick, and the step from each to the next.

use std::sync::Arc;

use whorl_schemas::Timestamp;
use whorl_schemas::span::Span;
use whorl_snapshot::internal::{Part, Rows, Signer, Stamp};
use whorl_snapshot::{Error, Snapshot};

use crate::{Activity, Window};

/// A puller that is further behind gets the whole file.
const MAX_CHANGES: usize = 60;

/// Signs the header of a snapshot's file.
pub type Sign = Arc<dyn Fn(&[u8]) -> [u8; 64] + Send + Sync>;

pub struct Generation {
    pub snapshot: Snapshot,
    pub activity: Activity,
    /// [`Window::is_anonymized`].
    pub is_anonymized: bool,
    /// Equal in two generations only if their signals are.
    pub revision: u64,
    /// The files that led to it, oldest first, as far back as they are a saving.
    changes: Vec<Part>,
    sign: Option<Sign>,
}

/// What a window has to say at a tick. Making a generation of it needs no lock on the window.
pub struct Step {
    pub(crate) rows: Vec<Rows>,
    stamp: Stamp,
    pub(crate) activity: Activity,
    is_anonymized: bool,
    revision: u64,
}

impl Step {
    /// Each step of a window must go into a generation, since the next has only what has changed after it.
    pub fn of(window: &mut Window, generation: u64, now: Timestamp) -> Self {
        window.advance(Span::at(now));
        let window_end = now.max(window.span().newest.start());
        let simulated = window.activity().is_simulated();
        let stamp = Stamp { generation, window_end, simulated };
        Self {
            rows: window.changes(),
            stamp,
            activity: window.activity().clone(),
            is_anonymized: window.is_anonymized(),
            revision: window.revision(),
        }
    }

    pub fn after(self, last: Option<&Generation>, sign: Option<Sign>) -> Result<Generation, Error> {
        let Self { rows, stamp, activity, is_anonymized, revision } = self;
        let part = signed(&sign, |signer| Rows::join(rows, stamp, last.map(|last| &last.snapshot), signer))?;
        let (snapshot, mut changes) = match last {
            Some(last) => (last.snapshot.with_changes(&part)?, [&last.changes[..], &[part]].concat()),
            None => (Snapshot::of_part(part)?, Vec::new()),
        };
        let bytes = |changes: &[Part]| changes.iter().map(|part| part.bytes().len()).sum::<usize>();
        while changes.len() > MAX_CHANGES || 2 * bytes(&changes) > snapshot.file_bytes() {
            changes.remove(0);
        }
        Ok(Generation { snapshot, activity, is_anonymized, revision, changes, sign })
    }
}

impl Generation {
    /// The files that lead from an earlier generation to this one, if they are at hand.
    pub fn changes_since(&self, generation: u64) -> Option<&[Part]> {
        self.changes.iter().position(|part| part.since() == Some(generation)).map(|first| &self.changes[first..])
    }

    /// Signed if the hub signs. It is made anew at each call.
    pub fn whole_file(&self) -> std::io::Result<Vec<u8>> {
        signed(&self.sign, |signer| self.snapshot.whole_file(signer))
    }
}

fn signed<T>(sign: &Option<Sign>, write: impl FnOnce(Signer<'_>) -> T) -> T {
    match sign {
        Some(sign) => write(Some(&**sign)),
        None => write(None),
    }
}
