//! A backup as one file: a magic number, a version, the backup in postcard's encoding, and the BLAKE3 hash of all that.

use std::io::Read;

use super::{Backup, Error, folder, ledger_of};

const MAGIC: &[u8; 8] = b"WHORLBAK";
const VERSION: u32 = 1;
const HEAD_BYTES: usize = MAGIC.len() + size_of::<u32>();
/// It is held in memory, as a hub's history is.
pub(super) const MAX_BYTES: u64 = 2 << 30;

pub fn starts_like_backup(mut file: impl Read) -> bool {
    let mut magic = [0; MAGIC.len()];
    file.read_exact(&mut magic).is_ok() && magic == *MAGIC
}

impl Backup {
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let head = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        let mut bytes = postcard::to_extend(self, head).expect("it is only numbers, strings and lists");
        bytes.extend(*blake3::hash(&bytes).as_bytes());
        if bytes.len() as u64 > MAX_BYTES { Err(too_large()) } else { Ok(bytes) }
    }

    /// What it returns has been checked whole, so that no restore stops halfway for a fault of the file's.
    pub fn read(mut file: impl Read) -> Result<Self, Error> {
        let refused = |cause: &str| Error::Refused(cause.into());
        let mut bytes = Vec::new();
        let mut read = |limit, bytes: &mut Vec<u8>| {
            file.by_ref().take(limit).read_to_end(bytes).map_err(|error| Error::Refused(error.to_string()))
        };
        read(HEAD_BYTES as u64, &mut bytes)?;
        let version = bytes.strip_prefix(MAGIC).ok_or_else(|| refused("it is not a backup that Whorl made"))?;
        if let Some(version) = version.first_chunk().copied().map(u32::from_le_bytes).filter(|it| *it > VERSION) {
            return Err(refused(&format!(
                "it is in format {version}, and this Whorl knows only {VERSION}; upgrade it"
            )));
        }
        read(MAX_BYTES, &mut bytes)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(too_large());
        }
        let checked = bytes.split_last_chunk().filter(|(rest, hash)| blake3::hash(rest) == **hash);
        let backup = checked.and_then(|(rest, _)| postcard::from_bytes::<Self>(rest.get(HEAD_BYTES..)?).ok());
        let backup = backup.ok_or_else(|| refused("it is damaged or cut off"))?;
        if let Some(name) = backup.files.keys().find(|name| !folder::is_kept(name)) {
            return Err(refused(&format!("it names the file {name:?}, which no backup has")));
        }
        backup.records.as_deref().map(ledger_of).transpose()?;
        Ok(backup)
    }
}

pub(super) fn too_large() -> Error {
    Error::Refused(format!("a backup may have {MAX_BYTES} bytes, and this is past that limit"))
}
