//! A window as messages that merge back into an equal one, written a part at a time while the window goes on.
//!
//! Keys are written by stripe. Slices merge in any order, so a stripe that has been written is kept up to date by adding
//! the slices that have come for it since.

use crate::dimension::Key;
use crate::message::{ADDRESSES, Contents, FINGERPRINTS, NETWORKS, PAIRINGS, Writer};
use crate::slice::Slice;
use crate::{Activity, KeyId, Window};

pub struct Dump {
    key: KeyId,
    /// How many stripes.
    written: usize,
}

impl Dump {
    pub fn new(key: KeyId) -> Self {
        Self { key, written: 0 }
    }

    /// Writes one more stripe, and says whether all have been written.
    pub fn step(&mut self, window: &Window, emit: impl FnMut(Vec<u8>)) -> bool {
        if let Some(stripe) = window.keys.stripes.get(self.written) {
            let mut writer = Writer::new(self.key, emit);
            stripe.dump(&mut writer);
            writer.finish(&Activity::default());
            self.written += 1;
        }
        self.written == window.stripes()
    }

    /// To be called with each message that the window has merged since the first step.
    pub fn follow(&self, window: &Window, message: &[u8], emit: impl FnMut(Vec<u8>)) {
        let written = window.keys.router.cut_to(self.written);
        let Ok(Contents { by_stripe, .. }) = Contents::read(message, self.key, &written) else { return };
        let mut writer = Writer::new(self.key, emit);
        by_stripe.iter().for_each(|slices| copy(FINGERPRINTS, &slices.by_ja4, &mut writer));
        by_stripe.iter().for_each(|slices| copy(PAIRINGS, &slices.pairings, &mut writer));
        by_stripe.iter().for_each(|slices| copy(ADDRESSES, &slices.addresses, &mut writer));
        by_stripe.iter().for_each(|slices| copy(NETWORKS, &slices.networks, &mut writer));
        writer.finish(&Activity::default());
    }

    /// Writes all that is left.
    pub fn finish(self, window: &Window, emit: impl FnMut(Vec<u8>)) {
        let mut writer = Writer::new(self.key, emit);
        window.keys.stripes[self.written..].iter().for_each(|stripe| stripe.dump(&mut writer));
        window.dump_rest(writer);
    }
}

fn copy(tag: u8, slices: &[(impl Key, Slice<'_>)], writer: &mut Writer<impl FnMut(Vec<u8>)>) {
    slices.iter().for_each(|(key, slice)| writer.slice(tag, *key, slice.kind, slice.words()));
}
