//! The outside of a snapshot file: a header, a list of named sections, and the sections. See `docs/formats.md`.

use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::ops::Range;

use whorl_schemas::Timestamp;

use crate::Error;
use crate::part::Signer;

/// The version of the header. Each section has its own.
pub const FORMAT_VERSION: u32 = 1;

const MAGIC: &[u8; 8] = b"WHORLSNP";
const VERSION: Range<usize> = 8..12;
const FLAGS: Range<usize> = 12..16;
const GENERATION: Range<usize> = 16..24;
const WINDOW_END: Range<usize> = 24..32;
const LENGTH: Range<usize> = 32..40;
const SECTION_COUNT: Range<usize> = 40..48;
/// BLAKE3 of all but itself and the signature, so that a signature over it vouches for the whole file.
const CHECKSUM: Range<usize> = 48..80;
const SIGNATURE: Range<usize> = 80..144;
pub(crate) const HEADER_BYTES: usize = SIGNATURE.end;

const NAME: Range<usize> = 0..20;
const SECTION_VERSION: Range<usize> = 20..24;
const START: Range<usize> = 24..32;
const END: Range<usize> = 32..40;
const ENTRY_BYTES: usize = END.end;

const SIMULATED: u64 = 1;
const SIGNED: u64 = 2;
/// A cache line.
const SECTION_ALIGN: usize = 64;

/// What a header says about its generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// The Unix milliseconds at which it was made.
    pub generation: u64,
    /// The moment whose window it describes.
    pub window_end: Timestamp,
    /// Whether the window holds simulated traffic.
    pub simulated: bool,
}

/// A section that is to be written.
pub(crate) struct Section<'a> {
    pub(crate) name: &'static str,
    pub(crate) version: u32,
    pub(crate) length: usize,
    pub(crate) write: WriteSection<'a>,
}

type WriteSection<'a> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a>;

/// Streams, since a second copy of a large snapshot would be much of a hub's memory.
pub(crate) fn write(
    out: &mut (impl Write + Seek),
    stamp: Stamp,
    sections: Vec<Section<'_>>,
    signer: Signer<'_>,
) -> io::Result<()> {
    let mut head = vec![0; HEADER_BYTES + sections.len() * ENTRY_BYTES];
    let mut length = head.len();
    for (section, entry) in sections.iter().zip(head[HEADER_BYTES..].chunks_mut(ENTRY_BYTES)) {
        let start = length.next_multiple_of(SECTION_ALIGN);
        length = start + section.length;
        entry[NAME][..section.name.len()].copy_from_slice(section.name.as_bytes());
        put(entry, SECTION_VERSION, section.version.into());
        put(entry, START, start as u64);
        put(entry, END, length as u64);
    }
    head[..MAGIC.len()].copy_from_slice(MAGIC);
    put(&mut head, VERSION, FORMAT_VERSION.into());
    put(&mut head, FLAGS, if stamp.simulated { SIMULATED } else { 0 } | signer.map_or(0, |_| SIGNED));
    put(&mut head, GENERATION, stamp.generation);
    put(&mut head, WINDOW_END, stamp.window_end.as_millis());
    put(&mut head, LENGTH, length as u64);
    put(&mut head, SECTION_COUNT, sections.len() as u64);
    out.write_all(&head)?;

    let mut body = BufWriter::with_capacity(length.min(256 << 10), Hashed { out, hasher: hasher(&head) });
    let mut end = head.len();
    for section in sections {
        let padding = end.next_multiple_of(SECTION_ALIGN) - end;
        body.write_all(&[0; SECTION_ALIGN][..padding])?;
        (section.write)(&mut body)?;
        end += padding + section.length;
    }
    let Hashed { out, hasher } = body.into_inner()?;
    if out.stream_position()? != length as u64 {
        return Err(io::Error::other("a section of the snapshot is not as long as announced"));
    }
    head[CHECKSUM].copy_from_slice(hasher.finalize().as_bytes());
    if let Some(sign) = signer {
        let signature = sign(signed(&head).0);
        head[SIGNATURE].copy_from_slice(&signature);
    }
    out.seek(SeekFrom::Start(0))?;
    out.write_all(&head[..HEADER_BYTES])
}

struct Hashed<W> {
    out: W,
    hasher: blake3::Hasher,
}

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect(|written| _ = self.hasher.update(&bytes[..*written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// How long a file says that it is, if `head` is a snapshot's header.
pub(crate) fn length(head: &[u8]) -> Option<u64> {
    (head.starts_with(MAGIC) && head.len() >= HEADER_BYTES).then(|| get(head, LENGTH))
}

/// Checks that the file is whole and unaltered.
pub(crate) fn verify(file: &[u8]) -> Result<Stamp, Error> {
    if !file.starts_with(MAGIC) {
        return Err(Error::NotASnapshot);
    }
    let found = file.len() as u64;
    if file.len() < HEADER_BYTES {
        return Err(Error::Length { found, expected: HEADER_BYTES as u64 });
    }
    let version = get(file, VERSION) as u32;
    if version > FORMAT_VERSION {
        return Err(Error::Newer { found: version, known: FORMAT_VERSION });
    }
    if get(file, LENGTH) != found {
        return Err(Error::Length { found, expected: get(file, LENGTH) });
    }
    if hasher(file).finalize() != file[CHECKSUM]
        || signed(file).1.is_none() && file[SIGNATURE].iter().any(|byte| *byte != 0)
    {
        return Err(Error::Checksum);
    }
    Ok(Stamp {
        generation: get(file, GENERATION),
        window_end: Timestamp::from_millis(get(file, WINDOW_END)),
        simulated: get(file, FLAGS) & SIMULATED != 0,
    })
}

/// The bytes that a signature is over, and the signature if there is one.
pub(crate) fn signed(file: &[u8]) -> (&[u8], Option<&[u8]>) {
    (&file[..SIGNATURE.start], (get(file, FLAGS) & SIGNED != 0).then(|| &file[SIGNATURE]))
}

/// Finds a section in a file that has a header, passing over all others.
pub(crate) fn section(file: &[u8], name: &str, version: u32) -> Result<Option<Range<usize>>, Error> {
    let entries = file[HEADER_BYTES..].chunks_exact(ENTRY_BYTES).take(get(file, SECTION_COUNT) as usize);
    let mut missing = Ok(None);
    for entry in entries.filter(|entry| entry[NAME].split(|byte| *byte == 0).next() == Some(name.as_bytes())) {
        let found = get(entry, SECTION_VERSION) as u32;
        if found == version {
            let range = get(entry, START) as usize..get(entry, END) as usize;
            return file
                .get(range.clone())
                .map(|_| Some(range))
                .ok_or(Error::Malformed("a section lies outside the file"));
        }
        missing = Err(Error::Newer { found, known: version });
    }
    missing
}

fn hasher(file: &[u8]) -> blake3::Hasher {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&file[..CHECKSUM.start]).update(&file[HEADER_BYTES..]);
    hasher
}

fn put(bytes: &mut [u8], field: Range<usize>, value: u64) {
    let width = field.len();
    bytes[field].copy_from_slice(&value.to_le_bytes()[..width]);
}

fn get(bytes: &[u8], field: Range<usize>) -> u64 {
    let mut value = [0; 8];
    value[..field.len()].copy_from_slice(&bytes[field]);
    u64::from_le_bytes(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_of_other_names_and_versions_are_passed_over() {
        let sections = [("later", 1, "unknown"), ("rows", 2, "new rows"), ("rows", 1, "old rows")];
        let sections = sections.map(|(name, version, text)| Section {
            name,
            version,
            length: text.len(),
            write: Box::new(|out| out.write_all(text.as_bytes())),
        });
        let mut file = Vec::new();
        write(&mut io::Cursor::new(&mut file), Stamp::default(), sections.into(), None).unwrap();

        assert_eq!(verify(&file).unwrap(), Stamp::default());
        assert_eq!(&file[section(&file, "rows", 1).unwrap().unwrap()], b"old rows");
        assert!(matches!(section(&file, "later", 0), Err(Error::Newer { found: 1, known: 0 })));
        assert!(matches!(section(&file, "row", 1), Ok(None)));
    }
}
