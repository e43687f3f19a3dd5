//! The names that rules compare. A family of fields has a file of its own, with its names and how they are read.

mod body;
mod connection;
pub(super) mod languages;
pub(super) mod map;
mod multipart;
mod place;
mod properties;

use std::sync::Arc;

use whorl_schemas::Signals;

use self::body::BodyField;
use self::connection::ConnectionField;
pub(super) use self::map::{Entries, Map};
use self::multipart::PartsField;
pub(super) use self::place::{CONTINENTS, PlaceField};
pub(super) use self::properties::Type;
use super::function::Call;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Field {
    Host,
    Method,
    Version,
    UserAgent,
    Uri(UriPart, Form),
    Extension,
    RawExtension,
    /// All values of a header as one string, with this between them.
    Joined {
        header: &'static str,
        separator: &'static str,
    },
    /// The values of the header that is named in brackets.
    Header(String),
    HeaderNames,
    HeaderValues,
    HeadersTruncated,
    Languages,
    Map(Map, Entries),
    Body(BodyField),
    Parts(PartsField),
    Place(PlaceField),
    Connection(ConnectionField),
    Seconds,
    Milliseconds,
    Address,
    Asn,
    Country,
    Score,
    Ja4,
    Ja3,
    VerifiedBot,
    StaticResource,
    DetectionIds,
    VerifiedCategory,
    ClaimedCategory,
    BotName,
    /// By its place in [`Facts::attack_scores`](crate::Facts::attack_scores).
    AttackScore(usize),
    /// By its place in [`LaterScores`](crate::facts::LaterScores).
    LaterAttackScore(usize),
    AttackClass,
    Truncated,
    PassLevel,
    PassAge,
    PassPages,
    GroupShape,
    GroupSpared,
    GroupLevel,
    GroupNewcomers,
    GroupFollowRatio,
    OriginSuffers,
    /// By its place in [`Signals::NAMES`].
    Signal(usize),
    /// What a function makes of other fields.
    Call(Arc<Call>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum UriPart {
    Path,
    Query,
    PathAndQuery,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    Normal,
    AsSent,
}

static FIELDS: &[(&str, Field)] = &[
    ("http.host", Field::Host),
    ("http.request.method", Field::Method),
    ("http.request.version", Field::Version),
    ("http.user_agent", Field::UserAgent),
    ("http.request.uri.path", Field::Uri(UriPart::Path, Form::Normal)),
    ("http.request.uri.query", Field::Uri(UriPart::Query, Form::Normal)),
    ("http.request.uri", Field::Uri(UriPart::PathAndQuery, Form::Normal)),
    ("http.request.full_uri", Field::Uri(UriPart::Full, Form::Normal)),
    ("raw.http.request.uri.path", Field::Uri(UriPart::Path, Form::AsSent)),
    ("raw.http.request.uri.query", Field::Uri(UriPart::Query, Form::AsSent)),
    ("raw.http.request.uri", Field::Uri(UriPart::PathAndQuery, Form::AsSent)),
    ("raw.http.request.full_uri", Field::Uri(UriPart::Full, Form::AsSent)),
    ("http.request.uri.path.extension", Field::Extension),
    ("raw.http.request.uri.path.extension", Field::RawExtension),
    ("http.referer", Field::Joined { header: "referer", separator: ", " }),
    ("http.cookie", Field::Joined { header: "cookie", separator: "; " }),
    ("http.x_forwarded_for", Field::Joined { header: "x-forwarded-for", separator: ", " }),
    ("http.request.headers", Field::Header(String::new())),
    ("http.request.headers.names", Field::HeaderNames),
    ("http.request.headers.values", Field::HeaderValues),
    ("http.request.headers.truncated", Field::HeadersTruncated),
    ("http.request.accepted_languages", Field::Languages),
    ("http.request.timestamp.sec", Field::Seconds),
    ("http.request.timestamp.msec", Field::Milliseconds),
    ("ip.src", Field::Address),
    ("ip.src.asnum", Field::Asn),
    ("ip.geoip.asnum", Field::Asn),
    ("ip.src.country", Field::Country),
    ("ip.geoip.country", Field::Country),
    ("cf.bot_management.score", Field::Score),
    ("cf.bot_management.ja4", Field::Ja4),
    ("cf.bot_management.ja3_hash", Field::Ja3),
    ("cf.bot_management.verified_bot", Field::VerifiedBot),
    ("cf.client.bot", Field::VerifiedBot),
    ("cf.bot_management.static_resource", Field::StaticResource),
    ("cf.bot_management.detection_ids", Field::DetectionIds),
    ("cf.verified_bot_category", Field::VerifiedCategory),
    ("cf.waf.score", Field::AttackScore(0)),
    ("cf.waf.score.sqli", Field::AttackScore(1)),
    ("cf.waf.score.xss", Field::AttackScore(2)),
    ("cf.waf.score.rce", Field::AttackScore(3)),
    ("cf.waf.score.class", Field::AttackClass),
    ("http.request.body.truncated", Field::Truncated),
    ("whorl.attack.traversal", Field::LaterAttackScore(0)),
    ("whorl.attack.template", Field::LaterAttackScore(1)),
    ("whorl.bot_category", Field::ClaimedCategory),
    ("whorl.bot_name", Field::BotName),
    ("whorl.pass", Field::PassLevel),
    ("whorl.pass.age", Field::PassAge),
    ("whorl.pass.pages", Field::PassPages),
    ("whorl.group.shape", Field::GroupShape),
    ("whorl.group.spared", Field::GroupSpared),
    ("whorl.group.level", Field::GroupLevel),
    ("whorl.group.newcomers", Field::GroupNewcomers),
    ("whorl.group.follow_ratio", Field::GroupFollowRatio),
    ("whorl.group.origin_suffers", Field::OriginSuffers),
];

impl Field {
    pub(super) fn named(name: &str) -> Option<Self> {
        let signal = name.strip_prefix("cf.bot_management.ja4_signals.").unwrap_or(name);
        let signal = Signals::NAMES.iter().position(|known| *known == signal).map(Self::Signal);
        signal.or_else(|| Self::all().find(|(known, _)| *known == name).map(|(_, field)| field))
    }

    pub(super) fn names<'a>() -> impl Iterator<Item = &'a str> {
        Self::all().map(|(name, _)| -> &'a str { name }).chain(Signals::NAMES)
    }

    /// The first of its names, without what follows in brackets.
    pub(crate) fn name(&self) -> &'static str {
        let is_same = |other: &Self| match (self, other) {
            (Self::Header(_), Self::Header(_)) => true,
            (Self::Map(map, _), Self::Map(other, _)) => map == other,
            (Self::Parts(parts), Self::Parts(other)) => parts.attribute == other.attribute,
            _ => self == other,
        };
        match self {
            Self::Signal(index) => Signals::NAMES[*index],
            Self::Call(call) => call.name,
            _ => Self::all().find(|(_, field)| is_same(field)).map_or("", |(name, _)| name),
        }
    }

    fn all() -> impl Iterator<Item = (&'static str, Self)> {
        let parts = |attribute| Self::Parts(PartsField { attribute, part: None, item: None });
        (FIELDS.iter().cloned())
            .chain(map::FIELDS.iter().map(|(name, map, entries)| (*name, Self::Map(*map, entries.clone()))))
            .chain(body::FIELDS.iter().map(|(name, field)| (*name, Self::Body(*field))))
            .chain(multipart::FIELDS.iter().map(move |(name, attribute)| (*name, parts(*attribute))))
            .chain(place::FIELDS.iter().map(|(name, field)| (*name, Self::Place(*field))))
            .chain(connection::FIELDS.iter().map(|(name, field)| (*name, Self::Connection(*field))))
    }
}
