//! What protection against swarms knows of a request, for rules to ask about.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Timestamp;

/// When newcomers to a site's pages are challenged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProtectMode {
    /// Never. Raids are still reported.
    #[default]
    Off,
    /// While those pages are raided.
    Auto,
    /// At all times.
    Always,
}

impl ProtectMode {
    /// The name under which it is written.
    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Auto => "auto",
            Self::Always => "always",
        }
    }
}

impl FromStr for ProtectMode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_named = |mode: &Self| mode.name().eq_ignore_ascii_case(text.trim());
        [Self::Off, Self::Auto, Self::Always].into_iter().find(is_named).ok_or("expected auto, always or off")
    }
}

/// What is asked of newcomers. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Level {
    /// Tools share a small allowance. Browsers are not challenged.
    Ration,
    /// A challenge that needs cookies, but no JavaScript.
    Check,
    /// A proof of work.
    Proof,
    /// Newcomers are let in at a rate that the origin can carry.
    Queue,
}

impl Level {
    /// The name under which it is written.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ration => "ration",
            Self::Check => "check",
            Self::Proof => "proof",
            Self::Queue => "queue",
        }
    }
}

/// What a client got for passing a challenge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pass {
    /// The challenge that was passed.
    pub level: Level,
    /// When that was.
    pub issued: Timestamp,
    /// The pages that it has been used for.
    pub pages: u32,
}

impl Pass {
    /// One that has not been used.
    pub fn new(level: Level, issued: Timestamp) -> Self {
        Self { level, issued, pages: 0 }
    }
}

/// The last minute of the group of pages that a request is for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PageGroup<'a> {
    /// What its paths have in common, such as `/*/*/commit/*`. Empty until the origin has answered one of them.
    pub shape: &'a str,
    /// Whether the request is for something other than a page, by the origin's earlier answers or else by its path.
    pub spared: bool,
    /// The level of the raid on it, if there is one.
    pub level: Option<Level>,
    /// Its page views by newcomers.
    pub newcomers: u64,
    /// The share of those after which the client fetched an asset or the beacon.
    pub follow_ratio: Option<f64>,
    /// Whether the origin of its host is slow or failing.
    pub origin_suffers: bool,
}
