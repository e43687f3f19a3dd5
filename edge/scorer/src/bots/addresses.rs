//! The lists of addresses that bots' operators publish.

use std::net::IpAddr;

use ipnet::IpNet;

/// What stands before each address of a list that is shown inside a web page, as Amazon's are.
const PREFIX_KEYS: [&str; 4] = ["ipv4Prefix", "ipv6Prefix", "ip_prefix", "ipv6_prefix"];
/// Room for the markup between such a key and its value.
const MAX_MEMBER_BYTES: usize = 256;

/// Operators publish their lists as JSON of several shapes, as CSV and as text. In all of them, an address is a word.
pub fn networks_in(text: &str) -> Result<Vec<IpNet>, &'static str> {
    let text = text.replace("\\/", "/");
    let is_page = text.trim_start().starts_with('<');
    let networks: Vec<_> = if is_page {
        // An error page may well name an address, such as that of whoever asked.
        PREFIX_KEYS.iter().flat_map(|key| text.split(key).skip(1)).filter_map(value_at_start).collect()
    } else if text.trim_start().starts_with(['{', '[']) {
        networks_among_words(&text).collect()
    } else {
        text.lines().flat_map(|line| networks_among_words(line.split('#').next().unwrap_or(line))).collect()
    };
    // An error page in place of the list would make an impostor of every real bot.
    match networks[..] {
        [] if is_page => Err("it is a web page"),
        [] => Err("it holds no address"),
        _ => Ok(IpNet::aggregate(&networks)),
    }
}

fn value_at_start(rest: &str) -> Option<IpNet> {
    let near = &rest[..rest.floor_char_boundary(MAX_MEMBER_BYTES)];
    networks_among_words(&near[..near.find([',', '}'])?]).next()
}

fn networks_among_words(text: &str) -> impl Iterator<Item = IpNet> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && !".:/".contains(letter)).filter_map(network)
}

pub(super) fn network(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

pub(crate) fn is_public(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => !(ip.is_private() || ip.is_loopback() || ip.is_link_local()),
        IpAddr::V6(ip) => !(ip.is_unique_local() || ip.is_loopback()),
    }
}
