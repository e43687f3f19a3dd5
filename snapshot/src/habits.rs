//! How an address or a network browses. These rows stand beside those of [`crate::context`], whose layout is released.

use crate::context::{SOURCE_KEY_BYTES, Source};

pub(crate) const HABITS_BYTES: usize = SOURCE_KEY_BYTES + 6 * 2;
/// What each value is multiplied by, in the order of the fields.
const UNITS: [f32; 6] = [60_000.0, 60_000.0, 60_000.0, 1.0, 1.0, 1000.0];

/// `None` is unknown. A row in which all is unknown removes its key.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Habits {
    /// The share of its requests that were for styles, scripts, images, fonts and media.
    pub asset_ratio: Option<f32>,
    /// The share that had a `Referer`.
    pub referer_ratio: Option<f32>,
    /// The share whose `Referer` was of the same site.
    pub same_site_ratio: Option<f32>,
    /// How many of a minute's 60 seconds it has used. A job that runs every minute uses one.
    pub seconds: Option<f32>,
    /// The minutes in which it made requests.
    pub minutes: Option<f32>,
    /// The standard deviation of those minutes' requests, divided by their mean.
    pub unevenness: Option<f32>,
}

impl Habits {
    pub(crate) fn encode(&self, source: Source) -> [u8; HABITS_BYTES] {
        let Self { asset_ratio, referer_ratio, same_site_ratio, seconds, minutes, unevenness } = *self;
        let values = [asset_ratio, referer_ratio, same_site_ratio, seconds, minutes, unevenness];
        let mut row = [0; HABITS_BYTES];
        row[..SOURCE_KEY_BYTES].copy_from_slice(&source.0.to_le_bytes());
        for ((bytes, value), unit) in row[SOURCE_KEY_BYTES..].as_chunks_mut().0.iter_mut().zip(values).zip(UNITS) {
            *bytes = value.map_or(0, |value| ((value * unit).round() + 1.0) as u16).to_le_bytes();
        }
        row
    }

    pub(crate) fn decode(row: &[u8; HABITS_BYTES]) -> Self {
        let stored = row[SOURCE_KEY_BYTES..].as_chunks().0;
        let value = |at: usize| Some(f32::from(u16::from_le_bytes(stored[at]).checked_sub(1)?) / UNITS[at]);
        let [asset_ratio, referer_ratio, same_site_ratio, seconds, minutes, unevenness] = std::array::from_fn(value);
        Self { asset_ratio, referer_ratio, same_site_ratio, seconds, minutes, unevenness }
    }
}
