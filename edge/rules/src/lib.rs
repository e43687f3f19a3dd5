//! An operator's rules: a TOML file of expressions in Cloudflare's syntax, each with an action. It does no I/O, reads
//! no clock, and depends on no Whorl crate but `whorl-schemas`. `docs/rules.md` describes the language.
//!
//! ```
//! use whorl_rules::{Facts, Rules};
//! use whorl_schemas::{Action, Timestamp};
//!
//! let rules = Rules::parse(b"[[rule]]\nname = 'bots'\nwhen = 'cf.bot_management.score lt 30'\naction = 'block'")?;
//! let decision = rules.decide(&Facts { score: Some(1), ..Facts::default() }, Timestamp::now());
//! assert_eq!((decision.action, decision.rule), (Action::Block, Some(0)));
//! # Ok::<(), whorl_rules::Mistakes>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod challenge;
mod counters;
mod exemption;
mod expression;
mod facts;
#[allow(missing_docs, reason = "internal")]
mod file;
#[doc(hidden)]
#[allow(missing_docs, reason = "internal")]
pub mod fleet;
mod limit;
mod list;
#[allow(missing_docs, reason = "internal")]
mod mistake;
mod redirect;
mod reply;
mod rule;
mod rules;
mod summary;

pub use challenge::Challenge;
#[doc(hidden)]
pub use expression::{bare_host, normal_path};
pub use facts::Facts;
pub use limit::{Awaiting, PendingLimits};
#[doc(hidden)]
pub use list::{ExternalList, ListError, ListItems, ListSource};
pub use mistake::Mistakes;
pub use reply::Reply;
pub use rules::{Decision, Rules};
pub use summary::Summary;

/// For Whorl's other TOML files, so that their mistakes are explained alike. Not a stable API.
#[doc(hidden)]
pub mod toml_file {
    pub use crate::file::setting::{Setting, Settings};
    pub use crate::file::syntax::{decode, explain};
    pub use crate::mistake::Mistake;
}
