//! Floods, first packets that nobody stands behind, and clients that hold on to what they have.

use std::net::{Ipv4Addr, UdpSocket};

use whorl_handshakes::Hello;
use whorl_handshakes::quic::{V1, crypto_frame, initial, varint};
use whorl_visitors::block_on;

use super::super::Edge;
use super::get;
use crate::harness::PATIENCE;

const H3_NO_ERROR: &str = "256";
const H3_EXCESSIVE_LOAD: &str = "263";
/// Its type, and empty SETTINGS.
const CONTROL_STREAM: [u8; 3] = [0, 4, 0];

#[test]
fn first_packets_that_may_be_forged_take_nobodys_place() {
    let edge = Edge::with_http3(&["--max-connections", "2", "--max-connections-per-address", "1"]);
    let resident = edge.site.quic_from(2).connect().unwrap();
    assert_eq!(get(&resident, "/", &[]).status, 200);

    // To the edge, a sender that never answers is one that has given another's address.
    let silent = UdpSocket::bind("127.0.0.3:0").unwrap();
    silent.connect((Ipv4Addr::LOCALHOST, edge.port)).unwrap();
    silent.set_read_timeout(Some(PATIENCE)).unwrap();
    let half_a_hello = [crypto_frame(0, &Hello::browser().message()[..600]), vec![0; 600]].concat();
    for number in 0..500u64 {
        silent.send(&initial(V1, [&number.to_be_bytes(); 2], 0, &half_a_hello)).unwrap();
        let length = silent.recv(&mut [0; 2048]).unwrap();
        assert!(length < 1200, "an answer of {length} bytes");
    }
    assert!(edge.service.metric("whorl_edge_quic_attempts_total{action=\"retry\"}") >= 300.0);

    let owner = edge.site.quic_from(3);
    let connection = owner.connect().unwrap();
    assert_eq!([get(&connection, "/", &[]).status, get(&resident, "/", &[]).status], [200, 200]);
    assert_eq!(edge.service.metric("whorl_edge_connections"), 2.0);
    assert!(owner.connect().and_then(|second| second.send("GET", "/", &[], b"")).is_err());
    edge.wait_for_failure("too_many_connections_from_address");
}

#[test]
fn connections_in_tcp_and_quic_share_the_caps_and_the_greediest_gives_way() {
    let edge = Edge::with_http3(&["--max-connections", "3", "--max-connections-per-address", "3"]);
    let greedy = edge.site.quic_from(2);
    let connections = [(); 3].map(|()| {
        let connection = greedy.connect().unwrap();
        assert_eq!(get(&connection, "/", &[]).status, 200);
        connection
    });
    assert_eq!(edge.curl("/", &["-4", "--interface", "127.0.0.2"]).status, 0);
    assert!(greedy.connect().and_then(|fourth| fourth.send("GET", "/", &[], b"")).is_err());
    assert_eq!(edge.curl("/", &[]).status, 200);
    edge.wait_for_failure("evicted");
    assert!(block_on(connections[0].quic.closed()).to_string().contains(H3_EXCESSIVE_LOAD));
}

#[test]
fn floods_of_resets_and_of_empty_frames_end_their_connection() {
    let edge = Edge::with_http3(&[]);
    let client = edge.site.quic_from(1);
    let resetting = client.bare().unwrap();
    while let Ok((mut stream, _)) = block_on(resetting.open_bi()) {
        _ = stream.reset(0u8.into());
    }
    assert!(block_on(resetting.closed()).to_string().contains(H3_EXCESSIVE_LOAD));
    edge.wait_for_count("whorl_edge_http3_floods_total{cause=\"reset\"}", 1);

    let reserved_frames = [0x21, 0].repeat(5000);
    let [on_control, on_request] = [(); 2].map(|()| client.bare().unwrap());
    let mut control = block_on(on_control.open_uni()).unwrap();
    block_on(control.write_all(&[&CONTROL_STREAM[..], &reserved_frames].concat())).unwrap();
    let mut request = block_on(on_request.open_bi()).unwrap();
    block_on(request.0.write_all(&reserved_frames)).unwrap();
    edge.wait_for_count("whorl_edge_http3_floods_total{cause=\"empty_frames\"}", 2);
    assert_eq!(get(&edge.http3(), "/", &[]).status, 200);
}

#[test]
fn a_head_that_is_too_large_is_refused_before_it_has_come() {
    let edge = Edge::with_http3(&[]);
    let connection = edge.site.quic_from(1).bare().unwrap();
    let (mut request, mut response) = block_on(connection.open_bi()).unwrap();
    block_on(request.write_all(&[&[1], &varint(1 << 29)[..]].concat())).unwrap();
    let response = block_on(response.read_to_end(1 << 20)).unwrap();
    assert!(String::from_utf8_lossy(&response).contains("431"));
}

#[test]
fn idle_connections_half_heads_and_unread_responses_time_out() {
    let edge = Edge::with_http3(&["--client-timeout", "3s"]);
    let client = edge.site.quic_from(1);
    let unread = client.connect().unwrap();
    let mut large = unread.begin("GET", "/large", &[]).unwrap();
    large.finish_with(b"").unwrap();
    let [idle, slow] = [(); 2].map(|()| client.bare().unwrap());
    let mut half = block_on(slow.open_bi()).unwrap();
    block_on(half.0.write_all(&[1, 60, 0, 0])).unwrap();
    for connection in [&idle, &slow, &unread.quic] {
        let reason = block_on(connection.closed()).to_string();
        assert!(reason.contains(H3_NO_ERROR), "{reason}");
    }
    assert!(unread.quic.stats().udp_rx.bytes < 8 << 20);
    edge.wait_for_count("whorl_edge_connections", 0);
}
