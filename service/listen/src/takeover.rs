//! A running process hands its listening sockets to a new one, so that no connection is refused in between.
//!
//! The new process connects to a Unix socket in the data folder. The old one sends one byte with its sockets, and goes
//! on serving. Once the new one serves too, it answers with one byte, and the old one drains. If the new one fails
//! first, nothing changes. Releases must agree on this, and on the socket's name.

use std::fs::{self, Permissions};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::thread;
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use socket2::Socket;
use xxhash_rust::xxh3::xxh3_64;

use crate::Sockets;

const MAX_SOCKETS: usize = 8;
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(MAX_SOCKETS));
const OFFER: [u8; 1] = *b"S";
const SERVING: [u8; 1] = *b"R";
const OFFER_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Where the processes meet that have one data folder and one address.
pub struct Takeover {
    path: PathBuf,
}

/// A process that is still serving.
pub struct Predecessor(UnixStream);

impl Takeover {
    pub fn new(data: &Path, address: &str) -> Self {
        Self { path: data.join(format!("{:08x}.sock", xxh3_64(address.as_bytes()) as u32)) }
    }

    /// Adds the sockets of the process that is running, if one is.
    pub fn find_predecessor(&self, sockets: &mut Sockets) -> Option<Predecessor> {
        let stream = UnixStream::connect(&self.path).ok()?;
        stream.set_read_timeout(Some(OFFER_TIMEOUT)).ok()?;
        let mut offer = [0];
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        rustix::net::recvmsg(&stream, &mut [IoSliceMut::new(&mut offer)], &mut control, RecvFlags::empty()).ok()?;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(files) = message {
                sockets.from_predecessor.extend(files.map(Socket::from));
            }
        }
        (offer == OFFER).then_some(Predecessor(stream))
    }

    /// Offers the sockets that are in use, from a thread that ends once a successor serves.
    pub fn await_successor(&self, sockets: &Sockets, on_replaced: impl FnOnce() + Send + 'static) -> io::Result<()> {
        // It gets its name only once no other user can connect.
        let unfinished = self.path.with_extension("new");
        _ = fs::remove_file(&unfinished);
        let listener = UnixListener::bind(&unfinished)?;
        fs::set_permissions(&unfinished, Permissions::from_mode(0o600))?;
        fs::rename(&unfinished, &self.path)?;
        let in_use = sockets.in_use.clone();
        thread::Builder::new().name("takeover".into()).spawn(move || {
            while listener.accept().and_then(|(successor, _)| offer(successor, &in_use)).is_err() {
                thread::sleep(PAUSE_AFTER_ERROR);
            }
            on_replaced();
        })?;
        Ok(())
    }
}

impl Predecessor {
    /// Has it drain and exit. It may have done so already.
    pub fn dismiss(mut self) {
        _ = self.0.write_all(&SERVING);
    }
}

/// Returns once the successor serves, or fails if it has ended.
fn offer(mut successor: UnixStream, in_use: &[Weak<Socket>]) -> io::Result<()> {
    let sockets: Vec<_> = in_use.iter().filter_map(Weak::upgrade).collect();
    let files: Vec<_> = sockets.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    rustix::net::sendmsg(&successor, &[IoSlice::new(&OFFER)], &mut control, SendFlags::empty())?;
    drop(sockets);
    successor.read_exact(&mut [0; SERVING.len()])
}
