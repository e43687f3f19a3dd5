//! The keys that an analysis can group events by.

use std::fmt::{Display, Write};
use std::net::IpAddr;

use ipnet::IpNet;
use whorl_ingest::Detail;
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

    /// How much of an event the key needs.
    pub(crate) fn detail(self) -> Detail {
        match self {
            Self::Ja4 | Self::Agent | Self::Address | Self::Network | Self::Path => Detail::Signals,
            Self::Asn | Self::Country | Self::Host => Detail::Whole,
        }
    }

    /// The event's key, if it has one. `buffer` holds a key that the event does not have as text.
    #[inline]
    pub(crate) fn key_of<'a>(self, event: &'a Event<'_>, buffer: &'a mut String) -> Option<&'a str> {
        let address = || event.ip.map(|ip| ip.to_canonical());
        match self {
            Self::Agent => return event.ua.as_deref(),
            Self::Path => return event.path.as_deref(),
            Self::Ja4 => write(buffer, event.ja4.real()?),
            Self::Address => write(buffer, address()?),
            Self::Network => write(buffer, network_of(address()?)),
            Self::Asn => write(buffer, event.asn?),
            Self::Country => write(buffer, event.country.as_deref()?),
            Self::Host => write(buffer, event.host.as_deref().map(bare_host).filter(|host| !host.is_empty())?),
        }?;
        match self {
            Self::Country => buffer.make_ascii_uppercase(),
            Self::Host => buffer.make_ascii_lowercase(),
            _ => {}
        }
        Some(buffer)
    }
}

fn write(buffer: &mut String, value: impl Display) -> Option<()> {
    buffer.clear();
    write!(buffer, "{value}").ok()
}

fn network_of(address: IpAddr) -> IpNet {
    IpNet::new_assert(address, if address.is_ipv4() { 24 } else { 48 }).trunc()
}
