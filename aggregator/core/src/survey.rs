//! Which fingerprints are new, and which have risen.

use std::cmp::Reverse;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use whorl_schemas::Ja4;

use crate::{Load, Rise, Split, Window};

/// The longest that each list gets.
const ROWS: usize = 10;
/// A fingerprint with no more recent requests than this is too rare to rise, as most are.
const RARE: u64 = 10;

/// What a walk through some fingerprints has found. Each list has its greatest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    /// How many had no request before the split.
    pub new_total: usize,
    /// Those, with their recent requests.
    pub new: Vec<(Ja4, u64)>,
    /// Likewise those that had at most a hundredth as many before. A tool is often tried out before it is let loose.
    pub nearly_new: Vec<(Ja4, u64)>,
    /// In requests, and in errors.
    pub rises: [Vec<(Ja4, Rise)>; 2],
}

impl Survey {
    /// Of one of the window's [`Window::stripes`], which is a few milliseconds of work.
    pub fn of(window: &Window, stripe: usize, split: Split, among: Option<&HashSet<Ja4>>) -> Self {
        let mut survey = Self::default();
        for (ja4, loads) in window.split_loads(stripe, split.at) {
            if among.is_none_or(|among| among.contains(&ja4)) {
                survey.add(split, ja4, loads);
            }
        }
        survey.keep_greatest();
        survey
    }

    /// With that of other fingerprints.
    pub fn and(mut self, other: Self) -> Self {
        self.new_total += other.new_total;
        self.new.extend(other.new);
        self.nearly_new.extend(other.nearly_new);
        self.rises.iter_mut().zip(other.rises).for_each(|(ours, theirs)| ours.extend(theirs));
        self.keep_greatest();
        self
    }

    fn add(&mut self, split: Split, ja4: Ja4, loads: [Load; 2]) {
        let [before, recent] = loads;
        if before.reqs == 0 {
            self.new_total += 1;
            self.new.push((ja4, recent.reqs));
        }
        if recent.reqs > RARE {
            self.nearly_new.extend((before.reqs <= recent.reqs / 100).then_some((ja4, recent.reqs)));
            self.rises[0].extend(split.rise(loads.map(|load| load.reqs.into())).map(|rise| (ja4, rise)));
            self.rises[1].extend(split.rise(loads.map(|load| load.errors.into())).map(|rise| (ja4, rise)));
        }
    }

    fn keep_greatest(&mut self) {
        let order = |(ja4, reqs): &(Ja4, u64)| (Reverse(*reqs), *ja4);
        for list in [&mut self.new, &mut self.nearly_new] {
            if list.len() > ROWS {
                list.select_nth_unstable_by_key(ROWS, order);
                list.truncate(ROWS);
            }
            list.sort_unstable_by_key(order);
        }
        for rises in &mut self.rises {
            rises.sort_unstable_by(|a, b| b.1.extra().total_cmp(&a.1.extra()).then(a.0.cmp(&b.0)));
            rises.truncate(ROWS);
        }
    }
}
