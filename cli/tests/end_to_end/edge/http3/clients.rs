//! Real clients, whose packets pass through a relay that captures them.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;
use whorl_handshakes::capture::{Ends, RAW, pcap};
use whorl_testbed::{Process, free_port, wait_for};

use super::super::{Edge, Origin, program};
use super::free_quic_port;
use crate::clients::Client;
use crate::handshakes::chromes_agent;
use crate::harness::{PATIENCE, whorl};

/// An edge that announces the relay's port.
struct Captured {
    edge: Edge,
    site: Origin,
    relay_port: u16,
    /// Those of the clients.
    packets: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Captured {
    fn start() -> Self {
        let port = free_port();
        let mut node = Command::new("node");
        node.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/end_to_end/edge/http3/site.mjs"), &port.to_string()]);
        let site = Origin { process: Process::spawn("site", node), port };
        site.wait_for("listening");
        let front = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let relay_port = front.local_addr().unwrap().port();
        let flags = ["--http3-public-port", &relay_port.to_string()];
        let edge = Edge::with_http3_on(free_quic_port(), Some(&site.url()), &flags);
        let packets = Arc::default();
        let captured = Arc::clone(&packets);
        let server = (Ipv4Addr::LOCALHOST, edge.port).into();
        thread::spawn(move || relay(&front, server, &captured));
        Self { edge, site, relay_port, packets }
    }

    /// The headers of the first request for `path` that came over QUIC. Its fingerprints must be those in the capture.
    fn first_over_quic(&self, path: &str) -> Value {
        let is_wanted =
            |it: &Value| it["url"] == path && it["headers"]["cf-ja4"].as_str().is_some_and(|it| it.starts_with("q13"));
        let mut request = wait_for("a request over QUIC", PATIENCE, || {
            self.site.process.log().lines().filter_map(|line| serde_json::from_str(line).ok()).find(is_wanted)
        });
        let headers = request["headers"].take();
        let capture = self.edge.scratch.write("quic.pcap", pcap(RAW, &self.packets.lock().unwrap()));
        let flows = whorl(&["fingerprint", &capture, "--format", "json"]).rows();
        let is_its = |flow: &Value| flow["ja4"] == headers["cf-ja4"] && flow["ja3"] == headers["cf-ja3-hash"];
        assert!(flows.iter().any(is_its), "{headers} {flows:?}");
        headers
    }
}

fn relay(front: &UdpSocket, server: SocketAddr, packets: &Mutex<Vec<Vec<u8>>>) {
    let mut backs = HashMap::new();
    let mut buffer = [0; 2048];
    while let Ok((length, client)) = front.recv_from(&mut buffer) {
        packets.lock().unwrap().push(Ends(client, server).udp(&buffer[..length]));
        let back = backs.entry(client).or_insert_with(|| {
            let back = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
            let [front, reader] = [front, &back].map(|socket| socket.try_clone().unwrap());
            thread::spawn(move || {
                let mut buffer = [0; 2048];
                while reader.recv(&mut buffer).and_then(|length| front.send_to(&buffer[..length], client)).is_ok() {}
            });
            back
        });
        back.send_to(&buffer[..length], server).unwrap();
    }
}

/// The browser starts in TCP, passes a challenge, and finds QUIC by `Alt-Svc`, which the origin tries to clear.
fn assert_browser_moves_to_quic(name: &str, agent: &str, trusted: &str) {
    let captured = Captured::start();
    let edge = &captured.edge;
    let _browser = Client::start_as(name, edge.port, agent, &edge.scratch.path(trusted));
    let headers = captured.first_over_quic("/checked/again");
    assert!(headers["cf-bot-score"].as_str().unwrap().parse::<u8>().unwrap() >= 30, "{headers}");
    assert_eq!(edge.service.metric("whorl_edge_requests_total{action=\"challenge\"}"), 1.0);
}

#[test]
fn chromium_moves_to_quic_with_its_pass_and_the_ja4_of_the_capture() {
    assert_browser_moves_to_quic("chromium-alt-svc", &chromes_agent(), "site.pem");
}

#[test]
fn firefox_moves_to_quic_with_its_pass_and_the_ja4_of_the_capture() {
    assert_browser_moves_to_quic("firefox", "", "authority.pem");
}

#[test]
fn ngtcp2_fetches_with_the_ja4_of_the_capture() {
    let captured = Captured::start();
    let download = format!("--download={}", captured.edge.scratch.path(""));
    let port = captured.relay_port.to_string();
    let urls = ["https://localhost/page", "https://localhost/search?f=a>b"];
    let ran =
        program("gtlsclient", &["-q", "--exit-on-all-streams-close", &download, "127.0.0.1", &port, urls[0], urls[1]]);
    assert!(ran.succeeded, "{}", ran.stderr);
    assert!(std::fs::read_to_string(captured.edge.scratch.path("page")).unwrap().contains("setInterval"));
    assert_eq!(captured.first_over_quic("/search?f=a>b")["x-bot"], "1");
}
