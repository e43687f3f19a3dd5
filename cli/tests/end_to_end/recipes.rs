//! The recipes in `deploy/` that make stock nginx and HAProxy log a JA4.

pub(crate) mod relay;
mod rules;
pub(crate) mod site;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown};

use serde_json::json;
use whorl_handshakes::{Hello, Parts, algorithms, records, vector, versions};

use self::relay::{Delivery, connect, listen, relay, trickle};
use self::site::{Logged, Server, Site};
use crate::harness::{JA4, PATIENCE, Scratch, Service, whorl};

const CURL: &str = "curl -q --silent --show-error --fail --insecure --max-time 60";
const OPENSSL: &str = "openssl s_client -quiet -connect 127.0.0.1:$PORT";
const PYTHON: &str = r#"python3 -c '
import http.client, os, ssl
context = ssl._create_unverified_context()
context.set_alpn_protocols([" a", "http/1.1"])
connection = http.client.HTTPSConnection("127.0.0.1", int(os.environ["PORT"]), context=context, timeout=60)
connection.request("GET", "/python", headers={"User-Agent": "python"})
print(connection.getresponse().read().decode())'"#;

fn ja4(wire: &[u8]) -> String {
    Parts::of(wire).unwrap().ja4('t')
}

/// A real client's request.
struct Visit {
    command: String,
    delivery: Delivery<'static>,
    from: u8,
    agent: &'static str,
    path: &'static str,
    /// The JA4's first part, with dots for the counts, which depend on the client's version.
    shape: &'static str,
}

fn visits() -> Vec<Visit> {
    use Delivery::{Split, Whole};
    let curl = |options: &str, host: &str, delivery, from, agent, path, shape| {
        let forged = format!("-H 'X-JA4: {JA4}' -H 'SSL-JA4: {JA4}' -H 'X-Forwarded-For: 192.0.2.1'");
        let target = format!("--connect-to ::127.0.0.1:$PORT 'https://{host}{path}?from={from}'");
        Visit {
            command: format!("{CURL} {options} {forged} -A '{agent}' {target}"),
            delivery,
            from,
            agent,
            path,
            shape,
        }
    };
    let openssl = |options: &str, delivery, shape| Visit {
        command: format!("{OPENSSL} {options}"),
        delivery,
        from: 5,
        agent: "",
        path: "/raw",
        shape,
    };
    vec![
        curl("--http2", "site.test", Whole, 2, "one", "/a", "t13d....h2"),
        curl("--http2", "site.test", Split(100), 3, "one", "/b", "t13d....h2"),
        curl("--http2", "site.test", Split(1), 3, r#"a "quoted", \ | {é}"#, "/c", "t13d....h2"),
        curl("--http2", "127.0.0.1", Whole, 2, "one", "/a", "t13i....h2"),
        curl("--http1.1", "site.test", Whole, 2, "one", "/a", "t13d....h1"),
        curl("--http1.1", "site.test", Whole, 4, "", "/a", "t13d....h1"),
        curl("--http1.1", "127.0.0.1", Whole, 2, "one", "/a", "t13i....h1"),
        openssl("-tls1_2", Whole, "t12i....00"),
        // 2570 is 0x0a0a, a GREASE extension.
        openssl(r#"-tls1_2 -serverinfo 2570 -alpn "$(printf '01\253\315'),http/1.1""#, Split(3), "t12i....3d"),
        openssl("-tls1_3 -servername site.test", Whole, "t13d....00"),
        Visit {
            command: PYTHON.into(),
            delivery: Whole,
            from: 6,
            agent: "python",
            path: "/python",
            shape: "t13i....21",
        },
    ]
}

fn real_clients_are_logged_and_give_their_signals(server: Server) {
    let site = Site::start(server, None);
    let visits = visits();
    let mut by_ja4 = BTreeMap::<String, Vec<&Visit>>::new();
    for (index, visit) in visits.iter().enumerate() {
        let ip = Ipv4Addr::new(127, 0, 0, visit.from);
        let (head, sent) = relay(&visit.command, connect(ip, site.https), visit.delivery);
        let ja4 = ja4(&sent);
        assert_eq!(format!("{}....{}", &ja4[..4], &ja4[8..10]), visit.shape, "{}", visit.command);
        assert_eq!(site.logged(index), Logged { ip: ip.to_string(), ja4: ja4.clone() }, "{}", visit.command);
        assert!(head.contains(&ja4) && !head.contains(JA4) && !head.contains("192.0.2.1"), "{head}");
        by_ja4.entry(ja4).or_default().push(visit);
    }

    for (index, port) in [site.http, site.https].into_iter().enumerate() {
        let mut stream = connect(Ipv4Addr::new(127, 0, 0, 7), port);
        let request = format!("GET / HTTP/1.0\r\nHost: site.test\r\nX-JA4: {JA4}\r\nSSL-JA4: {JA4}\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        let _ = stream.read_to_string(&mut answer);
        assert_eq!(answer.contains("200 OK"), port == site.http, "{answer}");
        assert_eq!(site.logged(visits.len() + index), Logged { ip: "127.0.0.7".into(), ja4: String::new() });
    }

    let scratch = Scratch::new();
    let hub = Service::start(&["up", "--data", &scratch.path("data")]);
    let receipt = &whorl(&["ship", &site.log, "--to", &hub.url]).rows()[0];
    // HAProxy logs plain text on its TLS port as a failed handshake, and the others as a request.
    let expected = match server {
        Server::Haproxy => json!({"accepted": visits.len() + 1, "skipped": 1, "reasons": {"empty_ja4": 1}}),
        _ => json!({"accepted": visits.len() + 2, "skipped": 0, "reasons": {}}),
    };
    assert_eq!(*receipt, expected);
    let rows = hub.signals_with(visits.len() as u64);
    assert_eq!(rows.len(), by_ja4.len());
    for row in rows {
        let visits = &by_ja4[row["ja4"].as_str().unwrap()];
        let distinct =
            |value: fn(&Visit) -> String| visits.iter().map(|visit| value(visit)).collect::<BTreeSet<_>>().len();
        assert_eq!(row["reqs_1h"], visits.len(), "{row}");
        assert_eq!(row["ips_1h"], distinct(|visit| visit.from.to_string()), "{row}");
        assert_eq!(row["uas_1h"], distinct(|visit| visit.agent.into()), "{row}");
        assert_eq!(row["paths_1h"], distinct(|visit| visit.path.into()), "{row}");
        assert_eq!(row["h2h3_ratio_1h"].as_f64(), Some(f64::from(visits[0].shape.ends_with("h2"))), "{row}");
    }
}

/// First bytes that no installed client sends, and the JA4 of each.
fn unusual_hellos() -> Vec<(&'static str, Vec<u8>, String)> {
    let alpn = |name: &[u8]| whorl_handshakes::alpn(&[b"\x2a\x2a", name]);
    let browser = Hello::browser().message();
    assert_eq!(ja4(&records(&browser, 500)), "t13d1516h2_8daaf6152771_e5627efa2ab1");

    let many: Vec<u16> = (100..220).rev().collect();
    let whole = |version, ciphers: &[u16], extensions: &[_]| Hello::new(version, ciphers, extensions).wire();
    let well_formed = [
        ("GREASE and a large key share", records(&browser, 16_384)),
        ("records of one byte", records(&browser, 1)),
        ("no extensions", whole(0x0300, &[0x2f], &[])),
        ("no ciphers, only ALPN", whole(0x0301, &[], &[alpn(b"x")])),
        ("nearly GREASE", whole(0x0302, &[0x0a1a], &[(0x1a0a, vec![]), alpn(b"Az"), algorithms(&[0x2a2a])])),
        ("a draft version", whole(0x0303, &[0x2f], &[versions(&[0x0304, 0x7f1c]), alpn(&[0xab])])),
        ("over 99", whole(0x0002, &many, &many.iter().map(|kind| (*kind, vec![])).collect::<Vec<_>>())),
        ("14 kB", whole(0x0303, &[0x2f], &[(21, vec![0; 14_000])])),
    ];
    let malformed = [
        ("cut off", records(&browser, 500)[..700].to_vec()),
        ("one byte", vec![22]),
        ("an empty record", vec![22, 3, 1, 0, 0]),
        ("another message", records(&[&[2], &browser[1..]].concat(), 500)),
        ("an empty hello", records(&[1, 0, 0, 0], 500)),
        ("a length past the end", whole(0x0303, &[0x2f], &[(16, vec![0, 9, 2, b'h'])])),
        ("half a code", whole(0x0303, &[0x2f], &[(13, vector(2, &[4, 3, 8]))])),
        ("too large", whole(0x0303, &[0x2f], &[(21, vec![0; 20_000])])),
        ("a PROXY header", b"PROXY TCP6 192.0.2.1 3000:0:0:0:0:0:0:1 1 4\r\n".to_vec()),
    ];
    let well_formed = well_formed.map(|(name, wire)| (name, wire.clone(), ja4(&wire)));
    well_formed.into_iter().chain(malformed.map(|(name, wire)| (name, wire, String::new()))).collect()
}

/// Such a hello cannot finish a handshake. So the PROXY header made for it is caught between the recipe's two
/// halves, and put before a request from curl.
fn unusual_hellos_pass_unchanged_with_the_right_ja4(server: Server) {
    let (tap, tap_port) = listen();
    let site = Site::start(server, Some(tap_port));
    let ip = Ipv4Addr::new(127, 0, 0, 8);
    for (index, (name, wire, ja4)) in unusual_hellos().into_iter().enumerate() {
        let client = connect(ip, site.https);
        trickle(&client, &wire);
        client.shutdown(Shutdown::Write).unwrap();
        let mut passed_on = tap.accept().unwrap().0;
        let mut bytes = Vec::new();
        passed_on.set_read_timeout(Some(PATIENCE)).unwrap();
        passed_on.read_to_end(&mut bytes).unwrap();
        let header = bytes.strip_suffix(&wire[..]).unwrap_or_else(|| panic!("{name}: changed to {bytes:?}"));

        let inner = connect(Ipv4Addr::LOCALHOST, site.inner);
        relay(&format!("{CURL} https://127.0.0.1:$PORT/"), inner, Delivery::After(header));
        assert_eq!(site.logged(index), Logged { ip: ip.to_string(), ja4 }, "{name}");
    }
}

#[test]
fn nginx_logs_real_clients_and_its_log_gives_their_signals() {
    real_clients_are_logged_and_give_their_signals(Server::Nginx);
}

#[test]
fn haproxy_logs_real_clients_and_its_log_gives_their_signals() {
    real_clients_are_logged_and_give_their_signals(Server::Haproxy);
}

#[test]
fn nginx_passes_unusual_hellos_unchanged_with_the_right_ja4() {
    unusual_hellos_pass_unchanged_with_the_right_ja4(Server::Nginx);
}

#[test]
fn haproxy_passes_unusual_hellos_unchanged_with_the_right_ja4() {
    unusual_hellos_pass_unchanged_with_the_right_ja4(Server::Haproxy);
}
