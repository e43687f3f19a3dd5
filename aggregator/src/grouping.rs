//! The keys that an analysis can group events by.

use std::fmt::{Display, Write};
use std::net::IpAddr;

use ipnet::IpNet;
use whorl_rules::bare_host;
use whorl_schemas::Event;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    Ja4,
    Agent,
    /// The exact address, in IPv6 too.
    Address,
    /// The /24, or the /48 in IPv6.
    Network,
    Asn,
    Country,
    /// In lower case, and without a port.
    Host,
    Path,
}

impl By {
    pub const ALL: [Self; 8] =
        [Self::Ja4, Self::Agent, Self::Address, Self::Network, Self::Asn, Self::Country, Self::Host, Self::Path];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ja4 => "ja4",
            Self::Agent => "agent",
            Self::Address => "address",
            Self::Network => "network",
            Self::Asn => "asn",
            Self::Country => "country",
            Self::Host => "host",
            Self::Path => "path",
        }
    }

    /// Replaces `key` with the event's. Returns whether it has one.
    pub(crate) fn write_key(self, event: &Event<'_>, key: &mut String) -> bool {
        key.clear();
        let address = event.ip.map(|ip| ip.to_canonical());
        let is_known = match self {
            Self::Ja4 => write(key, event.ja4.real()),
            Self::Agent => write(key, event.ua.as_deref()),
            Self::Address => write(key, address),
            Self::Network => write(key, address.map(network_of)),
            Self::Asn => write(key, event.asn),
            Self::Country => write(key, event.country.as_deref()),
            Self::Host => write(key, event.host.as_deref().map(bare_host).filter(|host| !host.is_empty())),
            Self::Path => write(key, event.path.as_deref()),
        };
        match self {
            Self::Country => key.make_ascii_uppercase(),
            Self::Host => key.make_ascii_lowercase(),
            _ => {}
        }
        is_known
    }
}

fn write(key: &mut String, value: Option<impl Display>) -> bool {
    value.is_some_and(|value| write!(key, "{value}").is_ok())
}

fn network_of(address: IpAddr) -> IpNet {
    IpNet::new_assert(address, if address.is_ipv4() { 24 } else { 48 }).trunc()
}
