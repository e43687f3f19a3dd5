//! Rare fingerprints: old devices, apps, proxies and scanners, most of them seen once.

use super::client::Client;
use crate::parts::browser::Browser;
use crate::parts::network::Origin;
use crate::parts::random::{Draw, derive, stream};
use crate::parts::shop::Exchange;
use crate::parts::{agents, ja4};
use crate::{Actor, Request};

const CLIENTS_PER_SECOND: f64 = 1.1;

/// How many of the rare clients come back now and then.
const REGULARS: u32 = 600;

pub(super) fn appear(seed: u64, now: i64, out: &mut Vec<Request>) {
    let mut rng = stream(derive(seed, 0), now as u64);
    for _ in 0..rng.arrivals(CLIENTS_PER_SECOND) {
        let id = if rng.percent(40) { rng.skewed(REGULARS).into() } else { rng.u64(..) };
        let ja4 = ja4::made_up(derive(seed, 1), id);
        let mut traits = stream(derive(seed, 2), id);
        let (agent, claims_browser, exchange) = match traits.u32(..100) {
            0..45 => (Browser::draw(&mut traits).varied_agent(&mut traits), true, Exchange::browse(&mut rng)),
            45..85 => (agents::library(&mut traits), false, Exchange::browse(&mut rng)),
            85..93 => (agents::library(&mut traits), false, Exchange::probe(&mut rng)),
            _ => (String::new(), false, Exchange::probe(&mut rng)),
        };
        let origin = Origin::anywhere(&mut traits);
        let client = Client { actor: Actor::Tail, ja4: &ja4, agent: &agent, claims_browser, origin };
        out.push(client.request(now, exchange));
    }
}
