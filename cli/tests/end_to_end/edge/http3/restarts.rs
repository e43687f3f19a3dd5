//! What becomes of QUIC's connections when the process changes.

use std::net::TcpStream;

use whorl_testbed::wait_for;
use whorl_visitors::{Certificate, Exchange, Http3, block_on};

use super::super::{Edge, Origin};
use super::{free_quic_port, get};
use crate::harness::{PATIENCE, Scratch, Service};

fn hold(connection: &Http3) -> Exchange {
    let mut held = connection.begin("GET", "/held", &[]).unwrap();
    held.finish_with(b"").unwrap();
    held.head().unwrap();
    held
}

#[test]
fn requests_under_way_outlast_two_takeovers_while_new_connections_are_served() {
    let mut edge = Edge::with_http3(&["--drain-timeout", "100s"]);
    let mut earlier = Vec::new();
    for _ in 0..2 {
        let connection = edge.http3();
        let held = hold(&connection);
        let upload = connection.begin("PUT", "/upload", &[]).unwrap();
        let old = edge.service.start_successor();
        wait_for("the takeover", PATIENCE, || {
            assert_eq!(get(&edge.http3(), "/", &[]).status, 200);
            old.log().contains("has taken over").then_some(())
        });
        wait_for("the goodbye", PATIENCE, || connection.send("GET", "/", &[], b"").err());
        earlier.push((old, connection, held, upload));
    }
    assert_eq!(get(&edge.http3(), "/release", &[]).status, 200);
    for (mut old, connection, mut held, mut upload) in earlier {
        assert_eq!(held.rest().unwrap(), b"firstlast");
        upload.finish_with(&vec![b'a'; 2 << 20]).unwrap();
        assert_eq!(upload.head().unwrap().status(), 200);
        upload.rest().unwrap();
        block_on(connection.quic.closed());
        assert!(wait_for("the old process to exit", PATIENCE, || old.exit_status()).success());
        assert!(!old.log().contains("cutting off"));
    }
    assert_eq!(get(&edge.http3(), "/", &[]).status, 200);
}

#[test]
fn after_a_crash_the_next_process_resets_the_old_connections() {
    let mut edge = Edge::with_http3(&[]);
    let connection = edge.http3();
    assert_eq!(get(&connection, "/", &[]).status, 200);
    edge.service.restart();
    assert!(connection.send("GET", "/", &[], b"").is_err());
    assert_eq!(block_on(connection.quic.closed()).to_string(), "reset by peer");
    assert_eq!(get(&edge.http3(), "/", &[]).status, 200);
}

#[test]
fn up_takes_its_udp_socket_from_systemd() {
    let scratch = Scratch::new();
    let origin = Origin::start();
    let certificate = Certificate::generate();
    let port = free_quic_port();
    let activate = format!("systemd-socket-activate -l 127.0.0.1:{port} -E WHORL_LISTEN -E WHORL_TICK");
    let launcher = format!("exec {activate} {activate} --datagram \"$@\"");
    let pem = scratch.write("site.pem", &certificate.pem);
    let args = ["up", "--http3", "--upstream", &origin.url(), "--cert", &pem, "--data", &scratch.path("data")];
    let mut up = Service::spawn_by(Some(&launcher), &args, Vec::new());
    wait_for("the socket", PATIENCE, || TcpStream::connect(("127.0.0.1", port)).ok());
    up.wait_until_ready();
    assert_eq!(get(&certificate.site_on(port).quic_from(1).connect().unwrap(), "/", &[]).status, 200);
    assert!(up.signals_with(1)[0]["ja4"].as_str().unwrap().starts_with("q13d"));
}
