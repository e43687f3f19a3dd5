//! From the bytes of a log to its events.

mod clients;
mod events;
mod formats;
mod lines;
mod mappings;
mod plans;
mod tables;
mod without_ja4;

use std::io::{self, Read};

use serde_json::Value;
use whorl_ingest::{Blocks, Pace, ReadOptions, Reading, Report, unpack};

const JA4: &str = "t13d1516h2_8daaf6152771_e5627efa2ab1";

fn read_from(source: impl Read + Send, pace: Pace, reading: &Reading) -> (Vec<Value>, Report) {
    let mut events = Vec::new();
    let mut report = Report::default();
    for block in Blocks::new(unpack(source).unwrap(), pace, reading) {
        block.unwrap().decode(&mut report, |event| {
            events.push(serde_json::to_value(event).unwrap());
            Ok(())
        });
    }
    (events, report)
}

fn read(bytes: impl AsRef<[u8]>) -> (Vec<Value>, Report) {
    read_from(bytes.as_ref(), Pace::Full, &Reading::default())
}

fn read_with(bytes: impl AsRef<[u8]>, options: ReadOptions) -> (Vec<Value>, Report) {
    read_from(bytes.as_ref(), Pace::Full, &Reading::new(&options).unwrap())
}

/// Gives its bytes in pieces of the given sizes.
struct Trickle<'a>(&'a [u8], std::iter::Cycle<std::slice::Iter<'a, usize>>);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = buffer.len().min(*self.1.next().unwrap());
        self.0.read(&mut buffer[..size])
    }
}
