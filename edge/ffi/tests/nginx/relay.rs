//! Stands before nginx, to see the hellos that clients really send.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use whorl_handshakes::{Parts, records};

pub(crate) struct Relay {
    pub(crate) port: u16,
    ja4s: Arc<Mutex<Vec<String>>>,
}

impl Relay {
    /// With `record_bytes`, each hello goes on in records of that size, and in segments that end elsewhere.
    pub(crate) fn start(server: u16, record_bytes: Option<usize>) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), ja4s: Arc::default() };
        let ja4s = Arc::clone(&relay.ja4s);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let ja4s = Arc::clone(&ja4s);
                thread::spawn(move || pass_on(&client, server, record_bytes, &ja4s));
            }
        });
        relay
    }

    /// Of each connection so far, by the plain implementation.
    pub(crate) fn ja4s(&self) -> Vec<String> {
        self.ja4s.lock().unwrap().clone()
    }
}

fn pass_on(
    mut client: &TcpStream,
    port: u16,
    record_bytes: Option<usize>,
    ja4s: &Mutex<Vec<String>>,
) -> io::Result<()> {
    let mut first = vec![0; 5];
    client.read_exact(&mut first)?;
    client.take(u16::from_be_bytes([first[3], first[4]]).into()).read_to_end(&mut first)?;
    ja4s.lock().unwrap().push(Parts::of(&first).unwrap().ja4('t'));

    let mut server = &TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    server.set_nodelay(true)?;
    match record_bytes {
        None => server.write_all(&first)?,
        Some(record_bytes) => {
            for segment in records(&first[5..], record_bytes).chunks(47) {
                server.write_all(segment)?;
                // Lets nginx read each segment on its own.
                thread::sleep(Duration::from_millis(3));
            }
        }
    }
    let pipe =
        |mut from: &TcpStream, mut to: &TcpStream| io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write));
    thread::scope(|scope| {
        scope.spawn(|| pipe(server, client));
        pipe(client, server)
    })
}
