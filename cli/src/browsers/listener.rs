//! A page that notes how a browser asked for it.

use std::io::Cursor;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::http::{Response, header};
use bytes::Bytes;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use whorl_fingerprint::{Http2Reader, TlsReader};
use whorl_scorer::internal::Visit;

const MAX_CONNECTIONS: usize = 64;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const PAGE: &str = "Whorl has seen this browser's handshake. The terminal says what it learnt.\n";

pub(super) struct Listener {
    socket: TcpListener,
    tls: TlsAcceptor,
    /// A secret, so that only the browser that was given the URL is learnt from.
    path: String,
    pub(super) address: SocketAddr,
    pub(super) certificate: CertificateDer<'static>,
}

impl Listener {
    pub(super) async fn bind(address: SocketAddr) -> Result<Self> {
        let socket = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        let made = rcgen::generate_simple_self_signed(["localhost".into()])?;
        let certificate = CertificateDer::from(made.cert);
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions()?.with_no_client_auth();
        let mut config = builder.with_single_cert(vec![certificate.clone()], key)?;
        config.alpn_protocols = vec![b"h2".into()];
        let path = format!("/{:016x}", getrandom::u64()?);
        Ok(Self { address: socket.local_addr()?, socket, tls: Arc::new(config).into(), path, certificate })
    }

    pub(super) fn url(&self) -> String {
        let Self { address, path, .. } = self;
        match address.ip() {
            ip if ip == std::net::Ipv4Addr::LOCALHOST => format!("https://localhost:{}{path}", address.port()),
            ip if ip.is_unspecified() => {
                format!("https://{}:{}{path}", gethostname::gethostname().display(), address.port())
            }
            _ => format!("https://{address}{path}"),
        }
    }

    /// Browsers open spare connections, and drop those whose certificate they do not yet trust. So failures are passed over.
    pub(super) async fn visit(&self) -> Result<Visit> {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.socket.accept(), if connections.len() < MAX_CONNECTIONS => {
                    let serving = serve(accepted?.0, self.tls.clone(), self.path.clone());
                    connections.spawn(tokio::time::timeout(CONNECTION_TIMEOUT, serving));
                }
                Some(ended) = connections.join_next() => match ended? {
                    Ok(Ok(visit)) => return Ok(visit),
                    Ok(Err(error)) => tracing::debug!("a connection gave no visit: {error:#}"),
                    Err(_) => tracing::debug!("a connection stayed idle"),
                },
            }
        }
    }
}

async fn serve(stream: TcpStream, tls: TlsAcceptor, path: String) -> Result<Visit> {
    let mut reader = TlsReader::new();
    let fingerprints = |bytes: &[u8]| {
        Ok(reader.feed(bytes)?.map(|hello| (hello.ja4(), hello.ja4_raw().to_string(), hello.has_grease())))
    };
    let ((ja4, raw_ja4, has_grease), stream) = peek(stream, fingerprints).await?;
    let mut reader = Http2Reader::new();
    let (preface, stream) = peek(tls.accept(stream).await?, |bytes| Ok(reader.feed(bytes)?)).await?;

    let mut connection = h2::server::handshake(stream).await?;
    let (request, mut responder) = connection.accept().await.context("it made no request")??;
    ensure!(request.uri().path() == path, "it asked for another path");
    let page = Response::builder().header(header::CONTENT_TYPE, "text/plain").body(())?;
    responder.send_response(page, false)?.send_data(Bytes::from_static(PAGE.as_bytes()), true)?;
    connection.graceful_shutdown();
    // The page is only a courtesy, so the visit counts whether or not it arrives.
    _ = tokio::time::timeout(CLOSE_TIMEOUT, async { while let Some(Ok(_)) = connection.accept().await {} }).await;

    let ua = request.headers().get(header::USER_AGENT).and_then(|ua| ua.to_str().ok()).unwrap_or_default().into();
    let has_client_hints = request.headers().contains_key("sec-ch-ua");
    Ok(Visit { ua, ja4, raw_ja4, has_grease, http2: preface.signature().into(), has_client_hints })
}

/// Reads until `feed` has an answer, and gives back a stream that starts over. The readers bound what they are fed.
async fn peek<T, S: AsyncRead + AsyncWrite + Unpin, F: FnMut(&[u8]) -> Result<Option<T>>>(
    mut stream: S,
    mut feed: F,
) -> Result<(T, impl AsyncRead + AsyncWrite + Unpin + use<T, S, F>)> {
    let mut seen = Vec::new();
    loop {
        let start = seen.len();
        ensure!(stream.read_buf(&mut seen).await? > 0, "it was closed");
        if let Some(answer) = feed(&seen[start..])? {
            let (reading, writing) = tokio::io::split(stream);
            return Ok((answer, tokio::io::join(Cursor::new(seen).chain(reading), writing)));
        }
    }
}
