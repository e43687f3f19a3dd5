//! A bot score and a verdict for every request, from the snapshot, heuristics, a model and the operator's rules. It
//! depends on `whorl-schemas`, `whorl-agents`, `whorl-snapshot` and other crates in `edge/`.
//!
//! ```
//! use whorl_scorer::{Options, Request, Scorer};
//!
//! let mut scorer = Scorer::open(Options::default())?;     // clone it for each thread
//! let mut request = Request::default();
//! request.ua = Some("curl/8.5.0");
//! assert_eq!(scorer.score(&request).score(), Some(1));
//! # Ok::<(), whorl_scorer::Error>(())
//! ```
//!
//! Three features are on by default. Without them, the crate has far fewer dependencies, and asking for what they do is an
//! [`Error`].
//!
//! - `dns` verifies bots by reverse DNS, for [`Options::dns`].
//! - `litert` loads LiteRT, for an [`Options::attack_model`] that is not a chain of dense layers.
//! - `signatures` verifies bots by Web Bot Auth, with the keys in [`Options::bots`].

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod behaviour;
#[allow(missing_docs, reason = "internal")]
mod bots;
#[allow(missing_docs, reason = "internal")]
mod browsers;
#[allow(missing_docs, reason = "internal")]
mod bundle;
mod claims;
mod detection;
mod dns;
mod evidence;
mod features;
mod fleet;
mod heuristics;
mod inspection;
mod kinds;
mod lists;
mod model;
mod options;
mod reload;
#[cfg(feature = "dns")]
mod resolver;
mod rules_file;
mod scorer;
mod setup;
mod signed;
#[allow(missing_docs, reason = "internal")]
mod sites;
mod verdict;
#[allow(missing_docs, reason = "internal")]
mod watch;

pub use kinds::{BotCategory, Source};
pub use model::ShadowReport;
pub use options::{Dns, Error, Options};
pub use scorer::Scorer;
pub use verdict::Verdict;
pub use whorl_attack::{Attack, AttackClass, MAX_BODY_BYTES};
pub use whorl_rules::{Awaiting, PendingLimits, Reply};
pub use whorl_schemas::{Action, Request};

/// For Whorl's hub. Not a stable API.
#[doc(hidden)]
pub mod internal {
    pub use crate::bots::{Bots, ListedDirectory, category_named, networks_in};
    pub use crate::browsers::{Browsers, Visit, handshake_family, is_disguised, renew};
    pub use crate::bundle::{AI_RULE, PackedModel, PolicyBundle};
    pub use crate::detection::detection_sentence;
    pub use crate::dns::CachedNames;
    pub use crate::lists::next_list;
    pub use crate::sites::{Reconfiguration, SiteOptions, SitePolicy};
    pub use crate::verdict::PROTECTION_RULE;
    pub use crate::watch::{POLL_INTERVAL, Watch};
}
