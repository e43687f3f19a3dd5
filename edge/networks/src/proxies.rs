//! The proxies whose word on the client is believed.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use ipnet::IpNet;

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
            text => (text.parse().ok().or_else(|| parse_address(text).map(IpNet::from)).map(Self::Network))
                .ok_or("expected an address, a network such as 10.0.0.0/8, or `private`"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct TrustedProxies(pub Vec<TrustedProxy>);

impl TrustedProxies {
    #[inline]
    pub fn contains(&self, ip: IpAddr) -> bool {
        self.0.iter().any(|proxy| match proxy {
            TrustedProxy::Network(network) => network.contains(&ip),
            TrustedProxy::Private => is_private(ip),
        })
    }

    /// The client behind `peer`. Each proxy appends the address that it heard from, so `hops` are read from the last,
    /// and only for as long as a trusted proxy wrote them. With no peer, the last hop stands for it.
    pub fn client_behind<'a>(
        &self,
        peer: Option<IpAddr>,
        hops: impl DoubleEndedIterator<Item = &'a str>,
    ) -> Option<IpAddr> {
        let mut client = peer;
        for hop in hops.rev() {
            match parse_address(hop) {
                Some(ip) if client.is_none_or(|client| self.contains(client)) => client = Some(ip),
                _ => break,
            }
        }
        client
    }
}

/// An address in any spelling: IPv4-mapped, in brackets, with a port or with a zone.
pub fn parse_address(text: &str) -> Option<IpAddr> {
    let text = text.trim_ascii();
    let with_port = || text.parse::<SocketAddr>().map(|socket| socket.ip());
    let bare = || text.trim_start_matches('[').split(['%', ']']).next().unwrap_or(text).parse();
    text.parse().or_else(|_| with_port()).or_else(|_| bare()).ok().map(|ip| ip.to_canonical())
}

#[inline]
pub fn is_private(ip: IpAddr) -> bool {
    match ip {
        // The last is 100.64.0.0/10, which carriers and clouds use inside their networks.
        IpAddr::V4(ip) => ip.is_private() || ip.is_loopback() || ip.is_link_local() || ip.to_bits() >> 22 == 0x191,
        IpAddr::V6(ip) => ip.is_unique_local() || ip.is_loopback() || ip.is_unicast_link_local(),
    }
}
