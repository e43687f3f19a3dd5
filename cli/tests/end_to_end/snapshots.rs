use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::{fs, thread};

use serde_json::json;
use whorl_snapshot::{Reader, Snapshot};
use whorl_testbed::{Process, free_port, wait_for};

use crate::edge::program;
use crate::harness::{JA4, PATIENCE, Scratch, Service, command, run, whorl};

#[test]
fn a_posted_event_reaches_a_pullers_reader_across_a_restart_of_the_hub() {
    let scratch = Scratch::new();
    let mut hub = Service::start(&["up", "--data", &scratch.path("data")]);
    let mut puller = Process::spawn("pull", command(&["pull", &hub.url, "--into", &scratch.path("edge")]));
    let reader = Reader::watch(scratch.path("edge")).unwrap();
    for requests in 1..=2 {
        hub.post(json!({"ja4": JA4}).to_string().as_bytes(), &[]);
        wait_for("the event", PATIENCE, || reader.get(&JA4.parse().unwrap()).filter(|it| it.reqs_1h == requests));
        hub.restart();
    }
    assert!(puller.terminate().success());
    assert!(fs::read_dir(scratch.path("edge")).unwrap().count() <= 5);
}

#[test]
fn a_puller_fetches_only_signed_changes_and_falls_back_to_the_whole_file() {
    let scratch = Scratch::new();
    let key = scratch.path("key.pem");
    let public = scratch.path("public.pem");
    let edge = scratch.path("edge");
    assert!(program("openssl", &["genpkey", "-algorithm", "ed25519", "-out", &key]).succeeded);
    assert!(program("openssl", &["pkey", "-in", &key, "-pubout", "-out", &public]).succeeded);
    let mut hub = Service::start(&["up", "--data", &scratch.path("data"), "--signing-key", &key]);
    let many: Vec<_> = (0..5000).map(|number| json!({"ja4": format!("{}{number:012x}", &JA4[..24])})).collect();
    hub.post(json!(many).to_string().as_bytes(), &[]);
    hub.signals_with(5000);
    let _puller = Process::spawn("pull", command(&["pull", &hub.url, "--into", &edge, "--public-key", &public]));
    let reader = Reader::watch(&edge).unwrap();
    let mut requests = 0;
    let mut one_more = |hub: &Service| {
        wait_for("a snapshot", PATIENCE, || Snapshot::open(&edge).ok());
        hub.post(json!({"ja4": JA4}).to_string().as_bytes(), &[]);
        requests += 1;
        wait_for("the event", PATIENCE, || reader.get(&JA4.parse().unwrap()).filter(|it| it.reqs_1h == requests));
        assert_eq!(whorl(&["snapshot", "dump", &edge]).rows(), hub.signals_with(5000 + requests));
    };
    one_more(&hub);
    let sizes = |kind: &str| {
        let files =
            fs::read_dir(&edge).unwrap().flatten().filter(|it| it.path().extension().is_some_and(|it| it == kind));
        files.filter_map(|it| Some((it.metadata().ok()?.len(), it.path()))).collect::<Vec<_>>()
    };
    let (changes, whole) =
        wait_for("changes", PATIENCE, || sizes("changes").into_iter().max().zip(sizes("whorl").pop()));
    assert!(100 * changes.0 < whole.0, "{changes:?} {whole:?}");
    let alone = scratch.write("alone", fs::read(changes.1).unwrap());
    whorl(&["snapshot", "info", &alone]).assert_fails_with("only the changes");

    hub.restart();
    one_more(&hub);
    sizes("whorl").into_iter().for_each(|(_, path)| _ = fs::remove_file(path));
    one_more(&hub);
}

#[test]
fn the_latest_snapshot_has_an_etag_and_is_compressed_when_asked() {
    let scratch = Scratch::new();
    let still = Service::start(&["up", "--data", &scratch.path("still"), "--tick", "1h"]);
    let plain = still.get("/v1/snapshots/latest", &[("accept-encoding", "gzip;q=0, br")]);
    let etag = plain.headers["etag"].to_str().unwrap();
    assert_eq!(etag, format!("\"{}\"", Snapshot::from_bytes(&plain.body).unwrap().generation()));
    assert_eq!(still.get("/v1/snapshots/latest?wait=0.1", &[("if-none-match", etag)]).status, 304);

    let zstd = still.get("/v1/snapshots/latest", &[("accept-encoding", "gzip, zstd")]);
    assert_eq!(zstd::decode_all(&zstd.body[..]).unwrap(), plain.body);
    let mut curl = std::process::Command::new("curl");
    curl.args(["--noproxy", "*", "-sH", "accept-encoding: gzip", "-o", &scratch.path("gz")]);
    assert!(curl.arg(format!("{}/v1/snapshots/latest", still.url)).status().unwrap().success());
    let mut unzipped = Vec::new();
    flate2::read::GzDecoder::new(fs::File::open(scratch.path("gz")).unwrap()).read_to_end(&mut unzipped).unwrap();
    assert_eq!(unzipped, plain.body);

    let moving = Service::start(&["up", "--data", &scratch.path("moving")]);
    let etag = moving.get("/v1/snapshots/latest", &[]).headers["etag"].to_str().unwrap().to_owned();
    let newer = moving.get("/v1/snapshots/latest?wait=60", &[("if-none-match", &etag)]);
    assert!(newer.status == 200 && newer.headers["etag"].to_str().unwrap() > etag.as_str());
}

/// A server that answers one request with these bytes.
fn serve_once(body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len()).unwrap();
        stream.write_all(&body).unwrap();
    });
    url
}

#[test]
fn pull_refuses_a_cut_altered_or_older_snapshot_and_keeps_the_last() {
    let scratch = Scratch::new();
    let [older, good, newer] = [1, 2, 3].map(|weight| {
        let event = json!({"ja4": JA4, "weight": weight}).to_string();
        assert!(run(command(&["analyze", "-", "--snapshot", &scratch.path("made")]), event.as_bytes()).succeeded);
        fs::read(scratch.path("made")).unwrap()
    });
    let pull = |url: &str| whorl(&["pull", url, "--into", &scratch.path("edge"), "--once"]);
    assert!(pull(&serve_once(good)).succeeded);

    let mut altered = newer.clone();
    altered[220] ^= 1;
    for (bytes, cause) in
        [(newer[..250].to_vec(), "cut off"), (altered, "checksum"), (b"<html>".to_vec(), "not a Whorl")]
    {
        whorl(&["snapshot", "dump", &scratch.write("bad", &bytes)]).assert_fails_with(cause);
        pull(&serve_once(bytes)).assert_fails_with(cause);
    }
    pull(&serve_once(older)).assert_fails_with("not newer");
    pull(&format!("http://127.0.0.1:{}", free_port())).assert_fails_with("not available");
    assert_eq!(whorl(&["snapshot", "dump", &scratch.path("edge")]).rows()[0]["reqs_1h"], 2);
}
