//! When a certificate is renewed: when its authority says (RFC 9773), or else after two thirds of its life.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use whorl_schemas::Timestamp;

use super::{Certificate, after};

const MIN_ASKING_PAUSE: Duration = Duration::from_secs(60);
const MAX_ASKING_PAUSE: Duration = Duration::from_secs(86_400);
const UNANSWERED_PAUSE: Duration = Duration::from_secs(3600);
/// How long the edge that ordered a certificate has to renew it, before another of its fleet does.
const MAX_PRECEDENCE: Duration = Duration::from_secs(3600);

/// About one certificate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Renewal {
    /// Whether another edge ordered it. Only that edge's account can name it as the one that an order replaces.
    pub(super) is_adopted: bool,
    pub(super) ask_at: Timestamp,
    advised: Option<Timestamp>,
}

/// What an authority answered when it was asked about a certificate.
pub(super) struct Advice {
    pub(super) window: Option<Range<Timestamp>>,
    pub(super) retry_after: Option<Duration>,
}

impl Renewal {
    pub(super) fn new(is_adopted: bool) -> Self {
        Self { is_adopted, ..Self::default() }
    }

    /// `is_alone` if the fleet cannot be reached, and so may have renewed it long ago.
    pub(super) fn due_at(&self, certificate: &Certificate, is_alone: bool) -> Timestamp {
        let due = self.advised.unwrap_or_else(|| certificate.not_after.minus(certificate.lifetime() / 3));
        let left = certificate.not_after.since(due);
        match (self.is_adopted, is_alone) {
            (false, _) => due,
            (true, false) => after(due, MAX_PRECEDENCE.min(left / 4)),
            (true, true) => after(due, left / 2),
        }
    }

    /// With no window, or one that ends before it starts, earlier advice still holds.
    pub(super) fn take(&mut self, advice: Advice, certificate: &Certificate, now: Timestamp) {
        let pause = advice.retry_after.unwrap_or(UNANSWERED_PAUSE);
        self.ask_at = after(now, pause.clamp(MIN_ASKING_PAUSE, MAX_ASKING_PAUSE));
        let Some(window) = advice.window.filter(|window| !window.is_empty()) else { return };
        // Whatever the advice, there must be time left for failures.
        let latest = certificate.not_after.minus(certificate.lifetime() / 6);
        let start = window.start.min(latest);
        // The certificate's hash stands in for chance, so all edges and all answers agree on the moment.
        let [high, low, ..] = *blake3::hash(&certificate.key.cert[0]).as_bytes();
        let share = f64::from(u16::from_be_bytes([high, low])) / 65_536.0;
        self.advised = Some(after(start, window.end.min(latest).since(start).mul_f64(share)));
    }
}
