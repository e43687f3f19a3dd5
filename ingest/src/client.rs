//! Who the client is: its address behind proxies, its network and its country.

use std::borrow::Cow;
use std::net::IpAddr;
use std::path::Path;
use std::str::FromStr;

use ipnet::IpNet;
use maxminddb::{LookupResult, PathElement, Reader};
use whorl_schemas::Event;

use crate::address::parse_ip;

/// A proxy whose `X-Forwarded-For` is believed.
#[derive(Clone, Copy, Debug)]
pub enum TrustedProxy {
    Network(IpNet),
    /// Any private or loopback address.
    Private,
}

impl FromStr for TrustedProxy {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "private" => Ok(Self::Private),
            text => (text.parse().ok().or_else(|| parse_ip(text).map(IpNet::from)).map(Self::Network))
                .ok_or("expected an address, a network such as 10.0.0.0/8, or `private`"),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Clients {
    pub(crate) trusted: Vec<TrustedProxy>,
    databases: Vec<Reader<Vec<u8>>>,
}

impl Clients {
    pub(crate) fn open_database(&mut self, path: &Path) -> Result<(), String> {
        let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
        let database = Reader::from_source(bytes);
        self.databases.push(database.map_err(|error| format!("not an MMDB file; is it still packed? ({error})"))?);
        Ok(())
    }

    fn trusts(&self, ip: IpAddr) -> bool {
        self.trusted.iter().any(|proxy| match proxy {
            TrustedProxy::Network(network) => network.contains(&ip),
            TrustedProxy::Private => is_private(ip),
        })
    }

    /// Each proxy appends the address that it heard from, so the header is read from the right, and only for as long
    /// as a trusted proxy wrote it. A log with no other address gives its last entry.
    pub(crate) fn unproxy(&self, event: &mut Event<'_>, forwarded_for: &str) {
        let peer = event.ip;
        for hop in forwarded_for.rsplit(',') {
            match parse_ip(hop) {
                Some(ip) if event.ip.is_none_or(|ip| self.trusts(ip)) => event.ip = Some(ip),
                _ => break,
            }
        }
        // They describe the proxy.
        if peer.is_some() && event.ip != peer {
            event.asn = None;
            event.country = None;
        }
    }

    /// Fills in what the log did not say. The keys are those of MaxMind's, DB-IP's and IPinfo's files.
    #[inline]
    pub(crate) fn locate(&self, event: &mut Event<'_>) {
        for database in &self.databases {
            let Some(found) = event.ip.and_then(|ip| database.lookup(ip).ok()) else { continue };
            event.asn = event.asn.or_else(|| {
                let labelled = || at::<&str>(&found, &["asn"])?.trim_start_matches("AS").parse().ok();
                at(&found, &["autonomous_system_number"]).or_else(labelled)
            });
            if event.country.is_none() {
                let paths: [&[&str]; 3] = [&["country", "iso_code"], &["country_code"], &["country"]];
                event.country = paths.iter().find_map(|path| at::<String>(&found, path)).map(Cow::Owned);
            }
        }
    }
}

fn at<'a, T: serde::Deserialize<'a>>(found: &LookupResult<'a, Vec<u8>>, keys: &[&str]) -> Option<T> {
    found.decode_path(&keys.iter().map(|key| PathElement::Key(key)).collect::<Vec<_>>()).ok()?
}

#[inline]
pub(crate) fn is_private(ip: IpAddr) -> bool {
    match ip {
        // The last is 100.64.0.0/10, which carriers and clouds use inside their networks.
        IpAddr::V4(ip) => ip.is_private() || ip.is_loopback() || ip.is_link_local() || ip.to_bits() >> 22 == 0x191,
        IpAddr::V6(ip) => ip.is_unique_local() || ip.is_loopback() || ip.is_unicast_link_local(),
    }
}
