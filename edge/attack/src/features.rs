//! Turns a value into a model's inputs.

use std::hint::select_unpredictable;

use crate::MAX_BODY_BYTES;
use crate::normalise::{is_plain, normalise};
use crate::words::State;

/// The width of a model's input: the counts of the text's 3-grams, and then those of its signature's.
pub const INPUTS: usize = 2 * BUCKETS;

const BUCKETS: usize = 1 << 12;

/// A longer value is rated in windows that overlap by half, so that only a window's worth of padding counts.
const WINDOW_BYTES: usize = 64;

/// The space in which features are made. Training gets them from here too.
#[derive(Clone)]
pub struct Features {
    text: Box<[u8]>,
}

impl Default for Features {
    fn default() -> Self {
        Self { text: vec![0; MAX_BODY_BYTES + 2].into() }
    }
}

impl Features {
    /// Gives each window of the value's first [`MAX_BODY_BYTES`] as positions in the input, one for each 3-gram.
    /// A value of nothing but letters, digits and `_-./` has no window.
    pub fn each_window(&mut self, value: &[u8], mut rate: impl FnMut(&[u16])) {
        let value = &value[..value.len().min(MAX_BODY_BYTES)];
        if is_plain(value) {
            return;
        }
        let text = normalise(value, &mut self.text);
        let last = text.len().saturating_sub(WINDOW_BYTES);
        let mut grams = [0; 2 * WINDOW_BYTES];
        for start in (0..last).step_by(WINDOW_BYTES / 2).chain([last]) {
            let window = &text[start..text.len().min(start + WINDOW_BYTES)];
            let mut symbols = [0; WINDOW_BYTES + 1];
            let of_text = hash_grams(window, 0, &mut grams);
            let of_signature = hash_grams(signature(window, &mut symbols), BUCKETS as u16, &mut grams[of_text..]);
            rate(&grams[..of_text + of_signature]);
        }
    }
}

/// The text without its spaces, and with one symbol for each run of letters and digits.
fn signature<'a>(window: &[u8], symbols: &'a mut [u8; WINDOW_BYTES + 1]) -> &'a [u8] {
    let mut state = State::default();
    let mut length = 0;
    for &byte in window {
        let was_in_run = state.is_in_run();
        state = state.after(byte);
        // Each further byte of a run replaces the run's symbol.
        length -= usize::from(was_in_run & state.is_in_run());
        symbols[length] = select_unpredictable(state.is_in_run(), state.symbol(), byte);
        length += usize::from(byte != b' ');
    }
    &symbols[..length]
}

/// Gives how many there are.
fn hash_grams(text: &[u8], first_bucket: u16, grams: &mut [u16]) -> usize {
    let Some(thirds) = text.get(2..) else { return 0 };
    for (((gram, &first), &second), &third) in grams.iter_mut().zip(text).zip(&text[1..]).zip(thirds) {
        // Sixteen-bit products, so that the compiler does eight at a time on any x86-64 or ARM.
        let pair = u16::from_le_bytes([first, second]).wrapping_mul(0x9e37);
        let mixed = (pair ^ (pair >> 7)).wrapping_add(u16::from(third).wrapping_mul(0x6d2b)).wrapping_mul(0xb5a9);
        *gram = first_bucket + (mixed >> (u16::BITS - BUCKETS.ilog2()));
    }
    thirds.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words::symbol_of;

    fn windows(value: &str) -> Vec<Vec<u16>> {
        let mut windows = Vec::new();
        Features::default().each_window(value.as_bytes(), |grams| windows.push(grams.to_vec()));
        windows
    }

    #[test]
    fn the_signature_agrees_with_its_plain_twin() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["or", "select", "on", "load", "x", "0", " ", " ", "'", "=", "(", "\n"];
        for _ in 0..2000 {
            let text: String = (0..random.usize(..40)).map(|_| random.choice(pieces).unwrap()).collect();
            let text = &text.as_bytes()[..text.len().min(WINDOW_BYTES)];
            let runs = text.chunk_by(|a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric());
            let symbols = runs.map(|run| if run[0].is_ascii_alphanumeric() { symbol_of(run) } else { run[0] });
            let expected: Vec<_> = symbols.filter(|&symbol| symbol != b' ').collect();
            assert_eq!(signature(text, &mut [0; WINDOW_BYTES + 1]), expected);
        }
    }

    #[test]
    fn a_window_has_the_grams_of_its_text_and_of_its_signature() {
        // Between its edges the text has 9 bytes, and the signature 4 symbols.
        let [grams] = &windows("ab='cdef ")[..] else { panic!("not one window") };
        let of_text = grams.iter().filter(|&&gram| usize::from(gram) < BUCKETS).count();
        assert_eq!((of_text, grams.len() - of_text), (9, 4));
    }

    #[test]
    fn the_number_of_windows_is_linear() {
        for (bytes, expected) in [(1, 1), (62, 1), (63, 2), (94, 2), (95, 3), (3198, 99)] {
            assert_eq!(windows(&"!".repeat(bytes)).len(), expected, "{bytes}");
        }
        assert!(windows("/plain/file-1_2.html").is_empty());
    }
}
