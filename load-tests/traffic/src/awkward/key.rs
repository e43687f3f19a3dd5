//! The awkward fingerprints: how many distinct values each has, and which fields it lacks.

use fastrand::Rng;

use super::values;
use crate::{Actor, Request};
use whorl_demo::parts::ja4;
use whorl_demo::parts::random::Draw;

const SMALL_KEYS: usize = 130;

/// Each large count follows a few keys near the limit of exact counting, so that a short run has some of both.
const LARGE_COUNTS: [u32; 10] = [300, 2_000, 200, 512, 1_000, 160, 256, 700, 400, 5_000];
const NEAR_KEYS_PER_LARGE: usize = 6;
const BOUNDARY_COUNTS: [u32; 6] = [99, 100, 101, 127, 128, 129];

/// Fingerprints with rare parts, and pairs that differ in one character.
const UNUSUAL: [&str; 10] = [
    "t13d1516h2_8daaf6152771_e5627efa2ab1",
    "t13d1516h1_8daaf6152771_e5627efa2ab1",
    "t13i1516h2_8daaf6152771_e5627efa2ab1",
    "q13d1516h2_8daaf6152771_e5627efa2ab1",
    "t13d1516h2_8daaf6152770_e5627efa2ab1",
    "t13d1516h2_8daaf6152771_e5627efa2ab0",
    "t00i000000_000000000000_000000000000",
    "t13d9999zz_ffffffffffff_ffffffffffff",
    "ts3i230000_1b7e40c9a2d5_000000000000",
    "dd2i0808wc_5c02e9d17f43_a8316b0d94ce",
];

#[derive(Clone, Copy)]
enum Field {
    Ip,
    Ua,
    Path,
    Protocol,
    Method,
    Status,
    Cacheable,
    Heuristic,
    Weight,
    Host,
    Edge,
    RequestId,
    Asn,
    Country,
}

const FIELDS: usize = Field::Country as usize + 1;

pub(super) struct Key {
    ja4: String,
    /// A bit for each [`Field`] that none of its events has.
    lacks: u16,
    ips: Cycle,
    agents: Cycle,
    paths: Cycle,
}

impl Key {
    pub(super) fn all(ja4_seed: u64, rng: &mut Rng) -> Vec<Self> {
        let mut counts: Vec<[u32; 3]> = (0..SMALL_KEYS).map(|_| [(); 3].map(|()| 1 + rng.skewed(16))).collect();
        for (group, large) in LARGE_COUNTS.into_iter().enumerate() {
            counts.push([BOUNDARY_COUNTS[group % BOUNDARY_COUNTS.len()]; 3]);
            counts.extend((1..NEAR_KEYS_PER_LARGE).map(|_| [(); 3].map(|()| rng.u32(95..=135))));
            counts.push([large, large * 3 / 4, large * 7 / 8]);
        }
        let key = |(index, counts): (usize, [u32; 3])| {
            let ja4 = UNUSUAL.get(index).map_or_else(|| ja4::made_up(ja4_seed, index as u64), |&ja4| ja4.into());
            let lacks = match index {
                ..SMALL_KEYS if index % 40 == 39 => u16::MAX,
                ..SMALL_KEYS if index % 3 == 2 => 1 << (index / 3 % FIELDS),
                _ => 0,
            };
            let [ips, agents, paths] = counts.map(|count| Cycle { first: rng.u32(..200), count, taken: 0 });
            Self { ja4, lacks, ips, agents, paths }
        };
        counts.into_iter().enumerate().map(key).collect()
    }

    /// Enough events to show every value, and some of them twice, although fields go missing.
    pub(super) fn quota(&self) -> usize {
        let most = self.ips.count.max(self.agents.count).max(self.paths.count) as usize;
        if most == 1 { 0 } else { most + most / 4 }
    }

    pub(super) fn request(&mut self, ts: i64, rng: &mut Rng) -> Request {
        let missing = (0..FIELDS).fold(self.lacks, |bits, field| bits | (u16::from(rng.percent(8)) << field));
        let has = |field: Field| missing & (1 << field as u16) == 0;
        let (ua, is_browser) = has(Field::Ua).then(|| values::agent(self.agents.take())).unzip();
        Request {
            ip: has(Field::Ip).then(|| values::address(self.ips.take(), rng)),
            ua,
            path: has(Field::Path).then(|| values::path(self.paths.take(), rng)),
            protocol: has(Field::Protocol).then(|| rng.pick(&values::PROTOCOLS).into()),
            method: has(Field::Method).then(|| rng.pick(&values::METHODS).into()),
            status: has(Field::Status).then(|| rng.pick(&values::STATUSES)),
            cacheable: has(Field::Cacheable).then(|| rng.percent(60)),
            heuristic: has(Field::Heuristic).then(|| rng.percent(15)),
            weight: (has(Field::Weight) && rng.percent(30)).then(|| rng.weighted(&values::WEIGHTS)),
            host: has(Field::Host).then(|| rng.pick(&values::HOSTS).into()),
            edge: has(Field::Edge).then(|| rng.pick(&values::EDGES).into()),
            request_id: has(Field::RequestId).then(|| format!("{:x}", rng.u64(..))),
            asn: has(Field::Asn).then(|| rng.pick(&values::ASNS)),
            country: has(Field::Country).then(|| rng.pick(&values::COUNTRIES).into()),
            is_browser,
            ..Request::new(ts, &self.ja4, Actor::Tail)
        }
    }
}

/// Goes round `count` value numbers. The runs of different keys overlap, so they share values.
struct Cycle {
    first: u32,
    count: u32,
    taken: u32,
}

impl Cycle {
    fn take(&mut self) -> u32 {
        let number = self.first + self.taken;
        self.taken = (self.taken + 1) % self.count;
        number
    }
}
