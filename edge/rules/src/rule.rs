//! One rule, and whether it applies.

use std::sync::Arc;

use whorl_schemas::{Action, ProtectMode, Sources, Timestamp};

use crate::Challenge;
use crate::expression::{Expression, Field, FindList, Reader};
use crate::limit::RateLimit;
use crate::reply::ReplyRule;

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(crate) name: String,
    pub(crate) when: Arc<Expression>,
    pub(crate) effect: Effect,
    pub(crate) expires: Option<Timestamp>,
    pub(crate) log_only: bool,
    /// Whether it reads what the head of a request does not tell.
    pub(crate) needs_inspection: bool,
    needs: Sources,
    /// Why a list that it names cannot be used.
    missing_list: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Effect {
    End(Action),
    Challenge(Challenge),
    Reply(Arc<ReplyRule>),
    Protect(ProtectMode),
    Log,
    Limit(RateLimit),
    /// The change's place among those of the file.
    ChangeHeader(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct HeaderChange {
    pub(crate) name: String,
    pub(crate) value: Option<String>,
}

impl HeaderChange {
    /// A [`Decision`](crate::Decision) has one bit for each, of a site's file, an edge's own and the hub's.
    pub(crate) const MAX_PER_FILE: usize = u64::BITS as usize;
}

/// What an edge that lacks a source says about it.
const REMEDIES: [(Sources, &str); 14] = [
    (Sources::NETWORKS, "no database of networks is loaded; give --mmdb"),
    (Sources::CITIES, "no database of cities is loaded; give --mmdb"),
    (Sources::REGIONS, "no database that is loaded has the names of regions; give --mmdb"),
    (Sources::REGION_CODES, "no database that is loaded has the codes of regions; give --mmdb"),
    (Sources::POSTAL_CODES, "no database that is loaded has postal codes; give --mmdb"),
    (Sources::METRO_CODES, "no database that is loaded has metro codes; give --mmdb"),
    (Sources::TIME_ZONES, "no database that is loaded has time zones; give --mmdb"),
    (Sources::COORDINATES, "no database that is loaded has coordinates; give --mmdb"),
    (Sources::PROTOCOLS, "a proxy in front hides it"),
    (Sources::COUNTRIES, "no database of countries is loaded; give --mmdb"),
    (Sources::JA4, "nothing supplies a JA4; have a trusted proxy send it, and give --ja4-header"),
    (Sources::HANDSHAKES, "only an edge that ends TLS itself knows that"),
    (Sources::SOCKETS, "only an edge that takes the connection itself knows that"),
    (Sources::BODIES, "only an edge that proxies the request itself sees its body"),
];

impl Rule {
    pub(crate) fn new(
        name: String,
        when: Expression,
        effect: Effect,
        expires: Option<Timestamp>,
        log_only: bool,
    ) -> Self {
        let fields = fields(&when, &effect);
        let needs = fields.iter().fold(Sources::NONE, |needs, field| needs | field.source());
        let needs_inspection = fields.iter().any(|field| field.needs_inspection());
        let when = Arc::new(when);
        Self { name, when, effect, expires, log_only, needs_inspection, needs, missing_list: None }
            .with_lists(&|_| None)
    }

    pub(crate) fn with_lists(mut self, find: FindList<'_>) -> Self {
        if self.when.comparisons().iter().any(|comparison| comparison.list().is_some()) {
            let bound = self.when.with_lists(find);
            self.missing_list = bound.as_ref().err().map(|reason| reason.as_str().into());
            self.when = bound.map_or(self.when, Arc::new);
        }
        self
    }

    /// With a part of it unknown, `not` would make the rule match everybody.
    pub(crate) fn is_passed_over(&self, lacking: Sources) -> bool {
        self.needs.overlaps(lacking) || self.missing_list.is_some()
    }

    pub(crate) fn why_passed_over(&self, lacking: Sources) -> Option<String> {
        let lacks = |field: &Field| {
            let is_cause = |source: Sources| source.overlaps(lacking) && source.overlaps(field.source());
            let (_, remedy) = REMEDIES.iter().find(|(source, _)| is_cause(*source))?;
            Some(format!("it asks about {}, and {remedy}", field.name()))
        };
        let lacked = fields(&self.when, &self.effect).into_iter().find_map(lacks);
        lacked.or_else(|| self.missing_list.as_deref().map(String::from))
    }

    /// Origins differ on what some paths mean, so a rule that allows or ends protection must hold under both readings,
    /// and any other under either.
    pub(crate) fn matches(&self, reader: &mut Reader<'_>, other: &mut Option<Reader<'_>>, now: Timestamp) -> bool {
        if self.is_passed_over(reader.lacking()) || self.expires.is_some_and(|expires| now >= expires) {
            return false;
        }
        let holds = self.when.holds(reader);
        let allows = matches!(self.effect, Effect::End(Action::Allow) | Effect::Protect(ProtectMode::Off));
        other.as_mut().filter(|_| holds == allows).map_or(holds, |other| self.when.holds(other))
    }
}

fn fields<'a>(when: &'a Expression, effect: &'a Effect) -> Vec<&'a Field> {
    let mut fields = when.fields();
    match effect {
        Effect::Limit(limit) => fields.extend(limit.fields()),
        Effect::Reply(reply) => fields.extend(reply.fields()),
        _ => {}
    }
    fields
}
