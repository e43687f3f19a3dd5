use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::process::Command;

use serde_json::json;
use whorl_testbed::{Process, free_port, wait_for};

use super::{Edge, Origin, curl, program};
use crate::harness::{PATIENCE, Scratch, Service, whorl};

/// A certificate and its key.
fn made_for(name: &str) -> [String; 2] {
    let made = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    [made.cert.pem(), made.signing_key.serialize_pem()]
}

/// Whether the edge shows `name` a certificate that is signed by the one in the file.
fn is_trusted(port: u16, name: &str, authority: &str) -> bool {
    let to = format!("::127.0.0.1:{port}");
    let url = format!("https://{name}/");
    program("curl", &["-qsf", "--noproxy", "*", "--cacert", authority, "--connect-to", &to, &url]).succeeded
}

#[test]
fn a_client_gets_the_curve_that_it_prefers() {
    let edge = super::Edge::start(&[]);
    for (groups, chosen) in [("X25519:P-384", "X25519"), ("P-384:X25519", "secp384r1"), ("P-521:P-256", "prime256v1")] {
        let address = format!("127.0.0.1:{}", edge.port);
        let printed = super::program("openssl", &["s_client", "-connect", &address, "-groups", groups]).stdout;
        assert!(printed.lines().any(|line| line.contains("Temp Key") && line.contains(chosen)), "{groups}: {printed}");
    }
}

#[test]
fn a_certificate_is_chosen_by_name_and_replaced_only_by_a_sound_one() {
    let scratch = Scratch::new();
    let [old, old_key] = made_for("*.b.test");
    let [new, new_key] = made_for("*.b.test");
    let file = scratch.write("b.pem", format!("\u{feff}{old}{old_key}").replace('\n', "\r\n"));
    let edge = Edge::start(&["--cert", &file]);
    let [old_file, new_file] = [("old", &old), ("new", &new)].map(|(name, pem)| scratch.write(name, pem));
    assert!(is_trusted(edge.port, "www.b.test", &old_file));
    assert!(is_trusted(edge.port, "localhost", &edge.scratch.path("site.pem")));

    scratch.write("b.pem", new.clone() + &old_key);
    wait_for("a warning", PATIENCE, || edge.service.process.log().contains("keeping the old").then_some(()));
    assert!(is_trusted(edge.port, "www.b.test", &old_file));
    scratch.write("b.pem", new + &new_key);
    wait_for("the new one", PATIENCE, || is_trusted(edge.port, "www.b.test", &new_file).then_some(()));

    whorl(&["edge", "--listen", "127.0.0.1:0", "--upstream", &edge.origin.url(), "--cert", &old_file])
        .assert_fails_with("--key");
}

#[test]
fn acme_gets_a_certificate_and_keeps_it_across_a_restart() {
    let scratch = Scratch::new();
    let origin = Origin::start();
    let [https, directory, management] = [(); 3].map(|()| free_port());
    // dnsmasq needs its port for both UDP and TCP. `free_port` holds the one, and a client may hold an ephemeral port.
    let is_free = |address: &SocketAddr| UdpSocket::bind(address).is_ok() && TcpListener::bind(address).is_ok();
    let dns = (15_000..20_000).map(|port| SocketAddr::from(([127, 0, 0, 1], port))).find(is_free).unwrap();
    let mut dnsmasq = Command::new("/usr/sbin/dnsmasq");
    dnsmasq
        .args("--no-daemon --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces --local=/test/".split(' '));
    dnsmasq.args([
        "--listen-address=127.0.0.1",
        "--host-record=shop.test,127.0.0.1",
        &format!("--port={}", dns.port()),
    ]);
    let _dnsmasq = Process::spawn("dnsmasq", dnsmasq);

    let [certificate, key] = made_for("localhost");
    let certificate = scratch.write("pebble.pem", certificate);
    let key = scratch.write("pebble.key", key);
    let config = json!({"pebble": {
        "listenAddress": format!("127.0.0.1:{directory}"), "managementListenAddress": format!("127.0.0.1:{management}"),
        "certificate": certificate, "privateKey": key, "tlsPort": https, "httpPort": free_port(),
    }});
    let mut pebble = Command::new("pebble");
    pebble.args(["-config", &scratch.write("pebble.json", config.to_string()), "-dnsserver", &dns.to_string()]);
    pebble.envs([("PEBBLE_VA_NOSLEEP", "1"), ("PEBBLE_WFE_NONCEREJECT", "0")]);
    let mut pebble = Process::spawn("pebble", pebble);
    wait_for("pebble", PATIENCE, || TcpStream::connect(("127.0.0.1", management)).ok());
    let root = scratch.write("root.pem", curl(&format!("https://localhost:{management}/roots/0"), &[]).body);

    let variables = [
        ("SSL_CERT_FILE", certificate),
        ("WHORL_DATA", scratch.path("data")),
        ("WHORL_UPSTREAM", origin.url()),
        ("WHORL_EDGE_LISTEN", format!("127.0.0.1:{https}")),
        ("WHORL_ACME_DIRECTORY", format!("https://localhost:{directory}/dir")),
    ];
    let variables = variables.map(|(name, value)| (name.to_owned(), value)).into();
    let mut hub = Service::spawn(&["up", "--acme-domain", "Shop.test"], variables);
    let has_one = || is_trusted(https, "shop.test", &root).then_some(());
    wait_for("a certificate", PATIENCE, has_one);
    pebble.kill();
    hub.restart();
    wait_for("the stored certificate", PATIENCE, has_one);
}
