//! Finds the ClientHellos in pcap and pcapng files. Internal: not a stable API. Depends on `whorl-fingerprint` and
//! `whorl-schemas`.

#![forbid(unsafe_code)]

mod file;
mod flow;
mod flows;
mod packet;
mod tunnel;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::net::IpAddr;

use serde::Serialize;
use whorl_schemas::{Event, Ja4, Timestamp};

use crate::file::File;
pub use crate::file::is_capture;
use crate::flows::Flows;
use crate::packet::{Packet, Unread};

/// A flow's first ClientHello.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Found {
    /// Of the packet that completed it.
    pub ts: Option<Timestamp>,
    pub client_ip: IpAddr,
    pub client_port: u16,
    pub server_ip: IpAddr,
    pub server_port: u16,
    pub ja4: Ja4,
    pub ja4_r: String,
    pub ja3: String,
    pub sni: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quic: Option<String>,
}

impl Found {
    /// A connection, of whose requests nothing is known.
    pub fn event(&self) -> Event<'_> {
        let mut event = Event::new(self.ja4);
        event.ts = self.ts;
        event.ip = Some(self.client_ip);
        event.host = self.sni.as_deref().map(Into::into);
        event
    }
}

/// The hellos of a capture. If that breaks off, so do they, and [`Self::warnings`] says so.
pub struct Capture<R: Read> {
    file: Option<File<R>>,
    flows: Flows,
    packets: u64,
    unread: BTreeMap<Unread, u64>,
    damage: Option<io::Error>,
}

impl<R: Read> Capture<R> {
    pub fn new(source: R) -> io::Result<Self> {
        Ok(Self {
            file: Some(File::new(source)?),
            flows: Flows::default(),
            packets: 0,
            unread: BTreeMap::new(),
            damage: None,
        })
    }

    pub fn packets(&self) -> u64 {
        self.packets
    }

    /// Why hellos may be missing. Ask when it has ended.
    pub fn warnings(&self) -> Vec<String> {
        let damage = self
            .damage
            .iter()
            .map(|cause| format!("the capture is cut off or damaged after {} packets: {cause}\n  help: if it was joined with cat, name the files instead", self.packets));
        let unread = self.unread.iter().map(|(why, count)| format!("packets that were not read, since {why}: {count}"));
        damage.chain(unread).chain(self.flows.warnings()).collect()
    }
}

impl<R: Read> Iterator for Capture<R> {
    type Item = Found;

    fn next(&mut self) -> Option<Found> {
        while let Some(frame) = self.file.as_mut()?.next_frame() {
            let frame = match frame {
                Ok(None) => continue,
                Ok(Some(frame)) => frame,
                Err(error) => {
                    self.damage = Some(error);
                    break;
                }
            };
            self.packets += 1;
            match Packet::parse(frame.link_type, &frame.bytes) {
                Ok(Some(packet)) if let Some(found) = self.flows.add(&packet, frame.time) => return Some(found),
                Ok(_) => {}
                Err(why) => *self.unread.entry(why).or_default() += 1,
            }
        }
        self.file = None;
        None
    }
}
