//! A UDP socket that a process shares with those that it has replaced.
//!
//! The kernel gives a datagram to whichever process reads first, so only the newest reads. Each process has a tag, by
//! which its datagrams are known, and an inbox, through which a successor passes them on. The inbox is a pair of Unix
//! sockets. Its far end is handed over with the other sockets, and holds the tag for anyone to peek at. Releases must
//! agree on all this.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::os::unix::net::UnixDatagram;
use std::time::SystemTime;

use rustix::net::RecvFlags;
use socket2::{SockAddr, Socket, Type};
use xxhash_rust::xxh3::xxh3_64;

use crate::sockets::take;
use crate::{Listener, Sockets};

/// Datagrams wait here through a burst or a restart. The kernel may allow less.
const BUFFER_BYTES: usize = 4 << 20;

pub type Tag = [u8; 4];

/// None of its sockets blocks.
pub struct DatagramListener {
    pub socket: UdpSocket,
    pub tag: Tag,
    pub inbox: UnixDatagram,
    /// The tag of each process that is still running, and the way to its inbox.
    pub predecessors: Vec<(Tag, UnixDatagram)>,
    /// While they live, a successor is given the socket and the way to the inbox.
    pub offered: [Listener; 2],
}

impl Sockets {
    /// On the address and port of a TCP listener.
    pub fn udp_beside(&mut self, listener: &Listener) -> io::Result<DatagramListener> {
        let address = listener.local_addr()?;
        let is_same = |local: &SockAddr| local.as_socket() == Some(address);
        let has_port = |local: &SockAddr| local.as_socket().as_ref().map(SocketAddr::port) == Some(address.port());
        let given = take(&mut self.from_systemd, Type::DGRAM, is_same)
            .or_else(|| take(&mut self.from_systemd, Type::DGRAM, has_port))
            .or_else(|| take(&mut self.from_predecessor, Type::DGRAM, is_same));
        let socket = given.map_or_else(|| UdpSocket::bind(address).map(Socket::from), Ok)?;
        let (inbox, far_end) = Socket::pair(socket2::Domain::UNIX, Type::DGRAM, None)?;
        for socket in [&socket, &inbox, &far_end] {
            socket.set_nonblocking(true)?;
            // Some systems refuse a size that others cut down. The usual one works too.
            _ = socket.set_recv_buffer_size(BUFFER_BYTES);
            _ = socket.set_send_buffer_size(BUFFER_BYTES);
        }
        let tag = new_tag();
        inbox.send(&tag)?;

        let inboxes = std::iter::from_fn(|| take(&mut self.from_predecessor, Type::DGRAM, SockAddr::is_unix));
        let predecessors = inboxes.filter_map(|inbox| Some((tag_in(&inbox)?, inbox.into()))).collect();
        let own = socket.try_clone()?.into();
        let offered = [socket, far_end].map(|socket| self.put_to_use(socket));
        Ok(DatagramListener { socket: own, tag, inbox: inbox.into(), predecessors, offered })
    }
}

fn new_tag() -> Tag {
    let process = format!("{} {:?}", std::process::id(), SystemTime::now());
    (xxh3_64(process.as_bytes()) as u32).to_be_bytes()
}

fn tag_in(far_end: &Socket) -> Option<Tag> {
    let mut tag = Tag::default();
    let (length, _) = rustix::net::recv(far_end, &mut tag[..], RecvFlags::PEEK | RecvFlags::DONTWAIT).ok()?;
    (length == tag.len()).then_some(tag)
}
