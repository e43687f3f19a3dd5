//! A part of what the events of one key add up to, as it lies in a message. Slices merge in any order.

use whorl_schemas::span::Minute;
use whorl_schemas::wire::WireError;

use crate::sighting::{Count, Sighting, minute_of};

/// After the key, two bytes hold a slice's kind over its number of words.
const LENGTH_BITS: u32 = 13;
/// A whole number of sightings.
const MAX_WORDS: usize = (1 << LENGTH_BITS) - 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Sightings,
    Counts,
    /// Of one of the three values.
    Marks(u8),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Slice<'a> {
    pub(crate) kind: Kind,
    words: &'a [[u8; 8]],
}

impl<'a> Slice<'a> {
    /// Takes one from the front of `bytes`.
    #[inline]
    pub(crate) fn read(bytes: &mut &'a [u8]) -> Result<Self, WireError> {
        let (head, rest) = bytes.split_first_chunk().ok_or(WireError::Damaged)?;
        let head = usize::from(u16::from_le_bytes(*head));
        let length = head % (1 << LENGTH_BITS);
        let kind = match head >> LENGTH_BITS {
            0 if length.is_multiple_of(3) => Kind::Sightings,
            1 => Kind::Counts,
            kind @ 2..=4 => Kind::Marks(kind as u8 - 2),
            _ => return Err(WireError::Damaged),
        };
        let (words, rest) = rest.split_at_checked(8 * length).filter(|_| length > 0).ok_or(WireError::Damaged)?;
        *bytes = rest;
        Ok(Self { kind, words: words.as_chunks().0 })
    }

    /// In pieces that [`Self::write`] takes.
    #[inline]
    pub(crate) fn pieces(words: &[u64]) -> impl Iterator<Item = &[u64]> {
        words.chunks(MAX_WORDS)
    }

    #[inline]
    pub(crate) fn write(kind: Kind, words: impl ExactSizeIterator<Item = u64>, bytes: &mut Vec<u8>) {
        let kind = match kind {
            Kind::Sightings => 0,
            Kind::Counts => 1,
            Kind::Marks(index) => 2 + u16::from(index),
        };
        bytes.extend_from_slice(&(kind << LENGTH_BITS | words.len() as u16).to_le_bytes());
        bytes.extend(words.flat_map(u64::to_le_bytes));
    }

    #[inline]
    pub(crate) fn words(self) -> impl ExactSizeIterator<Item = u64> {
        self.words.iter().map(|word| u64::from_le_bytes(*word))
    }

    /// Only for that kind.
    #[inline]
    pub(crate) fn sightings(self) -> impl Iterator<Item = Sighting> {
        self.words.as_chunks().0.iter().map(|words| Sighting(words.map(u64::from_le_bytes)))
    }

    #[inline]
    pub(crate) fn counts(self, mut each: impl FnMut(Count)) {
        match self.kind {
            Kind::Sightings => self.sightings().for_each(|sighting| each(sighting.count())),
            Kind::Counts => self.words().map(Count::of_word).for_each(each),
            Kind::Marks(_) => {}
        }
    }

    /// Cuts it wherever the class of its minutes changes.
    #[inline]
    pub(crate) fn runs<C: PartialEq>(mut self, class: impl Fn(Minute) -> C) -> impl Iterator<Item = (C, Self)> {
        let step = if self.kind == Kind::Sightings { 3 } else { 1 };
        std::iter::from_fn(move || {
            let mut classes = self.words.iter().step_by(step).map(|word| class(minute_of(u64::from_le_bytes(*word))));
            let first = classes.next()?;
            let length = step * (1 + classes.take_while(|next| *next == first).count());
            Some((first, Self { words: self.words.split_off(..length)?, ..self }))
        })
    }
}
