//! Lists that a rules file names but does not hold. Whoever loads the rules fetches these, and binds them.

mod items;
mod line;

use std::fmt;
use std::time::Duration;

pub(crate) use self::items::Values;
pub use self::items::{ListError, ListItems};

/// Where a list comes from, as the rules file has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ListSource {
    /// A path, which may be relative.
    File(String),
    /// It starts with `http://` or `https://`.
    Url(String),
}

/// A list that is declared with `file` or `url`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ExternalList {
    /// Without the `$`.
    pub name: String,
    /// Where it comes from.
    pub source: ListSource,
    /// How often a URL is fetched.
    pub refresh: Duration,
}

impl fmt::Display for ListSource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::File(place) | Self::Url(place)) = self;
        out.write_str(place)
    }
}
