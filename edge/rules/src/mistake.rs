use std::fmt;

/// Why a rules file was refused. It shows each mistake with its line and column, and is safe to print to a terminal.
#[derive(Clone, Debug)]
pub struct Mistakes(Vec<Located>);

/// A mistake at a byte of some text.
#[derive(Debug)]
pub struct Mistake {
    pub(crate) at: usize,
    pub(crate) cause: String,
    help: String,
}

#[derive(Clone, Debug)]
struct Located {
    line: usize,
    column: usize,
    /// The line, or of a long one what is near, split at the mistake.
    excerpt: [String; 2],
    cause: String,
    help: String,
}

impl Mistakes {
    /// Reading stops here, so that a file which is wrong throughout is refused quickly.
    #[doc(hidden)]
    pub const MAX: usize = 20;

    #[doc(hidden)]
    pub fn new(text: &str, mut mistakes: Vec<Mistake>) -> Self {
        mistakes.sort_by_key(|mistake| mistake.at);
        Self(mistakes.iter().take(Self::MAX).map(|mistake| mistake.locate(text)).collect())
    }

    /// Each one's line, column, cause and help.
    pub fn places(&self) -> impl Iterator<Item = (usize, usize, &str, &str)> {
        self.0.iter().map(|it| (it.line, it.column, &*it.cause, &*it.help))
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Located { line, column, excerpt: [before, after], cause, help }) in self.0.iter().enumerate() {
            let gap = if index == 0 { "" } else { "\n\n" };
            let indent = " ".repeat(before.chars().count());
            write!(out, "{gap}line {line}, column {column}: {cause}\n  {before}{after}\n  {indent}^\n  help: {help}")?;
        }
        if self.0.len() == Self::MAX {
            write!(out, "\n\nstopped after {} mistakes", Self::MAX)?;
        }
        Ok(())
    }
}

impl std::error::Error for Mistakes {}

impl Mistake {
    const EXCERPT_CHARS_EACH_SIDE: usize = 70;
    const MAX_MESSAGE_CHARS: usize = 240;

    pub fn new(at: usize, cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { at, cause: cause.into(), help: help.into() }
    }

    /// A word that is none of the `known` ones. `help` serves if none of them is close.
    pub fn unknown<'a>(
        at: usize,
        what: &str,
        word: &str,
        known: impl IntoIterator<Item = &'a str>,
        help: &str,
    ) -> Self {
        let word = printable(word, 60);
        let lower = word.to_lowercase();
        let distance = |known: &str| match known.strip_suffix(&lower) {
            Some(start) if start.ends_with('.') => 1,
            _ => strsim::osa_distance(&lower, &known.to_lowercase()),
        };
        let closest = known.into_iter().map(|known| (distance(known), known)).min_by_key(|(distance, _)| *distance);
        let guess = closest.filter(|(distance, _)| *distance <= (word.len() / 3).clamp(1, 3));
        let help = guess.map_or_else(|| help.into(), |(_, known)| format!("did you mean `{known}`?"));
        Self::new(at, format!("unknown {what} `{word}`"), help)
    }

    pub(crate) fn curly_quote(at: usize) -> Self {
        Self::new(at, "a curly quote, as web pages and word processors make them", "type a straight quote in its place")
    }

    fn locate(&self, text: &str) -> Located {
        let (before, after) = text.split_at(text.floor_char_boundary(self.at));
        let start = before.rsplit('\n').next().unwrap_or_default();
        let column = start.chars().count() + 1;
        let hidden = column.saturating_sub(Self::EXCERPT_CHARS_EACH_SIDE + 1);
        let shown = (hidden > 0).then_some('…').into_iter().chain(start.chars().skip(hidden).map(visible)).collect();
        Located {
            line: before.matches('\n').count() + 1,
            column,
            excerpt: [shown, printable(after.lines().next().unwrap_or_default(), Self::EXCERPT_CHARS_EACH_SIDE)],
            cause: printable(&self.cause, Self::MAX_MESSAGE_CHARS),
            help: printable(&self.help, Self::MAX_MESSAGE_CHARS),
        }
    }
}

pub(crate) const CURLY_QUOTES: [char; 5] = ['“', '”', '„', '‘', '’'];

pub(crate) fn printable(text: &str, max_chars: usize) -> String {
    text.chars().take(max_chars).map(visible).chain(text.chars().nth(max_chars).map(|_| '…')).collect()
}

/// One character for each, so that the caret stays in place.
fn visible(char: char) -> char {
    match char {
        '\t' => ' ',
        // These are invisible, break the line or turn its direction.
        '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' => '\u{fffd}',
        _ if char.is_control() => '\u{fffd}',
        _ => char,
    }
}
