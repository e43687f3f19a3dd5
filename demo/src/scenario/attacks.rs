//! The attacks. The scraper can be blocked by its fingerprint; the stuffer and the swarm cannot, since people share it.

use fastrand::Rng;

use super::client::Client;
use crate::parts::browser::newest_chrome_on_windows;
use crate::parts::network::{Origin, Servers};
use crate::parts::random::Draw;
use crate::parts::shop::{Exchange, PRODUCTS};
use crate::{Actor, CHROME_JA4, Request, SCRAPER_JA4};

const SCRAPER_WORKERS: u64 = 9;
const SCRAPER_SERVERS: [(u32, Servers); 2] = [
    (2, Servers { first: [203, 0, 113, 10], count: 24, asn: 64_510, country: "NL" }),
    (1, Servers { first: [203, 0, 113, 140], count: 12, asn: 64_511, country: "SG" }),
];

const LOGINS_PER_SECOND: f64 = 7.0;
const SWARM_CLIENTS_PER_SECOND: f64 = 2.0;

/// Walks the catalogue in order, and starts over at its end.
pub(super) fn scrape(rng: &mut Rng, now: i64, running_seconds: u64, out: &mut Vec<Request>) {
    let agent = &newest_chrome_on_windows();
    for worker in 0..SCRAPER_WORKERS {
        if rng.percent(80) {
            let origin = rng.weighted(&SCRAPER_SERVERS).draw(rng);
            let client = Client { actor: Actor::Scraper, ja4: SCRAPER_JA4, agent, claims_browser: true, origin };
            let product = (running_seconds * SCRAPER_WORKERS + worker) % u64::from(PRODUCTS);
            out.push(client.request(now, Exchange::product(product as u32)));
        }
    }
}

/// Tries each password from another address, in the same networks that people use.
pub(super) fn stuff(rng: &mut Rng, now: i64, out: &mut Vec<Request>) {
    let agent = &newest_chrome_on_windows();
    for _ in 0..rng.arrivals(LOGINS_PER_SECOND) {
        let origin = Origin::anywhere(rng);
        let client = Client { actor: Actor::Stuffer, ja4: CHROME_JA4, agent, claims_browser: true, origin };
        out.push(client.request(now, Exchange::login(rng.percent(1))));
    }
}

/// Each client asks for one to three deep pages, and for nothing that they link to.
pub(super) fn swarm(rng: &mut Rng, now: i64, out: &mut Vec<Request>) {
    let agent = &newest_chrome_on_windows();
    for _ in 0..rng.arrivals(SWARM_CLIENTS_PER_SECOND) {
        let origin = Origin::anywhere(rng);
        let client = Client { actor: Actor::Swarm, ja4: CHROME_JA4, agent, claims_browser: true, origin };
        out.extend((0..rng.u32(1..=3)).map(|_| client.request(now, Exchange::filtered_category(rng))));
    }
}
