//! Checks origins, so that requests avoid those that are down and return to those that are back.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use hyper::{Request, StatusCode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::balancer::Member;
use super::http1::{HeadEnd, OriginHead};
use super::origin::{CONNECT_TIMEOUT, Origin, OriginStream};

const AGENT: &str = "whorl-health-check";
/// One that is down is checked at least this often.
const RECOVERY_INTERVAL: Duration = Duration::from_secs(1);
/// One slow or failed answer is no reason to move its requests to the others.
const FAILURES_TO_FALL: u32 = 2;
const MAX_ANSWER_BYTES: u64 = 64 << 10;

/// They need open files, which visitors need more.
static CHECKS_AT_ONCE: Semaphore = Semaphore::const_new(64);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Probe {
    /// With none, a check only connects.
    pub(super) request: Option<ProbeRequest>,
    pub(super) interval: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ProbeRequest {
    pub(super) host: String,
    pub(super) path: String,
}

/// Returns once no site has the member any more.
async fn keep_checking(member: Weak<Member>) {
    let mut failures = 0;
    let mut last_check: Option<Instant> = None;
    while let Some(member) = member.upgrade() {
        let Some(probe) = &member.probe else { return };
        let pause = probe.interval.min(RECOVERY_INTERVAL);
        let is_in_doubt = failures > 0 || !member.is_up();
        if is_in_doubt || last_check.is_none_or(|last| last.elapsed() >= probe.interval) {
            let _turn = CHECKS_AT_ONCE.acquire().await;
            last_check = Some(Instant::now());
            match check(&member.origin, probe.request.as_ref()).await {
                Ok(()) => {
                    failures = 0;
                    member.mark_up();
                }
                Err(_) if failures + 1 < FAILURES_TO_FALL => failures += 1,
                Err(error) => member.mark_down(&error),
            }
        }
        drop(member);
        sleep(pause).await;
    }
}

async fn check(origin: &Origin, request: Option<&ProbeRequest>) -> io::Result<()> {
    let is_http2 = origin.upstream.is_http2;
    let stream = origin.connect(is_http2).await?;
    let Some(request) = request else { return Ok(()) };
    let asking = async { if is_http2 { ask_http2(stream, request).await } else { ask_http1(stream, request).await } };
    let path = &request.path;
    match timeout(CONNECT_TIMEOUT, asking).await {
        Ok(Ok(status)) if status.is_success() || status.is_redirection() => Ok(()),
        Ok(Ok(status)) => Err(io::Error::other(format!("{path} gave {status}"))),
        Ok(Err(error)) => Err(io::Error::other(format!("{path}: {error}"))),
        Err(_) => Err(io::Error::other(format!("{path} gave no answer for {CONNECT_TIMEOUT:?}"))),
    }
}

async fn ask_http1(mut stream: OriginStream, ProbeRequest { host, path }: &ProbeRequest) -> io::Result<StatusCode> {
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
                _ = timeout(RECOVERY_INTERVAL, stream.read_to_end(&mut bytes)).await;
                return Ok(head.status);
            }
            bytes.drain(..length);
        } else if stream.read_buf(&mut bytes).await? == 0 {
            return Err(io::Error::other("it closed the connection with no answer"));
        }
    }
}

async fn ask_http2(stream: OriginStream, ProbeRequest { host, path }: &ProbeRequest) -> io::Result<StatusCode> {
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

/// Starts the checks of a new member.
pub(super) fn start(member: &Arc<Member>, runtime: &tokio::runtime::Handle) {
    if member.probe.is_some() {
        runtime.spawn(keep_checking(Arc::downgrade(member)));
    }
}
