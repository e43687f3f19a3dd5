//! What a health check sends.

use std::io;
use std::time::Duration;

use hyper::{Request, StatusCode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::proxy::http1::{HeadEnd, OriginHead};
use crate::proxy::origin::OriginStream;

const AGENT: &str = "whorl-health-check";
const MAX_ANSWER_BYTES: u64 = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::proxy) struct ProbeRequest {
    pub(in crate::proxy) host: String,
    pub(in crate::proxy) path: String,
}

/// Returns at any sign of life, whichever version of HTTP the origin speaks.
pub(super) async fn stir(mut stream: OriginStream) {
    let head = format!("OPTIONS * HTTP/1.1\r\nhost: localhost\r\nuser-agent: {AGENT}\r\nconnection: close\r\n\r\n");
    _ = stream.write_all(head.as_bytes()).await;
    _ = stream.flush().await;
    _ = stream.read_u8().await;
}

pub(super) async fn ask_http1(
    mut stream: OriginStream,
    ProbeRequest { host, path }: &ProbeRequest,
) -> io::Result<StatusCode> {
    let head = format!("GET {path} HTTP/1.1\r\nhost: {host}\r\nuser-agent: {AGENT}\r\nconnection: close\r\n\r\n");
    stream.write_all(head.as_bytes()).await?;
    stream.flush().await?;
    let mut stream = stream.take(MAX_ANSWER_BYTES);
    let mut bytes = Vec::new();
    let mut head_end = HeadEnd::default();
    loop {
        if let Some(length) = head_end.find(&bytes) {
            let head = OriginHead::parse(&bytes[..length]).map_err(io::Error::other)?;
            if !head.is_interim() {
                // Closing on unread bytes would fill the origin's log with resets.
                _ = timeout(BODY_TIMEOUT, stream.read_to_end(&mut bytes)).await;
                return Ok(head.status);
            }
            bytes.drain(..length);
        } else if stream.read_buf(&mut bytes).await? == 0 {
            return Err(io::Error::other("it closed the connection with no answer"));
        }
    }
}

pub(super) async fn ask_http2(
    stream: OriginStream,
    ProbeRequest { host, path }: &ProbeRequest,
) -> io::Result<StatusCode> {
    let scheme = if matches!(stream, OriginStream::Right(_)) { "https" } else { "http" };
    let request = Request::get(format!("{scheme}://{host}{path}")).header("user-agent", AGENT).body(());
    let request = request.map_err(io::Error::other)?;
    let (sender, connection) = h2::client::handshake(stream).await.map_err(io::Error::other)?;
    let asking = async move {
        let (response, _) = sender.ready().await?.send_request(request, true)?;
        Ok::<_, h2::Error>(response.await?.status())
    };
    let (status, _) = tokio::join!(asking, connection);
    status.map_err(io::Error::other)
}
