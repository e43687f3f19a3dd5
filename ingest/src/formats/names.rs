//! The names that any format knows, as numbers.

use foldhash::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Name(pub(super) usize);

impl Name {
    /// Stands in a record for its fields that no format knows.
    pub(crate) const OTHER: Self = Self(usize::MAX);
}

/// A nested field's name is its path, joined by dots. Letter case, `_`, `-` and spaces make no difference.
#[derive(Debug, Default)]
pub(crate) struct Names {
    exact: HashMap<String, Name>,
    /// What stands before and after a `*`, which matches within one part of a path.
    wild: Vec<(String, String, Name)>,
}

impl Names {
    /// Also adds the objects on the way to it, so that a reader knows which ones to enter.
    pub(super) fn add(&mut self, written: &str) -> Name {
        let mut normal = String::new();
        push_normal(&mut normal, written);
        if let Some((parent, _)) = normal.rsplit_once('.') {
            self.add(parent);
        }
        let new = Name(self.exact.len());
        let name = *self.exact.entry(normal.clone()).or_insert(new);
        if let Some((before, after)) = normal.split_once('*').filter(|_| name == new) {
            self.wild.push((before.into(), after.into(), name));
        }
        name
    }

    pub(crate) fn find_normal(&self, normal: &str) -> Option<Name> {
        self.exact.get(normal).copied().or_else(|| {
            self.wild.iter().find_map(|(before, after, name)| {
                let middle = normal.strip_suffix(after.as_str())?.strip_prefix(before.as_str())?;
                (!middle.contains('.')).then_some(*name)
            })
        })
    }

    pub(crate) fn find(&self, written: &str) -> Option<Name> {
        let mut normal = String::with_capacity(written.len());
        push_normal(&mut normal, written);
        self.find_normal(&normal)
    }
}

pub(crate) fn push_normal(normal: &mut String, written: &str) {
    let kept = written.chars().filter(|letter| !matches!(letter, '_' | '-' | ' ' | '\u{a0}' | '\u{feff}'));
    normal.extend(kept.map(|letter| letter.to_ascii_lowercase()));
}
