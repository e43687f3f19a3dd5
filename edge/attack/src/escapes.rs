//! Undoes percent-encoding, HTML entities and backslash escapes, in place.

/// Stands for any character outside ASCII.
pub(crate) const FOREIGN: u8 = 0x80;

/// How many encodings may be nested.
const MAX_ROUNDS: usize = 4;

/// The named entities that can spell a payload. Browsers take the first four without their semicolon.
#[rustfmt::skip]
const ENTITIES: [(&[u8], u8); 24] = [
    (b"lt", b'<'), (b"gt", b'>'), (b"amp", b'&'), (b"quot", b'"'), (b"apos;", b'\''), (b"colon;", b':'),
    (b"lpar;", b'('), (b"rpar;", b')'), (b"sol;", b'/'), (b"bsol;", b'\\'), (b"tab;", b'\t'), (b"newline;", b'\n'),
    (b"nbsp;", b' '), (b"grave;", b'`'), (b"equals;", b'='), (b"semi;", b';'), (b"period;", b'.'), (b"comma;", b','),
    (b"num;", b'#'), (b"dollar;", b'$'), (b"percnt;", b'%'), (b"vert;", b'|'), (b"ast;", b'*'), (b"plus;", b'+'),
];

/// Gives the length of what is left.
pub(crate) fn decode(text: &mut [u8]) -> usize {
    let mut length = text.len();
    for _ in 0..MAX_ROUNDS {
        let before = length;
        length = decode_once(&mut text[..length]);
        // Every escape is longer than what it stands for.
        if length == before {
            break;
        }
    }
    length
}

fn decode_once(text: &mut [u8]) -> usize {
    let Some(first) = memchr::memchr3(b'%', b'&', b'\\', text) else { return text.len() };
    let mut read = first;
    let mut written = first;
    while let Some(&byte) = text.get(read) {
        let rest = &text[read + 1..];
        let escape = match byte {
            b'%' => percent(rest),
            b'&' => entity(rest),
            b'\\' => backslash(rest),
            _ => None,
        };
        let (byte, more) = escape.unwrap_or((byte, 0));
        text[written] = byte;
        read += 1 + more;
        written += 1;
    }
    written
}

/// The byte that is meant, and how many bytes spell it after the escape's first.
type Escape = Option<(u8, usize)>;

fn percent(rest: &[u8]) -> Escape {
    match rest {
        [b'u' | b'U', digits @ ..] => Some((hex(digits.get(..4)?)?, 5)),
        _ => Some((hex(rest.get(..2)?)?, 2)),
    }
}

fn entity(rest: &[u8]) -> Escape {
    let (byte, length) = match rest {
        [b'#', b'x' | b'X', digits @ ..] => number(digits, 16).map(|(byte, length)| (byte, length + 2))?,
        [b'#', digits @ ..] => number(digits, 10).map(|(byte, length)| (byte, length + 1))?,
        _ => {
            let starts_with = |name: &[u8]| rest.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name));
            ENTITIES.iter().find(|(name, _)| starts_with(name)).map(|(name, byte)| (*byte, name.len()))?
        }
    };
    Some((byte, length + usize::from(rest[length - 1] != b';' && rest.get(length) == Some(&b';'))))
}

fn backslash(rest: &[u8]) -> Escape {
    match rest {
        [b'x', digits @ ..] => Some((hex(digits.get(..2)?)?, 3)),
        [b'u', b'{', digits @ ..] => {
            let (byte, length) = number(digits, 16)?;
            (digits.get(length) == Some(&b'}')).then_some((byte, length + 3))
        }
        [b'u', digits @ ..] => Some((hex(digits.get(..4)?)?, 5)),
        [b'n' | b'r', ..] => Some((b'\n', 1)),
        [b't' | b'f', ..] => Some((b' ', 1)),
        [byte @ (b'"' | b'/' | b'\\'), ..] => Some((*byte, 1)),
        [b'0'..=b'1', b'0'..=b'7', b'0'..=b'7', ..] => number(&rest[..3], 8),
        _ => None,
    }
}

fn hex(digits: &[u8]) -> Option<u8> {
    number(digits, 16).filter(|(_, length)| *length == digits.len()).map(|(byte, _)| byte)
}

/// Takes any number of digits, since browsers allow any number of leading zeros.
fn number(text: &[u8], radix: u32) -> Escape {
    let digits = text.iter().map_while(|&byte| char::from(byte).to_digit(radix));
    let (code, length) =
        digits.fold((0, 0), |(code, length), it| ((code * radix + it).min(FOREIGN.into()), length + 1));
    (length > 0).then_some((code as u8, length))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_undone_and_the_rest_is_kept() {
        let cases: [(&str, &[u8]); 11] = [
            ("%3Ca%3e%u003c", b"<a><"),
            ("%2525253c", b"<"),
            ("%252525253c", b"%3c"),
            ("&lt;&LT&#60;&#x3C&#0000000060x&colon;;", b"<<<<<x:;"),
            ("%26%2360%3B&amp;lt;", b"<<"),
            (r#"\x3c\u003c\u{3c}\074\"\/\n"#, b"<<<<\"/\n"),
            ("%e9&#99999999999;\\u4e2d", b"\x80\x80\x80"),
            ("100% &#; &x %4 %zz", b"100% &#; &x %4 %zz"),
            (r"\u{3c \u12 \q \", br"\u{3c \u12 \q \"),
            ("%", b"%"),
            ("", b""),
        ];
        for (encoded, expected) in cases {
            let mut text = encoded.as_bytes().to_vec();
            let length = decode(&mut text);
            assert_eq!(&text[..length], expected, "{encoded}");
        }
    }
}
