//! `regex_replace` and `wildcard_replace`.

use regex_automata::Input;
use regex_automata::meta::Regex;
use regex_automata::nfa::thompson::WhichCaptures;

use crate::expression::GAP;
use crate::expression::literal::Text;
use crate::expression::pattern::{RegexBudget, Wildcard};
use crate::expression::value::Bytes;
use crate::mistake::Mistake;

/// `${0}`, which is the whole match, to `${9}`.
const GROUPS: usize = 10;

/// Replaces the first match.
#[derive(Debug)]
pub(super) struct Replacement {
    regex: Regex,
    template: Vec<Piece>,
}

#[derive(Debug)]
enum Piece {
    Byte(u8),
    Group(usize),
}

impl Replacement {
    pub(super) fn of_regex(pattern: Text, template: Text, budget: &mut RegexBudget) -> Result<Self, Mistake> {
        let not_text = |_| Mistake::new(pattern.at, "a regular expression must be UTF-8", "write it as r\"…\"");
        let regex = budget.build(str::from_utf8(&pattern.bytes).map_err(not_text)?, WhichCaptures::All, pattern.at)?;
        let template = pieces(template, regex.captures_len())?;
        Ok(Self { regex, template })
    }

    pub(super) fn of_wildcard(
        pattern: Text,
        template: Text,
        is_strict: bool,
        budget: &mut RegexBudget,
    ) -> Result<Self, Mistake> {
        let at = pattern.at;
        let escaped = |piece: &Text| piece.bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>();
        let between_stars: Vec<_> = Wildcard::split(pattern)?.iter().map(escaped).collect();
        let regex = format!("(?s{})^{}$", if is_strict { "" } else { "i" }, between_stars.join("(.*?)"));
        Self::of_regex(Text { at, bytes: regex.into() }, template, budget)
    }

    pub(super) fn growth(&self) -> usize {
        self.template.iter().filter(|piece| matches!(piece, Piece::Group(_))).count().max(1)
    }

    /// The template, and then whatever followed the match.
    pub(super) fn outline(&self) -> String {
        let char_of = |piece: &Piece| if let Piece::Byte(byte) = piece { char::from(*byte) } else { GAP };
        self.template.iter().map(char_of).chain([GAP]).collect()
    }

    pub(super) fn apply(&self, text: &[u8]) -> Bytes {
        let mut slots = [None; 2 * GROUPS];
        let is_found = self.regex.search_slots(&Input::new(text), &mut slots).is_some();
        let group = |index: usize| Some(slots[2 * index]?.get()..slots[2 * index + 1]?.get());
        let Some(whole) = group(0).filter(|_| is_found) else { return Bytes::from_slice(text) };
        let mut out = Bytes::from_slice(&text[..whole.start]);
        for piece in &self.template {
            match piece {
                Piece::Byte(byte) => out.push(*byte),
                Piece::Group(index) => {
                    out.extend_from_slice(group(*index).and_then(|it| text.get(it)).unwrap_or_default())
                }
            }
        }
        out.extend_from_slice(&text[whole.end..]);
        out
    }
}

fn pieces(Text { at, bytes }: Text, groups: usize) -> Result<Vec<Piece>, Mistake> {
    let help = "write ${1} to ${9} for a group or a star, and $$ for a dollar sign";
    let mut pieces = Vec::new();
    let mut rest = &bytes[..];
    loop {
        let (piece, length) = match *rest {
            [] => return Ok(pieces),
            [b'$', b'$', ..] => (Piece::Byte(b'$'), 2),
            [b'$', b'{', digit @ b'0'..=b'9', b'}', ..] => match usize::from(digit - b'0') {
                index if index < groups => (Piece::Group(index), 4),
                index => return Err(Mistake::new(at, format!("the pattern has no group {index}"), help)),
            },
            [b'$', ..] => return Err(Mistake::new(at, "a `$` here names no group", help)),
            [byte, ..] => (Piece::Byte(byte), 1),
        };
        pieces.push(piece);
        rest = &rest[length..];
    }
}
