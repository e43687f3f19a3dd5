//! What is known of one client's connection, and whether it is getting anywhere.

use std::io;
use std::net::IpAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hyper::header::HeaderValue;
use whorl_fingerprint::{Ja4, TlsReader};

use super::admission::Permit;
use super::tap::Watch;

pub(super) struct Peer {
    pub(super) ip: IpAddr,
    pub(super) ip_text: HeaderValue,
    pub(super) hello: Hello,
    pub(super) http2: OnceLock<String>,
    /// Whether an HTTP/1 request came with both ways to tell its length.
    pub(super) is_ambiguous: AtomicBool,
    pub(super) responses: AtomicU64,
    /// Bytes that were written, and [`Self::STEP`] for each wait that has ended.
    progress: AtomicU64,
    waits: AtomicU64,
    _permit: Permit,
}

#[derive(Clone)]
pub(super) struct Hello {
    pub(super) ja4: Ja4,
    pub(super) ja3: String,
    pub(super) has_grease: bool,
}

/// Takes the fingerprint as TLS reads the hello.
pub(super) enum HelloWatch {
    Reading(Box<TlsReader>),
    Read(Hello),
}

/// While one is held, the connection waits for something that has a time limit of its own.
pub(super) struct Wait(Arc<Peer>);

impl Peer {
    /// More than the answers to the PINGs that a client may send meanwhile.
    const STEP: u64 = 4096;

    pub(super) fn new(ip: IpAddr, hello: Hello, permit: Permit) -> Arc<Self> {
        Arc::new(Self {
            ip,
            ip_text: ip.to_string().try_into().expect("an address is plain text"),
            hello,
            http2: OnceLock::new(),
            is_ambiguous: false.into(),
            responses: 0.into(),
            progress: 0.into(),
            waits: 0.into(),
            _permit: permit,
        })
    }

    pub(super) fn wait(self: &Arc<Self>) -> Wait {
        self.waits.fetch_add(1, Relaxed);
        Wait(Arc::clone(self))
    }

    pub(super) fn wrote(&self, bytes: usize) {
        self.progress.fetch_add(bytes as u64, Relaxed);
    }

    pub(super) fn step(&self) {
        self.progress.fetch_add(Self::STEP, Relaxed);
    }

    /// Returns once the client has for `timeout` been idle, slow with its headers, or not reading.
    pub(super) async fn stalled(&self, timeout: Duration) {
        const LOOKS: u32 = 4;
        let mut seen = self.progress.load(Relaxed);
        let mut quiet_looks = 0;
        while quiet_looks < LOOKS {
            tokio::time::sleep(timeout / LOOKS).await;
            let progress = self.progress.load(Relaxed);
            let is_alive = self.waits.load(Relaxed) > 0 || progress - seen >= Self::STEP;
            (seen, quiet_looks) = if is_alive { (progress, 0) } else { (seen, quiet_looks + 1) };
        }
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.0.step();
        self.0.waits.fetch_sub(1, Relaxed);
    }
}

impl Watch for HelloWatch {
    fn read(&mut self, bytes: &[u8]) -> io::Result<()> {
        if let Self::Reading(reader) = self
            && let Some(hello) = reader.feed(bytes).map_err(io::Error::other)?
        {
            *self =
                Self::Read(Hello { ja4: hello.ja4(), ja3: hello.ja3().to_string(), has_grease: hello.has_grease() });
        }
        Ok(())
    }
}
