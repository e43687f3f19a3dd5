//! The PROXY protocol, versions 1 and 2.

use std::io;
use std::net::SocketAddr;

use ppp::{HeaderResult, v1, v2};
use tokio::io::{AsyncRead, AsyncReadExt};

const V1_MAX_BYTES: usize = 107;

/// The two ends of the connection that a balancer passes on.
pub(super) struct Ends {
    pub(super) client: SocketAddr,
    pub(super) server: SocketAddr,
}

/// For the library's four types of the same shape.
macro_rules! ends {
    ($it:ident) => {
        Some(Ends {
            client: ($it.source_address, $it.source_port).into(),
            server: ($it.destination_address, $it.destination_port).into(),
        })
    };
}

/// Reads the header and not a byte more. `None` if it names no client, as a balancer's own health check does.
pub(super) async fn read(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<Ends>> {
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
            v1::Addresses::Tcp4(it) => ends!(it),
            v1::Addresses::Tcp6(it) => ends!(it),
            v1::Addresses::Unknown => None,
        }),
        HeaderResult::V2(Ok(header)) => Ok(match (header.command, header.addresses) {
            (v2::Command::Proxy, v2::Addresses::IPv4(it)) => ends!(it),
            (v2::Command::Proxy, v2::Addresses::IPv6(it)) => ends!(it),
            _ => None,
        }),
        _ => Err(io::Error::other("it does not start with a PROXY header")),
    }
}
