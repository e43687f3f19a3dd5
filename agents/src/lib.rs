//! What a User-Agent claims to be: a browser, a crawler, a tool, or none of them.
//!
//! The verdict is about the claim only. A script that copies Chrome's agent exactly is a browser here.
//!
//! This crate is internal to Whorl, with no stable API, and depends on no other Whorl crate.

#![forbid(unsafe_code)]

mod apps;
mod grammar;
mod name;
mod platform;
mod products;
mod recent;
mod search;
mod self_naming;
mod tokens;
mod words;

pub use apps::{App, app};
pub use name::name;
pub use recent::RecentAgents;

/// What a User-Agent claims to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Agent {
    /// A browser that a person uses, including one inside a phone app.
    Browser(Family),
    /// A service that fetches on its own: an indexer, monitor, scanner, feed reader or link previewer.
    Crawler,
    /// An HTTP library, a command-line client, or a headless or automated browser.
    Tool,
    /// No agent: nothing, only white space, or the `-` that access logs write for a missing header.
    Empty,
    /// An app, or anything unrecognised.
    Other,
}

impl Agent {
    /// Whether the agent claims to be a browser of any family.
    pub fn is_browser(self) -> bool {
        matches!(self, Self::Browser(_))
    }

    /// The browser that it claims to be.
    pub fn family(self) -> Option<Family> {
        if let Self::Browser(family) = self { Some(family) } else { None }
    }
}

// Slices and snapshots hold a variant's position, so a new one goes last.
/// A browser's brand, which is not its engine: Chrome on iOS is `Chrome`, though it runs on Apple's WebKit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// Chrome, Chromium, and the browsers that send the same agent.
    Chrome,
    /// Microsoft Edge, before and after its move to Chromium.
    Edge,
    /// Firefox, and the browsers that send the same agent.
    Firefox,
    /// Safari on Apple's systems and on Windows.
    Safari,
    /// Opera, including Mini, Touch and GX.
    Opera,
    /// Samsung Internet.
    Samsung,
    /// Internet Explorer, including the mobile one.
    InternetExplorer,
    /// A page shown inside a phone app.
    WebView,
    /// Any other browser.
    Other,
}

/// Says what `ua` claims to be.
///
/// Takes time linear in the length of `ua`, and allocates only on first use.
///
/// ```
/// use whorl_agents::{Agent, Family, classify};
///
/// let firefox = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";
/// assert_eq!(classify(firefox), Agent::Browser(Family::Firefox));
/// assert_eq!(classify(&format!("{firefox} ExampleBot/1.0")), Agent::Crawler);
/// assert_eq!(classify("curl/8.9.1"), Agent::Tool);
/// ```
pub fn classify(ua: &str) -> Agent {
    let ua = ua.as_bytes().trim_ascii();
    if matches!(ua, b"" | b"-") {
        return Agent::Empty;
    }
    let naming = self_naming::scan(ua);
    if !naming.rules_out_browser
        && let Some(family) = grammar::browser_family(ua)
    {
        return Agent::Browser(family);
    }
    naming.agent(ua)
}
