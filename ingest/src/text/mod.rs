//! Logs whose records are lines of text.

mod console;
mod directive;
mod encoding;
mod escapes;
mod kind;
mod pattern;
mod tail;
mod unlabelled;

pub(crate) use console::ConsoleEntry;
pub(crate) use encoding::Encoding;
pub(crate) use escapes::{mend_json, unescape};
pub(crate) use pattern::Pattern;
pub(crate) use tail::TailNames;
pub(crate) use unlabelled::{add_captures, holds_ja4};
