//! Counts the bytes that pass to and from a server.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

pub(crate) struct Relay {
    pub(crate) url: String,
    bytes: Arc<AtomicU64>,
}

impl Relay {
    pub(crate) fn to(server: &str) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = server.trim_start_matches("http://").to_owned();
        let relay = Self { url: format!("http://{}", listener.local_addr()?), bytes: Arc::default() };
        let bytes = Arc::clone(&relay.bytes);
        let connect = move |client: TcpStream| -> io::Result<()> {
            let server = TcpStream::connect(&server)?;
            for (from, to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
                let bytes = Arc::clone(&bytes);
                thread::spawn(move || (copy(&from, &to, &bytes), to.shutdown(Shutdown::Both)));
            }
            Ok(())
        };
        // A client whose server is away sees its connection close, and tries again.
        thread::spawn(move || listener.incoming().flatten().for_each(|client| _ = connect(client)));
        Ok(relay)
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }
}

fn copy(mut from: &TcpStream, mut to: &TcpStream, bytes: &AtomicU64) -> io::Result<()> {
    let mut buffer = vec![0; 256 << 10];
    to.set_nodelay(true)?;
    while let count @ 1.. = from.read(&mut buffer)? {
        bytes.fetch_add(count as u64, Ordering::Relaxed);
        to.write_all(&buffer[..count])?;
    }
    Ok(())
}
