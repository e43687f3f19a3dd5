use whorl_schemas::{Action, Sources, Timestamp};

use crate::Rules;
use crate::expression::Field;
use crate::rule::{Effect, Rule};

/// A rule, for a list of them.
#[derive(Clone, Copy, Debug)]
pub struct Summary<'a> {
    /// Its name.
    pub name: &'a str,
    /// What it does, or with `log_only` would do.
    pub action: &'static str,
    /// Whether it only logs.
    pub log_only: bool,
    /// From when on it is passed over.
    pub expires: Option<Timestamp>,
    /// Whether a stored event has all that it asks about.
    pub reads_only_events: bool,
    /// Whether it asks for a country, an ASN or anything else that a database of addresses tells.
    pub reads_whereabouts: bool,
}

impl Rules {
    /// The rules, in order.
    pub fn summaries(&self) -> impl Iterator<Item = Summary<'_>> {
        self.rules.iter().map(|Rule { name, when, effect, expires, log_only, .. }| {
            let action = match effect {
                Effect::End(action) => action.name(),
                Effect::Challenge(_) => Action::Challenge.name(),
                Effect::Reply(reply) => reply.name(),
                Effect::Protect(_) => "protect",
                Effect::Log => Action::Log.name(),
                Effect::Limit(_) => Action::RateLimit.name(),
                Effect::ChangeHeader(_) => "change a header",
            };
            Summary {
                name,
                action,
                log_only: *log_only,
                expires: *expires,
                reads_only_events: when.fields().into_iter().all(Field::is_in_events),
                reads_whereabouts: when.fields().iter().any(|field| field.source().overlaps(Sources::DATABASES)),
            }
        })
    }
}
