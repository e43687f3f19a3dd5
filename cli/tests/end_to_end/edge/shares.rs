//! One address gets only its share. `scripts/bench edge abuses` measures what others' requests then take.

use whorl_testbed::{free_port, wait_for};
use whorl_visitors::{Abuse, visit};

use super::Edge;
use crate::harness::{PATIENCE, Scratch, Service};

const FEW_FILES: &str = "ulimit -n 1024; exec \"$@\"";

#[track_caller]
fn assert_served(url: &str, options: &[&str], status: u16) {
    let visits = visit(url, 20, &[&["--http1.1", "-HConnection: close"], options].concat());
    assert!(visits.iter().all(|visit| visit.status == status), "{visits:?}");
}

fn wait_for_series(edge: &Edge, series: &str) {
    wait_for(series, PATIENCE, || edge.service.get("/metrics", &[]).text().contains(series).then_some(()));
}

#[test]
fn large_requests_are_inspected_and_hold_up_no_other() {
    let edge = Edge::start(&[]);
    let _blocked = Abuse::large_forms(&edge.site, "/admin", "h2");
    let _inspected = Abuse::large_forms(&edge.site, "/", "http/1.1");
    wait_for_series(&edge, "rule=\"admin\"");
    let padding = "a=1&".repeat(5000);
    for (form, status) in [("q=plain", 200), ("q=1' or 1=1--", 403)] {
        assert_served(&edge.url("/form"), &["-d", &format!("{padding}{form}")], status);
        assert_served(&edge.url("/form"), &["-H", &format!("cookie: {}{form}", padding.replace('&', ";"))], status);
    }
}

#[test]
fn unfinished_uploads_leave_room_for_a_login() {
    let edge = Edge::start(&["--client-timeout", "10m"]);
    let _abuse = Abuse::unfinished_uploads(&edge.site);
    wait_for_series(&edge, "cause=\"too_many_uploads\"");
    assert_served(&edge.url("/"), &["-d", "user=me"], 200);
}

#[test]
fn unread_downloads_leave_files_for_others() {
    let edge = Edge::launched_by(FEW_FILES, &["--client-timeout", "10m"]);
    let _abuse = Abuse::unread_downloads(&edge.site, "/endless");
    edge.origin.wait_for("70 endless");
    assert_served(&edge.url("/"), &[], 200);
    assert!(!edge.origin.process.log().contains("100 endless"));
}

#[test]
fn small_requests_do_not_keep_unread_downloads_open() {
    let edge = Edge::start(&["--client-timeout", "2s"]);
    let _abuse = Abuse::unread_downloads(&edge.site, "/endless");
    edge.origin.wait_for("500 endless");
    edge.origin.wait_for("no endless downloads are left");
}

#[test]
fn idle_connections_give_way_on_every_listener() {
    let redirect = free_port();
    let edge =
        Edge::launched_by(FEW_FILES, &[&format!("--redirect-listen=127.0.0.1:{redirect}"), "--client-timeout", "10m"]);
    let scratch = Scratch::new();
    let hub = Service::launched_by(FEW_FILES, &["up", "--data", &scratch.path("hub")]);
    let sidecar = Service::launched_by(FEW_FILES, &["sidecar", "--data", &scratch.path("sidecar")]);

    let _abuses = [
        Abuse::idle_after_request(&edge.site, 500, "http/1.1"),
        Abuse::stalled_connections(edge.port, 500, b""),
        Abuse::stalled_connections(redirect, 1100, b"GET"),
    ];
    assert_served(&format!("http://127.0.0.1:{redirect}/"), &[], 308);
    for service in [&edge.service, &hub, &sidecar] {
        let _abuse = Abuse::stalled_connections(service.port(), 1050, b"");
        assert_served(&format!("{}/healthz", service.url), &[], 200);
        assert_served(&edge.url("/"), &[], 200);
        assert_eq!(service.get("/healthz", &[]).status, 200);
        assert!(!service.process.log().contains("cannot accept"));
    }
}

#[test]
fn stalled_batches_leave_turns_for_other_senders() {
    let scratch = Scratch::new();
    let hub = Service::start(&["up", "--data", &scratch.path("hub")]);
    let stalled = b"POST /v1/events HTTP/1.1\r\nhost: a\r\ncontent-length: 999\r\n\r\n{";
    let _abuse = Abuse::stalled_connections(hub.port(), 500, stalled);
    assert_served(&format!("{}/v1/events", hub.url), &["-d", &format!("{{\"ja4\":\"{}\"}}", crate::harness::JA4)], 200);
}
