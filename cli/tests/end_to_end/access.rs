//! Tokens, HTTPS and signatures.

use std::fs;

use serde_json::json;
use whorl_testbed::wait_for;

use crate::control::{ADMIN, blocking, rules};
use crate::edge::{Edge, program};
use crate::harness::{JA4, PATIENCE, Ran, Scratch, Service, command, run, whorl};

fn with(variables: &[(&str, &str)], args: &[&str]) -> Ran {
    let mut command = command(args);
    command.envs(variables.iter().copied());
    run(command, json!({"ja4": JA4}).to_string().as_bytes())
}

#[test]
fn each_token_gives_its_own_right_and_none_is_logged() {
    let scratch = Scratch::new();
    let file = scratch.write("token", "\u{feff}reader-secret\r\n");
    let tokens =
        [("WHORL_WRITE_TOKEN", "writer-secret"), ("WHORL_READ_TOKEN_FILE", &*file), ADMIN, ("WHORL_LOG", "trace")];
    let hub = Service::start_with(&["up", "--data", &scratch.path("data")], &tokens);
    let event = json!({"ja4": JA4}).to_string();
    for (token, expected) in [
        ("wrong-secret", [401, 401, 401, 401]),
        ("writer-secret", [200, 401, 401, 401]),
        ("reader-secret", [401, 200, 200, 401]),
        (ADMIN.1, [200, 200, 200, 200]),
    ] {
        let headers = [("authorization", &*format!("bearer {token}"))];
        let [signals, metrics] = ["/v1/signals", "/metrics"].map(|route| hub.get(route, &headers));
        let answers =
            [hub.post(event.as_bytes(), &headers), signals, metrics, hub.send("PATCH", "/v1/rules", b"{}", &headers)];
        assert_eq!(answers.map(|answer| answer.status), expected, "{token}");
    }
    let ship = ["ship", "-", "--to", &hub.url];
    let pull = ["pull", &hub.url, "--once", "--into", &scratch.path("edge")];
    with(&[], &ship).assert_fails_with("WHORL_WRITE_TOKEN");
    with(&[], &pull).assert_fails_with("WHORL_READ_TOKEN");
    for ran in [with(&tokens, &ship), with(&tokens, &pull)] {
        assert!(ran.succeeded && !ran.stderr.contains("-secret"), "{}", ran.stderr);
    }
    assert!(!hub.process.log().contains("-secret") && !hub.process.log().contains(ADMIN.1));
}

#[test]
fn with_no_tokens_a_service_keeps_to_loopback_and_to_its_own_names() {
    let scratch = Scratch::new();
    let data = scratch.path("data");
    for service in
        [&["up", "--data", &data][..], &["ingest", "--kafka", "127.0.0.1:1"], &["combine", "--kafka", "127.0.0.1:1"]]
    {
        whorl(&[service, &["--listen", "0.0.0.0:0"]].concat()).assert_fails_with("--allow-unauthenticated");
    }
    let hub = Service::start(&["up", "--data", &data, "--allow-host", "hub.test"]);
    for (header, status) in [
        (("host", "localhost:1"), 200),
        (("host", "hub.test"), 200),
        (("host", "rebound.test"), 403),
        (("origin", &*hub.url), 200),
        (("origin", "http://127.0.0.1:1"), 403),
        (("origin", "null"), 403),
        (("sec-fetch-site", "same-site"), 403),
    ] {
        let event = json!({"ja4": JA4}).to_string();
        assert_eq!(
            [hub.get("/v1/signals", &[header]).status, hub.post(event.as_bytes(), &[header]).status],
            [status; 2],
            "{header:?}"
        );
    }
}

#[test]
fn clients_speak_https_with_a_private_authority() {
    let scratch = Scratch::new();
    let hub = Service::start(&["up", "--data", &scratch.path("data")]);
    let front = Edge::start_before(Some(&hub.url), &[]);
    let url = front.url("");
    let authority = front.scratch.path("site.pem");
    let pull = ["pull", &url, "--once", "--into", &scratch.path("edge")];
    whorl(&pull).assert_fails_with("certificate");
    with(&[("WHORL_CA_FILE", &authority)], &pull).rows();
    assert_eq!(with(&[], &["ship", "-", "--to", &url, "--ca-file", &authority]).rows()[0]["accepted"], 1);
}

#[test]
fn with_a_public_key_only_what_its_owner_signed_is_taken() {
    let scratch = Scratch::new();
    let [(key, public), (other_key, _)] = ["a", "b"].map(|name| {
        let key = scratch.write(name, program("openssl", &["genpkey", "-algorithm", "ed25519"]).stdout);
        (
            key.clone(),
            scratch.write(&format!("{name}.pub"), program("openssl", &["pkey", "-pubout", "-in", &key]).stdout),
        )
    });
    let mut hub = Service::start_with(&["up", "--data", &scratch.path("data")], &[ADMIN]);
    rules(&hub, &["push", &scratch.write("rules", blocking("/a"))]).rows();
    let edge = Edge::start(&["--hub", &hub.url, "--public-key", &public]);
    let pull = |from: &str, into: &str| {
        whorl(&["pull", from, "--once", "--into", &scratch.path(into), "--public-key", &public])
    };
    for (cause, next_key) in [("not signed", &other_key), ("another key", &key)] {
        pull(&hub.url, "edge").assert_fails_with(cause);
        wait_for(cause, PATIENCE, || hub.get("/ui/status", &[]).text().contains(cause).then_some(()));
        assert_eq!(edge.curl("/a", &[]).status, 200);
        hub.set("WHORL_SIGNING_KEY", next_key);
        hub.restart();
    }
    wait_for("the signed rules", PATIENCE, || (edge.curl("/a", &[]).status == 403).then_some(()));

    // One who can change files on their way makes the checksum fit, or sends an old file again.
    let old = hub.get("/v1/snapshots/latest", &[]);
    hub.get("/v1/snapshots/latest?wait=60", &[("if-none-match", old.headers["etag"].to_str().unwrap())]);
    pull(&hub.url, "edge").rows();
    let mut altered = old.body.clone();
    altered[21] += 1;
    let checksum = blake3::Hasher::new().update(&altered[..48]).update(&altered[144..]).finalize();
    altered[48..80].copy_from_slice(checksum.as_bytes());
    let web = crate::web::Web::start();
    for (file, cause) in [(altered, "altered, or signed"), (old.body, "not newer")] {
        web.serve("/v1/snapshots/latest", 200, file);
        pull(&web.url, "edge").assert_fails_with(cause);
    }
    assert_eq!(fs::read_dir(scratch.path("edge")).unwrap().count(), 1);
}
