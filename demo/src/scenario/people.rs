//! People, who come for a visit of a few pages.
//!
//! A visit follows from the second in which it began, so one second's requests are found by going over the visits
//! that may still be under way.

use std::f64::consts::TAU;

use fastrand::Rng;

use super::client::Client;
use crate::parts::browser::Browser;
use crate::parts::network::Origin;
use crate::parts::random::{Draw, derive, stream};
use crate::parts::shop::{Exchange, LOGIN_PATH};
use crate::{Actor, Request};

const VISITS_PER_SECOND: f64 = 1.5;
const MAX_PAGES: u32 = 6;
const MAX_READING_SECONDS: i64 = 25;
const MAX_VISIT_SECONDS: i64 = (MAX_PAGES as i64 - 1) * MAX_READING_SECONDS;

pub(super) fn browse(seed: u64, now: i64, out: &mut Vec<Request>) {
    for began in now - MAX_VISIT_SECONDS..=now {
        let mut arrivals = stream(seed, began as u64);
        for _ in 0..arrivals.arrivals(VISITS_PER_SECOND * swell(began)) {
            let visit = Visit { seed: arrivals.u64(..), began };
            if let Some(page) = visit.page_opened_at(now) {
                visit.load(page, now, out);
            }
        }
    }
}

/// Slow waves around 1, too low to be taken for an attack.
fn swell(second: i64) -> f64 {
    let wave = |period: i64| (TAU * second.rem_euclid(period) as f64 / period as f64).sin();
    1.0 + 0.04 * wave(47 * 60) + 0.02 * wave(11 * 60)
}

struct Visit {
    seed: u64,
    began: i64,
}

impl Visit {
    fn page_opened_at(&self, now: i64) -> Option<u32> {
        let mut rng = stream(self.seed, 0);
        let mut opened = self.began;
        for page in 0..rng.u32(1..=MAX_PAGES) {
            if opened == now {
                return Some(page);
            }
            opened += rng.i64(3..=MAX_READING_SECONDS);
        }
        None
    }

    fn load(&self, page: u32, now: i64, out: &mut Vec<Request>) {
        let mut person = stream(self.seed, 1);
        let browser = Browser::draw(&mut person);
        let agent = browser.recent_agent(&mut person);
        let origin = Origin::customer(&mut person);
        let logs_in = person.percent(10);

        // A browser learns of QUIC, and gets a ticket to resume with, on its first connection.
        let handshakes = browser.handshakes();
        let later = person.weighted(&[(5, handshakes.full), (2, handshakes.resumed), (3, handshakes.quic)]);
        let ja4 = if page == 0 { handshakes.full } else { later };
        let client = Client { actor: Actor::Person, ja4, agent: &agent, claims_browser: true, origin };

        let mut rng = stream(derive(self.seed, 2), page.into());
        let exchanges = match page {
            1 if logs_in => vec![Exchange::page(LOGIN_PATH)],
            2 if logs_in => log_in(&mut rng),
            _ => view(page == 0, &mut rng),
        };
        out.extend(exchanges.into_iter().map(|exchange| client.request(now, exchange)));
        if rng.percent(6) {
            let chat = Client { ja4: handshakes.websocket, ..client };
            out.push(chat.request(now, Exchange::api("GET", "/chat").answered(101)));
        }
    }
}

fn log_in(rng: &mut Rng) -> Vec<Exchange> {
    if rng.percent(88) { vec![Exchange::login(true), Exchange::page("/account")] } else { vec![Exchange::login(false)] }
}

fn view(is_first: bool, rng: &mut Rng) -> Vec<Exchange> {
    let mut exchanges = vec![Exchange::browse(rng)];
    if is_first {
        exchanges.extend(Exchange::bundles());
    }
    exchanges.extend((0..rng.u32(2..=6)).map(|_| Exchange::image(rng)));
    if rng.percent(25) {
        exchanges.push(Exchange::stock(rng));
    }
    if rng.percent(10) {
        exchanges.push(Exchange::api("POST", "/api/cart"));
    }
    exchanges
}
