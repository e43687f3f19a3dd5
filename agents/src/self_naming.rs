//! Finds the words and addresses by which an agent says that it is a program.

use std::cell::LazyCell;
use std::sync::LazyLock;

use crate::apps::Marks;
use crate::platform::android_model;
use crate::search::{Boundary, Words};
use crate::tokens::mentions;
use crate::words::{GROUPS, Group, Meaning};
use crate::{Agent, App};

/// What an agent's words add up to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Naming {
    pub(crate) rules_out_browser: bool,
    meaning: Meaning,
    /// A tool is in the agent's first word, or is one that no app is built on.
    is_tool_itself: bool,
}

/// A desktop app ends its web view's agent with its own name.
fn is_dressed_as_browser(ua: &[u8]) -> bool {
    let before_last_word = &ua[..ua.iter().rposition(|byte| *byte == b' ').unwrap_or(0)];
    [ua, before_last_word].into_iter().any(|ua| crate::grammar::browser_family(ua).is_some())
}

/// Apps name their maker's site and their HTTP library too. Crawlers that pose as phones borrow a browser's agent.
fn may_be_app(ua: &[u8]) -> bool {
    let marks = Marks::of(ua);
    let is_borrowed = mentions(ua, "Mozilla/") || mentions(ua, "compatible");
    (marks.runs == Some(App::Mobile) || marks.is_for_media) && !is_borrowed
}

impl Naming {
    /// What the agent is, given that it is not a browser.
    pub(crate) fn agent(self, ua: &[u8]) -> Agent {
        match self.meaning {
            Meaning::Nothing => Agent::Other,
            Meaning::Host if is_dressed_as_browser(ua) => Agent::Other,
            Meaning::Host | Meaning::Service | Meaning::Tool if !self.is_tool_itself && may_be_app(ua) => Agent::Other,
            Meaning::Tool => Agent::Tool,
            Meaning::Host | Meaning::Service | Meaning::Crawler => Agent::Crawler,
        }
    }
}

pub(crate) fn scan(ua: &[u8]) -> Naming {
    static WORDS: LazyLock<Words<&Group>> =
        LazyLock::new(|| Words::new(GROUPS.iter().map(|group| (group, group.boundary, group.words))));

    let model = LazyCell::new(|| android_model(ua).unwrap_or_default());
    let first_word = LazyCell::new(|| 0..ua.iter().position(|byte| b" /".contains(byte)).unwrap_or(ua.len()));
    let mut naming = Naming { rules_out_browser: false, meaning: Meaning::Nothing, is_tool_itself: false };
    for (group, start) in WORDS.find_in(ua) {
        let names_a_phone = group.boundary == Boundary::NameEnd && model.contains(&start);
        if !names_a_phone {
            naming.rules_out_browser |= group.rules_out_browser;
            naming.meaning = naming.meaning.max(group.meaning);
            naming.is_tool_itself |=
                group.meaning == Meaning::Tool && (group.rules_out_browser || first_word.contains(&start));
        }
    }
    naming
}
