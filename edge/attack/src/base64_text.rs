//! Finds text that a value carries as base64. Most of what looks like base64 is a word or a random id, and is left alone.

use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use crate::field::Context;

/// For a run that starts the value.
const MIN_FIRST_RUN: usize = 8;
const MIN_LATER_RUN: usize = 16;
/// A run is given up if so many of its first characters are not text.
const SAMPLE: usize = 16;

const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
    .with_decode_allow_trailing_bits(true)
    .with_decode_padding_mode(DecodePaddingMode::Indifferent);
static WITH_PLUS: GeneralPurpose = GeneralPurpose::new(&STANDARD, LENIENT);
static WITH_MINUS: GeneralPurpose = GeneralPurpose::new(&URL_SAFE, LENIENT);

static IS_DIGIT: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_');
        byte += 1;
    }
    table
};

/// The runs of either alphabet that are long enough, without their padding. In a path, a slash parts two runs.
pub(crate) fn runs(text: &[u8], context: Context) -> impl Iterator<Item = &[u8]> {
    let has_segments = context == Context::Path;
    let runs = text.split(move |&byte| !IS_DIGIT[usize::from(byte)] | has_segments & (byte == b'/'));
    let least = |position| if position == 0 { MIN_FIRST_RUN } else { MIN_LATER_RUN };
    runs.enumerate().filter(move |(position, run)| run.len() >= least(*position)).map(|(_, run)| run)
}

/// Whether a value with no escapes has a run that starts as text.
pub(crate) fn may_be_in(value: &[u8], context: Context) -> bool {
    value.len() >= MIN_FIRST_RUN && runs(value, context).any(starts_as_text)
}

/// Gives the length of the text, if the run is text. `out` must be as long as the run.
pub(crate) fn decode(run: &[u8], out: &mut [u8]) -> Option<usize> {
    starts_as_text(run).then(|| as_text(run, out))?
}

fn starts_as_text(run: &[u8]) -> bool {
    as_text(&run[..run.len().min(SAMPLE)], &mut [0; SAMPLE]).is_some()
}

/// One byte in twelve may be something else, or a single one would hide a payload.
fn as_text(run: &[u8], out: &mut [u8]) -> Option<usize> {
    // A lone last character holds no whole byte, and lenient decoders drop it.
    let run = &run[..run.len() - usize::from(run.len() % 4 == 1)];
    let engine = if memchr::memchr2(b'-', b'_', run).is_some() { &WITH_MINUS } else { &WITH_PLUS };
    let length = engine.decode_slice(run, out).ok()?;
    let odd = out[..length].iter().filter(|byte| !matches!(byte, b' '..=b'~' | b'\t' | b'\n' | b'\r')).count();
    (odd <= length / 12).then_some(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_found_and_the_rest_is_left() {
        let cases: [(&str, &[&[u8]]); 7] = [
            ("PGI+Pz8/PC9iPg==", &[b"<b>???</b>"]),
            ("PGI-Pz8_PC9iPg", &[b"<b>???</b>"]),
            ("data:text/html;base64,b25lIHR3byB0aHJlZQ==", &[b"one two three"]),
            ("b25lIHR3.b25lIHR3byB0aHJlZQ.b25lIHR3", &[b"one tw", b"one two three"]),
            ("/29uZSB0d28gdGhyZWU", &[b"\xffone two three"]),
            ("internationalisation 0123456789abcdef0123", &[]),
            ("iVBORw0KGgoAAAANSUhEUgAA", &[]),
        ];
        for (value, expected) in cases {
            let mut out = [0; 64];
            let decoded = |run| decode(run, &mut out).map(|length| out[..length].to_vec());
            assert_eq!(runs(value.as_bytes(), Context::Input).filter_map(decoded).collect::<Vec<_>>(), expected);
        }
    }
}
