//! What is known of one client's connection.

use std::cell::{Cell, OnceCell};
use std::net::IpAddr;

use whorl_listen::Permit;
use whorl_schemas::Connection;

use super::hello::Hello;
use super::shares::Share;

pub(super) struct Peer {
    pub(super) ip: IpAddr,
    pub(super) ip_text: String,
    /// `None` on plain HTTP.
    pub(super) hello: Option<Hello>,
    pub(super) connection: Connection,
    pub(super) http2: OnceCell<String>,
    /// The client's settings, which may come after its first request.
    pub(super) http3: OnceCell<String>,
    pub(super) permit: Permit<Share>,
    /// Only for a trusted proxy, which is many clients.
    own_share: Option<Box<Share>>,
    /// Whether a request has the connection to the origin that each client's connection may use.
    pub(super) uses_own_origin_connection: Cell<bool>,
}

impl Peer {
    pub(super) fn new(
        ip: IpAddr,
        hello: Option<Hello>,
        connection: Connection,
        permit: Permit<Share>,
        is_proxy: bool,
    ) -> Self {
        let ip_text = ip.to_string();
        Self {
            ip,
            ip_text,
            hello,
            connection,
            http2: OnceCell::new(),
            http3: OnceCell::new(),
            permit,
            own_share: is_proxy.then(Box::default),
            uses_own_origin_connection: Cell::new(false),
        }
    }

    /// The SNI, in lower case. `None` on plain HTTP too.
    pub(super) fn server_name(&self) -> Option<&str> {
        self.hello.as_ref()?.server_name.as_deref()
    }

    pub(super) fn is_proxy(&self) -> bool {
        self.own_share.is_some()
    }

    /// It is common to all connections from a client's address.
    pub(super) fn share(&self) -> &Share {
        self.own_share.as_deref().unwrap_or(self.permit.shared())
    }
}
