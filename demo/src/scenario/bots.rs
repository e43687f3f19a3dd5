//! Crawlers, monitors and tools that say what they are.

use fastrand::Rng;

use super::client::Client;
use crate::parts::agents;
use crate::parts::network::Servers;
use crate::parts::random::Draw;
use crate::parts::shop::{Exchange, PRODUCTS};
use crate::{Actor, Request};

struct Bot {
    actor: Actor,
    ja4: &'static str,
    agents: &'static [&'static str],
    servers: Servers,
    pace: Pace,
    asks: fn(&mut Rng) -> Exchange,
}

enum Pace {
    PerSecond(f64),
    EverySeconds(i64),
}

const BOTS: [Bot; 9] = [
    Bot {
        actor: Actor::Crawler,
        ja4: "t13d1813h2_e8a523a41297_43ade6aba3df",
        agents: &[agents::GOOGLEBOT, agents::GOOGLEBOT_MOBILE],
        servers: Servers { first: [192, 0, 2, 1], count: 40, asn: 64_496, country: "US" },
        pace: Pace::PerSecond(1.4),
        asks: crawl,
    },
    Bot {
        actor: Actor::Crawler,
        ja4: "t13d2012h2_2b729b4bf6f3_e24568c0d440",
        agents: &[agents::BINGBOT],
        servers: Servers { first: [192, 0, 2, 65], count: 24, asn: 64_497, country: "US" },
        pace: Pace::PerSecond(0.7),
        asks: crawl,
    },
    Bot {
        actor: Actor::Crawler,
        ja4: "t13d1011h2_61a7ad8aa9b6_3fcd1a44f3e3",
        agents: &[agents::GPTBOT],
        servers: Servers { first: [192, 0, 2, 129], count: 12, asn: 64_498, country: "US" },
        pace: Pace::PerSecond(0.6),
        asks: crawl,
    },
    Bot {
        actor: Actor::Crawler,
        ja4: "t13d1712h2_95e1cefdbe28_7c40b9e1d526",
        agents: &[agents::CLAUDEBOT],
        servers: Servers { first: [192, 0, 2, 161], count: 12, asn: 64_499, country: "US" },
        pace: Pace::PerSecond(0.5),
        asks: crawl,
    },
    Bot {
        actor: Actor::Crawler,
        ja4: "t13d3713h1_db35923f8641_4e9a07c3b518",
        agents: &[agents::CCBOT],
        servers: Servers { first: [192, 0, 2, 193], count: 4, asn: 64_500, country: "US" },
        pace: Pace::PerSecond(0.2),
        asks: crawl,
    },
    Bot {
        actor: Actor::Tool,
        ja4: "t13d1310h1_f57a46bbacb6_e7c285222651",
        agents: &["Mozilla/5.0 (compatible; UptimeBot/2.0; +https://uptime.example/bot)"],
        servers: Servers { first: [198, 51, 100, 1], count: 6, asn: 64_501, country: "IE" },
        pace: Pace::EverySeconds(5),
        asks: |_| Exchange { method: "HEAD", ..Exchange::page("/health") },
    },
    Bot {
        actor: Actor::Tool,
        ja4: "t13d3112h2_e8f1e7e78f70_6bebaf5329ac",
        agents: &["curl/7.88.1", "curl/8.5.0", "curl/8.14.1"],
        servers: Servers { first: [198, 51, 100, 33], count: 20, asn: 64_502, country: "GB" },
        pace: Pace::PerSecond(0.2),
        asks: |rng| Exchange::page(rng.pick(&["/", "/feeds/products.xml", "/health"])),
    },
    Bot {
        actor: Actor::Tool,
        ja4: "t13d1812h1_85036bcba153_b26ce05bbdd6",
        agents: &["python-requests/2.31.0", "python-requests/2.32.4"],
        servers: Servers { first: [198, 51, 100, 65], count: 8, asn: 64_503, country: "DE" },
        pace: Pace::PerSecond(0.6),
        asks: Exchange::stock,
    },
    Bot {
        actor: Actor::Tool,
        ja4: "t13d1411h2_cbb2034c60b8_e7c285222651",
        agents: &["Go-http-client/2.0"],
        servers: Servers { first: [198, 51, 100, 97], count: 3, asn: 64_504, country: "US" },
        pace: Pace::PerSecond(0.3),
        asks: |_| Exchange::api("POST", "/api/webhooks/payments"),
    },
];

pub(super) fn fetch(rng: &mut Rng, now: i64, out: &mut Vec<Request>) {
    for bot in &BOTS {
        let count = match bot.pace {
            Pace::PerSecond(mean) => rng.arrivals(mean),
            Pace::EverySeconds(period) => u32::from(now % period == 0),
        };
        for _ in 0..count {
            let agent = rng.pick(bot.agents);
            let origin = bot.servers.draw(rng);
            let client = Client { actor: bot.actor, ja4: bot.ja4, agent, claims_browser: false, origin };
            out.push(client.request(now, (bot.asks)(rng)));
        }
    }
}

fn crawl(rng: &mut Rng) -> Exchange {
    match rng.u32(..100) {
        0..4 => Exchange { cacheable: true, ..Exchange::page(rng.pick(&["/robots.txt", "/sitemap.xml"])) },
        4..16 => Exchange::image(rng),
        _ => Exchange::product(rng.u32(..PRODUCTS)),
    }
}
