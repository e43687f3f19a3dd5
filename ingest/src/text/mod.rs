//! Logs whose records are lines of text.

mod directive;
mod escapes;
mod pattern;
mod unlabelled;

pub(crate) use escapes::{mend_json, unescape};
pub(crate) use pattern::Pattern;
pub(crate) use unlabelled::{add_captures, holds_ja4};
