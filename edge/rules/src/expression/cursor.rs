use super::Lists;
use crate::mistake::{CURLY_QUOTES, Mistake};

/// A place in an expression, always past any white space.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    pub(super) lists: Option<&'a Lists>,
}

impl<'a> Cursor<'a> {
    const MAX_DEPTH: usize = 32;

    pub(super) fn new(text: &'a str) -> Self {
        let mut cursor = Self { text: text.trim_end(), at: 0, depth: 0, lists: None };
        cursor.advance(0);
        cursor
    }

    pub(super) fn at(&self) -> usize {
        self.at
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub(super) fn advance(&mut self, bytes: usize) {
        self.at = self.text.len() - self.rest()[bytes..].trim_start().len();
    }

    /// The name that comes next, which may be empty.
    pub(super) fn word(&self) -> &'a str {
        self.run_of(is_in_word)
    }

    /// The number, address or range that comes next, which may be empty.
    pub(super) fn bare_value(&self) -> &'a str {
        self.run_of(|char| is_in_word(char) || matches!(char, ':' | '/' | '-'))
    }

    /// Passes a sign or a whole word, if that comes next.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        let Some(after) = self.rest().strip_prefix(token) else { return false };
        let is_whole = !(token.ends_with(is_in_word) && after.starts_with(is_in_word));
        if is_whole {
            self.advance(token.len());
        }
        is_whole
    }

    pub(super) fn flag(&mut self) -> Option<bool> {
        [("true", true), ("false", false)].into_iter().find(|(word, _)| self.eat(word)).map(|(_, flag)| flag)
    }

    pub(super) fn expect(&mut self, token: &str, help: &str) -> Result<(), Mistake> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"), help)) }
    }

    pub(super) fn end(&self, expected: &str, help: &str) -> Result<(), Mistake> {
        if self.rest().is_empty() { Ok(()) } else { Err(self.expected(expected, help)) }
    }

    pub(super) fn expected(&self, what: &str, help: &str) -> Mistake {
        let found = match self.rest().chars().next() {
            None => "the end".into(),
            Some(char) if CURLY_QUOTES.contains(&char) => return Mistake::curly_quote(self.at),
            Some('$') => return Mistake::new(self.at, "a list can stand only after `in`", "write ip.src in $office"),
            Some(char) if !char.is_ascii_graphic() => format!("the character U+{:04X}", u32::from(char)),
            Some(char) if self.bare_value().is_empty() => format!("`{char}`"),
            Some(_) => format!("`{}`", self.bare_value()),
        };
        Mistake::new(self.at, format!("expected {what}, found {found}"), help)
    }

    /// All recursion goes through here, so that no expression can overflow the stack.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T, Mistake>) -> Result<T, Mistake> {
        if self.depth == Self::MAX_DEPTH {
            let cause = format!("this is nested more than {} deep", Self::MAX_DEPTH);
            return Err(Mistake::new(self.at, cause, "a chain of `and` or of `or` needs no parentheses"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn run_of(&self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.rest().split(|char| !belongs(char)).next().unwrap_or_default()
    }
}

fn is_in_word(char: char) -> bool {
    char.is_ascii_alphanumeric() || matches!(char, '_' | '.')
}
