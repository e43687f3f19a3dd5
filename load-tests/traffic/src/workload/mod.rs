//! The benchmark workload.

mod layout;
mod popularity;
mod population;
#[cfg(test)]
mod tests;

pub use self::layout::Layout;
use self::popularity::Popularity;
pub use self::population::Drawn;
use self::population::Population;
use crate::Request;
use whorl_demo::parts::random::{derive, stream};

/// Traffic of an exact size, shaped like a large site's.
///
/// [`CHROME_JA4`](crate::CHROME_JA4) carries a third of the requests. Half of the fingerprints are seen once, at even
/// intervals, and the others follow Zipf's law. If `fingerprints` leaves too few events for that, the first gives way;
/// with only one or two fingerprints, it takes all that is left.
///
/// Events have the fields that signals are computed from, and average about 300 bytes as JSON.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// The same seed gives the same requests.
    pub seed: u64,
    /// How many requests there are.
    pub events: u64,
    /// How many distinct fingerprints they have.
    pub fingerprints: u64,
    /// The time of the first request, in Unix seconds.
    pub start: i64,
    /// How long the requests are spread over.
    pub seconds: u32,
}

impl Workload {
    /// The requests, in time order. The iterator holds a few megabytes, whatever the workload's size.
    ///
    /// # Panics
    ///
    /// If there are more fingerprints than events, or events but no fingerprints.
    pub fn requests(&self) -> impl Iterator<Item = Request> + Send + use<> {
        let mut stream = self.stream();
        std::iter::from_fn(move || stream.draw().map(Request::from))
    }

    /// The same requests, which borrow from the stream.
    pub fn stream(&self) -> Stream {
        let Self { seed, events, fingerprints, .. } = *self;
        assert!(
            (events.min(1)..=events).contains(&fingerprints),
            "{events} events cannot have exactly {fingerprints} fingerprints"
        );
        let popularity = Popularity::new(events, fingerprints);
        let population = Population::new(derive(seed, 0));
        Stream { workload: *self, popularity, population, rng: stream(seed, 1), drawn: 0 }
    }
}

/// A workload under way.
pub struct Stream {
    workload: Workload,
    popularity: Popularity,
    population: Population,
    rng: fastrand::Rng,
    drawn: u64,
}

impl Stream {
    /// The next request, if there is one.
    pub fn draw(&mut self) -> Option<Drawn<'_>> {
        let Workload { events, start, seconds, .. } = self.workload;
        if self.drawn == events {
            return None;
        }
        let elapsed = self.drawn * u64::from(seconds) / events;
        self.drawn += 1;
        let key = self.popularity.next(&mut self.rng);
        Some(self.population.draw(start + elapsed as i64, key, &mut self.rng))
    }
}
