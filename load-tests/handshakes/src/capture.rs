//! IP packets, and the files that hold them.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use etherparse::{IpHeaders, PacketBuilder, PacketBuilderStep};

/// The link type of bare IP packets.
pub const RAW: u32 = 101;
/// Of every packet: 2026-01-01T00:00:00Z.
pub const TIME: Duration = Duration::from_secs(1_767_225_600);

/// One direction of a conversation.
#[derive(Clone, Copy, Debug)]
pub struct Ends(pub SocketAddr, pub SocketAddr);

impl Ends {
    fn ip(self) -> PacketBuilderStep<IpHeaders> {
        match (self.0.ip(), self.1.ip()) {
            (IpAddr::V4(from), IpAddr::V4(to)) => PacketBuilder::ipv4(from.octets(), to.octets(), 64),
            (IpAddr::V6(from), IpAddr::V6(to)) => PacketBuilder::ipv6(from.octets(), to.octets(), 64),
            _ => panic!("{self:?} mixes versions"),
        }
    }

    /// With no bytes, it is a SYN.
    pub fn tcp(self, sequence: u32, bytes: &[u8]) -> Vec<u8> {
        let segment = self.ip().tcp(self.0.port(), self.1.port(), sequence, 65_535);
        let mut packet = Vec::new();
        if bytes.is_empty() { segment.syn() } else { segment.ack(1) }.write(&mut packet, bytes).unwrap();
        packet
    }

    pub fn udp(self, bytes: &[u8]) -> Vec<u8> {
        let mut packet = Vec::new();
        self.ip().udp(self.0.port(), self.1.port()).write(&mut packet, bytes).unwrap();
        packet
    }
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn pcap(link_type: u32, frames: &[Vec<u8>]) -> Vec<u8> {
    let record =
        |it: &Vec<u8>| [words(&[TIME.as_secs() as u32, 0, it.len() as u32, it.len() as u32]), it.clone()].concat();
    [words(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, 262_144, link_type]), frames.iter().flat_map(record).collect()].concat()
}

/// The frames are on the second of two interfaces.
pub fn pcapng(link_type: u32, frames: &[Vec<u8>]) -> Vec<u8> {
    let block = |kind: u32, fields: &[u32], bytes: &[u8]| {
        let mut body = [&words(fields), bytes].concat();
        body.resize(body.len().next_multiple_of(4), 0);
        let length = body.len() as u32 + 12;
        [words(&[kind, length]), body, words(&[length])].concat()
    };
    let section = block(0x0a0d_0d0a, &[0x1a2b_3c4d, 1, u32::MAX, u32::MAX], b"");
    let micros = TIME.as_micros();
    let packet =
        |it: &Vec<u8>| block(6, &[1, (micros >> 32) as u32, micros as u32, it.len() as u32, it.len() as u32], it);
    [section, block(1, &[147, 0], b""), block(1, &[link_type, 0], b""), frames.iter().flat_map(packet).collect()]
        .concat()
}
