//! Seeded events, and the plainest way to their signals.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::num::NonZeroU32;

use whorl_aggregator_core::{ByJa4, Digester, Dimension, HashKey, Table};
use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Event, Ja4, Protocol, Timestamp};
use whorl_snapshot::internal::{Row, Totals};

pub(crate) const START: u32 = 29_000_000;
pub(crate) const FIREFOX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";

pub(crate) fn key() -> HashKey {
    HashKey::new("test")
}

pub(crate) fn ja4(number: u32) -> Ja4 {
    format!("t13d1516h2_8daaf6152771_{number:012x}").parse().unwrap()
}

pub(crate) fn at(minute: u32) -> Timestamp {
    Minute(START + minute).start()
}

pub(crate) fn event(fingerprint: u32, minute: u32, ip: u32) -> Event<'static> {
    let mut event = Event::new(ja4(fingerprint));
    event.ts = Some(at(minute));
    event.ip = Some(Ipv4Addr::from_bits(ip).into());
    event
}

/// Over 90 minutes, with bursts, so that keys and sets cross every limit between their forms in both directions.
pub(crate) fn traffic(seed: u64) -> Vec<Event<'static>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut events = Vec::new();
    for _ in 0..60 {
        let fingerprint = random.u32(..25);
        let first = random.u32(..90);
        let minutes = [1, 3, 90][random.usize(..3)];
        let values = [1, 100, 130, 400, 5000][random.usize(..5)];
        for _ in 0..[1, 2, 9, 129, 500, 3000][random.usize(..6)] {
            let mut event = event(fingerprint, (first + random.u32(..minutes)) % 90, random.u32(..values));
            event.path = random.bool().then(|| format!("/{}", random.u32(..values)).into());
            event.ua = (fingerprint.is_multiple_of(2)).then(|| ["curl/8", "Wget/1", FIREFOX][random.usize(..3)].into());
            event.protocol = [None, Some(Protocol::Http11), Some(Protocol::Http2)][random.usize(..3)];
            event.ts = event.ts.map(|ts| Timestamp::from_millis(ts.as_millis() + random.u64(..60_000)));
            event.referer = [None, Some(""), Some("https://a.example/b")][random.usize(..3)].map(Into::into);
            event.status = Some(random.u16(200..600));
            event.weight = NonZeroU32::new(random.u32(1..4).pow(9)).unwrap();
            events.push(event);
        }
    }
    events
}

pub(crate) fn sorted(rows: impl IntoIterator<Item = Row>) -> BTreeMap<Ja4, Totals> {
    rows.into_iter().collect()
}

/// One table, in one pass, with only the events of the window.
pub(crate) fn plainly(events: &[Event<'_>], span: Span) -> BTreeMap<Ja4, Totals> {
    let mut table = Table::<ByJa4>::default();
    let mut digester = Digester::new(key());
    for event in events.iter().filter(|event| span.contains(Minute::of(event.ts.unwrap()))) {
        digester.push(event, span.newest);
        digester.drain(|digests, key| table.add(&[ByJa4::observe(&digests[0], key).unwrap()]));
    }
    sorted(table.into_rows())
}
