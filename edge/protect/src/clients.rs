//! What is remembered of clients, their passes and URLs. It is all bounded, and holds only keyed hashes.

use std::time::Duration;

use whorl_schemas::{Level, Pass, Timestamp};

use crate::Subject;
use crate::recent::Recent;

/// One client's share of the evidence. So it takes many clients to make a raid.
const COUNTED_PER_MINUTE: u32 = 3;
const FOLLOWER_MEMORY: Duration = Duration::from_secs(3600);
/// A URL is rare if it was not asked for within this time.
const RARE: Duration = Duration::from_secs(30);
/// A pass's budget.
const MAX_PAGES: u32 = 250;
/// Of the 64 bits to which addresses are hashed. About 35 addresses set as many.
const MAX_ADDRESS_BITS: u32 = 27;
const MIN_QUEUE_PAUSE: Duration = Duration::from_secs(2);

/// A pass whose signature has been checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ShownPass {
    /// That of the challenge, so that replaying a solution gives the same pass and the same budget.
    pub id: u64,
    pub level: Level,
    pub issued: Timestamp,
    /// When its holder got the first of an unbroken line of passes.
    pub since: Timestamp,
}

#[derive(Debug, Default)]
pub(crate) struct Clients {
    clients: Recent<Client, 100_000>,
    passes: Recent<Usage, 100_000>,
    urls: Recent<Option<Timestamp>, 100_000>,
    /// Those in groups of pages that the origin answered with something else.
    pub(crate) spared_variants: Recent<(), 20_000>,
    credited_addresses: Recent<Timestamp, 20_000>,
}

/// An address and an agent.
#[derive(Debug, Default)]
struct Client {
    viewed: Timestamp,
    /// The first and the last time that it followed through.
    followed: Option<(Timestamp, Timestamp)>,
    minute_began: Timestamp,
    counted: u32,
    /// Only in a replay: the challenge that it has yet to pass.
    challenge: Option<Subject>,
}

#[derive(Debug, Default)]
struct Usage {
    pages: u32,
    address_bits: u64,
    is_redeemed: bool,
    turned_away: Timestamp,
}

impl Clients {
    /// Since when it has been following through, if it still does.
    pub(crate) fn follower_since(&self, client: u64, now: Timestamp) -> Option<Timestamp> {
        let (first, last) = self.clients.get(client)?.followed?;
        (now.since(last) < FOLLOWER_MEMORY).then_some(first)
    }

    pub(crate) fn viewed(&mut self, client: u64, now: Timestamp) {
        self.clients.entry(client).viewed = now;
    }

    /// How long ago it was given a page, if that was within a minute.
    pub(crate) fn since_view(&self, client: u64, now: Timestamp) -> Option<Duration> {
        Some(now.since(self.clients.get(client)?.viewed)).filter(|since| since.as_secs() < 60)
    }

    pub(crate) fn followed(&mut self, client: u64, now: Timestamp) {
        let first = self.follower_since(client, now).unwrap_or(now);
        self.clients.entry(client).followed = Some((first, now));
    }

    pub(crate) fn challenged(&mut self, client: u64, subject: Subject) {
        self.clients.entry(client).challenge = Some(subject);
    }

    pub(crate) fn take_challenge(&mut self, client: u64) -> Option<Subject> {
        self.clients.entry(client).challenge.take()
    }

    /// Whether one more of its requests may count as evidence.
    pub(crate) fn may_count(&mut self, client: u64, now: Timestamp) -> bool {
        let client = self.clients.entry(client);
        if now.since(client.minute_began).as_secs() >= 60 {
            client.minute_began = now;
            client.counted = 0;
        }
        client.counted = client.counted.saturating_add(1);
        client.counted <= COUNTED_PER_MINUTE
    }

    /// Whether a beacon from here may stand for a page view that this edge did not see.
    pub(crate) fn may_credit(&mut self, address: u64, now: Timestamp) -> bool {
        let last = self.credited_addresses.entry(address);
        let may = now.since(*last).as_secs() >= 10;
        if may {
            *last = now;
        }
        may
    }

    /// Notes the request, and says whether the URL was rare until now.
    pub(crate) fn is_rare(&mut self, url: u64, now: Timestamp) -> bool {
        let counted = self.urls.entry(url);
        let is_rare = counted.is_none_or(|counted| now.since(counted) >= RARE);
        if is_rare {
            *counted = Some(now);
        }
        is_rare
    }

    /// Returns whether this is the first time.
    pub(crate) fn redeem(&mut self, pass: u64) -> bool {
        !std::mem::replace(&mut self.passes.entry(pass).is_redeemed, true)
    }

    /// `None` if it is used up, or has been passed around.
    pub(crate) fn check_pass(&mut self, shown: ShownPass, address: u64) -> Option<Pass> {
        let usage = self.passes.entry(shown.id);
        usage.address_bits |= 1 << (address % 64);
        let mut pass = Pass::new(shown.level, shown.issued);
        pass.pages = usage.pages;
        (usage.pages < MAX_PAGES && usage.address_bits.count_ones() <= MAX_ADDRESS_BITS).then_some(pass)
    }

    pub(crate) fn spend_page(&mut self, pass: u64) {
        self.passes.entry(pass).pages += 1;
    }

    /// Asking more often than the waiting page does gains nothing.
    pub(crate) fn may_try_queue(&self, pass: u64, now: Timestamp) -> bool {
        self.passes.get(pass).is_none_or(|usage| now.since(usage.turned_away) >= MIN_QUEUE_PAUSE)
    }

    pub(crate) fn turned_away(&mut self, pass: u64, now: Timestamp) {
        self.passes.entry(pass).turned_away = now;
    }
}
