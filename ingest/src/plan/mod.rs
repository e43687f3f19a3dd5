//! The quick path for every format. What depends only on a record's shape, which is the names that it has, is worked out
//! once: its format, and which value fills which field.
//!
//! A plan reads only what is usual. At anything else it gives up, with nothing noted, and the plain reader takes the
//! record, so every skip and nearly every warning has one source. `tests/logs/plans.rs` compares the two.

mod apply;
mod keys;
mod lines;
mod object;

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

pub(crate) use self::apply::Steps;
pub(crate) use self::keys::Keys;
pub(crate) use self::lines::Lines;
pub(crate) use self::object::read_object;
use crate::formats::{Formats, Name, Record};
use crate::value::Value;

/// Past this, all are forgotten, so that odd records cannot keep out the usual ones.
const MAX_PLANS: usize = 256;
const MAX_VALUES: usize = 128;
const MAX_IDLE_PLANNERS: usize = 64;

/// How a record's format is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Choice {
    Given(usize),
    /// The one that fits best, from this one on.
    From(usize),
}

impl Choice {
    pub(crate) fn format(self, record: &Record<'_>, formats: &Formats) -> usize {
        match self {
            Self::Given(format) => format,
            Self::From(first) => formats.recognise(record, first),
        }
    }
}

/// Each name, and whether its value is an array or object.
type Shape = (Choice, Vec<(Name, bool)>);

#[derive(Debug)]
pub(crate) struct Plan {
    shape: Shape,
    pub(crate) format: usize,
    /// `None` if such records always need the plain reader.
    pub(crate) steps: Option<Steps>,
}

/// What one thread has learnt of a log.
#[derive(Debug, Default)]
pub(crate) struct Planner {
    pub(crate) keys: Keys,
    plans: Vec<Plan>,
    by_shape: HashMap<Shape, usize>,
    latest: usize,
}

impl Planner {
    /// `None` for a record with too many values.
    #[inline]
    pub(crate) fn plan(&mut self, record: &Record<'_>, choice: Choice, formats: &Formats) -> Option<&Plan> {
        let is_same = |Plan { shape: (known_choice, names), .. }: &Plan| {
            *known_choice == choice && names.len() == record.len() && names.iter().copied().eq(names_of(record))
        };
        if !self.plans.get(self.latest).is_some_and(is_same) {
            self.latest = self.find_or_make(record, choice, formats)?;
        }
        self.plans.get(self.latest)
    }

    #[inline(never)]
    fn find_or_make(&mut self, record: &Record<'_>, choice: Choice, formats: &Formats) -> Option<usize> {
        if record.len() > MAX_VALUES {
            return None;
        }
        let shape = (choice, names_of(record).collect());
        if let Some(index) = self.by_shape.get(&shape) {
            return Some(*index);
        }
        if self.plans.len() == MAX_PLANS {
            self.plans.clear();
            self.by_shape.clear();
        }
        let format = choice.format(record, formats);
        self.by_shape.insert(shape.clone(), self.plans.len());
        self.plans.push(Plan { shape, format, steps: Steps::new(record, format, formats) });
        Some(self.plans.len() - 1)
    }
}

#[inline(always)]
fn names_of(record: &Record<'_>) -> impl Iterator<Item = (Name, bool)> {
    record.iter().map(|(name, value)| (*name, matches!(value, Value::Nested)))
}

/// Keeps planners from one block to the next, on whichever thread that is decoded.
#[derive(Debug, Default)]
pub(crate) struct Planners(Mutex<Vec<Planner>>);

impl Planners {
    pub(crate) fn take(&self) -> Planner {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).pop().unwrap_or_default()
    }

    pub(crate) fn put_back(&self, planner: Planner) {
        let mut idle = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if idle.len() < MAX_IDLE_PLANNERS {
            idle.push(planner);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ever_new_shapes_and_keys_take_bounded_room_and_are_still_read() {
        let formats = Formats::built_in();
        let mut planner = Planner::default();
        for number in 0..5000 {
            let member = |bit: usize| if number >> bit & 1 == 1 { r#""ip":"","# } else { r#""ua":"","# };
            let text = format!(r#"{{{}"key{number}":1}}"#, String::from_iter((0..13).map(member)));
            let mut record = Record::new();
            assert!(read_object(&text, &formats.names, &mut planner.keys, &mut record).is_some(), "{text}");
            assert!(planner.plan(&record, Choice::From(0), &formats).is_some());
            assert!(planner.plans.len().max(planner.by_shape.len()) <= MAX_PLANS);
            assert!(planner.keys.count() <= keys::MAX_KEYS);
        }
    }
}
