//! Where a process gets its listening sockets: from its predecessor, from systemd, or by binding them.

use std::fs::{self, Permissions};
use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Weak};

use listenfd::ListenFd;
use socket2::{SockAddr, Socket, Type};

/// Connections wait here through a burst or a restart. The kernel may allow fewer.
const BACKLOG: i32 = 4096;

#[derive(Default)]
pub struct Sockets {
    pub(crate) from_systemd: Vec<Socket>,
    pub(crate) from_predecessor: Vec<Socket>,
    pub(crate) in_use: Vec<Weak<Socket>>,
}

pub struct Listener {
    pub(crate) socket: Arc<Socket>,
}

impl Sockets {
    /// Takes those that `LISTEN_FDS` names. Call it before the process has a second thread.
    pub fn from_environment() -> io::Result<Self> {
        let mut passed = ListenFd::from_env();
        let mut from_systemd = Vec::new();
        for index in 0..passed.len() {
            let socket = (passed.take_tcp_listener(index).map(|tcp| tcp.map(Socket::from)))
                .or_else(|_| passed.take_udp_socket(index).map(|udp| udp.map(Socket::from)))
                .or_else(|_| passed.take_unix_listener(index).map(|unix| unix.map(Socket::from)));
            from_systemd.extend(socket?);
        }
        Ok(Self { from_systemd, ..Self::default() })
    }

    /// A socket from systemd needs only the same port, since `ListenStream=443` names no address.
    pub fn tcp(&mut self, address: &str) -> io::Result<Listener> {
        let wanted: Vec<SocketAddr> = address.to_socket_addrs()?.collect();
        let is_same = |local: &SockAddr| local.as_socket().is_some_and(|local| wanted.contains(&local));
        let has_port =
            |local: &SockAddr| local.as_socket().is_some_and(|local| wanted.iter().any(|it| it.port() == local.port()));
        let given = take(&mut self.from_systemd, Type::STREAM, is_same)
            .or_else(|| take(&mut self.from_systemd, Type::STREAM, has_port))
            .or_else(|| take(&mut self.from_predecessor, Type::STREAM, is_same));
        let bind = || {
            let socket = Socket::from(TcpListener::bind(&wanted[..])?);
            socket.listen(BACKLOG).map(|()| socket)
        };
        Ok(self.put_to_use(given.map_or_else(bind, Ok)?))
    }

    /// For the main listener, once the others have theirs: a socket from systemd that is left over is meant for it.
    pub fn main_tcp(&mut self, address: &str) -> io::Result<Listener> {
        if self.from_systemd.iter().filter(|socket| is_of(socket, Type::STREAM)).count() == 1
            && let Some(socket) = take(&mut self.from_systemd, Type::STREAM, |local| !local.is_unix())
        {
            return Ok(self.put_to_use(socket));
        }
        self.tcp(address)
    }

    /// The proxy that connects runs as another user, so anyone who may enter the socket's folder may connect.
    pub fn unix(&mut self, path: &Path) -> io::Result<Listener> {
        let is_same = |local: &SockAddr| local.as_pathname() == Some(path);
        if let Some(socket) = take(&mut self.from_systemd, Type::STREAM, is_same)
            .or_else(|| take(&mut self.from_predecessor, Type::STREAM, is_same))
        {
            return Ok(self.put_to_use(socket));
        }
        if fs::metadata(path).is_ok_and(|it| it.file_type().is_socket()) && UnixStream::connect(path).is_err() {
            fs::remove_file(path)?;
        }
        let socket = UnixListener::bind(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o666))?;
        Ok(self.put_to_use(socket.into()))
    }

    /// Closes those that no listener has asked for, since their clients would wait for ever.
    pub fn close_unused(&mut self) {
        self.from_predecessor.clear();
        for socket in self.from_systemd.drain(..) {
            let Ok(address) = socket.local_addr() else { continue };
            let shown = address.as_socket().map(|it| it.to_string());
            let shown = shown.or_else(|| Some(address.as_pathname()?.display().to_string())).unwrap_or_default();
            if is_of(&socket, Type::DGRAM) {
                tracing::warn!("systemd passed a UDP socket on {shown}, which needs --http3 and HTTPS on that port");
            } else {
                tracing::warn!("systemd passed a socket on {shown}, which no --listen flag names");
            }
        }
    }

    pub(crate) fn put_to_use(&mut self, socket: Socket) -> Listener {
        let socket = Arc::new(socket);
        self.in_use.push(Arc::downgrade(&socket));
        Listener { socket }
    }
}

impl Listener {
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()?.as_socket().ok_or(io::ErrorKind::Unsupported.into())
    }
}

pub(crate) fn take(sockets: &mut Vec<Socket>, kind: Type, fits: impl Fn(&SockAddr) -> bool) -> Option<Socket> {
    let index =
        sockets.iter().position(|socket| is_of(socket, kind) && socket.local_addr().is_ok_and(|local| fits(&local)))?;
    Some(sockets.remove(index))
}

fn is_of(socket: &Socket, kind: Type) -> bool {
    socket.r#type().is_ok_and(|own| own == kind)
}
