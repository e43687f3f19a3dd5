use std::fs;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::RangeInclusive;
use std::sync::Mutex;

/// Above the ports that well-known servers use.
const CANDIDATES: RangeInclusive<u16> = 20_000..=u16::MAX;

/// Holding a UDP port claims the TCP port of that number among all processes that use the test bed.
/// The claim lasts while a server is down for a restart, and the kernel releases it on exit.
static CLAIMS: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());

/// A TCP port on 127.0.0.1 that nothing listens on and that no other test is given.
pub fn free_port() -> u16 {
    // An outgoing connection could take an ephemeral port before the server binds it, so those come last.
    let ephemeral = ephemeral_ports();
    let outside = CANDIDATES.filter(|port| !ephemeral.contains(port));
    let inside = CANDIDATES.filter(|port| ephemeral.contains(port));
    outside.chain(inside).find(|&port| claim(port)).expect("no port on 127.0.0.1 is free")
}

/// A port on 127.0.0.1 that is free in both UDP and TCP, for a DNS server. Those of [`free_port`] are held in UDP.
pub fn free_dns_port() -> u16 {
    let is_free = |port: &u16| {
        UdpSocket::bind((Ipv4Addr::LOCALHOST, *port)).is_ok() && TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok()
    };
    // Below the candidates and the usual ephemeral ports, and apart from another process's choice.
    let first = 10_000 + (std::process::id() % 9000) as u16;
    (first..*CANDIDATES.start()).find(is_free).expect("no port on 127.0.0.1 is free")
}

fn claim(port: u16) -> bool {
    let address = (Ipv4Addr::LOCALHOST, port);
    let Ok(claim) = UdpSocket::bind(address) else { return false };
    if TcpListener::bind(address).is_err() {
        return false;
    }
    CLAIMS.lock().unwrap().push(claim);
    true
}

fn ephemeral_ports() -> RangeInclusive<u16> {
    let configured = || {
        let text = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").ok()?;
        let (low, high) = text.trim().split_once('\t')?;
        Some(low.parse().ok()?..=high.parse().ok()?)
    };
    configured().unwrap_or(32_768..=u16::MAX)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_port_is_given_out_once_even_if_nothing_binds_it() {
        let ports: HashSet<u16> = (0..20).map(|_| free_port()).collect();
        assert_eq!(ports.len(), 20);
    }
}
