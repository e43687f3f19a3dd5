//! The ways in which one address can try to take all of something.

use std::any::Any;
use std::io::{self, Read, Write};
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use whorl_testbed::Process;

use crate::site::connect;
use crate::{Site, Tls};

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;
/// SETTINGS_INITIAL_WINDOW_SIZE of 0, with which no response's body can be sent.
const NO_WINDOW: [u8; 6] = [0, 4, 0, 0, 0, 0];

/// It goes on until it is dropped.
pub struct Abuse {
    _held: Box<dyn Any>,
}

impl Abuse {
    /// h2load posts forms of 128 KB, which are slow to inspect, on 16 connections.
    pub fn large_forms(site: &Site, path: &str, protocol: &str) -> Self {
        let mut form = tempfile::NamedTempFile::new().unwrap();
        let fields: String = (0..9000).map(|number| format!("a='{number}'+(b)<c&")).collect();
        form.write_all(&fields.as_bytes()[..128 << 10]).unwrap();
        let mut h2load = Command::new("h2load");
        h2load.args(["-c16", "-D3600", &format!("--npn-list={protocol}"), "-d"]).arg(form.path());
        h2load.args(["-Hcontent-type: application/x-www-form-urlencoded", &site.url(path)]);
        Self::holding((Process::spawn("h2load", h2load), form))
    }

    /// 301 connections each begin eight uploads, and stop just short of what is inspected. That is 289 MB.
    pub fn unfinished_uploads(site: &Site) -> Self {
        let upload = |stream: u32| {
            let data = frame(DATA, 0, stream, &[b'x'; 15_000]).repeat(8);
            [request("POST", "/", stream, 0), data].concat()
        };
        let uploads: Vec<u8> = (0..8).flat_map(|number| upload(2 * number + 1)).collect();
        let begin = |_| http2(site, &[]).and_then(|mut stream| stream.write_all(&uploads).map(|()| stream)).ok();
        Self::holding((0..301).map(begin).collect::<Vec<_>>())
    }

    /// Eight connections each ask for 127 downloads and read none. A small request each second keeps them open.
    pub fn unread_downloads(site: &Site, path: &str) -> Self {
        let downloads: Vec<u8> = (0..127).flat_map(|number| request("GET", path, 2 * number + 1, END_STREAM)).collect();
        let mut connections = [(); 8].map(|()| http2(site, &NO_WINDOW).unwrap());
        connections.iter_mut().for_each(|connection| connection.write_all(&downloads).unwrap());
        let (keep_going, dropped) = mpsc::channel::<()>();
        thread::spawn(move || {
            let mut stream = 255;
            while dropped.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                connections.iter_mut().for_each(|it| drop(it.write_all(&request("HEAD", "/", stream, END_STREAM))));
                stream += 2;
            }
        });
        Self::holding(keep_going)
    }

    /// Each makes one request for `/` in `http/1.1` or `h2`, and is then idle. Some may be turned away.
    pub fn idle_after_request(site: &Site, count: usize, protocol: &str) -> Self {
        let open = |_| -> io::Result<Tls> {
            if protocol == "h2" {
                let mut stream = http2(site, &[])?;
                stream.write_all(&request("GET", "/", 1, END_STREAM))?;
                return skip_to(&mut stream, DATA).map(|()| stream);
            }
            let mut stream = site.tls_over(site.tcp(), protocol);
            stream.write_all(b"GET / HTTP/1.1\r\nhost: a\r\n\r\n")?;
            stream.read_exact(&mut [0]).map(|()| stream)
        };
        Self::holding((0..count).map(open).collect::<Vec<_>>())
    }

    /// Each sends `bytes` to a port of 127.0.0.1, and no more.
    pub fn stalled_connections(port: u16, count: usize, bytes: &[u8]) -> Self {
        let streams: Vec<_> = (0..count).map(|_| connect(port)).collect();
        streams.iter().for_each(|mut stream| drop(stream.write_all(bytes)));
        Self::holding(streams)
    }

    fn holding(held: impl Any) -> Self {
        Self { _held: Box::new(held) }
    }
}

/// A frame of HTTP/2.
pub fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn request(method: &str, path: &str, stream: u32, flags: u8) -> Vec<u8> {
    let literal = |name_index: u8, value: &str| [&[name_index, value.len() as u8], value.as_bytes()].concat();
    let https = vec![0x87];
    frame(
        HEADERS,
        flags | END_HEADERS,
        stream,
        &[literal(2, method), https, literal(1, "a"), literal(4, path)].concat(),
    )
}

/// Once both sides' settings hold.
fn http2(site: &Site, settings: &[u8]) -> io::Result<Tls> {
    let mut stream = site.tls_over(site.tcp(), "h2");
    stream.write_all(&[b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", &frame(SETTINGS, 0, 0, settings)[..]].concat())?;
    skip_to(&mut stream, SETTINGS)?;
    stream.write_all(&frame(SETTINGS, ACK, 0, &[]))?;
    Ok(stream)
}

fn skip_to(stream: &mut Tls, kind: u8) -> io::Result<()> {
    loop {
        let mut header = [0; 9];
        stream.read_exact(&mut header)?;
        stream.read_exact(&mut vec![0; usize::from(u16::from_be_bytes([header[1], header[2]]))])?;
        if header[3] == kind {
            return Ok(());
        }
    }
}
