//! A client of the demo's shop, and what an edge logs of its requests.

use std::net::IpAddr;

use crate::parts::ja4;
use crate::parts::network::Origin;
use crate::parts::random::derive;
use crate::parts::shop::Exchange;
use crate::{Actor, Request};

const EDGES: [&str; 3] = ["simulated-1", "simulated-2", "simulated-3"];

pub(super) struct Client<'a> {
    pub(super) actor: Actor,
    pub(super) ja4: &'a str,
    pub(super) agent: &'a str,
    pub(super) claims_browser: bool,
    pub(super) origin: Origin,
}

impl Client<'_> {
    pub(super) fn request(&self, ts: i64, exchange: Exchange) -> Request {
        let protocol = ja4::protocol(self.ja4);
        // The edges' heuristic catches the obvious only: no agent, or a browser that loads a page over HTTP/1.1.
        let is_websocket = exchange.status == 101;
        let flagged = self.agent.is_empty() || (self.claims_browser && protocol == "HTTP/1.1" && !is_websocket);
        Request {
            ip: Some(self.origin.ip.to_string()),
            ua: Some(self.agent.into()),
            path: Some(exchange.path),
            protocol: Some(protocol.into()),
            method: Some(exchange.method.into()),
            status: Some(exchange.status),
            cacheable: Some(exchange.cacheable),
            heuristic: Some(flagged),
            host: Some(exchange.host.into()),
            edge: Some(self.edge().into()),
            asn: Some(self.origin.asn),
            country: Some(self.origin.country.into()),
            is_browser: Some(self.claims_browser),
            ..Request::new(ts, self.ja4, self.actor)
        }
    }

    /// An address always reaches the same edge.
    fn edge(&self) -> &'static str {
        let low_bits = match self.origin.ip {
            IpAddr::V4(ip) => ip.to_bits().into(),
            IpAddr::V6(ip) => ip.to_bits() as u64,
        };
        EDGES[(derive(0, low_bits) % EDGES.len() as u64) as usize]
    }
}
