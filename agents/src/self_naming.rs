//! Finds, in one pass, the words and addresses by which an agent says that it is a program.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::Agent;
use crate::platform::android_model;
use crate::words::{Boundary, GROUPS, Group, Meaning};

/// What an agent's words add up to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Naming {
    pub(crate) rules_out_browser: bool,
    meaning: Meaning,
}

/// A desktop app ends its web view's agent with its own name.
fn is_dressed_as_browser(ua: &[u8]) -> bool {
    let before_last_word = &ua[..ua.iter().rposition(|byte| *byte == b' ').unwrap_or(0)];
    [ua, before_last_word].into_iter().any(|ua| crate::grammar::browser_family(ua).is_some())
}

impl Naming {
    /// What the agent is, given that it is not a browser.
    pub(crate) fn agent(self, ua: &[u8]) -> Agent {
        match self.meaning {
            Meaning::Host if is_dressed_as_browser(ua) => Agent::Other,
            Meaning::Nothing => Agent::Other,
            Meaning::Tool => Agent::Tool,
            Meaning::Host | Meaning::Service | Meaning::Crawler => Agent::Crawler,
        }
    }
}

pub(crate) fn scan(ua: &[u8]) -> Naming {
    static MATCHER: LazyLock<Matcher> = LazyLock::new(Matcher::new);

    let model = LazyCell::new(|| android_model(ua).unwrap_or_default());
    let mut naming = Naming { rules_out_browser: false, meaning: Meaning::Nothing };
    for found in MATCHER.automaton.find_iter(ua) {
        let group = MATCHER.group_by_pattern[found.pattern()];
        let names_a_phone = group.boundary == Boundary::NameEnd && model.contains(&found.start());
        if !names_a_phone && has_boundary(group.boundary, ua, found.range()) {
            naming.rules_out_browser |= group.rules_out_browser;
            naming.meaning = naming.meaning.max(group.meaning);
        }
    }
    naming
}

struct Matcher {
    automaton: AhoCorasick,
    group_by_pattern: Vec<&'static Group>,
}

impl Matcher {
    fn new() -> Self {
        let (words, group_by_pattern): (Vec<&str>, _) =
            GROUPS.iter().flat_map(|group| group.words.iter().map(move |&word| (word, group))).unzip();
        let automaton = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::DFA))
            .build(words)
            .expect("the fixed word list is far below the automaton's size limits");
        Self { automaton, group_by_pattern }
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
