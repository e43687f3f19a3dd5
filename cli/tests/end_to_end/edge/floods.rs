use std::io::{Read, Write};

use whorl_visitors::frame;

use super::{Edge, program};

const GO: &str = r#"package main

import ("context"; "crypto/tls"; "fmt"; "net"; "net/http"; "os"; "sync"; "sync/atomic")

func main() {
	var dials atomic.Int32
	dial := func(c context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return (&net.Dialer{}).DialContext(c, network, address)
	}
	config := &tls.Config{InsecureSkipVerify: true}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true, DialContext: dial}}
	closeUnread := func(count int) {
		for range make([]int, count) {
			response, err := client.Get(os.Args[1])
			if err != nil || response.ProtoMajor != 2 { panic(err) }
			response.Body.Close()
		}
	}
	closeUnread(1500)
	var group sync.WaitGroup
	for range make([]int, 30) {
		group.Add(1)
		go func() { closeUnread(50); group.Done() }()
	}
	group.Wait()
	fmt.Print(dials.Load())
}
"#;
const OPENING: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
const ENHANCE_YOUR_CALM: u32 = 11;
const GOAWAY: u8 = 7;

fn request(flags: u8, stream: u32, path: &str) -> Vec<u8> {
    frame(1, flags, stream, &[&[0x83, 0x87, 1, 1, b'a', 4, path.len() as u8], path.as_bytes()].concat())
}

fn cancelled(stream: u32) -> Vec<u8> {
    [request(5, stream, "/silent"), frame(3, 0, stream, &8u32.to_be_bytes())].concat()
}

/// The type and the payload of the first frame that is of one of these types.
fn first_of(edge: &Edge, frames: &[u8], kinds: &[u8]) -> (u8, Vec<u8>) {
    let mut stream = edge.tls_over(edge.tcp(), "h2");
    stream.write_all(&[OPENING, frames].concat()).unwrap();
    loop {
        let mut header = [0; 9];
        stream.read_exact(&mut header).unwrap();
        let mut payload = vec![0; usize::from(u16::from_be_bytes([header[1], header[2]]))];
        stream.read_exact(&mut payload).unwrap();
        if kinds.contains(&header[3]) {
            return (header[3], payload);
        }
    }
}

#[test]
fn each_flood_is_told_to_enhance_its_calm() {
    let edge = Edge::start(&[]);
    let before = edge.service.peak_megabytes();
    let many = |frame: Vec<u8>| frame.repeat(50_000);
    for (cause, count, frames) in [
        ("ping", 1, many(frame(6, 0, 0, &[0; 8]))),
        ("settings", 1, many(frame(4, 0, 0, &[]))),
        ("reset", 1, (0..20_000).flat_map(|number| cancelled(2 * number + 1)).collect()),
        ("continuation", 1, [request(0, 1, "/"), many(frame(9, 0, 1, &[]))].concat()),
        ("continuation", 2, [request(0, 1, "/"), many(frame(9, 0, 1, b"\0\x01a\x01b"))].concat()),
        ("empty_frames", 1, [request(4, 1, "/"), many(frame(0, 0, 1, &[]))].concat()),
        ("empty_frames", 2, many(frame(0x42, 0, 0, &[]))),
    ] {
        assert_eq!(first_of(&edge, &frames, &[GOAWAY]).1[4..8], ENHANCE_YOUR_CALM.to_be_bytes(), "{cause}");
        edge.wait_for_count(&format!("whorl_edge_http2_floods_total{{cause=\"{cause}\"}}"), count);
        edge.wait_for_log(&format!("cause=\"{cause}\""));
    }
    assert!(edge.service.peak_megabytes() < before + 100, "from {before} MB to {}", edge.service.peak_megabytes());
}

#[test]
fn ordinary_clients_are_no_flood() {
    let edge = Edge::start(&[]);
    let go = program("go", &["run", &edge.scratch.write("main.go", GO), &edge.url("/held")]);
    assert_eq!(go.stdout, "1", "{}", go.stderr);

    let h2load = program("h2load", &["-n", "5000", "-c", "4", "-m", "32", &edge.url("/")]).stdout;
    assert!(h2load.contains("5000 2xx"), "{h2load}");

    // A browser that leaves three pages in a row, each with all its streams open.
    let leaving: Vec<u8> = (0..300).flat_map(|number| cancelled(2 * number + 1)).collect();
    let (kind, body) = first_of(&edge, &[leaving, request(5, 601, "/last")].concat(), &[0, GOAWAY]);
    assert!(kind == 0 && body.starts_with(b"{\"url\":\"/last\""), "{}", body.escape_ascii());
    assert!(!edge.service.get("/metrics", &[]).text().contains("floods"));
}
