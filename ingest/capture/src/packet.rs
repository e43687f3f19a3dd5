//! From a frame to what TCP or UDP carries in it.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use etherparse::{EtherType, LaxNetSlice, LaxSlicedPacket, TransportSlice};

use crate::tunnel;

/// A mirror of a cluster's overlay network has two.
const MAX_TUNNELS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Direction {
    pub(crate) from: SocketAddr,
    pub(crate) to: SocketAddr,
    pub(crate) is_tcp: bool,
}

pub(crate) struct Packet<'a> {
    pub(crate) direction: Direction,
    /// Of the first byte of `payload`; 0 for UDP.
    pub(crate) sequence: u32,
    pub(crate) is_syn: bool,
    pub(crate) payload: &'a [u8],
}

/// Why a frame that may hold a hello cannot be looked into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unread {
    LinkType(u32),
    Fragment,
    Tunnel,
    Nested,
}

impl<'a> Packet<'a> {
    /// `Ok(None)` for anything but TCP and UDP. The link types are those of tcpdump's registry.
    pub(crate) fn parse(link_type: u32, frame: &'a [u8]) -> Result<Option<Self>, Unread> {
        let after = |header: usize, type_at: usize| {
            let (header, rest) = frame.split_at_checked(header)?;
            Some(LaxSlicedPacket::from_ether_type(
                EtherType(u16::from_be_bytes([header[type_at], header[type_at + 1]])),
                rest,
            ))
        };
        let ip_after = |header: usize| LaxSlicedPacket::from_ip(frame.get(header..)?).ok();
        let sliced = match link_type {
            1 => after(14, 12),
            // Linux cooked, versions 1 and 2
            113 => after(16, 14),
            276 => after(20, 0),
            // BSD loopback
            0 | 108 => ip_after(4),
            12 | 14 | 101 | 228 | 229 => ip_after(0),
            _ => return Err(Unread::LinkType(link_type & 0xffff)),
        };
        let Some(mut sliced) = sliced else { return Ok(None) };
        let mut tunnels = 0;
        while let Some(inner) = tunnel::inner(&sliced) {
            tunnels += 1;
            if tunnels > MAX_TUNNELS {
                return Err(Unread::Nested);
            }
            sliced = inner;
        }
        if sliced.ether_payload().is_some_and(|it| matches!(it.ether_type.0, 0x8847 | 0x8848 | 0x8864)) {
            return Err(Unread::Tunnel);
        }
        if sliced.ip_payload().is_some_and(|payload| payload.fragmented) {
            return Err(Unread::Fragment);
        }
        let [from, to]: [IpAddr; 2] = match &sliced.net {
            Some(LaxNetSlice::Ipv4(ip)) => [ip.header().source().into(), ip.header().destination().into()],
            Some(LaxNetSlice::Ipv6(ip)) => [ip.header().source().into(), ip.header().destination().into()],
            _ => return Ok(None),
        };
        let direction =
            |from_port, to_port, is_tcp| Direction { from: (from, from_port).into(), to: (to, to_port).into(), is_tcp };
        Ok(match sliced.transport {
            Some(TransportSlice::Tcp(tcp)) => Some(Self {
                direction: direction(tcp.source_port(), tcp.destination_port(), true),
                sequence: tcp.sequence_number().wrapping_add(tcp.syn().into()),
                is_syn: tcp.syn(),
                payload: tcp.payload(),
            }),
            Some(TransportSlice::Udp(udp)) => Some(Self {
                direction: direction(udp.source_port(), udp.destination_port(), false),
                sequence: 0,
                is_syn: false,
                payload: udp.payload(),
            }),
            _ => None,
        })
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LinkType(number) => {
                write!(f, "their link type is {number}, and not Ethernet, Linux cooked, loopback or IP")
            }
            Self::Tunnel => f.write_str("they are in MPLS or PPPoE"),
            Self::Nested => write!(f, "they are in over {MAX_TUNNELS} tunnels"),
            Self::Fragment => f.write_str("they are IP fragments"),
        }
    }
}
