//! Whether a network is a hosting provider's, for databases that do not say.

use std::sync::LazyLock;

use foldhash::HashSet;

/// Whole words, so that Cloudflare, which carries people's traffic too, is no cloud.
const WORDS: [&str; 14] = [
    "cloud",
    "colo",
    "colocation",
    "datacenter",
    "datacenters",
    "datacentre",
    "dedicated",
    "host",
    "hosting",
    "idc",
    "server",
    "servers",
    "vps",
    "webhosting",
];

static LISTED: LazyLock<HashSet<u32>> = LazyLock::new(|| {
    let lines = include_str!("../data/hosting.txt").lines();
    let numbers = lines.flat_map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    numbers.map(|number| number.parse().expect("the list holds only AS numbers")).collect()
});

/// True if the number is on Whorl's list, or the name has a word such as "hosting".
pub fn is_hosting(asn: u32, name: Option<&str>) -> bool {
    let mut words = name.unwrap_or_default().split(|char: char| !char.is_ascii_alphabetic());
    LISTED.contains(&asn) || words.any(|word| WORDS.iter().any(|known| known.eq_ignore_ascii_case(word)))
}
