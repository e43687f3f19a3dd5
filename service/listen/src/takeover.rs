//! A running process hands its listening sockets to a new one, so that no connection is refused in between.
//!
//! Each process has a Unix socket in the data folder for as long as it runs, and a new one connects to them all. An old
//! process sends one byte with the sockets that it still has, and goes on serving. Once the new one serves too, it
//! answers with one byte, and the old ones drain. If the new one fails first, nothing changes. New processes take turns,
//! by locking the folder. Releases must agree on all this, and on the sockets' names.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use socket2::Socket;
use xxhash_rust::xxh3::xxh3_64;

use crate::Sockets;

const MAX_SOCKETS: usize = 16;
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(MAX_SOCKETS));
const OFFER: [u8; 1] = *b"S";
const SERVING: [u8; 1] = *b"R";
const OFFER_TIMEOUT: Duration = Duration::from_secs(5);
const TURN_TIMEOUT: Duration = Duration::from_secs(10);
const TURN_POLL: Duration = Duration::from_millis(10);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// A process that is starting, and those with its data folder and address that are still running.
pub struct Takeover {
    data: PathBuf,
    /// What the names of all their Unix sockets start with.
    prefix: String,
    predecessors: Vec<UnixStream>,
    _turn: Option<File>,
}

impl Takeover {
    /// Adds the predecessors' sockets to `sockets`.
    pub fn begin(data: &Path, address: &str, sockets: &mut Sockets) -> Self {
        let _turn = wait_for_turn(data);
        let prefix = format!("{:08x}-", xxh3_64(address.as_bytes()) as u32);
        let entries = fs::read_dir(data).into_iter().flatten().flatten();
        let mut predecessors = Vec::new();
        for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())) {
            let path = entry.path();
            match UnixStream::connect(&path).and_then(|stream| receive_offer(stream, sockets)) {
                Ok(stream) => predecessors.push(stream),
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => _ = fs::remove_file(path),
                Err(error) => {
                    tracing::warn!("the process at {} does not hand over its sockets: {error}", path.display())
                }
            }
        }
        Self { data: data.into(), prefix, predecessors, _turn }
    }

    pub fn has_predecessor(&self) -> bool {
        !self.predecessors.is_empty()
    }

    /// Has the predecessors drain, and offers the sockets in use to successors. An error concerns only that offer.
    pub fn finish(mut self, sockets: &Sockets, on_replaced: impl Fn() + Send + 'static) -> io::Result<()> {
        for predecessor in &mut self.predecessors {
            // It may have exited already.
            _ = predecessor.write_all(&SERVING);
        }
        let listener = self.listen()?;
        let in_use = sockets.in_use.clone();
        // A process that was replaced goes on offering, since it may outlast its successor and still hold a hub's port.
        thread::Builder::new().name("takeover".into()).spawn(move || {
            loop {
                match listener.accept().and_then(|(successor, _)| offer(successor, &in_use)) {
                    Ok(()) => on_replaced(),
                    Err(_) => thread::sleep(PAUSE_AFTER_ERROR),
                }
            }
        })?;
        Ok(())
    }

    /// The socket gets its name only once no other user can connect.
    fn listen(&self) -> io::Result<UnixListener> {
        let mut paths = (0..u32::MAX).map(|number| self.data.join(format!("{}{number}.sock", self.prefix)));
        let path = paths.find(|path| !path.exists()).ok_or(io::ErrorKind::AlreadyExists)?;
        let unfinished = path.with_extension("early");
        let listener = UnixListener::bind(&unfinished)?;
        fs::set_permissions(&unfinished, Permissions::from_mode(0o600))?;
        fs::rename(&unfinished, path)?;
        Ok(listener)
    }
}

/// A process that hangs as it starts delays the next one, but does not stop it.
fn wait_for_turn(data: &Path) -> Option<File> {
    let folder = File::open(data).ok()?;
    let since = Instant::now();
    while matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) && since.elapsed() < TURN_TIMEOUT {
        thread::sleep(TURN_POLL);
    }
    Some(folder)
}

fn receive_offer(predecessor: UnixStream, sockets: &mut Sockets) -> io::Result<UnixStream> {
    predecessor.set_read_timeout(Some(OFFER_TIMEOUT))?;
    let mut offer = [0];
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received =
        rustix::net::recvmsg(&predecessor, &mut [IoSliceMut::new(&mut offer)], &mut control, RecvFlags::empty());
    received.map_err(|error| if error == Errno::AGAIN { Errno::TIMEDOUT } else { error })?;
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(files) = message {
            sockets.from_predecessor.extend(files.map(Socket::from));
        }
    }
    if offer == OFFER { Ok(predecessor) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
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
