//! Which fingerprint each request of the workload has.
//!
//! Every fingerprint is given one request, in order and at even intervals, which makes their number exact without a
//! record of those seen. The requests in between go to the even-numbered ones: number 2r has Zipf rank r, from 0.

use fastrand::Rng;

/// A fingerprint of the workload.
#[derive(Clone, Copy, Debug)]
pub(super) struct Key {
    pub(super) number: u64,
    /// About how many requests it has in all.
    pub(super) requests: u64,
}

impl Key {
    /// Its place by popularity, from 0, unless it is seen only once.
    pub(super) fn rank(self) -> Option<u64> {
        self.number.is_multiple_of(2).then_some(self.number / 2)
    }
}

pub(super) struct Popularity {
    events: u64,
    fingerprints: u64,
    introduced: u64,
    /// Grows by `fingerprints` with each request; an introduction costs `events`.
    credit: u64,
    /// The requests that are not introductions, and how many of those go to rank 0.
    repeats: u64,
    top_repeats: u64,
    zipf: Zipf,
}

impl Popularity {
    pub(super) fn new(events: u64, fingerprints: u64) -> Self {
        let repeats = events - fingerprints;
        let last_rank = fingerprints.saturating_sub(1) / 2;
        let top_repeats = if last_rank == 0 { repeats } else { repeats.min(events / 3) };
        Self { events, fingerprints, introduced: 0, credit: 0, repeats, top_repeats, zipf: Zipf::new(last_rank) }
    }

    /// The next request's fingerprint. To be called at most `events` times.
    pub(super) fn next(&mut self, rng: &mut Rng) -> Key {
        self.credit += self.fingerprints;
        let number = if self.credit >= self.events {
            self.credit -= self.events;
            self.introduced += 1;
            self.introduced - 1
        } else if rng.u64(..self.repeats) < self.top_repeats {
            0
        } else {
            2 * self.zipf.draw(rng)
        };
        let mut key = Key { number, requests: 1 };
        key.requests += match key.rank() {
            None => 0,
            Some(0) => self.top_repeats,
            Some(rank) => ((self.repeats - self.top_repeats) as f64 * self.zipf.share(rank)) as u64,
        };
        key
    }
}

/// Zipf's law over the ranks from 1, drawn by inverting the continuous distribution, which needs no table.
struct Zipf {
    last_rank: u64,
    first_bound: f64,
    last_bound: f64,
}

impl Zipf {
    /// The law's exponent is 1 + 1/`ROOT`.
    const ROOT: i32 = 10;

    fn new(last_rank: u64) -> Self {
        Self { last_rank, first_bound: Self::mass_from(1), last_bound: Self::mass_from(last_rank + 1) }
    }

    /// The unscaled mass of `rank` and all after it. Rank r covers r + 0.5 to r + 1.5, being the (r + 1)th.
    fn mass_from(rank: u64) -> f64 {
        (rank as f64 + 0.5).powf(-1.0 / f64::from(Self::ROOT))
    }

    fn draw(&self, rng: &mut Rng) -> u64 {
        let mass = self.first_bound - rng.f64() * (self.first_bound - self.last_bound);
        ((mass.powi(-Self::ROOT) - 0.5) as u64).clamp(1, self.last_rank)
    }

    fn share(&self, rank: u64) -> f64 {
        (Self::mass_from(rank) - Self::mass_from(rank + 1)) / (self.first_bound - self.last_bound)
    }
}
