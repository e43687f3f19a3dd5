//! The outside of a snapshot file: a header, a list of named sections, and the sections. See `docs/formats.md`.

use std::ops::Range;

use rkyv::util::AlignedVec;
use whorl_schemas::Timestamp;

use crate::Error;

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
const HEADER_BYTES: usize = SIGNATURE.end;

const NAME: Range<usize> = 0..20;
const SECTION_VERSION: Range<usize> = 20..24;
const START: Range<usize> = 24..32;
const END: Range<usize> = 32..40;
const ENTRY_BYTES: usize = END.end;

const SIMULATED: u64 = 1;
const SIGNED: u64 = 2;
const SECTION_ALIGN: usize = 16;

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

/// Writes one section's bytes at the end of the file.
pub(crate) type WriteSection<'a> = &'a dyn Fn(&mut AlignedVec) -> Result<(), Error>;

pub(crate) fn write(
    stamp: Stamp,
    capacity: usize,
    sections: &[(&str, u32, WriteSection<'_>)],
) -> Result<AlignedVec, Error> {
    let mut file = AlignedVec::with_capacity(capacity);
    file.resize(HEADER_BYTES + sections.len() * ENTRY_BYTES, 0);
    for (index, (name, version, write_section)) in sections.iter().enumerate() {
        let start = file.len().next_multiple_of(SECTION_ALIGN);
        file.resize(start, 0);
        write_section(&mut file)?;
        let end = file.len();
        let entry = &mut file[HEADER_BYTES + index * ENTRY_BYTES..][..ENTRY_BYTES];
        entry[NAME][..name.len()].copy_from_slice(name.as_bytes());
        put(entry, SECTION_VERSION, u64::from(*version));
        put(entry, START, start as u64);
        put(entry, END, end as u64);
    }
    let length = file.len() as u64;
    file[..MAGIC.len()].copy_from_slice(MAGIC);
    put(&mut file, VERSION, FORMAT_VERSION.into());
    put(&mut file, FLAGS, if stamp.simulated { SIMULATED } else { 0 });
    put(&mut file, GENERATION, stamp.generation);
    put(&mut file, WINDOW_END, stamp.window_end.as_millis());
    put(&mut file, LENGTH, length);
    put(&mut file, SECTION_COUNT, sections.len() as u64);
    let checksum = checksum(&file);
    file[CHECKSUM].copy_from_slice(checksum.as_bytes());
    Ok(file)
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
    if checksum(file) != file[CHECKSUM] || signed(file).1.is_none() && file[SIGNATURE].iter().any(|byte| *byte != 0) {
        return Err(Error::Checksum);
    }
    Ok(Stamp {
        generation: get(file, GENERATION),
        window_end: Timestamp::from_millis(get(file, WINDOW_END)),
        simulated: get(file, FLAGS) & SIMULATED != 0,
    })
}

pub(crate) fn sign(file: &mut [u8], sign: impl FnOnce(&[u8]) -> [u8; 64]) {
    put(file, FLAGS, get(file, FLAGS) | SIGNED);
    let checksum = checksum(file);
    file[CHECKSUM].copy_from_slice(checksum.as_bytes());
    let signature = sign(signed(file).0);
    file[SIGNATURE].copy_from_slice(&signature);
}

/// The bytes that a signature is over, and the signature if there is one.
pub(crate) fn signed(file: &[u8]) -> (&[u8], Option<&[u8]>) {
    (&file[..SIGNATURE.start], (get(file, FLAGS) & SIGNED != 0).then(|| &file[SIGNATURE]))
}

/// Finds a section in a file that has a header, passing over all others.
pub(crate) fn section(file: &[u8], name: &str, version: u32) -> Result<Range<usize>, Error> {
    let entries = file[HEADER_BYTES..].chunks_exact(ENTRY_BYTES).take(get(file, SECTION_COUNT) as usize);
    let mut missing = Error::Malformed("a section is missing");
    for entry in entries.filter(|entry| entry[NAME].split(|byte| *byte == 0).next() == Some(name.as_bytes())) {
        let found = get(entry, SECTION_VERSION) as u32;
        if found == version {
            let range = get(entry, START) as usize..get(entry, END) as usize;
            return file.get(range.clone()).map(|_| range).ok_or(Error::Malformed("a section lies outside the file"));
        }
        missing = Error::Newer { found, known: version };
    }
    Err(missing)
}

fn checksum(file: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(&file[..CHECKSUM.start]).update(&file[HEADER_BYTES..]).finalize()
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
        let text = |text: &'static str| {
            move |file: &mut AlignedVec| {
                file.extend_from_slice(text.as_bytes());
                Ok(())
            }
        };
        let sections: [(_, _, WriteSection); 3] =
            [("later", 1, &text("unknown")), ("rows", 2, &text("new rows")), ("rows", 1, &text("old rows"))];
        let file = write(Stamp::default(), 0, &sections).unwrap();

        assert_eq!(verify(&file).unwrap(), Stamp::default());
        assert_eq!(&file[section(&file, "rows", 1).unwrap()], b"old rows");
        assert!(matches!(section(&file, "later", 0), Err(Error::Newer { found: 1, known: 0 })));
        assert!(matches!(section(&file, "row", 1), Err(Error::Malformed(_))));
    }
}
