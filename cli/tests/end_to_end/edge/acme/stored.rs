//! `stored/` is in the form in which version 0.15 of `rustls-acme` kept `DATA/acme` for earlier releases.

use std::fs;

use serde_json::json;
use sha2::{Digest, Sha256};
use whorl_testbed::wait_for;

use super::authority::{Authority, handshake, trusting};
use crate::harness::PATIENCE;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/end_to_end/edge/acme/stored");
const SAMPLES_DIRECTORY: &str = "https://authority.test/dir";

/// A file's name ends in a hash of what it is for and of the authority's URL, whose port differs in each run.
fn name_of(prefix: &str, subject: &str, directory: &str) -> String {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let hash = Sha256::digest(format!("{subject}\0{directory}"));
    let bit = |at: usize| hash.get(at / 8).map_or(0, |byte| usize::from(byte >> (7 - at % 8) & 1));
    let digit = |at: usize| char::from(DIGITS[(6 * at..6 * at + 6).fold(0, |value, at| 2 * value + bit(at))]);
    prefix.chars().chain((0..43).map(digit)).collect()
}

#[test]
fn the_certificate_and_the_account_of_an_earlier_release_are_used() {
    let authority = Authority::start(json!({}));
    let folder = authority.scratch.path(&format!("{}/acme", authority.tls_port));
    fs::create_dir_all(&folder).unwrap();
    let copy = |prefix, subject| {
        let bytes = fs::read(format!("{SAMPLE}/{}", name_of(prefix, subject, SAMPLES_DIRECTORY))).unwrap();
        fs::write(format!("{folder}/{}", name_of(prefix, subject, &authority.directory)), &bytes).unwrap();
        bytes
    };
    let chain = copy("cached_cert_", "www.shop.test\0shop.test");
    let account = copy("cached_account_", "mailto:me@shop.test");

    let mut edge = authority
        .edge(authority.tls_port, &["--acme-email", "me@shop.test", "--acme-domain", "WWW.shop.test,shop.test"]);
    handshake(&trusting(str::from_utf8(&chain).unwrap()), authority.tls_port).unwrap();
    wait_for("a question", PATIENCE, || authority.requests("renewalInfo").pop());
    assert_eq!(edge.get("/readyz", &[]).text(), "ready\n");
    let shown = || edge.get("/v1/protection", &[]).json()["certificates"]["most_urgent"][0].take();
    let next_order = wait_for("the plan", PATIENCE, || shown()["next_order"].as_str().map(String::from));
    assert!(*next_order > *"2080" && authority.orders().is_empty(), "{next_order}");
    edge.process.kill();

    edge = authority.edge(authority.tls_port, &["--acme-email", "me@shop.test"]);
    wait_for("a new certificate", PATIENCE, || authority.handshake(authority.tls_port).ok());
    let key = rcgen::KeyPair::try_from(account).unwrap();
    assert_eq!(authority.requests("/sign-me-up")[0]["key"], json!(key.public_key_raw()[1..33]));
    assert_eq!(edge.get("/readyz", &[]).status, 200);
}
