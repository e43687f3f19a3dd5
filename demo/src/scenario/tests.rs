use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::LazyLock;

use crate::parts::{ja4, network};
use crate::{Actor, CHROME_JA4, Demo, LOGIN_PATH, Request, SCRAPER_JA4};

const START: i64 = 1_767_225_617;

static HOUR: LazyLock<Vec<Request>> =
    LazyLock::new(|| (START - 3_600..START).flat_map(|second| Demo::new(1, START).second(second)).collect());

fn by(actor: Actor) -> impl Iterator<Item = &'static Request> + Clone {
    HOUR.iter().filter(move |request| request.actor == actor)
}

fn distinct<T: Eq + Hash>(values: impl Iterator<Item = T>) -> usize {
    values.collect::<HashSet<_>>().len()
}

fn share<'a>(requests: impl Iterator<Item = &'a Request> + Clone, holds: impl Fn(&Request) -> bool) -> f64 {
    requests.clone().filter(|request| holds(request)).count() as f64 / requests.count() as f64
}

fn is_login(request: &Request) -> bool {
    request.method.as_deref() == Some("POST") && request.path.as_deref() == Some(LOGIN_PATH)
}

#[test]
fn a_second_depends_on_the_seed_and_not_on_earlier_calls() {
    let demo = Demo::new(1, START);
    let first = demo.second(START);
    demo.second(START + 1);
    assert_eq!(demo.second(START), first);
    assert_ne!(Demo::new(2, START).second(START), first);
    assert!(first.iter().all(|request| request.ts == START));
}

#[test]
fn the_rate_is_about_40_to_60_a_second() {
    for (index, from) in (START - 3_600..START).step_by(300).enumerate() {
        let rate = HOUR.iter().filter(|request| (from..from + 300).contains(&request.ts)).count() / 300;
        assert!((37..=62).contains(&rate), "{rate} a second in period {index}");
    }
}

#[test]
fn every_value_is_valid_and_plainly_simulated() {
    for request in HOUR.iter() {
        assert!(ja4::is_canonical(&request.ja4), "{request:?}");
        assert!(network::is_reserved(request.ip.as_ref().unwrap()), "{request:?}");
        assert!((64_496..65_535).contains(&request.asn.unwrap()), "{request:?}");
        assert!(request.host.as_ref().unwrap().ends_with(".example"), "{request:?}");
    }
    let edges: HashSet<_> = HOUR.iter().map(|request| request.edge.as_deref().unwrap()).collect();
    assert_eq!(edges, HashSet::from(["simulated-1", "simulated-2", "simulated-3"]));
    assert_eq!(distinct(HOUR.iter().map(|request| &request.request_id)), HOUR.len());
}

#[test]
fn each_browser_has_sibling_fingerprints_and_quic() {
    for token in ["Chrome/", "Edg/", "Firefox/", "Android", "iPhone", "Safari/605"] {
        let requests = by(Actor::Person).filter(|request| request.ua.as_ref().unwrap().contains(token));
        let fingerprints: HashSet<_> = requests.map(|request| request.ja4.as_str()).collect();
        let mut siblings = HashMap::<_, u32>::new();
        for ja4 in fingerprints.iter().filter(|ja4| ja4.starts_with('t')) {
            *siblings.entry(ja4.split('_').nth(1)).or_default() += 1;
        }
        assert_eq!(siblings.values().min(), Some(&3), "{token}");
        assert!(fingerprints.iter().any(|ja4| ja4.starts_with('q')), "{token}");
    }
}

#[test]
fn people_load_assets_and_a_few_log_in() {
    assert!(share(by(Actor::Person), |request| request.cacheable == Some(true)) > 0.6);
    assert!(by(Actor::Person).all(|request| request.heuristic == Some(false)));
    let logins = by(Actor::Person).filter(|request| is_login(request));
    assert!((100..1_000).contains(&logins.clone().count()));
    assert!((0.75..1.0).contains(&share(logins, |request| request.status == Some(302))));
}

#[test]
fn crawlers_and_tools_do_not_claim_to_be_browsers() {
    for actor in [Actor::Crawler, Actor::Tool] {
        assert!(distinct(by(actor).map(|request| &request.ja4)) >= 4);
        assert!(by(actor).all(|request| request.is_browser == Some(false)));
    }
}

#[test]
fn the_scraper_walks_the_products_on_a_fingerprint_of_its_own() {
    assert!(HOUR.iter().all(|request| (request.ja4 == SCRAPER_JA4) == (request.actor == Actor::Scraper)));
    let scraper = by(Actor::Scraper);
    assert_eq!(scraper.clone().next().unwrap().ts, START - 12 * 60);
    assert_eq!(distinct(scraper.clone().map(|request| &request.ip)), 36);
    assert_eq!(distinct(scraper.clone().map(|request| request.asn)), 2);
    assert!(distinct(scraper.clone().map(|request| &request.path)) > 4_000);
    for request in scraper {
        assert!(request.path.as_ref().unwrap().starts_with("/products/"));
        assert_eq!((request.is_browser, request.protocol.as_deref()), (Some(true), Some("HTTP/1.1")));
    }
}

#[test]
fn the_stuffer_looks_like_people_but_fails_to_log_in() {
    let stuffer = by(Actor::Stuffer);
    let first = stuffer.clone().next().unwrap();
    assert!((START - 7 * 60..START - 7 * 60 + 3).contains(&first.ts));
    assert!(by(Actor::Person).any(|person| person.ja4 == first.ja4 && person.ua == first.ua));
    assert!(stuffer.clone().all(|request| request.ja4 == CHROME_JA4 && is_login(request)));
    assert!(share(stuffer.clone(), |request| request.status == Some(401)) > 0.95);
    assert!(distinct(stuffer.clone().map(|request| &request.ip)) > stuffer.count() * 9 / 10);

    let chrome = HOUR.iter().filter(|request| request.ja4 == CHROME_JA4 && request.ts >= first.ts);
    assert!((0.25..0.5).contains(&share(chrome, |request| request.actor == Actor::Stuffer)));
}

#[test]
fn both_attacks_are_still_on_years_later() {
    let later = START + 10 * 365 * 86_400;
    let actors: HashSet<_> =
        (later..later + 30).flat_map(|second| Demo::new(1, START).second(second)).map(|r| r.actor).collect();
    assert!([Actor::Person, Actor::Scraper, Actor::Stuffer].iter().all(|actor| actors.contains(actor)));
}

#[test]
fn an_hour_has_a_few_thousand_rare_fingerprints() {
    assert!((2_000..5_000).contains(&distinct(by(Actor::Tail).map(|request| &request.ja4))));
}
