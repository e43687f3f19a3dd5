//! VXLAN (RFC 7348) and GENEVE (RFC 8926), in which clouds deliver mirrored packets.

use etherparse::{EtherType, LaxSlicedPacket, TransportSlice};

const VXLAN_PORT: u16 = 4789;
const GENEVE_PORT: u16 = 6081;
const HEADER_BYTES: usize = 8;
/// The protocol type of a whole Ethernet frame.
const ETHERNET: u16 = 0x6558;

/// The packet that `outer` carries. `None` if it is no tunnel, even on a tunnel's port.
pub(crate) fn inner<'a>(outer: &LaxSlicedPacket<'a>) -> Option<LaxSlicedPacket<'a>> {
    let Some(TransportSlice::Udp(udp)) = &outer.transport else { return None };
    let (header, rest) = udp.payload().split_first_chunk::<HEADER_BYTES>()?;
    let (protocol, packet) = match udp.destination_port() {
        // The flag says that it has a network's id, and the last byte is reserved.
        VXLAN_PORT if header[0] & 0x08 != 0 && header[7] == 0 => (ETHERNET, rest),
        // The version is 0, and the other six bits are the length of the options in words.
        GENEVE_PORT if header[0] >> 6 == 0 => {
            (u16::from_be_bytes([header[2], header[3]]), rest.get(4 * usize::from(header[0])..)?)
        }
        _ => return None,
    };
    let inner = match protocol {
        ETHERNET => LaxSlicedPacket::from_ethernet(packet).ok()?,
        _ => LaxSlicedPacket::from_ether_type(EtherType(protocol), packet),
    };
    inner.net.is_some().then_some(inner)
}
