use std::time::Duration;

use whorl_schemas::{Level, Request, Timestamp};

/// What a `challenge` rule asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Challenge {
    /// The lowest level of pass that will do.
    pub level: Level,
    /// How old that pass may be.
    pub lifetime: Duration,
}

impl Default for Challenge {
    fn default() -> Self {
        Self { level: Level::Proof, lifetime: Duration::from_secs(3600) }
    }
}

impl Challenge {
    pub(crate) fn is_met_by(self, request: &Request<'_>, now: Timestamp) -> bool {
        match request.pass {
            Some(pass) => pass.level >= self.level && now.since(pass.issued) < self.lifetime,
            // A proxy with a challenge of its own says no more than this.
            None => request.solved_challenge,
        }
    }
}
