//! Finds the site that a host belongs to.

use std::borrow::Cow;
use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use foldhash::HashMap;
use whorl_rules::bare_host;

const MAX_NAME_BYTES: usize = 253;

/// A name, an address, or `*.` and a name, which stands for all names below it. It is in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPattern(String);

pub(super) struct Hosts<T> {
    exact: HashMap<Box<str>, T>,
    /// By what follows `*.`.
    below: HashMap<Box<str>, T>,
}

impl HostPattern {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_wildcard(&self) -> bool {
        self.0.starts_with('*')
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().trim_end_matches('.').to_ascii_lowercase();
        if let Ok(address) = text.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
            return Ok(Self(format!("[{address}]")));
        }
        let name = text.strip_prefix("*.").unwrap_or(&text);
        let is_label = |label: &str| {
            (1..64).contains(&label.len()) && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        if name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label) {
            return Ok(Self(text));
        }
        Err(match () {
            () if name.contains('/') => "write only the name, such as shop.example, with no https:// and no path",
            () if name.contains(':') => "leave the port out: a site is served on every port that the edge listens on",
            () if name == "*" => "for all hosts that no other site has, write default = true",
            () if name.contains('*') => "a star can only stand first, as in *.shop.example",
            () if name.contains([',', ' ']) => {
                "write each host in quotes of its own, as in [\"a.example\", \"b.example\"]"
            }
            () if !name.is_ascii() => "write the name as DNS has it, in its xn-- form",
            () => "write a name such as shop.example or *.shop.example",
        })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<T> Hosts<T> {
    pub(super) fn new() -> Self {
        Self { exact: HashMap::default(), below: HashMap::default() }
    }

    pub(super) fn insert(&mut self, pattern: &HostPattern, value: T) {
        match pattern.0.strip_prefix("*.") {
            Some(parent) => self.below.insert(parent.into(), value),
            None => self.exact.insert(pattern.0.as_str().into(), value),
        };
    }

    /// `host` is as the client sent it. An exact name comes first, and then the longest wildcard.
    pub(super) fn find(&self, host: &str) -> Option<&T> {
        if self.exact.is_empty() && self.below.is_empty() {
            return None;
        }
        let host = bare_host(host);
        self.exact.get(host).or_else(|| self.find_other_spelling(host))
    }

    fn find_other_spelling(&self, host: &str) -> Option<&T> {
        if let Some(Ok(address)) = host.strip_prefix('[').map(|it| it.trim_end_matches(']').parse::<IpAddr>()) {
            return self.exact.get(format!("[{address}]").as_str());
        }
        let has_capitals = host.bytes().any(|byte| byte.is_ascii_uppercase());
        let host = if has_capitals { Cow::Owned(host.to_ascii_lowercase()) } else { Cow::Borrowed(host) };
        let exact = has_capitals.then(|| self.exact.get(&*host)).flatten();
        // No pattern is longer, so a long host costs no more than a usual one.
        let parents = host.match_indices('.').map(|(dot, _)| &host[dot + 1..]).filter(|it| it.len() <= MAX_NAME_BYTES);
        exact.or_else(|| parents.filter_map(|parent| self.below.get(parent)).next())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_host_finds_its_most_exact_pattern() {
        let mut hosts = Hosts::new();
        for pattern in ["Shop.example.", "*.shop.example", "*.eu.shop.example", "a.eu.shop.example", "::1", "10.0.0.1"]
        {
            hosts.insert(&pattern.parse().unwrap(), pattern);
        }
        for (host, expected) in [
            ("shop.example", Some("Shop.example.")),
            ("SHOP.example.:8443", Some("Shop.example.")),
            ("a.b.shop.example", Some("*.shop.example")),
            ("eu.shop.example", Some("*.shop.example")),
            ("B.eu.shop.example", Some("*.eu.shop.example")),
            ("A.eu.shop.example", Some("a.eu.shop.example")),
            ("[0:0::1]:443", Some("::1")),
            ("10.0.0.1:80", Some("10.0.0.1")),
            ("myshop.example", None),
            ("shop.example.evil", None),
            ("", None),
        ] {
            assert_eq!(hosts.find(host).copied(), expected, "{host}");
        }
    }
}
