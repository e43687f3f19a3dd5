//! The evidence. All of it is sums, so that groups, seconds and edges add up.

use std::collections::VecDeque;
use std::iter::Sum;
use std::ops::{AddAssign, SubAssign};

use serde::{Deserialize, Serialize};
use whorl_schemas::Timestamp;

macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub(crate) struct Counts {
            $($(#[$doc])* #[serde(skip_serializing_if = "is_zero")] pub(crate) $name: u64,)*
        }

        impl AddAssign for Counts {
            fn add_assign(&mut self, other: Self) {
                $(self.$name = self.$name.saturating_add(other.$name);)*
            }
        }

        impl SubAssign for Counts {
            fn sub_assign(&mut self, other: Self) {
                $(self.$name = self.$name.saturating_sub(other.$name);)*
            }
        }

        impl Counts {
            /// What another process sent must leave room for any sum of it.
            pub(crate) fn clamp(&mut self) {
                $(self.$name = self.$name.min(1 << 36);)*
            }
        }
    };
}

counts! {
    /// Page views by browsers that had not followed through before.
    newcomers,
    /// Those of them after which the client fetched the beacon or an asset.
    followed,
    /// Those that were not followed through, though the client had passed a challenge.
    strays_with_pass,
    /// Unfollowed views and tools' requests, of pages that nobody else had lately asked for.
    rare_strays,
    /// Tools' requests for such pages, let through or not.
    tool_pages,
    /// Browsers' requests for pages that went to the origin.
    admitted,
    /// Those of them for pages that nobody else had lately asked for.
    admitted_rare,
    challenged,
    /// Challenges, but only the first few of each client's minute.
    challenged_newcomers,
    passed,
    /// From challenge to pass, added up.
    pass_ms,
    /// Tools and prefetches that were refused a page.
    rationed,
    /// Requests that were told to wait in the queue.
    queued,
    /// Spared requests that were refused for overloading the origin.
    throttled,
    /// Requests that went to the origin, without those for assets.
    requests,
    /// What the requests that went to the origin usually cost it, added up.
    work_ms,
    /// The part of that for spared requests from strangers.
    spared_work_ms,
    answers,
    answer_ms,
    /// What those answers would usually have taken.
    usual_ms,
    slow,
    errors,
    /// Answers that were no error: to browsers' requests for pages, and to spared requests from strangers.
    served_pages,
    served_spared,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Counts {
    pub(crate) fn strays(&self) -> u64 {
        self.newcomers.saturating_sub(self.followed)
    }

    /// A working challenge keeps strays from the origin. They show as challenges that nobody passes.
    pub(crate) fn suspects(&self) -> u64 {
        self.strays() + self.challenged_newcomers.saturating_sub(self.passed)
    }

    /// Real visitors all but always follow through, so this share is far from theirs.
    pub(crate) fn is_mostly_suspect(&self) -> bool {
        let with_pass = self.passed.min(self.newcomers);
        self.suspects() * 5 >= (self.newcomers + self.challenged_newcomers).saturating_sub(with_pass) * 2
    }

    pub(crate) fn is_mostly_rare(&self) -> bool {
        self.admitted_rare * 2 >= self.admitted
    }

    pub(crate) fn is_slow_or_failing(&self) -> bool {
        self.answers > 0 && (self.slow * 2 >= self.answers || self.errors * 5 >= self.answers)
    }

    pub(crate) fn follow_ratio(&self) -> Option<f64> {
        ratio(self.followed.min(self.newcomers), self.newcomers)
    }
}

pub(crate) fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// The sums of the two spans that decisions rest on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spans {
    /// The last [`Self::SHORT_SECONDS`].
    pub(crate) short: Counts,
    pub(crate) minute: Counts,
}

impl Spans {
    pub(crate) const SHORT_SECONDS: u64 = 10;

    pub(crate) fn per_second(short_count: u64) -> f64 {
        short_count as f64 / Self::SHORT_SECONDS as f64
    }
}

impl AddAssign for Spans {
    fn add_assign(&mut self, other: Self) {
        self.short += other.short;
        self.minute += other.minute;
    }
}

impl SubAssign for Spans {
    fn sub_assign(&mut self, other: Self) {
        self.short -= other.short;
        self.minute -= other.minute;
    }
}

impl Sum for Spans {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|spans| sum += spans);
        sum
    }
}

/// A minute of counts, by the second in which each tick took them. Seconds in which nothing happened take no room.
#[derive(Debug, Default)]
pub(crate) struct Window(VecDeque<(u64, Counts)>);

impl Window {
    pub(crate) fn advance(&mut self, newest: Counts, now: Timestamp) -> Spans {
        let second = now.as_millis() / 1000;
        if newest != Counts::default() {
            self.0.push_back((second, newest));
        }
        while self.0.front().is_some_and(|(taken, _)| taken.abs_diff(second) >= 60) {
            self.0.pop_front();
        }
        let mut spans = Spans::default();
        for (taken, counts) in &self.0 {
            spans.minute += *counts;
            if taken.abs_diff(second) < Spans::SHORT_SECONDS {
                spans.short += *counts;
            }
        }
        spans
    }
}
