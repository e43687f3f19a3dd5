//! Takes a client's fingerprints as TLS reads its hello, so they are those of the very hello that is answered.

use std::any::Any;
use std::io;
use std::sync::Arc;

use quinn::crypto::rustls::QuicServerConfig;
use quinn::crypto::{
    ExportKeyingMaterialError, HeaderKey, KeyPair, Keys, PacketKey, ServerConfig, Session, UnsupportedVersion,
};
use quinn::{ConnectionId, Side, TransportErrorCode};
use quinn_proto::TransportError;
use quinn_proto::transport_parameters::TransportParameters;
use rustls::AlertDescription;
use whorl_fingerprint::ClientHello;

use crate::proxy::handshake::TlsServer;
use crate::proxy::hello::Hello;

/// Those of TLS 1.3 that rustls has. It takes the one that the client names first, and `quinn` does not tell which.
const CIPHERS: [u16; 3] = [0x1301, 0x1302, 0x1303];

pub(super) struct TappedServer(Arc<QuicServerConfig>);

/// A connection's `handshake_data`.
#[derive(Clone)]
pub(super) struct Tapped {
    pub(super) hello: Hello,
    pub(super) cipher: Option<u16>,
}

struct TappedSession {
    tls: Box<dyn Session>,
    version: u32,
    /// Until the hello is whole. Its parser bounds it.
    start: Vec<u8>,
    tapped: Option<Tapped>,
}

impl TappedServer {
    pub(super) fn new(tls: &TlsServer) -> io::Result<Self> {
        Ok(Self(Arc::new(tls.config_for_quic().try_into().map_err(io::Error::other)?)))
    }
}

impl ServerConfig for TappedServer {
    fn start_session(self: Arc<Self>, version: u32, parameters: &TransportParameters) -> Box<dyn Session> {
        let tls = Arc::clone(&self.0).start_session(version, parameters);
        Box::new(TappedSession { tls, version, start: Vec::new(), tapped: None })
    }

    fn initial_keys(&self, version: u32, id: &ConnectionId) -> Result<Keys, UnsupportedVersion> {
        self.0.initial_keys(version, id)
    }

    fn retry_tag(&self, version: u32, first_id: &ConnectionId, packet: &[u8]) -> [u8; 16] {
        self.0.retry_tag(version, first_id, packet)
    }
}

impl Session for TappedSession {
    fn read_handshake(&mut self, bytes: &[u8]) -> Result<bool, TransportError> {
        if self.tapped.is_none() {
            self.start.extend_from_slice(bytes);
            let hello = ClientHello::in_crypto_stream(&self.start, self.version).map_err(|error| TransportError {
                code: TransportErrorCode::crypto(AlertDescription::DecodeError.into()),
                frame: None,
                reason: error.to_string(),
            })?;
            if let Some(hello) = hello {
                self.tapped = Some(Tapped { hello: Hello::new(&hello), cipher: hello.first_cipher_among(&CIPHERS) });
                self.start = Vec::new();
            }
        }
        self.tls.read_handshake(bytes)
    }

    fn handshake_data(&self) -> Option<Box<dyn Any>> {
        Some(Box::new(self.tapped.clone()?))
    }

    fn initial_keys(&self, id: &ConnectionId, side: Side) -> Keys {
        self.tls.initial_keys(id, side)
    }

    fn peer_identity(&self) -> Option<Box<dyn Any>> {
        self.tls.peer_identity()
    }

    fn early_crypto(&self) -> Option<(Box<dyn HeaderKey>, Box<dyn PacketKey>)> {
        self.tls.early_crypto()
    }

    fn early_data_accepted(&self) -> Option<bool> {
        self.tls.early_data_accepted()
    }

    fn is_handshaking(&self) -> bool {
        self.tls.is_handshaking()
    }

    fn transport_parameters(&self) -> Result<Option<TransportParameters>, TransportError> {
        self.tls.transport_parameters()
    }

    fn write_handshake(&mut self, out: &mut Vec<u8>) -> Option<Keys> {
        self.tls.write_handshake(out)
    }

    fn next_1rtt_keys(&mut self) -> Option<KeyPair<Box<dyn PacketKey>>> {
        self.tls.next_1rtt_keys()
    }

    fn is_valid_retry(&self, first_id: &ConnectionId, header: &[u8], payload: &[u8]) -> bool {
        self.tls.is_valid_retry(first_id, header, payload)
    }

    fn export_keying_material(
        &self,
        out: &mut [u8],
        label: &[u8],
        context: &[u8],
    ) -> Result<(), ExportKeyingMaterialError> {
        self.tls.export_keying_material(out, label, context)
    }
}
