//! Prints an hour of one simulated site, chosen by number, for the starter model.
//!
//! The sites differ in the ways that make people look like bots: few visitors, assets on a CDN, offices behind one
//! address, pages that poll, rare browsers, and logs with no `Referer`. On some, the bots forge a `Referer`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};

use whorl_traffic::{Actor, CHROME_JA4, Demo, Request};

const END: i64 = 1_767_229_200;
const CHROME: &str =
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";

fn main() -> io::Result<()> {
    let site: u64 = std::env::args().nth(1).and_then(|it| it.parse().ok()).expect("give a site's number");
    let percent_kept = [40, 10, 2][site as usize % 3];
    let has_cdn = site % 4 == 1;
    let knows_cache = site.is_multiple_of(2) || site % 8 == 1;
    let knows_referer = !matches!(site % 5, 0 | 3);
    let is_forged = knows_referer && site % 4 >= 2;
    let demo = Demo::new(site, END - 2400);
    let mut lines = Vec::new();
    let mut requests = Vec::new();
    for mut request in (END - 3600..END).flat_map(|second| demo.second(second)) {
        let mut hasher = DefaultHasher::new();
        (site, &request.ip).hash(&mut hasher);
        let client = hasher.finish();
        let is_asset = request.host.as_deref().is_some_and(|host| host.starts_with("static."));
        // No request of the stuffer's differs from a person's, so neither label would be true of it.
        if client % 100 >= percent_kept || has_cdn && is_asset || request.actor == Actor::Stuffer {
            continue;
        }
        match request.actor {
            Actor::Person => vary(&mut request, client / 100, has_cdn),
            // One that copies Chrome's handshake, and is known only by its behaviour.
            Actor::Scraper if !has_cdn && site % 3 != 2 => {
                request.ja4 = CHROME_JA4.into();
                request.protocol = Some("HTTP/2.0".into());
            }
            _ => {}
        }
        requests.push((request, client));
    }
    requests.extend(steady_clients(site).map(|request| (request, 2)));
    for (mut request, client) in requests {
        request.heuristic = None;
        request.cacheable = request.cacheable.filter(|_| knows_cache);
        let mut event = serde_json::to_value(&request)?;
        if knows_referer {
            event["referer"] = referer_of(&request, client.wrapping_add(request.ts as u64), is_forged).into();
        }
        writeln!(lines, "{event}")?;
    }
    io::stdout().write_all(&lines)
}

/// Clients that keep one pace all hour. Tabs that were left open repeat a path, as a flood does, only more slowly.
fn steady_clients(site: u64) -> impl Iterator<Item = Request> {
    let tabs = [2, 5, 15].map(|pause| (Actor::Person, format!("198.19.{pause}.1"), 1000 * pause));
    let flood = (Actor::Stuffer, "203.0.113.250".into(), [200, 400, 700][site as usize % 3]);
    let crawler = (Actor::Scraper, "203.0.113.251".into(), [2000, 4000, 7000][site as usize % 3]);
    tabs.into_iter().chain([flood, crawler]).flat_map(move |(actor, ip, pause_ms)| {
        (0..3_600_000).step_by(pause_ms).map(move |millis| Request {
            ip: Some(ip.clone()),
            ua: Some(CHROME.into()),
            host: Some("www.shop.example".into()),
            path: Some(if actor == Actor::Scraper { format!("/products/{millis}") } else { "/api/session".into() }),
            method: Some(if actor != Actor::Scraper && site % 2 == 1 { "POST" } else { "GET" }.into()),
            status: Some(if actor == Actor::Scraper && site % 4 == 3 { 404 } else { 200 }),
            cacheable: Some(false),
            ..Request::new(END - 3600 + millis / 1000, CHROME_JA4, actor)
        })
    })
}

/// A fifth of people's pages are opened from a bookmark, and a fifth from another site.
fn referer_of(request: &Request, chance: u64, is_forged: bool) -> String {
    let host = request.host.as_deref().unwrap_or_default();
    let is_page = request.method.as_deref() == Some("GET")
        && !host.starts_with("static.")
        && !request.path.as_deref().is_some_and(|path| path.starts_with("/api/"));
    match chance % 5 {
        _ if request.actor == Actor::Stuffer || request.actor == Actor::Scraper && is_forged => {
            format!("https://{host}/")
        }
        _ if request.actor != Actor::Person => String::new(),
        0 if is_page => String::new(),
        1 if is_page => "https://search.test/".into(),
        _ => format!("https://{host}/"),
    }
}

fn vary(request: &mut Request, person: u64, has_cdn: bool) {
    let kind = person % 100;
    let number = person / 100;
    match kind {
        0..10 => request.ip = Some(format!("198.19.250.{}", number % 3)),
        10..20 if request.ja4 == CHROME_JA4 => request.ip = Some(format!("198.19.{}.1", 240 + number % 4)),
        20..30 if request.ja4 == CHROME_JA4 => {
            request.ip = Some(format!("198.19.{}.1", 244 + number % 2));
            request.path = Some(format!("/api/poll/{}", number % 7));
            request.cacheable = Some(false);
            request.method = Some(["GET", "POST"][number as usize % 2].into());
        }
        30..36 => request.ja4.replace_range(24.., &format!("{:012x}", number % 50)),
        // A university's gateway.
        36..70 if has_cdn => request.ip = Some("198.19.251.1".into()),
        _ => {}
    }
}
