//! One request on its way through protection.

use std::sync::Arc;
use std::time::Duration;

use whorl_agents::Agent;
use whorl_schemas::{Level, PageGroup, Pass, Request, Timestamp};

use crate::ShownPass;

/// Made by [`Protection::arrive`](crate::Protection::arrive), and handed back with the verdict and the answer.
#[derive(Debug)]
pub struct Visit {
    pub(crate) now: Timestamp,
    pub(crate) client: u64,
    pub(crate) address: u64,
    pub(crate) url: u64,
    /// The URL together with what the client accepts, which may change the kind of the answer.
    pub(crate) variant: u64,
    pub(crate) audience: Audience,
    /// Whether the agent claims to be a browser, whatever it asks for.
    pub(crate) is_browser: bool,
    pub(crate) is_prefetch: bool,
    pub(crate) is_post: bool,
    /// Whether it is for an asset, by its path, and not opened in a tab.
    pub(crate) is_static: bool,
    /// Whether its path is by convention something other than a page.
    pub(crate) is_for_programs: bool,
    /// Whether it is for a page, as far as the origin's earlier answers tell.
    pub(crate) is_page: bool,
    pub(crate) shown: Option<ShownPass>,
    pub(crate) pass: Option<Pass>,
    pub(crate) host: Arc<str>,
    pub(crate) shape: Option<Arc<str>>,
    /// The path and the query, while its own shape has no group. The answer may make one.
    pub(crate) ungrouped: Option<(String, String)>,
    pub(crate) evidence: PageGroup<'static>,
    /// `None` unless it went to the origin.
    pub(crate) forwarded: Option<Forwarded>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Forwarded {
    pub(crate) traffic: Traffic,
    pub(crate) is_rare: bool,
    pub(crate) took_allowance: bool,
    /// Whether the origin had nothing else to do for this edge.
    pub(crate) is_alone: bool,
}

/// Who may be held back when the origin suffers, and how.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Traffic {
    /// A browser's request for a page: by challenges and the queue.
    Page,
    /// Anything else from a stranger: by 429.
    Spared,
    /// Nobody: a rule allowed it, it is a verified bot's, or it is part of a visitor's page.
    Exempt,
}

/// An origin may answer one URL with a page for one of these, and with data for another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Audience {
    /// A browser that opens it in a tab or a frame, and so can be challenged.
    Browser,
    /// Any other client that takes HTML.
    Tool,
    /// One that asks for another type.
    DataClient,
}

/// What protection decided.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mitigation {
    Forward,
    Challenge(Level),
    /// The visitor has a pass, and is to come back in a moment.
    Queue,
    /// A tool or a prefetch has asked for a protected page, and the allowance is used up.
    Ration,
    /// Requests like this one are overloading the origin.
    Throttle,
}

impl Mitigation {
    pub fn retry_after_seconds(self) -> Option<u32> {
        match self {
            Self::Forward | Self::Challenge(_) => None,
            Self::Queue => Some(3),
            Self::Ration => Some(60),
            Self::Throttle => Some(5),
        }
    }
}

/// What the origin made of a request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Answer {
    /// `None` if none came, or none is known.
    pub status: Option<u16>,
    pub content: Content,
    /// Until its head came, or until the edge or the client gave up.
    pub time: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Content {
    Page,
    /// A page whose security policy lets it load nothing from its own site, so that nobody can follow through.
    SealedPage,
    Other,
    /// No answer came, or a sidecar or a log does not tell.
    #[default]
    Unknown,
}

/// What the rules may ask about a visit.
pub struct VisitFacts {
    pass: Option<Pass>,
    shape: Option<Arc<str>>,
    evidence: PageGroup<'static>,
}

impl Visit {
    pub fn facts(&self) -> VisitFacts {
        VisitFacts { pass: self.pass, shape: self.shape.clone(), evidence: self.evidence }
    }
}

impl VisitFacts {
    pub fn add_to<'a>(&'a self, request: &mut Request<'a>) {
        request.pass = self.pass;
        // Training takes this for a person, and any program can pass the check that needs no JavaScript.
        request.solved_challenge = self.pass.is_some_and(|pass| pass.level >= Level::Proof);
        let mut group: PageGroup<'a> = self.evidence;
        group.shape = self.shape.as_deref().unwrap_or_default();
        request.group = Some(group);
    }
}

impl Audience {
    /// With whether the agent is a browser's.
    pub(crate) fn of(request: &Request<'_>, agent: Option<Agent>) -> (Self, bool) {
        let is_browser = match agent {
            Some(Agent::Browser(_)) | None => true,
            // An app's web view may have any name.
            Some(Agent::Other) => request.header("sec-fetch-mode").is_some(),
            Some(_) => false,
        };
        let audience = match request.header("accept") {
            _ if is_browser && is_navigation(request) => Self::Browser,
            Some(accept) if !accept.contains("html") && !accept.starts_with("*/*") => Self::DataClient,
            _ => Self::Tool,
        };
        (audience, is_browser)
    }
}

/// Whether a browser that sent this would show the answer, in a tab or a frame.
fn is_navigation(request: &Request<'_>) -> bool {
    let takes_html = |accept: &str| accept.contains("html") || accept.starts_with("*/*");
    match request.header("sec-fetch-mode") {
        // A service worker that passes a navigation on may change the mode.
        Some(mode) => mode == "navigate" || request.header("upgrade-insecure-requests").is_some(),
        None => request.header("accept").is_none_or(takes_html),
    }
}

/// Whether it says so in as many words. A log does not.
pub(crate) fn opens_document(request: &Request<'_>) -> bool {
    request.header("accept").is_some_and(|accept| accept.starts_with("text/html"))
}

pub(crate) fn is_prefetch(request: &Request<'_>) -> bool {
    let purposes = ["sec-purpose", "purpose", "x-moz"].into_iter().filter_map(|name| request.header(name));
    purposes.into_iter().any(|purpose| purpose.contains("prefetch"))
}
