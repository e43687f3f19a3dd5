//! The UDP socket, as one of the processes that share it in a takeover sees it.
//!
//! All of them write to it. The newest reads it, and passes each datagram that has a predecessor's tag to that one's
//! inbox. A message there is the datagram's [`Route`] in postcard, and then the datagram. An empty message says that a
//! successor reads the socket. Releases must agree on all this.

use std::io::{self, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::os::unix::net::UnixDatagram;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::{fmt, slice};

use quinn::udp::{RecvMeta, Transmit};
use quinn::{AsyncUdpSocket, Runtime, TokioRuntime, UdpPoller};
use rustix::net::RecvFlags;
use tokio::io::ReadBuf;
use tokio_util::sync::CancellationToken;
use whorl_listen::{DatagramListener, Listener, Tag};

use super::ids::{has_long_header, tag_of};

/// The client's address and port, and the address that it wrote to.
type Route = (SocketAddr, Option<IpAddr>);

pub(super) struct SharedSocket {
    udp: Arc<dyn AsyncUdpSocket>,
    tag: Tag,
    inbox: tokio::net::UnixDatagram,
    predecessors: Vec<(Tag, UnixDatagram)>,
    has_successor: AtomicBool,
    /// Until then the successor may still fail.
    replaced: CancellationToken,
    _offered: [Listener; 2],
}

impl SharedSocket {
    pub(super) fn new(listener: DatagramListener, replaced: CancellationToken) -> io::Result<Self> {
        let DatagramListener { socket, tag, inbox, predecessors, offered } = listener;
        let udp = TokioRuntime.wrap_udp_socket(socket)?;
        let inbox = tokio::net::UnixDatagram::from_std(inbox)?;
        for (_, predecessor) in &predecessors {
            // It may have exited already.
            _ = predecessor.send(&[]);
        }
        Ok(Self { udp, tag, inbox, predecessors, has_successor: false.into(), replaced, _offered: offered })
    }

    fn poll_inbox(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<RecvMeta>> {
        let mut message = ReadBuf::new(buffer);
        ready!(self.inbox.poll_recv(cx, &mut message))?;
        self.has_successor.store(true, Relaxed);
        let end = message.filled().len();
        let Ok(((addr, dst_ip), datagram)) = postcard::take_from_bytes::<Route>(message.filled()) else {
            return Poll::Ready(Ok(RecvMeta::default()));
        };
        let len = datagram.len();
        buffer.copy_within(end - len..end, 0);
        Poll::Ready(Ok(RecvMeta { addr, len, stride: len, ecn: None, dst_ip }))
    }

    /// Says whether the datagrams, which are all from one client, are for this process.
    fn sort(&self, datagrams: &[u8], meta: &RecvMeta) -> bool {
        let Some(tag) = tag_of(datagrams).filter(|tag| **tag != self.tag) else { return true };
        let owner = self.predecessors.iter().find(|(other, _)| other == tag);
        if owner.is_some_and(|(_, inbox)| pass_on(inbox, datagrams, meta)) {
            return false;
        }
        // A packet of an unknown connection is answered with a reset, which must not hit one of a successor's.
        has_long_header(datagrams) || !self.has_heard_of_successor()
    }

    /// The runtime may not yet know that the inbox has a message.
    fn has_heard_of_successor(&self) -> bool {
        self.has_successor.load(Relaxed)
            || rustix::net::recv(&self.inbox, slice::from_mut(&mut 0u8), RecvFlags::PEEK).is_ok()
    }
}

/// Says whether the inbox's process is still there. What it has no room for is lost, as on any network.
fn pass_on(inbox: &UnixDatagram, datagrams: &[u8], meta: &RecvMeta) -> bool {
    let route: Route = (meta.addr, meta.dst_ip);
    let route = postcard::to_stdvec(&route).expect("addresses always serialize into memory");
    datagrams.chunks(meta.stride.max(1)).all(|datagram| {
        let error = inbox.send(&[&route, datagram].concat()).err();
        error.is_none_or(|error| error.kind() == io::ErrorKind::WouldBlock)
    })
}

impl AsyncUdpSocket for SharedSocket {
    fn poll_recv(
        &self,
        cx: &mut Context<'_>,
        buffers: &mut [IoSliceMut<'_>],
        metas: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        if let Poll::Ready(meta) = self.poll_inbox(cx, &mut buffers[0])? {
            metas[0] = meta;
            return Poll::Ready(Ok(1));
        } else if self.has_successor.load(Relaxed) && self.replaced.is_cancelled() {
            return Poll::Pending;
        }
        let count = ready!(self.udp.poll_recv(cx, buffers, metas))?;
        for (buffer, meta) in buffers.iter().zip(&mut metas[..count]) {
            if !self.sort(&buffer[..meta.len], meta) {
                meta.len = 0;
            }
        }
        Poll::Ready(Ok(count))
    }

    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        Arc::clone(&self.udp).create_io_poller()
    }

    fn try_send(&self, transmit: &Transmit<'_>) -> io::Result<()> {
        self.udp.try_send(transmit)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.udp.local_addr()
    }

    fn max_transmit_segments(&self) -> usize {
        self.udp.max_transmit_segments()
    }

    fn max_receive_segments(&self) -> usize {
        self.udp.max_receive_segments()
    }

    fn may_fragment(&self) -> bool {
        self.udp.may_fragment()
    }
}

impl fmt::Debug for SharedSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.udp.fmt(f)
    }
}
