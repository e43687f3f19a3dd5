//! Turns a value into a model's inputs.

use crate::field::Context;
use crate::grams::{self, WINDOW_BYTES};
use crate::normalise::{is_plain, normalise};
use crate::shape::Shape;
use crate::{MAX_BODY_BYTES, base64_text, escapes};

/// How many layers of base64 are undone. Each is at most three quarters of the one around it.
const MAX_BASE64_DEPTH: usize = 2;
/// A value with its edges, and then what each layer decodes to.
const SPACE_BYTES: usize = (1 + MAX_BASE64_DEPTH) * (MAX_BODY_BYTES + 2);

/// The space in which features are made. Training gets them from here too.
#[derive(Clone)]
pub struct Features {
    space: Box<[u8]>,
}

impl Default for Features {
    fn default() -> Self {
        Self { space: vec![0; SPACE_BYTES].into() }
    }
}

impl Features {
    /// Gives each window of the value's first [`MAX_BODY_BYTES`], and of the text that is in it as base64, as
    /// positions in the input. A value that cannot be an attack has no window.
    pub fn each_window(&mut self, shape: Shape, value: &[u8], context: Context, mut rate: impl FnMut(&[u16])) {
        let value = &value[..value.len().min(MAX_BODY_BYTES)];
        self.space[1..=value.len()].copy_from_slice(value);
        let depth = if shape == Shape::FiveKinds { MAX_BASE64_DEPTH } else { 0 };
        Windows { shape, context, rate: &mut rate }.of(&mut self.space, value.len(), depth);
    }
}

/// Whether a value surely has no window. This is much quicker than to look.
pub(crate) fn is_inert(shape: Shape, value: &[u8], context: Context) -> bool {
    is_harmless(shape, value, context) && (shape == Shape::ThreeKinds || !base64_text::may_be_in(value, context))
}

/// Whether a value cannot be an attack as it stands. A plain one can only name a file, which any path does.
fn is_harmless(shape: Shape, value: &[u8], context: Context) -> bool {
    let climbs = || value.iter().zip(&value[1..]).fold(false, |found, (&a, &b)| found | (a == b'.') & (b == b'.'));
    let names_a_file = || climbs() || context != Context::Path && value.contains(&b'/');
    value.is_empty() || is_plain(value) && (shape == Shape::ThreeKinds || !names_a_file())
}

struct Windows<'a, F> {
    shape: Shape,
    context: Context,
    rate: &'a mut F,
}

impl<F: FnMut(&[u16])> Windows<'_, F> {
    /// The value is the `length` bytes that follow the first of `space`.
    fn of(&mut self, space: &mut [u8], length: usize, depth: usize) {
        let (own, rest) = space.split_at_mut(length + 2);
        let is_harmless = is_harmless(self.shape, &own[1..=length], self.context);
        let length = escapes::decode(&mut own[1..=length]);
        if depth > 0 {
            for run in base64_text::runs(&own[1..=length], self.context) {
                if let Some(decoded) = base64_text::decode(run, &mut rest[1..]) {
                    self.of(rest, decoded, depth - 1);
                }
            }
        }
        if !is_harmless {
            self.of_text(normalise(own, length));
        }
    }

    fn of_text(&mut self, text: &[u8]) {
        let last = text.len().saturating_sub(WINDOW_BYTES);
        let mut space = [0; 4 * WINDOW_BYTES];
        for start in (0..last).step_by(WINDOW_BYTES / 2).chain([last]) {
            let window = &text[start..text.len().min(start + WINDOW_BYTES)];
            (self.rate)(match self.shape {
                Shape::ThreeKinds => grams::of_three_kinds(window, &mut space),
                Shape::FiveKinds => grams::of_five_kinds(window, self.context, text.len(), &mut space),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn windows(shape: Shape, value: &str, context: Context) -> usize {
        let mut count = 0;
        Features::default().each_window(shape, value.as_bytes(), context, |_| count += 1);
        assert!(count == 0 || !is_inert(shape, value.as_bytes(), context), "{value}");
        count
    }

    #[test]
    fn the_number_of_windows_is_linear() {
        for (bytes, expected) in [(1, 1), (62, 1), (63, 2), (94, 2), (95, 3), (3198, 99)] {
            assert_eq!(windows(Shape::FiveKinds, &"!".repeat(bytes), Context::Input), expected, "{bytes}");
        }
    }

    #[test]
    fn a_plain_value_is_rated_only_if_it_names_a_file_or_is_base64() {
        let cases = [
            ("file-1_2.html", Context::Input, 0),
            ("/plain/file.html", Context::Path, 0),
            ("/plain/file.html", Context::Input, 1),
            ("/plain/../file.html", Context::Path, 1),
            ("YSAnYicgYw", Context::Cookie, 1),
            ("/plain/YSAnYicgYyBkIGUgZg", Context::Path, 1),
        ];
        for (value, context, expected) in cases {
            assert_eq!(windows(Shape::FiveKinds, value, context), expected, "{value}");
            assert_eq!(windows(Shape::ThreeKinds, value, context), 0, "{value}");
        }
    }
}
