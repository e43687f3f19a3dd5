//! Brings the many spellings of a value to one.

use crate::escapes::FOREIGN;

/// Stands before and after a value. No byte of the value itself is folded to it.
pub(crate) const EDGE: u8 = 2;

/// What each byte becomes: 0 to be dropped.
static FOLDED: [u8; 256] = {
    let mut table = [0; 256];
    let mut index = 0;
    while index < 256 {
        table[index] = match index as u8 {
            0 => 0,
            b'\n' | b'\r' => b'\n',
            // Whether a plus is a space depends on who decodes it, so it always is.
            1..=b' ' | b'+' | 0x7f => b' ',
            b'0'..=b'9' => b'0',
            0x80.. => FOREIGN,
            byte => byte.to_ascii_lowercase(),
        };
        index += 1;
    }
    table
};

/// Whether a value has only letters, digits and `_-./`. Such a value cannot break out of any syntax.
pub(crate) fn is_plain(value: &[u8]) -> bool {
    // Without an early exit, this is vectorised.
    value.iter().fold(true, |plain, byte| plain & matches!(byte, b'-'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'_'))
}

/// Folds the `length` bytes that follow the first of `space`, and puts them between edges.
pub(crate) fn normalise(space: &mut [u8], length: usize) -> &[u8] {
    let text = &mut space[1..=length];
    blank_empty_comments(text);
    let length = fold(text);
    space[0] = EDGE;
    space[length + 1] = EDGE;
    &space[..length + 2]
}

/// A comment with something in it stays, since that may be the payload.
fn blank_empty_comments(text: &mut [u8]) {
    let mut from = 0;
    while let Some(star) = memchr::memchr(b'*', &text[from..]).map(|found| from + found) {
        if let Some(comment @ [b'/', b'*', b'*', b'/']) = text.get_mut(star.saturating_sub(1)..star + 3) {
            comment.fill(b' ');
        }
        from = star + 1;
    }
}

/// A run of spaces, of line breaks or of foreign bytes becomes one, and so do spaces after a line break.
fn fold(text: &mut [u8]) -> usize {
    let mut written = 0;
    let mut last = EDGE;
    for read in 0..text.len() {
        let byte = FOLDED[usize::from(text[read])];
        let repeats = (byte == last) & matches!(byte, b' ' | b'\n' | FOREIGN) | (byte == b' ') & (last == b'\n');
        let is_kept = (byte != 0) & !repeats;
        text[written] = byte;
        written += usize::from(is_kept);
        last = std::hint::select_unpredictable(is_kept, byte, last);
    }
    written
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_come_to_one() {
        let cases: [(&str, &[u8]); 6] = [
            ("UnIoN%20%09+SELECT/**//**/17", b"union select 00"),
            ("a \r\n \n\tb", b"a \nb"),
            ("<scr%00ipt>", b"<script>"),
            ("caf\u{e9} \u{4e2d}\u{6587}", b"caf\x80 \x80"),
            ("*/* /*x*/ \x02", b"*/* /*x*/ "),
            ("", b""),
        ];
        for (value, expected) in cases {
            let mut space = format!(" {value} ").into_bytes();
            let length = crate::escapes::decode(&mut space[1..=value.len()]);
            assert_eq!(normalise(&mut space, length), [&[EDGE], expected, &[EDGE]].concat(), "{value}");
        }
    }

    #[test]
    fn only_letters_digits_and_four_signs_are_plain() {
        for byte in 0..=u8::MAX {
            assert_eq!(is_plain(&[b'a', byte]), byte.is_ascii_alphanumeric() || b"_-./".contains(&byte));
        }
    }
}
