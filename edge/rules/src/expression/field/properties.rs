//! What is known of each field before any request.

use whorl_schemas::Sources;

use super::{BodyField, ConnectionField, Field, Map, PlaceField, UriPart};
use crate::expression::operand::Case;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::expression) enum Type {
    Text,
    Number,
    Address,
    Flag,
}

impl Field {
    /// What an edge must have been given to know it.
    pub(crate) fn source(&self) -> Sources {
        match self {
            Self::Asn => Sources::NETWORKS,
            Self::Country => Sources::COUNTRIES,
            Self::Ja4 | Self::Signal(_) => Sources::JA4,
            Self::Ja3 => Sources::HANDSHAKES,
            Self::Version => Sources::PROTOCOLS,
            Self::Place(field) => field.source(),
            Self::Connection(field) => field.source(),
            Self::Body(_) | Self::Parts(_) | Self::Map(Map::Form | Map::Multipart, _) => Sources::BODIES,
            _ => Sources::NONE,
        }
    }

    /// Of an array, its items' type.
    pub(in crate::expression) fn kind(&self) -> Type {
        match self {
            Self::Address => Type::Address,
            Self::Asn
            | Self::Score
            | Self::DetectionIds
            | Self::AttackScore(_)
            | Self::LaterAttackScore(_)
            | Self::Signal(_) => Type::Number,
            Self::PassAge | Self::PassPages | Self::GroupNewcomers | Self::GroupFollowRatio => Type::Number,
            Self::VerifiedBot | Self::StaticResource | Self::Truncated | Self::GroupSpared | Self::OriginSuffers => {
                Type::Flag
            }
            Self::Seconds | Self::Milliseconds | Self::Body(BodyField::Size) => Type::Number,
            Self::HeadersTruncated => Type::Flag,
            Self::Place(field) => field.kind(),
            Self::Connection(field) => field.kind(),
            Self::Call(call) => call.kind(),
            _ => Type::Text,
        }
    }

    /// The case that its values and the literals that they are compared with are put in.
    pub(in crate::expression) fn case(&self) -> Option<Case> {
        match self {
            Self::Host | Self::Ja3 | Self::Extension => Some(Case::Lower),
            Self::Country | Self::Place(PlaceField::Continent | PlaceField::Subdivision(_)) => Some(Case::Upper),
            _ => None,
        }
    }

    /// Whether a stored event and its verdict have it.
    pub(crate) fn is_in_events(&self) -> bool {
        match self {
            Self::Place(field) => return field.source() == Sources::COUNTRIES,
            Self::Connection(field) => return *field == ConnectionField::OverTcp,
            _ => {}
        }
        !matches!(
            self,
            Self::Uri(UriPart::Query | UriPart::PathAndQuery | UriPart::Full, _)
                | Self::Joined { .. }
                | Self::Header(_)
                | Self::HeaderNames
                | Self::HeaderValues
                | Self::HeadersTruncated
                | Self::Languages
                | Self::Map(..)
                | Self::Body(_)
                | Self::Parts(_)
                | Self::Ja3
                | Self::AttackScore(_)
                | Self::LaterAttackScore(_)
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

    /// Whether it is known only once the body has been read, and the request inspected for attacks.
    pub(crate) fn needs_inspection(&self) -> bool {
        matches!(self, Self::AttackScore(_) | Self::LaterAttackScore(_) | Self::AttackClass | Self::Truncated)
            || self.source() == Sources::BODIES
    }

    pub(in crate::expression) fn is_array(&self) -> bool {
        match self {
            Self::Map(..) | Self::Parts(_) | Self::Languages => true,
            Self::Call(call) => call.is_array(),
            _ => self.is_stored_array(),
        }
    }

    /// Whether it is an array whose items need not be parsed or computed.
    pub(in crate::expression) fn is_stored_array(&self) -> bool {
        matches!(self, Self::Header(_) | Self::HeaderNames | Self::HeaderValues | Self::DetectionIds)
    }
}

impl Type {
    pub(in crate::expression) fn name(self) -> &'static str {
        match self {
            Self::Text => "a string",
            Self::Number => "a number",
            Self::Address => "an address",
            Self::Flag => "true or false",
        }
    }
}
