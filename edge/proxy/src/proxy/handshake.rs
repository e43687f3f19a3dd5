//! The server's side of TLS.
//!
//! rustls picks P-384 whenever a client supports it and no post-quantum group. Most such clients have sent a key for
//! X25519, so that would cost them a round trip and a slower curve. Only a client that prefers P-384 gets it.

use std::io;
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::server::{Acceptor, ResolvesServerCert};
use rustls::{NamedGroup, ServerConfig};
use tokio_rustls::LazyConfigAcceptor;

use super::connection::SecureStream;
use super::hello::HelloTap;

const CURVES: [NamedGroup; 3] = [NamedGroup::X25519, NamedGroup::secp256r1, NamedGroup::secp384r1];

pub(super) struct TlsServer {
    with_p384: Arc<ServerConfig>,
    without_p384: Arc<ServerConfig>,
}

impl TlsServer {
    pub(super) fn new(certificates: &Arc<dyn ResolvesServerCert>, protocols: &[&[u8]]) -> Result<Self, rustls::Error> {
        let ticketer = aws_lc_rs::Ticketer::new()?;
        let config = |provider: CryptoProvider| {
            let builder = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
            let mut config = builder.with_no_client_auth().with_cert_resolver(Arc::clone(certificates));
            config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
            config.ticketer = Arc::clone(&ticketer);
            Ok::<_, rustls::Error>(Arc::new(config))
        };
        let mut without_p384 = aws_lc_rs::default_provider();
        without_p384.kx_groups.retain(|group| group.name() != NamedGroup::secp384r1);
        Ok(Self { with_p384: config(aws_lc_rs::default_provider())?, without_p384: config(without_p384)? })
    }

    /// With the same certificates. It takes no early data, which an eavesdropper could have the origin act on twice.
    pub(super) fn config_for_quic(&self) -> ServerConfig {
        let mut config = ServerConfig::clone(&self.without_p384);
        config.alpn_protocols = vec![b"h3".into()];
        config.max_early_data_size = 0;
        config
    }

    pub(super) async fn accept(&self, stream: HelloTap) -> io::Result<SecureStream> {
        let begun = LazyConfigAcceptor::new(Acceptor::default(), stream).await?;
        let groups = begun.client_hello().named_groups().unwrap_or_default();
        let prefers_p384 = groups.iter().find(|group| CURVES.contains(group)) == Some(&NamedGroup::secp384r1);
        begun.into_stream(Arc::clone(if prefers_p384 { &self.with_p384 } else { &self.without_p384 })).await
    }
}
