//! How far a model may go, given how much is known of a client. Being rare is never enough for a low score, and being
//! unknown is never enough for a high one.

use whorl_schemas::Request;
use whorl_snapshot::internal::SourceStats;

use crate::features::Known;
use crate::model::{HUMAN, LOWEST, Model};

const ENOUGH_FROM_ADDRESS: u32 = 100;
/// If nearly all are POSTs with no `Referer`. A page's own calls have one.
const ENOUGH_IF_POSTS: u32 = 20;
const ENOUGH_FROM_FINGERPRINT: u64 = 1000;
/// The score that says nothing.
const NEUTRAL: u8 = 50;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Seen {
    has_history: bool,
    has_busy_address: bool,
    has_stray_posts: bool,
    /// One that no browser has.
    has_busy_fingerprint: bool,
}

impl Seen {
    pub(crate) fn of(request: &Request<'_>, known: &Known, is_fingerprint_shared: bool) -> Self {
        let has_pass = request.solved_challenge || request.pass.is_some();
        // Many share an address, and a passed challenge says more of this client than the others' requests do.
        let address = known.address.filter(|_| !has_pass);
        let seldom_refers = known.address_habits.referer_ratio.is_some_and(|ratio| ratio < 0.5);
        let posts_much = |it: SourceStats| it.reqs >= ENOUGH_IF_POSTS && it.post_ratio >= Some(0.8);
        let has_busy_fingerprint =
            !is_fingerprint_shared && known.signals.is_some_and(|it| it.reqs_1h >= ENOUGH_FROM_FINGERPRINT);
        Self {
            has_history: has_pass || known.address.or(known.network).is_some(),
            has_busy_address: address.is_some_and(|it| it.reqs >= ENOUGH_FROM_ADDRESS),
            has_stray_posts: seldom_refers && address.is_some_and(posts_much),
            has_busy_fingerprint,
        }
    }

    pub(crate) fn is_nothing(self) -> bool {
        !self.has_history
    }

    /// The score that follows from what `model` rates the client.
    pub(crate) fn limit(self, own: u8, model: &Model) -> u8 {
        let by_fingerprint = self.has_busy_fingerprint && model.reads_signals;
        // A model of the first features alone keeps the scale that its owner's rules were written for.
        if !model.reads_later_features {
            return if self.has_busy_address || by_fingerprint { own } else { own.max(HUMAN) };
        }
        let own = if self.is_nothing() { own.min(NEUTRAL) } else { own };
        if self.has_busy_address || self.has_stray_posts || by_fingerprint || own >= NEUTRAL {
            return own;
        }
        // Suspects keep their order.
        HUMAN + (u16::from(own - LOWEST) * u16::from(NEUTRAL - HUMAN) / u16::from(NEUTRAL - LOWEST)) as u8
    }
}
