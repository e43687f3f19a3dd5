//! The keys that a log's JSON has had, each with its name and the key that came next.
//!
//! Most logs repeat their keys in one order, so a key is mostly read with one comparison. Caddy's headers come in any
//! order, and then cost a look-up each.

use foldhash::HashMap;

use crate::extras::Extras;
use crate::fields::Field;
use crate::formats::{Name, Names, push_normal};
use crate::search::Needle;

/// Clients choose the names of headers. Past this, all keys are forgotten.
pub(super) const MAX_KEYS: usize = 1024;
/// A record that has more new keys than this may be left to the plain reader.
const ROOM_FOR_ONE_RECORD: usize = 256;
const MAX_PATH_BYTES: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct Keys {
    all: Vec<Key>,
    /// By key, apart since they are seldom needed: its normal path, and the keys of its members.
    trees: Vec<(String, HashMap<Box<str>, usize>)>,
}

#[derive(Debug, Default)]
pub(super) struct Key {
    /// In its quotes, with the colon.
    pub(super) written: Needle,
    pub(super) name: Option<Name>,
    /// The keys that last came first in its value, and next in its object; or else [`Keys::ROOT`].
    pub(super) first: usize,
    pub(super) next: usize,
    /// Whether its value is kept as JSON text.
    pub(super) is_verdict: bool,
    /// Whether a format asks for the order of a list of headers here.
    pub(super) has_order: bool,
    /// Whether it makes [`crate::scan::event`] give up.
    pub(super) is_foreign: bool,
    pub(super) is_extra: bool,
}

impl Keys {
    /// Stands for the record itself.
    pub(super) const ROOT: usize = 0;

    #[inline]
    pub(super) fn make_room(&mut self) {
        if self.all.is_empty() || self.all.len() > MAX_KEYS - ROOM_FOR_ONE_RECORD {
            self.all = vec![Key::default()];
            self.trees = vec![Default::default()];
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, key: usize) -> &Key {
        &self.all[key]
    }

    /// The member `text` of `parent`, which came after `previous`. `None` if it is left to the plain reader.
    pub(super) fn learn(&mut self, parent: usize, previous: Option<usize>, text: &str, names: &Names) -> Option<usize> {
        let key = match self.trees[parent].1.get(text) {
            Some(key) => *key,
            None => self.add(parent, text, names)?,
        };
        match previous {
            Some(previous) => self.all[previous].next = key,
            None => self.all[parent].first = key,
        }
        Some(key)
    }

    #[cold]
    fn add(&mut self, parent: usize, text: &str, names: &Names) -> Option<usize> {
        let is_top = parent == Self::ROOT;
        let mut path = self.trees[parent].0.clone();
        if self.all.len() == MAX_KEYS || path.len() + text.len() > MAX_PATH_BYTES {
            return None;
        }
        if !is_top {
            path.push('.');
        }
        push_normal(&mut path, text);
        // HAProxy's captures are several values in one.
        if path.is_empty() || path == "capturedrequestheaders" {
            return None;
        }
        let name = names.find_normal(&path);
        self.all.push(Key {
            written: Needle::new(&format!("\"{text}\":")),
            name,
            first: Self::ROOT,
            next: Self::ROOT,
            is_verdict: path == "verdict",
            has_order: names.find_normal(&format!("{path}.@names")).is_some(),
            is_foreign: is_top && name.is_some() && Field::named(text).is_none(),
            is_extra: is_top && Extras::NAMES.contains(&text),
        });
        self.trees[parent].1.insert(text.into(), self.all.len() - 1);
        self.trees.push((path, HashMap::default()));
        Some(self.all.len() - 1)
    }

    #[cfg(test)]
    pub(super) fn count(&self) -> usize {
        self.all.len()
    }
}
