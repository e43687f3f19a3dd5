//! How the request reached the edge.

use whorl_schemas::{Protocol, Request, Sources};

use super::Type;
use crate::expression::function::coding::Base64;
use crate::expression::value::{Owned, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ConnectionField {
    Https,
    OverTcp,
    ServerAddress,
    ServerPort,
    ClientPort,
    RequestId,
    TlsVersion,
    TlsCipher,
    HelloLength,
    ClientRandom,
}

pub(super) const FIELDS: &[(&str, ConnectionField)] = &[
    ("ssl", ConnectionField::Https),
    ("cf.edge.client_tcp", ConnectionField::OverTcp),
    ("cf.edge.server_ip", ConnectionField::ServerAddress),
    ("cf.edge.server_port", ConnectionField::ServerPort),
    ("cf.edge.client_port", ConnectionField::ClientPort),
    ("cf.ray_id", ConnectionField::RequestId),
    ("cf.tls_version", ConnectionField::TlsVersion),
    ("cf.tls_cipher", ConnectionField::TlsCipher),
    ("cf.tls_client_hello_length", ConnectionField::HelloLength),
    ("cf.tls_client_random", ConnectionField::ClientRandom),
];

const TLS_VERSIONS: [(u16, &str); 4] =
    [(0x0301, "TLSv1"), (0x0302, "TLSv1.1"), (0x0303, "TLSv1.2"), (0x0304, "TLSv1.3")];

/// Those that the edge agrees to, as Cloudflare names them.
const CIPHERS: [(u16, &str); 9] = [
    (0x1301, "AEAD-AES128-GCM-SHA256"),
    (0x1302, "AEAD-AES256-GCM-SHA384"),
    (0x1303, "AEAD-CHACHA20-POLY1305-SHA256"),
    (0xc02b, "ECDHE-ECDSA-AES128-GCM-SHA256"),
    (0xc02c, "ECDHE-ECDSA-AES256-GCM-SHA384"),
    (0xc02f, "ECDHE-RSA-AES128-GCM-SHA256"),
    (0xc030, "ECDHE-RSA-AES256-GCM-SHA384"),
    (0xcca8, "ECDHE-RSA-CHACHA20-POLY1305"),
    (0xcca9, "ECDHE-ECDSA-CHACHA20-POLY1305"),
];

impl ConnectionField {
    pub(super) fn kind(self) -> Type {
        match self {
            Self::Https | Self::OverTcp => Type::Flag,
            Self::ServerAddress => Type::Address,
            Self::ServerPort | Self::ClientPort | Self::HelloLength => Type::Number,
            Self::RequestId | Self::TlsVersion | Self::TlsCipher | Self::ClientRandom => Type::Text,
        }
    }

    pub(super) fn source(self) -> Sources {
        match self {
            Self::Https | Self::OverTcp | Self::RequestId => Sources::NONE,
            Self::ServerAddress | Self::ServerPort | Self::ClientPort => Sources::SOCKETS,
            Self::TlsVersion | Self::TlsCipher | Self::HelloLength | Self::ClientRandom => Sources::HANDSHAKES,
        }
    }

    pub(in crate::expression) fn read(self, request: &Request<'_>) -> Option<Owned> {
        let connection = request.connection;
        let name = |names: &[(u16, &str)], code| names.iter().find(|it| it.0 == code).map(|it| Owned::text(it.1));
        Some(match self {
            Self::Https => Owned::flag(request.is_https()),
            Self::OverTcp => Owned::flag(request.protocol? != Protocol::Http3),
            Self::ServerAddress => Value::Address(connection?.server?.ip().to_canonical()).into(),
            Self::ServerPort => Owned::number(connection?.server?.port()),
            Self::ClientPort => Owned::number(connection?.client_port?),
            Self::RequestId => Owned::shown(format_args!("{:016x}", connection?.request_id?)),
            Self::TlsVersion => name(&TLS_VERSIONS, connection?.tls_version?)?,
            Self::TlsCipher => name(&CIPHERS, connection?.tls_cipher?)?,
            Self::HelloLength => Owned::number(connection?.hello_bytes?),
            Self::ClientRandom => {
                Owned::Text(Base64 { is_url_safe: false, is_padded: true }.encode(&connection?.client_random?)?)
            }
        })
    }
}
