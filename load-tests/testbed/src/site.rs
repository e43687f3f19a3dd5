//! What a test needs around a recipe from `deploy/`: its text, a certificate, an origin and a browser.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use crate::checkout;

/// A shell command that lacks only its URL, and reads `$DIR` and `$AGENT`. It asks nothing of any host but `site.test`.
pub const CHROMIUM: &str = "chromium --headless --disable-gpu --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --no-proxy-server $([ \"$(id -u)\" = 0 ] && echo --no-sandbox) \
    '--host-resolver-rules=MAP site.test 127.0.0.1, MAP * ~NOTFOUND' --ignore-certificate-errors \
    --user-data-dir=\"$DIR/profile\" ${AGENT:+--user-agent=\"$AGENT\"} --remote-debugging-port=0";

/// A file in `deploy/`, with each change made wherever it applies, which must be somewhere.
pub fn adapted(recipe: &str, changes: &[(&str, String)]) -> String {
    changes.iter().fold(fs::read_to_string(checkout().join("deploy").join(recipe)).unwrap(), |text, (old, new)| {
        assert!(text.contains(old), "{recipe} has no {old:?}");
        text.replace(old, new)
    })
}

/// For `site.test`, with its key.
pub fn certificate() -> String {
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site.test -keyout -";
    let output = Command::new("openssl").args(arguments.split(' ')).output().expect("cannot run openssl");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Answers each request with its head, and with the status in its `x-status` header or 200. It outlives this value.
pub struct Origin {
    pub port: u16,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Origin {
    pub fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let origin = Self { port: listener.local_addr().unwrap().port(), heads: Arc::default() };
        let heads = Arc::clone(&origin.heads);
        thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(&stream, &heads))));
        origin
    }

    /// Of the requests so far.
    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

/// The value of a header in a head, whose name is compared in either letter case.
pub fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().filter_map(|line| line.split_once(": ")).find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1)
}

fn answer(mut stream: &TcpStream, heads: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n");
    // Closing with the body unread would reset the connection.
    let body_bytes = header(&head, "content-length").and_then(|length| length.parse().ok()).unwrap_or(0);
    io::copy(&mut reader.take(body_bytes), &mut io::sink())?;
    heads.lock().unwrap().push(head.clone());
    let status = header(&head, "x-status").unwrap_or("200 OK");
    write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{head}", head.len())
}
