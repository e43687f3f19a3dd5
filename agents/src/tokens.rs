//! Splits an agent into products and comments (RFC 9110, section 10.1.5), tolerating what real clients send.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    /// The name in `name/version`, or a bare word.
    Product(&'a [u8]),
    /// The text between parentheses or square brackets. One that is never closed runs to the end.
    Comment(&'a [u8]),
}

#[derive(Clone, Debug)]
pub(crate) struct Tokens<'a> {
    rest: &'a [u8],
}

impl<'a> Tokens<'a> {
    pub(crate) fn new(ua: &'a [u8]) -> Self {
        Self { rest: ua }
    }

    fn product(&mut self) -> Token<'a> {
        let name = self.take_until(|byte| byte == b'/' || ends_product(byte));
        self.take_until(ends_product);
        Token::Product(name)
    }

    fn comment(&mut self, open: u8, close: u8) -> Token<'a> {
        let mut depth = 0_usize;
        let text = self.take_until(|byte| {
            depth += usize::from(byte == open);
            depth -= usize::from(byte == close);
            depth == 0
        });
        self.rest = self.rest.get(1..).unwrap_or_default();
        Token::Comment(&text[1..])
    }

    fn take_until(&mut self, mut stop: impl FnMut(u8) -> bool) -> &'a [u8] {
        let len = self.rest.iter().position(|&byte| stop(byte)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest;
        taken
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        self.take_until(|byte| !is_separator(byte));
        Some(match self.rest.first()? {
            b'(' => self.comment(b'(', b')'),
            b'[' => self.comment(b'[', b']'),
            _ => self.product(),
        })
    }
}

/// The `;`-separated parts of a comment, trimmed.
pub(crate) fn fields(comment: &[u8]) -> impl Iterator<Item = &[u8]> {
    comment.split(|&byte| byte == b';').map(|field| field.strip_prefix(b"+").unwrap_or(field).trim_ascii())
}

/// Whether `text` holds `word`, which must not be empty, in any letter case.
pub(crate) fn mentions(text: &[u8], word: &str) -> bool {
    let word = word.as_bytes();
    let first = word[0].to_ascii_lowercase();
    text.windows(word.len()).any(|window| window[0].to_ascii_lowercase() == first && window.eq_ignore_ascii_case(word))
}

/// `+` is how IIS writes a space in its logs.
fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b'+' | b'\t' | b';' | b',' | b')' | b']')
}

fn ends_product(byte: u8) -> bool {
    is_separator(byte) || matches!(byte, b'(' | b'[')
}

#[cfg(test)]
mod tests {
    use super::Token::{Comment, Product};
    use super::*;

    #[test]
    fn splits_products_from_comments() {
        let cases: &[(&str, &[Token])] = &[
            ("", &[]),
            ("A/1 (b; c) D", &[Product(b"A"), Comment(b"b; c"), Product(b"D")]),
            ("A/1(b)C/2/3", &[Product(b"A"), Comment(b"b"), Product(b"C")]),
            ("(moto g (5)) A", &[Comment(b"moto g (5)"), Product(b"A")]),
            ("[a/1;b/2] ()", &[Comment(b"a/1;b/2"), Comment(b"")]),
            ("A (cut (short", &[Product(b"A"), Comment(b"cut (short")]),
            (")) A;; /1 (", &[Product(b"A"), Product(b""), Comment(b"")]),
        ];
        for &(ua, expected) in cases {
            assert_eq!(Tokens::new(ua.as_bytes()).collect::<Vec<_>>(), expected, "{ua}");
        }
    }
}
