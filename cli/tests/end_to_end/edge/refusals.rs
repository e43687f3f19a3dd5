//! `GET /v1/requests`, behind a real edge.

use std::collections::BTreeSet;

use serde_json::Value;
use whorl_testbed::wait_for;

use super::{Edge, program};
use crate::harness::{PATIENCE, Scratch, Service};

fn requests(hub: &Service, query: &str) -> Vec<Value> {
    hub.get(&format!("/v1/requests?{query}"), &[]).json().as_array().unwrap().clone()
}

#[test]
fn every_block_is_found_by_its_id_beside_a_flood_of_blocks_and_after_a_restart() {
    let scratch = Scratch::new();
    let mut hub = Service::start(&["up", "--data", &scratch.path("hub")]);
    let edge = Edge::start(&["--hub", &hub.url]);
    edge.curl("/", &[]);
    hub.signals_with(1);
    assert_eq!(requests(&hub, "action=allow")[0]["status"], 200);

    // So many that the edge leaves out most verdicts, and one address has had its share.
    let flood = program("h2load", &["-n", "20000", "-c", "2", "-m", "20", &edge.url("/admin")]);
    assert!(flood.stdout.contains("20000 4xx"), "{}", flood.stdout);
    let customer = |_| {
        let page = edge.curl("/admin", &["--interface", "127.0.0.9"]).body;
        page.split_once("Request id: <code>").unwrap().1.split('<').next().unwrap().to_owned()
    };
    let ids: BTreeSet<String> = (0..100).map(customer).collect();

    let found = |hub: &Service| -> BTreeSet<String> {
        let pages =
            (0..4).flat_map(|page| requests(hub, &format!("q=127.0.0.9&action=block&limit=30&offset={}", 30 * page)));
        pages.map(|row| row["request_id"].as_str().unwrap().into()).collect()
    };
    wait_for("the blocks", PATIENCE, || (found(&hub) == ids).then_some(()));
    assert!(requests(&hub, "action=challenge").is_empty());
    assert_eq!(hub.get("/v1/requests?action=deny", &[]).status, 400);

    hub.restart();
    assert_eq!(found(&hub), ids);
    let [row] = &requests(&hub, &format!("q={}", ids.first().unwrap()))[..] else { panic!("not one row") };
    assert!(row["path"] == "/admin" && row["client"] == "curl" && row["rule"].is_string(), "{row}");
}
