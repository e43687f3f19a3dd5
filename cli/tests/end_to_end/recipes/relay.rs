//! Stands between one client and a server, to see and reshape what the client sends.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::harness::{PATIENCE, run};
use whorl_handshakes::records;

pub(super) const REQUEST: &str = "GET /raw HTTP/1.1\r\nHost: site.test\r\nConnection: close\r\n\r\n";

#[derive(Clone, Copy)]
pub(super) enum Delivery<'a> {
    Whole,
    /// In records of this many bytes, and in segments that end elsewhere.
    Split(usize),
    After(&'a [u8]),
}

pub(crate) fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

pub(crate) fn connect(from: Ipv4Addr, port: u16) -> TcpStream {
    // The standard library cannot choose the source address.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let stream = runtime.block_on(async {
        let socket = tokio::net::TcpSocket::new_v4()?;
        socket.bind((from, 0).into())?;
        socket.connect((Ipv4Addr::LOCALHOST, port).into()).await?.into_std()
    });
    let stream = stream.unwrap();
    stream.set_nonblocking(false).unwrap();
    stream.set_nodelay(true).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

pub(super) fn trickle(mut stream: &TcpStream, bytes: &[u8]) {
    let (start, rest) = bytes.split_at(bytes.len().min(7));
    for segment in start.chunks(1).chain(rest.chunks(bytes.len() / 9 + 1)) {
        stream.write_all(segment).unwrap();
        // Lets the server read each segment on its own.
        thread::sleep(Duration::from_millis(3));
    }
}

/// Runs a shell command that connects to `$PORT`, with [`REQUEST`] as its input, and relays it to `server`.
/// Returns its output and the first record that it sent.
pub(super) fn relay(client: &str, server: TcpStream, delivery: Delivery) -> (String, Vec<u8>) {
    let (listener, port) = listen();
    let (preamble, record_bytes) = match delivery {
        Delivery::Whole => (Vec::new(), None),
        Delivery::Split(record_bytes) => (Vec::new(), Some(record_bytes)),
        Delivery::After(preamble) => (preamble.to_vec(), None),
    };
    let relay = thread::spawn(move || {
        let (client, _) = listener.accept().unwrap();
        let first = first_record(&client).unwrap();
        match record_bytes {
            Some(record_bytes) => trickle(&server, &records(&first[5..], record_bytes)),
            None => (&server).write_all(&[&preamble[..], &first].concat()).unwrap(),
        }
        thread::scope(|scope| {
            scope.spawn(|| pipe(&server, &client));
            pipe(&client, &server);
        });
        first
    });

    let mut command = Command::new("sh");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("PORT", port.to_string());
    command.args(["-c", client]);
    let ran = run(command, REQUEST.as_bytes());
    assert!(ran.succeeded, "{client}: {}", ran.stderr);
    (ran.stdout, relay.join().unwrap())
}

/// Relays each client to a port, and hands over the first record that each sent.
pub(crate) fn pass_on(listener: TcpListener, port: u16) -> mpsc::Receiver<Vec<u8>> {
    let (sender, records) = mpsc::channel();
    let serve = move |client: TcpStream| {
        let first = first_record(&client).ok()?;
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok()?;
        sender.send(first.clone()).ok().and((&server).write_all(&first).ok())?;
        thread::scope(|scope| {
            scope.spawn(|| pipe(&server, &client));
            pipe(&client, &server);
        });
        Some(())
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(client));
        }
    });
    records
}

fn first_record(mut client: &TcpStream) -> io::Result<Vec<u8>> {
    let mut first = vec![0; 5];
    client.read_exact(&mut first)?;
    client.take(u16::from_be_bytes([first[3], first[4]]).into()).read_to_end(&mut first)?;
    Ok(first)
}

fn pipe(mut from: &TcpStream, mut to: &TcpStream) {
    let _ = io::copy(&mut from, &mut to);
    let _ = to.shutdown(Shutdown::Write);
}
