//! One MMDB file, checked from end to end.

use std::net::IpAddr;

use bytes::Bytes;
use foldhash::HashSet;
use maxminddb::{MaxMindDbError, Reader};
use whorl_schemas::Sources;

use crate::Location;

#[derive(Debug)]
pub struct Database {
    reader: Reader<Bytes>,
    networks: usize,
    pub(crate) sources: Sources,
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
        let (networks, sources) = survey(&reader).map_err(|error| format!("it is damaged ({error})"))?;
        if networks == 0 {
            return Err("it holds no AS number, country or city".into());
        }
        Ok(Self { reader, networks, sources })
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
fn survey(reader: &Reader<Bytes>) -> Result<(usize, Sources), MaxMindDbError> {
    let mut useful = HashSet::default();
    let mut networks = 0;
    let mut sources = Sources::NONE;
    for found in reader.networks(Default::default())? {
        let found = found?;
        if !useful.contains(&found.offset()) {
            let location: Location<'_> = found.decode()?.unwrap_or_default();
            if location == Location::default() {
                continue;
            }
            sources |= location.sources();
            useful.insert(found.offset());
        }
        networks += 1;
    }
    Ok((networks, sources))
}
