//! Regular expressions and wildcards. Both match bytes, in linear time.

use std::error::Error;

use memchr::memmem::Finder;
use regex_automata::meta::Regex;
use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::util::syntax;

use super::cursor::Cursor;
use super::literal::{self, Text};
use crate::mistake::Mistake;

/// The memory that a file's regular expressions have taken so far.
#[derive(Default)]
pub(crate) struct RegexBudget {
    spent_bytes: usize,
}

impl RegexBudget {
    const MAX_PATTERN_BYTES: usize = 8 << 10;
    const MAX_COMPILED_BYTES: usize = 1 << 20;
    const MAX_TOTAL_BYTES: usize = 16 << 20;
    /// Even a small one takes time to compile, and a cache on each thread.
    const MIN_CHARGE_BYTES: usize = 16 << 10;

    pub(super) fn compile(&mut self, cursor: &mut Cursor<'_>) -> Result<Regex, Mistake> {
        let at = cursor.at();
        // As at Cloudflare, the backslashes in a quoted string are the regular expression's own.
        let (pattern, _) = literal::string(cursor)?;
        self.build(pattern, WhichCaptures::Implicit, at)
    }

    pub(super) fn build(&mut self, pattern: &str, captures: WhichCaptures, at: usize) -> Result<Regex, Mistake> {
        let too_big = |cause: String| Mistake::new(at, cause, "repeat less, or use `contains`, `wildcard` or `in`");
        if pattern.len() > Self::MAX_PATTERN_BYTES {
            let bytes = pattern.len();
            let max = Self::MAX_PATTERN_BYTES;
            return Err(too_big(format!("the regular expression has {bytes} bytes, and the limit is {max}")));
        }
        let config =
            Regex::config().utf8_empty(false).which_captures(captures).nfa_size_limit(Some(Self::MAX_COMPILED_BYTES));
        let syntax = syntax::Config::new().unicode(false).utf8(false).nest_limit(32);
        let regex = Regex::builder().configure(config).syntax(syntax).build(pattern).map_err(|error| {
            if let Some(max) = error.size_limit() {
                return too_big(format!("the regular expression compiles to more than the limit of {max} bytes"));
            }
            // The library draws the pattern first, and gives the cause on its last line.
            let message = error.source().unwrap_or(&error).to_string();
            let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
            let help = "the syntax is that of Rust's regex crate, with no look-around or backreferences";
            Mistake::new(at, format!("bad regular expression: {cause}"), help)
        })?;
        self.spent_bytes += regex.memory_usage().max(Self::MIN_CHARGE_BYTES);
        if self.spent_bytes > Self::MAX_TOTAL_BYTES {
            let max = Self::MAX_TOTAL_BYTES;
            return Err(too_big(format!("the file's regular expressions take more than the limit of {max} bytes")));
        }
        Ok(regex)
    }
}

/// Text with stars in it, which matches a whole value.
#[derive(Clone, Debug)]
pub(super) struct Wildcard {
    first: Vec<u8>,
    between: Vec<Finder<'static>>,
    /// None if there is no star.
    last: Option<Vec<u8>>,
}

impl Wildcard {
    /// The pieces around a pattern's stars.
    pub(super) fn split(Text { at, bytes }: Text) -> Result<Vec<Text>, Mistake> {
        let mut pieces = Vec::new();
        let mut piece = Vec::new();
        let mut rest = &bytes[..];
        let help = r#"one * matches anything; in r"…", \* is a star and \\ a backslash"#;
        loop {
            rest = match rest {
                [b'*', b'*', ..] => return Err(Mistake::new(at, "a wildcard has two stars in a row", help)),
                [b'\\', byte @ (b'*' | b'\\'), rest @ ..] => {
                    piece.push(*byte);
                    rest
                }
                [b'\\', ..] => return Err(Mistake::new(at, "a wildcard has an unknown escape", help)),
                [b'*', rest @ ..] => {
                    pieces.push(Text { at, bytes: std::mem::take(&mut piece) });
                    rest
                }
                [byte, rest @ ..] => {
                    piece.push(*byte);
                    rest
                }
                [] => break,
            };
        }
        pieces.push(Text { at, bytes: piece });
        Ok(pieces)
    }

    pub(super) fn new(pieces: Vec<Vec<u8>>) -> Self {
        let mut pieces = pieces.into_iter();
        let first = pieces.next().unwrap_or_default();
        let last = pieces.next_back();
        Self { first, between: pieces.map(|piece| Finder::new(&piece).into_owned()).collect(), last }
    }

    pub(super) fn matches(&self, text: &[u8]) -> bool {
        let Some(last) = &self.last else { return text == self.first };
        let middle = text.strip_prefix(&*self.first).and_then(|rest| rest.strip_suffix(&**last));
        // The earliest place for a piece leaves the most room for the others, so there is no going back.
        let find_each = |middle| {
            self.between
                .iter()
                .try_fold(middle, |rest: &[u8], piece| rest.get(piece.find(rest)? + piece.needle().len()..))
        };
        middle.and_then(find_each).is_some()
    }
}
