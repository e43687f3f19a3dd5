//! The replies of `redirect` and `respond` rules.

use whorl_schemas::{Action, Timestamp};

use crate::expression::{Buffer, Field, Reader};
use crate::facts::LaterScores;
use crate::redirect::Redirect;
use crate::rule::Effect;
use crate::{Decision, Facts, Rules};

pub(crate) const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

/// What a `redirect` or a `respond` rule has the visitor get.
///
/// The action of such a rule is [`Action::Block`], so a program that does not ask for the reply still keeps the request
/// from the origin.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply<'a> {
    /// Its status.
    pub status: u16,
    /// The `Location` of a redirect, in printable ASCII.
    pub location: Option<String>,
    /// Its `Content-Type`, in printable ASCII. A reply with no body has none.
    pub content_type: Option<&'a str>,
    /// Its body, which may be empty.
    pub body: &'a str,
}

#[derive(Debug)]
pub(crate) enum ReplyRule {
    Redirect(Redirect),
    Respond { status: u16, content_type: String, body: String },
}

impl ReplyRule {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Redirect(_) => "redirect",
            Self::Respond { .. } => "respond",
        }
    }

    pub(crate) fn fields(&self) -> Vec<&Field> {
        match self {
            Self::Redirect(redirect) => redirect.fields(),
            Self::Respond { .. } => Vec::new(),
        }
    }

    fn reply(&self, reader: &mut Reader<'_>) -> Reply<'_> {
        match self {
            Self::Redirect(redirect) => match redirect.location(reader) {
                None => Reply::with_body(400, PLAIN_TEXT, "This address cannot be redirected.\n"),
                location => Reply { status: redirect.status, location, content_type: None, body: "" },
            },
            Self::Respond { status, content_type, body } => Reply::with_body(*status, content_type, body),
        }
    }
}

impl<'a> Reply<'a> {
    fn with_body(status: u16, content_type: &'a str, body: &'a str) -> Self {
        Self { status, location: None, content_type: Some(content_type).filter(|_| !body.is_empty()), body }
    }
}

impl Rules {
    /// The reply, if a `redirect` or a `respond` rule made the decision. That must be one of these rules', on these facts.
    pub fn reply(&self, decision: &Decision, facts: &Facts<'_>, now: Timestamp) -> Option<Reply<'_>> {
        self.reply_with(decision, facts, None, now)
    }

    /// [`Self::reply`], with the attack scores for path traversal and template injection.
    #[doc(hidden)]
    pub fn reply_with(
        &self,
        decision: &Decision,
        facts: &Facts<'_>,
        later_scores: LaterScores,
        now: Timestamp,
    ) -> Option<Reply<'_>> {
        let rule = self.reply_rule(decision)?;
        Some(rule.reply(&mut Reader::new(facts, later_scores, now, &mut Buffer::new(), &mut Buffer::new())))
    }

    /// `redirect` or `respond`, and the status that it is written with, if such a rule made the decision.
    #[doc(hidden)]
    pub fn reply_kind(&self, decision: &Decision) -> Option<(&'static str, u16)> {
        let rule = self.reply_rule(decision)?;
        let (ReplyRule::Redirect(Redirect { status, .. }) | ReplyRule::Respond { status, .. }) = rule;
        Some((rule.name(), *status))
    }

    fn reply_rule(&self, decision: &Decision) -> Option<&ReplyRule> {
        let rule = self.rules.get(decision.rule.filter(|_| decision.action == Action::Block)?)?;
        let Effect::Reply(reply) = &rule.effect else { return None };
        Some(reply)
    }
}
