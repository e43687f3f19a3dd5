//! Awkward values. Those made from a number are the same value for the same number only, however they are spelled.

use std::net::{Ipv4Addr, Ipv6Addr};

use fastrand::Rng;

pub(super) const PROTOCOLS: [&str; 10] =
    ["HTTP/1.0", "HTTP/1.1", "http/1.1", "HTTP/2", "HTTP/2.0", "h2", "H2", "HTTP/3", "HTTP/3.0", "h3"];
pub(super) const METHODS: [&str; 9] = ["GET", "get", "POST", "post", "Post", "HEAD", "PUT", "PATCH", "options"];
pub(super) const STATUSES: [u16; 10] = [101, 200, 204, 304, 399, 400, 404, 499, 500, 599];
pub(super) const WEIGHTS: [(u32, u32); 6] = [(40, 1), (30, 2), (20, 10), (7, 255), (2, 256), (1, 70_000)];
pub(super) const HOSTS: [&str; 4] = ["shop.example", "SHOP.example", "shop.example:8443", "bücher.example"];
pub(super) const EDGES: [&str; 3] = ["simulated-1", "simulated-zürich", "simulated \"3\""];
pub(super) const ASNS: [u32; 4] = [64_496, 64_512, 65_536, 4_294_967_294];
pub(super) const COUNTRIES: [&str; 4] = ["US", "DE", "JP", "BR"];

pub(super) fn address(number: u32, rng: &mut Rng) -> String {
    let v6 = if number.is_multiple_of(3) {
        Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0xab, 0, 0, number as u16)
    } else {
        let v4 = Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 0).to_bits() + number);
        if rng.bool() {
            return v4.to_string();
        }
        v4.to_ipv6_mapped()
    };
    match rng.u32(..4) {
        0 => v6.to_string(),
        1 => v6.to_string().to_uppercase(),
        2 => v6.segments().map(|segment| format!("{segment:x}")).join(":"),
        _ => v6.segments().map(|segment| format!("{segment:04x}")).join(":"),
    }
}

/// An agent, and whether it claims to be a browser.
pub(super) fn agent(number: u32) -> (String, bool) {
    if number == 100 {
        return (String::new(), false);
    }
    let chrome = format!(
        "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) \
         Chrome/140.0.7339.{number} Safari/537.36"
    );
    match number % 7 {
        0 | 1 => (chrome, true),
        2 => (format!("Mozilla/5.0 (X11; Linux x86_64; rv:142.0) Gecko/20100101 Firefox/142.0.{number}"), true),
        3 => (format!("{chrome} (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"), false),
        4 => (format!("curl/8.5.{number}"), false),
        5 => (format!("python-requests/2.32.{number}"), false),
        _ => (format!("Prüfbot/1.{number} (\"crawler\"; C:\\巡回\t'🕷')"), false),
    }
}

pub(super) fn path(number: u32, rng: &mut Rng) -> String {
    // Neighbours differ only in a capital or a last slash, and are different paths for it.
    let item = number / 6;
    let path = match number % 6 {
        0 => format!("/item/{item}"),
        1 => format!("/item/{item}/"),
        2 => format!("/Item/{item}"),
        3 => format!("/größe/商品/{item}"),
        4 => format!("/say/\"{item}\"/it's\\<b>"),
        _ => format!("/two%20words/{item}"),
    };
    match rng.u32(..10) {
        0 => format!("{path}?page={}", rng.u32(..)),
        1 => format!("{path}#part-{}", rng.u32(..)),
        2 => format!("{path}?q=\"ü\"&next=/a?b#top"),
        3 => format!("{path}#/route?tab={}", rng.u32(..)),
        4 => format!("{path}?"),
        _ => path,
    }
}
