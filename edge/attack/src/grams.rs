//! Turns one window of normalised text into positions in a model's input.

use std::hint::select_unpredictable;

use crate::field::Context;
use crate::words::{self, State, Trie};

/// A longer value is rated in windows that overlap by half, so that only a window's worth of padding counts.
pub(crate) const WINDOW_BYTES: usize = 64;

const NARROW: u16 = 1 << 12;
const WIDE: u16 = 1 << 13;
/// The text's 3-grams, and then the signature's.
pub(crate) const INPUTS_OF_THREE_KINDS: usize = 2 * NARROW as usize;
/// The text's 3-grams, the signature's 2-, 3- and 4-grams, the context, and the class of the value's length.
pub(crate) const INPUTS_OF_FIVE_KINDS: usize = FIRST_LENGTH as usize + 8;
const FIRST_CONTEXT: u16 = 2 * WIDE;
const FIRST_LENGTH: u16 = FIRST_CONTEXT + 8;
/// Where each class of lengths after the first starts. Past the last, more padding changes nothing.
const LENGTHS: [usize; 3] = [16, WINDOW_BYTES, 4 * WINDOW_BYTES];

pub(crate) type Grams = [u16; 4 * WINDOW_BYTES];

pub(crate) fn of_three_kinds<'a>(window: &[u8], grams: &'a mut Grams) -> &'a [u16] {
    let mut symbols = [0; WINDOW_BYTES + 1];
    let signature = signature(&words::OF_THREE_KINDS, window, &mut symbols);
    let mut count = hash::<3, NARROW>(window, 0, grams);
    count += hash::<3, NARROW>(signature, NARROW, &mut grams[count..]);
    &grams[..count]
}

/// `length` is that of the whole text.
pub(crate) fn of_five_kinds<'a>(window: &[u8], context: Context, length: usize, grams: &'a mut Grams) -> &'a [u16] {
    let mut symbols = [0; WINDOW_BYTES + 1];
    let signature = signature(&words::OF_FIVE_KINDS, window, &mut symbols);
    let mut count = hash::<3, WIDE>(window, 0, grams);
    count += hash::<2, WIDE>(signature, WIDE, &mut grams[count..]);
    count += hash::<3, WIDE>(signature, WIDE, &mut grams[count..]);
    count += hash::<4, WIDE>(signature, WIDE, &mut grams[count..]);
    grams[count] = FIRST_CONTEXT + context as u16;
    grams[count + 1] = FIRST_LENGTH + LENGTHS.iter().filter(|&&least| length >= least).count() as u16;
    &grams[..count + 2]
}

/// The text without its spaces, and with one symbol for each run of letters and digits.
fn signature<'a, const STATES: usize>(
    words: &Trie<STATES>,
    window: &[u8],
    symbols: &'a mut [u8; WINDOW_BYTES + 1],
) -> &'a [u8] {
    let mut state = State::default();
    let mut length = 0;
    for &byte in window {
        let was_in_run = state.is_in_run();
        state = words.after(state, byte);
        // Each further byte of a run replaces the run's symbol.
        length -= usize::from(was_in_run & state.is_in_run());
        symbols[length] = select_unpredictable(state.is_in_run(), words.symbol(state), byte);
        length += usize::from(byte != b' ');
    }
    &symbols[..length]
}

/// Hashes each `N` bytes in a row, for `N` from 2 to 4. Gives how many there are.
fn hash<const N: usize, const BUCKETS: u16>(text: &[u8], first_bucket: u16, grams: &mut [u16]) -> usize {
    let Some(lasts) = text.get(N - 1..) else { return 0 };
    let starts = text.iter().zip(&text[1..]);
    let ends = text[N - 2..].iter().zip(lasts);
    for (gram, ((&first, &second), (&last_but_one, &last))) in grams.iter_mut().zip(starts.zip(ends)) {
        let rest = match N {
            2 => u16::MAX,
            3 => last.into(),
            _ => u16::from_le_bytes([last_but_one, last]),
        };
        // Sixteen-bit products, so that the compiler does eight at a time on any x86-64 or ARM.
        let pair = u16::from_le_bytes([first, second]).wrapping_mul(0x9e37);
        let mixed = (pair ^ (pair >> 7)).wrapping_add(rest.wrapping_mul(0x6d2b)).wrapping_mul(0xb5a9);
        *gram = first_bucket + (mixed >> (u16::BITS - BUCKETS.ilog2()));
    }
    lasts.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vocabulary;
    use crate::words::symbol_of;

    #[test]
    fn the_signature_agrees_with_its_plain_twin() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["or", "select", "on", "load", "x", "0", " ", " ", "'", "=", "(", "\n", "www"];
        let symbol_of = |run| symbol_of(&vocabulary::OF_FIVE_KINDS, run);
        let texts: Vec<String> =
            (0..2000).map(|_| (0..random.usize(..40)).map(|_| random.choice(pieces).unwrap()).collect()).collect();
        for text in &texts {
            let text = &text.as_bytes()[..text.len().min(WINDOW_BYTES)];
            let runs = text.chunk_by(|a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric());
            let symbols = runs.map(|run| if run[0].is_ascii_alphanumeric() { symbol_of(run) } else { run[0] });
            let expected: Vec<_> = symbols.filter(|&symbol| symbol != b' ').collect();
            assert_eq!(signature(&words::OF_FIVE_KINDS, text, &mut [0; WINDOW_BYTES + 1]), expected);
        }
    }

    #[test]
    fn a_window_has_the_grams_of_its_text_and_of_its_signature_and_its_context() {
        let mut space = [0; 4 * WINDOW_BYTES];
        // The text has 9 bytes, and the signature 4 symbols.
        let grams = of_five_kinds(b"ab='cdef ", Context::Cookie, 100, &mut space);
        let count_in = |range: std::ops::Range<u16>| grams.iter().filter(|gram| range.contains(gram)).count();
        assert_eq!([0..WIDE, WIDE..FIRST_CONTEXT].map(count_in), [7, 3 + 2 + 1]);
        assert_eq!(grams[13..], [FIRST_CONTEXT + 2, FIRST_LENGTH + 2]);
    }
}
