//! Refused requests, kept whole and apart from the samples, so that someone who was blocked can be told why.
//!
//! Room is counted in slots of a kilobyte, and most requests take one. Each action has its own room, so a swarm that is
//! challenged displaces no block. Nor do the replies of `redirect` and `respond` rules, which have a room together.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::value::RawValue;
use whorl_schemas::span::Minute;
use whorl_schemas::{Action, Event, Timestamp};

use crate::network_of;
use crate::sample::action_in;

const ACTIONS: [Action; 3] = [Action::Block, Action::Challenge, Action::RateLimit];
const ROOMS: usize = ACTIONS.len() + 1;
const SLOT_BYTES: usize = 1024;

/// An address, or the /64 in IPv6. Events with none count as one client.
type Client = Option<IpAddr>;

/// Passes on refusals within a budget, which keeps a flood of them out of the journal and Kafka.
#[derive(Default)]
pub(crate) struct RefusalBudget {
    /// By the minute of arrival, which an edge's clock cannot choose.
    minute: Minute,
    spent: [Spent; ROOMS],
    waiting: Vec<Event<'static>>,
}

#[derive(Default)]
struct Spent {
    total: usize,
    by_client: HashMap<Client, usize>,
}

impl RefusalBudget {
    /// While a minute's slots are below the first number, one client may take the second.
    const TIERS: [(usize, usize); 2] = [(10_000, 2000), (30_000, 10)];

    #[inline]
    pub(crate) fn offer(&mut self, event: &Event<'_>, received: Timestamp, anonymize: bool) {
        let Some(room) = room_of(event) else { return };
        if Minute::of(received) > self.minute {
            self.minute = Minute::of(received);
            self.spent = Default::default();
        }
        let spent = &mut self.spent[room];
        let Some((_, allowance)) = Self::TIERS.into_iter().find(|(total, _)| spent.total < *total) else { return };
        let own = spent.by_client.entry(client_of(event)).or_default();
        if *own >= allowance {
            return;
        }
        let mut kept = event.clone().into_owned();
        kept.ts = kept.ts.or(Some(received));
        kept.ip = kept.ip.map(|ip| if anonymize { network_of(ip) } else { ip });
        kept.verdict = kept.verdict.as_deref().and_then(without_features).map(Into::into);
        kept.sample_weight = 1;
        *own += slots_of(&kept);
        spent.total += slots_of(&kept);
        self.waiting.push(kept);
    }

    pub(crate) fn drain(&mut self) -> Vec<Event<'static>> {
        std::mem::take(&mut self.waiting)
    }
}

/// What a hub keeps of them.
#[derive(Default)]
pub struct Refusals {
    rooms: [Room; ROOMS],
    /// Counts what came and went.
    revision: u64,
    /// Those that came up to this revision may come once more.
    replayed_through: u64,
}

/// The time, and a number that tells apart those of one moment.
type Place = (Timestamp, u64);

#[derive(Default)]
struct Room {
    by_time: BTreeMap<Place, Arc<Event<'static>>>,
    by_client: HashMap<Client, Held>,
    by_slots: BTreeSet<(usize, Client)>,
    slots: usize,
}

#[derive(Default)]
struct Held {
    slots: usize,
    places: BTreeSet<Place>,
}

impl Refusals {
    pub const MINUTES: u32 = 7 * 1440;
    /// For each action.
    const SLOTS: usize = 50_000;
    /// In a full room, a client that holds more than this gives way before anyone else does.
    const FAIR_SHARE: usize = Self::SLOTS / 100;

    pub(crate) fn add(&mut self, event: Event<'static>) {
        let Some(room) = room_of(&event) else { return };
        let room = &mut self.rooms[room];
        let time = event.ts.unwrap_or_default();
        if room.by_time.range((time, 0)..=(time, self.replayed_through)).any(|(_, held)| **held == event) {
            return;
        }
        self.revision += 1;
        room.insert((time, self.revision), event);
        while room.slots > Self::SLOTS {
            let greediest = room.by_slots.last().filter(|(slots, _)| *slots > Self::FAIR_SHARE);
            let place = greediest.and_then(|(_, client)| room.by_client.get(client)?.places.first());
            let Some(&place) = place.or(room.by_time.keys().next()) else { break };
            room.remove(place);
        }
    }

    pub(crate) fn expire(&mut self, newest: Minute) {
        let oldest = Minute(newest.0.saturating_sub(Self::MINUTES)).start();
        for room in &mut self.rooms {
            while let Some(&place) = room.by_time.keys().next().filter(|(time, _)| *time < oldest) {
                room.remove(place);
                self.revision += 1;
            }
        }
    }

    /// From now on it passes over a copy of any that it has now.
    pub(crate) fn before_replay(self) -> Self {
        Self { replayed_through: self.revision, ..self }
    }

    pub(crate) fn outnumber(&mut self, earlier: &Self) {
        self.revision += earlier.revision + 1;
    }

    /// One action after another, each from its oldest.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Event<'static>>> {
        self.rooms.iter().flat_map(|room| room.by_time.values())
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }
}

impl Room {
    fn insert(&mut self, place: Place, event: Event<'static>) {
        self.slots += slots_of(&event);
        self.change(client_of(&event), |held| {
            held.slots += slots_of(&event);
            held.places.insert(place);
        });
        self.by_time.insert(place, Arc::new(event));
    }

    fn remove(&mut self, place: Place) {
        let Some(event) = self.by_time.remove(&place) else { return };
        self.slots -= slots_of(&event);
        self.change(client_of(&event), |held| {
            held.slots -= slots_of(&event);
            held.places.remove(&place);
        });
    }

    fn change(&mut self, client: Client, change: impl FnOnce(&mut Held)) {
        let mut held = self.by_client.remove(&client).unwrap_or_default();
        self.by_slots.remove(&(held.slots, client));
        change(&mut held);
        if held.slots > 0 {
            self.by_slots.insert((held.slots, client));
            self.by_client.insert(client, held);
        }
    }
}

/// Its place in [`ACTIONS`], or the one after them for a reply.
#[inline]
fn room_of(event: &Event<'_>) -> Option<usize> {
    let name = action_in(event)?;
    let room = ACTIONS.iter().position(|action| action.name() == name)?;
    let is_reply = ACTIONS[room] == Action::Block && event.verdict.as_deref()?.contains("\"reply\":");
    Some(if is_reply { ACTIONS.len() } else { room })
}

fn client_of(event: &Event<'_>) -> Client {
    event.ip.map(|ip| match ip {
        IpAddr::V4(_) => ip,
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() & !0 << 64).into(),
    })
}

fn slots_of(event: &Event<'_>) -> usize {
    1 + event.text_bytes() / SLOT_BYTES
}

/// Those are for training, and most of a verdict's bytes.
fn without_features(verdict: &str) -> Option<String> {
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(verdict).ok()?;
    fields.retain(|name, _| !matches!(&**name, "features" | "signals"));
    serde_json::to_string(&fields).ok()
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    fn refusal(action: &str, address: u32, second: u64) -> Event<'static> {
        let mut event = Event::without_ja4(None);
        event.ts = Some(Timestamp::from_millis(1000 * second));
        event.ip = Some(Ipv4Addr::from_bits(address).into());
        event.verdict = Some(format!(r#"{{"action": "{action}", "features": [1]}}"#).into());
        event
    }

    fn held_by(refusals: &Refusals, address: u32) -> usize {
        refusals.iter().filter(|event| event.ip == Some(Ipv4Addr::from_bits(address).into())).count()
    }

    #[test]
    fn neither_one_address_nor_another_action_displaces_a_block() {
        let mut refusals = Refusals::default();
        (0..100).for_each(|_| refusals.add(refusal("block", 1, 0)));
        for number in 0..60_000 {
            refusals.add(refusal("block", 2, 1));
            refusals.add(refusal("challenge", 10 + number, 1));
            refusals.add(refusal(r#"block", "reply": "redirect"#, 10 + number, 1));
        }
        assert_eq!([1, 2].map(|address| held_by(&refusals, address)), [100, Refusals::SLOTS - 100]);

        // In a room full of strangers, a newcomer keeps all of theirs.
        (0..20).for_each(|_| refusals.add(refusal("challenge", 3, 2)));
        assert_eq!((held_by(&refusals, 3), refusals.iter().count()), (20, 3 * Refusals::SLOTS));
        refusals.expire(Minute(Refusals::MINUTES + 1));
        assert!(refusals.rooms.iter().all(|room| room.slots == 0 && room.by_client.is_empty()));
    }

    #[test]
    fn a_flood_spends_only_its_own_part_of_a_minutes_budget() {
        let mut budget = RefusalBudget::default();
        let mut offer = |action, addresses: std::ops::Range<u32>, each: usize, second: u64| {
            for address in addresses {
                let event = refusal(action, address, second);
                (0..each).for_each(|_| budget.offer(&event, Timestamp::from_millis(1000 * second), false));
            }
            budget.drain()
        };
        assert_eq!(offer("block", 0..20, 3000, 0).len(), 5 * 2000 + 15 * 10);
        assert_eq!(offer("block", 20..21, 1, 0)[0].verdict.as_deref(), Some(r#"{"action":"block"}"#));
        assert_eq!(offer("challenge", 0..40_000, 1, 0).len(), 30_000);
        assert_eq!(offer("challenge", 0..1, 1, 60).len(), 1);
        assert_eq!(offer("log", 0..1, 1, 60).len(), 0);
    }
}
