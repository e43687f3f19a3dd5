//! The enums behind a verdict's strings.

use std::fmt;

use serde::Deserialize;

/// Where a score comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// A heuristic flagged the request.
    Heuristics,
    /// It comes from a known bot's own address, or has its signature.
    VerifiedBot,
    /// No heuristic flagged it, and the model scored it.
    Model,
    /// There is no score.
    NotComputed,
}

impl Source {
    /// As JSON, headers and rules spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Heuristics => "heuristics",
            Self::VerifiedBot => "verified_bot",
            Self::Model => "model",
            Self::NotComputed => "not_computed",
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The kind of crawler that a request claims to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BotCategory {
    /// It indexes pages for search.
    SearchEngine,
    /// It fetches pages for a language model, to train on or to answer from.
    AiCrawler,
    /// It checks that a site is up.
    Monitoring,
    /// It makes the preview of a shared link.
    LinkPreview,
    /// It reads feeds for their subscribers.
    FeedFetcher,
    /// It gathers links and rankings for marketers.
    Seo,
    /// It keeps copies of pages.
    Archiver,
    /// Any other crawler.
    Other,
}

impl BotCategory {
    /// As JSON, headers and rules spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::SearchEngine => "search_engine",
            Self::AiCrawler => "ai_crawler",
            Self::Monitoring => "monitoring",
            Self::LinkPreview => "link_preview",
            Self::FeedFetcher => "feed_fetcher",
            Self::Seo => "seo",
            Self::Archiver => "archiver",
            Self::Other => "other",
        }
    }
}

impl fmt::Display for BotCategory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
