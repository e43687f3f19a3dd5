//! Logs whose records are lines of text.

mod directive;
mod escapes;
mod pattern;
mod unlabelled;

pub(crate) use escapes::{mend_json, unescape};
pub(crate) use pattern::Pattern;
pub(crate) use unlabelled::holds_ja4;
