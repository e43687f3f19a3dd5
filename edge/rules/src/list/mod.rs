//! Lists that a rules file names but does not hold. Whoever loads the rules fetches these, and binds them.

mod items;
mod line;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::items::Values;
pub use self::items::{ListError, ListItems};
use crate::Rules;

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

impl Rules {
    /// The lists that are declared with `file` or `url`, whether or not a rule names them.
    #[doc(hidden)]
    pub fn external_lists(&self) -> impl Iterator<Item = &ExternalList> {
        self.external_lists.iter()
    }

    /// These rules with the lists that `find` has, in the place of any that they had. The result shares the lists'
    /// items, and its rate limits' counters. A rule is passed over if its list is not found or does not suit it.
    #[doc(hidden)]
    pub fn with_lists(&self, find: impl Fn(&ExternalList) -> Option<Arc<ListItems>>) -> Self {
        let mut bound = self.clone();
        bound.rules = bound.rules.into_iter().map(|rule| rule.with_lists(&find)).collect();
        bound
    }

    /// Why these items do not suit a field that the list is compared with.
    #[doc(hidden)]
    pub fn list_misfit(&self, list: &ExternalList, items: &ListItems) -> Option<String> {
        let comparisons = self.rules.iter().flat_map(|rule| rule.when.comparisons());
        comparisons.filter(|it| it.list() == Some(list)).find_map(|it| it.with_items(items).err())
    }
}

impl fmt::Display for ListSource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::File(place) | Self::Url(place)) = self;
        out.write_str(place)
    }
}
