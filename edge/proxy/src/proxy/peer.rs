//! What is known of one client's connection.

use std::cell::{Cell, OnceCell};
use std::net::IpAddr;

use whorl_listen::Permit;

use super::hello::Hello;
use super::shares::Share;

pub(super) struct Peer {
    pub(super) ip: IpAddr,
    pub(super) ip_text: String,
    pub(super) hello: Hello,
    pub(super) http2: OnceCell<String>,
    pub(super) permit: Permit<Share>,
    /// Whether a request has the connection to the origin that each client's connection may use.
    pub(super) uses_own_origin_connection: Cell<bool>,
}

impl Peer {
    pub(super) fn new(ip: IpAddr, hello: Hello, permit: Permit<Share>) -> Self {
        let ip_text = ip.to_string();
        Self { ip, ip_text, hello, http2: OnceCell::new(), permit, uses_own_origin_connection: Cell::new(false) }
    }

    /// It is common to all connections from the address.
    pub(super) fn share(&self) -> &Share {
        self.permit.shared()
    }
}
