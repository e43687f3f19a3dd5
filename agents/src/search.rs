//! Finds many words in an agent in one pass.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

/// What must surround a word for it to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Boundary {
    Anywhere,
    /// No letter on either side.
    Alone,
    /// No lower-case letter after it, and not in a phone's model name.
    NameEnd,
    /// At the end of a host name.
    HostEnd,
    /// Before a host name.
    BeforeHost,
}

/// Words, each with a value. They match in any letter case, the longest first.
pub(crate) struct Words<T> {
    automaton: AhoCorasick,
    by_pattern: Vec<(T, Boundary)>,
}

impl<T: Copy> Words<T> {
    pub(crate) fn new(groups: impl Iterator<Item = (T, Boundary, &'static [&'static str])>) -> Self {
        let (words, by_pattern): (Vec<&str>, _) = groups
            .flat_map(|(value, boundary, words)| words.iter().map(move |&word| (word, (value, boundary))))
            .unzip();
        let automaton = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::DFA))
            .build(words)
            .expect("the fixed word list is far below the automaton's size limits");
        Self { automaton, by_pattern }
    }

    /// The value of each word that counts, and where the word starts.
    pub(crate) fn find_in(&self, ua: &[u8]) -> impl Iterator<Item = (T, usize)> {
        self.automaton.find_iter(ua).filter_map(|found| {
            let (value, boundary) = self.by_pattern[found.pattern()];
            has_boundary(boundary, ua, found.range()).then_some((value, found.start()))
        })
    }
}

fn has_boundary(boundary: Boundary, ua: &[u8], word: Range<usize>) -> bool {
    let before = ua[..word.start].last().unwrap_or(&b' ');
    let rest = &ua[word.end..];
    let after = rest.first().unwrap_or(&b' ');
    match boundary {
        Boundary::Anywhere => true,
        Boundary::Alone => !before.is_ascii_alphabetic() && !after.is_ascii_alphabetic(),
        Boundary::NameEnd => !after.is_ascii_lowercase(),
        // Neither `.NET CLR` nor an app's id, such as `jp.net.example`.
        Boundary::HostEnd => before.is_ascii_alphanumeric() && !after.is_ascii_alphanumeric() && !opens_label(rest),
        Boundary::BeforeHost => opens_host(rest),
    }
}

/// Whether `text` starts like `example.org`, and not like the `2.0x` of a screen's scale.
fn opens_host(text: &[u8]) -> bool {
    let label_len = text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'-').count();
    label_len > 0 && opens_label(&text[label_len..])
}

fn opens_label(text: &[u8]) -> bool {
    matches!(text, [b'.', letter, ..] if letter.is_ascii_alphabetic())
}
