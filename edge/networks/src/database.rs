//! One MMDB file, checked from end to end.

use std::collections::hash_map::Entry;
use std::net::IpAddr;

use bytes::Bytes;
use foldhash::HashMap;
use maxminddb::{MaxMindDbError, Reader};
use whorl_schemas::Sources;

use crate::Location;

#[derive(Debug)]
pub struct Database {
    reader: Reader<Bytes>,
    networks: usize,
    pub(crate) coverage: Coverage,
}

/// What is told of IPv4 and of IPv6 addresses. Some makers publish a file for each.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Coverage {
    pub(crate) ipv4: Sources,
    pub(crate) ipv6: Sources,
}

impl Database {
    pub const MAX_FILE_BYTES: u64 = 1 << 30;

    /// Reads every record, since damage would otherwise show only as clients that have no country.
    pub fn new(file: Bytes) -> Result<Self, String> {
        if file.is_empty() {
            return Err("it is empty".into());
        }
        let reader = Reader::from_source(file)
            .map_err(|error| format!("not an MMDB file; is it still packed, or cut off? ({error})"))?;
        let (networks, coverage) = survey(&reader).map_err(|error| format!("it is damaged ({error})"))?;
        if networks == 0 {
            return Err("it holds no AS number, country or city".into());
        }
        Ok(Self { reader, networks, coverage })
    }

    /// How many networks it says something of.
    pub fn networks(&self) -> usize {
        self.networks
    }

    #[inline]
    pub(crate) fn locate(&self, ip: IpAddr) -> Option<Location<'_>> {
        self.reader.lookup(ip).ok()?.decode().ok()?
    }
}

/// How many networks have a record of any use, and what kinds of thing those tell.
fn survey(reader: &Reader<Bytes>) -> Result<(usize, Coverage), MaxMindDbError> {
    let mut sources_by_offset = HashMap::default();
    let mut networks = 0;
    let mut coverage = Coverage::default();
    for found in reader.networks(Default::default())? {
        let found = found?;
        let sources = match sources_by_offset.entry(found.offset()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => *new.insert(found.decode::<Location<'_>>()?.unwrap_or_default().sources()),
        };
        let family = if found.network()?.is_ipv4() { &mut coverage.ipv4 } else { &mut coverage.ipv6 };
        *family |= sources;
        networks += usize::from(!sources.is_empty());
    }
    Ok((networks, coverage))
}
