//! The PROXY protocol, versions 1 and 2.

use std::io;
use std::net::IpAddr;

use ppp::{HeaderResult, v1, v2};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

const V1_MAX_BYTES: usize = 107;

/// Reads the header and not a byte more. `None` if it names no client, as a balancer's own health check does.
pub(super) async fn read(stream: &mut TcpStream) -> io::Result<Option<IpAddr>> {
    let mut header = vec![0; v2::PROTOCOL_PREFIX.len()];
    stream.read_exact(&mut header).await?;
    if header == v2::PROTOCOL_PREFIX {
        let kind_and_length = stream.read_u32().await?;
        header.extend(kind_and_length.to_be_bytes());
        (&mut *stream).take(u64::from(kind_and_length & 0xffff)).read_to_end(&mut header).await?;
    }
    while header.starts_with(b"PROXY ") && !header.ends_with(b"\n") && header.len() < V1_MAX_BYTES {
        header.push(stream.read_u8().await?);
    }
    match HeaderResult::parse(&header) {
        HeaderResult::V1(Ok(header)) => Ok(match header.addresses {
            v1::Addresses::Tcp4(it) => Some(it.source_address.into()),
            v1::Addresses::Tcp6(it) => Some(it.source_address.into()),
            v1::Addresses::Unknown => None,
        }),
        HeaderResult::V2(Ok(header)) => Ok(match (header.command, header.addresses) {
            (v2::Command::Proxy, v2::Addresses::IPv4(it)) => Some(it.source_address.into()),
            (v2::Command::Proxy, v2::Addresses::IPv6(it)) => Some(it.source_address.into()),
            _ => None,
        }),
        _ => Err(io::Error::other("it does not start with a PROXY header")),
    }
}
