//! The demo: a small shop's ordinary traffic, and three attacks on it.

mod attacks;
mod bots;
mod client;
mod people;
mod tail;
#[cfg(test)]
mod tests;

use crate::Request;
use crate::parts::random::{derive, stream};

/// A small shop's traffic, 40 to 60 requests a second.
///
/// People, crawlers, tools and rare clients are always there. A scraper and a credential stuffer begin shortly before
/// `started_at`, so that the hour before it shows both as rises, and never stop.
#[derive(Clone, Copy, Debug)]
pub struct Demo {
    seed: u64,
    started_at: i64,
}

/// Each part draws from a seed of its own, so that changing one leaves the others as they are.
enum Part {
    People,
    Bots,
    Tail,
    Scraper,
    Stuffer,
    RequestIds,
    Swarm,
}

impl Demo {
    /// How long before `started_at` the scraper begins.
    pub const SCRAPER_LEAD_SECONDS: i64 = 12 * 60;
    /// How long before `started_at` the credential stuffer begins.
    pub const STUFFER_LEAD_SECONDS: i64 = 7 * 60;
    /// How long before `started_at` the swarm begins.
    pub const SWARM_LEAD_SECONDS: i64 = 3 * 60;

    /// A demo that was switched on at `started_at`, in Unix seconds.
    pub fn new(seed: u64, started_at: i64) -> Self {
        Self { seed, started_at }
    }

    /// The swarm's requests of one second. They are apart from the others, since no model can be trained to tell them
    /// from people's.
    pub fn swarm(&self, unix_second: i64) -> Vec<Request> {
        let mut requests = Vec::new();
        if unix_second >= self.started_at - Self::SWARM_LEAD_SECONDS {
            let mut rng = stream(derive(self.seed, Part::Swarm as u64), unix_second as u64);
            attacks::swarm(&mut rng, unix_second, &mut requests);
            requests.iter_mut().for_each(|request| request.request_id = Some(format!("{:016x}", rng.u64(..))));
        }
        requests
    }

    /// The requests of one second, before or after `started_at`. The answer does not depend on earlier calls.
    pub fn second(&self, unix_second: i64) -> Vec<Request> {
        let seed = |part: Part| derive(self.seed, part as u64);
        let rng = |part: Part| stream(seed(part), unix_second as u64);
        let running_for = |lead: i64| u64::try_from(unix_second - self.started_at + lead).ok();

        let mut requests = Vec::new();
        people::browse(seed(Part::People), unix_second, &mut requests);
        bots::fetch(&mut rng(Part::Bots), unix_second, &mut requests);
        tail::appear(seed(Part::Tail), unix_second, &mut requests);
        if let Some(seconds) = running_for(Self::SCRAPER_LEAD_SECONDS) {
            attacks::scrape(&mut rng(Part::Scraper), unix_second, seconds, &mut requests);
        }
        if running_for(Self::STUFFER_LEAD_SECONDS).is_some() {
            attacks::stuff(&mut rng(Part::Stuffer), unix_second, &mut requests);
        }

        let mut ids = rng(Part::RequestIds);
        ids.shuffle(&mut requests);
        for request in &mut requests {
            request.request_id = Some(format!("{:016x}", ids.u64(..)));
        }
        requests
    }
}
