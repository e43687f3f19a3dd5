//! All open flows, in bounded memory.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use whorl_fingerprint::ClientHello;
use whorl_schemas::Timestamp;

use crate::Found;
use crate::flow::{Flow, Trouble};
use crate::packet::{Direction, Packet};

/// Each of these holds for the newer half of the flows. When it is reached, the older half is forgotten.
const MAX_FLOWS: usize = 100_000;
const MAX_BYTES: usize = 64 << 20;
/// After this long a silence, the same ports are a new flow.
const IDLE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(crate) struct Flows {
    /// With the time of each one's last packet. A flow moves to the newer half whenever it has one.
    newer: HashMap<Direction, (Flow, Timestamp)>,
    older: HashMap<Direction, (Flow, Timestamp)>,
    newer_bytes: usize,
    /// Of the flows that are no longer held.
    troubles: BTreeMap<Trouble, u64>,
}

impl Flows {
    pub(crate) fn add(&mut self, packet: &Packet<'_>, time: Option<Timestamp>) -> Option<Found> {
        if packet.payload.is_empty() && !packet.is_syn {
            return None;
        }
        let direction = packet.direction;
        let now = time.unwrap_or_default();
        let is_over = |(flow, last): &(Flow, Timestamp)| match direction.is_tcp {
            // A filter may have left the SYN out.
            true => (packet.is_syn || now.since(*last) > IDLE) && !flow.may_start_at(packet.sequence),
            false => now.since(*last) > IDLE,
        };
        let mut flow = match self.take(direction) {
            Some(old) if !is_over(&old) => old.0,
            old => {
                self.forget(old);
                Flow::new(packet.sequence)
            }
        };
        let found = flow.add(packet, |hello| describe(hello, direction, time));
        self.put(direction, flow, now);
        if found.is_some() {
            // A server sends no hello, and its bytes need not be held.
            let answers = Direction { from: direction.to, to: direction.from, ..direction };
            let mut flow = self.take(answers).map_or_else(|| Flow::new(0), |(flow, _)| flow);
            flow.close();
            flow.trouble = None;
            self.put(answers, flow, now);
        }
        found
    }

    fn take(&mut self, direction: Direction) -> Option<(Flow, Timestamp)> {
        let newer = self.newer.remove(&direction);
        self.newer_bytes -= newer.as_ref().map_or(0, |(flow, _)| flow.size(direction.is_tcp));
        newer.or_else(|| self.older.remove(&direction))
    }

    fn put(&mut self, direction: Direction, flow: Flow, now: Timestamp) {
        if self.newer.len() >= MAX_FLOWS || self.newer_bytes >= MAX_BYTES {
            let oldest = std::mem::replace(&mut self.older, std::mem::take(&mut self.newer));
            self.newer_bytes = 0;
            self.forget(oldest.into_values());
        }
        self.newer_bytes += flow.size(direction.is_tcp);
        self.newer.insert(direction, (flow, now));
    }

    fn forget(&mut self, flows: impl IntoIterator<Item = (Flow, Timestamp)>) {
        flows
            .into_iter()
            .filter_map(|(flow, _)| flow.trouble)
            .for_each(|it| *self.troubles.entry(it).or_default() += 1);
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = String> {
        let mut troubles = self.troubles.clone();
        let held = self.newer.values().chain(self.older.values());
        held.filter_map(|(flow, _)| flow.trouble).for_each(|trouble| *troubles.entry(trouble).or_default() += 1);
        troubles.into_iter().map(|(trouble, count)| match trouble {
            Trouble::Incomplete => format!(
                "flows with only a part of a ClientHello: {count}\n  help: capture whole packets (tcpdump -s 0), and all of them"
            ),
            Trouble::Malformed => format!("flows with a malformed, cut or oversized ClientHello: {count}\n  help: capture whole packets (tcpdump -s 0)"),
        })
    }
}

fn describe(hello: &ClientHello<'_>, Direction { from, to, .. }: Direction, ts: Option<Timestamp>) -> Found {
    Found {
        ts,
        client_ip: from.ip(),
        client_port: from.port(),
        server_ip: to.ip(),
        server_port: to.port(),
        ja4: hello.ja4(),
        ja4_r: hello.ja4_raw().to_string(),
        ja3: hello.ja3().to_string(),
        sni: hello.sni().map(Into::into),
        quic: hello.quic_signature(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_half_sent_hellos_stays_within_the_limits_and_is_counted() {
        let hello = whorl_handshakes::Hello::browser().wire();
        let mut flows = Flows::default();
        let count = 3 * MAX_FLOWS as u32;
        for number in 0..count {
            let direction = Direction { from: (number.to_be_bytes(), 1).into(), to: ([0; 4], 2).into(), is_tcp: true };
            assert_eq!(
                flows.add(&Packet { direction, sequence: 0, is_syn: false, payload: &hello[..1000] }, None),
                None
            );
        }
        let held = flows.newer.values().chain(flows.older.values());
        assert!(held.map(|(flow, _)| flow.size(true)).sum::<usize>() <= 2 * (MAX_BYTES + 2000));
        assert!(flows.warnings().next().unwrap().contains(&format!("a part of a ClientHello: {count}")));
    }
}
