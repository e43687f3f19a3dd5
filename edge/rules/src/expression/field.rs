use whorl_schemas::{Signals, Sources};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Field {
    Host,
    Method,
    Version,
    UserAgent,
    Uri(UriPart, Form),
    Extension,
    /// All values of a header as one string, with this between them.
    Joined {
        header: &'static str,
        separator: &'static str,
    },
    /// The values of the header that is named in brackets.
    Header(String),
    HeaderNames,
    HeaderValues,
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Type {
    Text,
    Number,
    Address,
    Flag,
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
    ("http.referer", Field::Joined { header: "referer", separator: ", " }),
    ("http.cookie", Field::Joined { header: "cookie", separator: "; " }),
    ("http.x_forwarded_for", Field::Joined { header: "x-forwarded-for", separator: ", " }),
    ("http.request.headers", Field::Header(String::new())),
    ("http.request.headers.names", Field::HeaderNames),
    ("http.request.headers.values", Field::HeaderValues),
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
        signal.or_else(|| FIELDS.iter().find(|(known, _)| *known == name).map(|(_, field)| field.clone()))
    }

    pub(super) fn names<'a>() -> impl Iterator<Item = &'a str> {
        FIELDS.iter().map(|(name, _)| *name).chain(Signals::NAMES)
    }

    /// The first of its names.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Signal(index) => Signals::NAMES[*index],
            Self::Header(_) => "http.request.headers",
            _ => FIELDS.iter().find(|(_, field)| field == self).map_or("", |(name, _)| name),
        }
    }

    /// What an edge must have been given to know it.
    pub(crate) fn source(&self) -> Sources {
        match self {
            Self::Asn => Sources::NETWORKS,
            Self::Country => Sources::COUNTRIES,
            Self::Ja4 => Sources::JA4,
            Self::Ja3 => Sources::HANDSHAKES,
            _ => Sources::NONE,
        }
    }

    /// Of an array, its items' type.
    pub(super) fn kind(&self) -> Type {
        match self {
            Self::Address => Type::Address,
            Self::Asn | Self::Score | Self::DetectionIds | Self::AttackScore(_) | Self::Signal(_) => Type::Number,
            Self::PassAge | Self::PassPages | Self::GroupNewcomers | Self::GroupFollowRatio => Type::Number,
            Self::VerifiedBot | Self::StaticResource | Self::Truncated | Self::GroupSpared | Self::OriginSuffers => {
                Type::Flag
            }
            _ => Type::Text,
        }
    }

    /// Whether a stored event and its verdict have it.
    pub(crate) fn is_in_events(&self) -> bool {
        !matches!(
            self,
            Self::Uri(UriPart::Query | UriPart::PathAndQuery | UriPart::Full, _)
                | Self::Joined { .. }
                | Self::Header(_)
                | Self::HeaderNames
                | Self::HeaderValues
                | Self::Ja3
                | Self::AttackScore(_)
                | Self::AttackClass
                | Self::Truncated
                | Self::PassLevel
                | Self::PassAge
                | Self::PassPages
                | Self::GroupShape
                | Self::GroupSpared
                | Self::GroupLevel
                | Self::GroupNewcomers
                | Self::GroupFollowRatio
                | Self::OriginSuffers
        )
    }

    /// Whether it is known only once the request has been inspected for attacks.
    pub(crate) fn needs_inspection(&self) -> bool {
        matches!(self, Self::AttackScore(_) | Self::AttackClass | Self::Truncated)
    }

    pub(super) fn is_array(&self) -> bool {
        matches!(self, Self::Header(_) | Self::HeaderNames | Self::HeaderValues | Self::DetectionIds)
    }
}

impl Type {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Text => "a string",
            Self::Number => "a number",
            Self::Address => "an address",
            Self::Flag => "true or false",
        }
    }
}
