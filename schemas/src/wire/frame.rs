use serde::{Deserialize, Serialize};

/// A kind of message: four magic bytes and a version, then records that each have a tag and a length.
///
/// A reader skips records whose tag it does not know, and bytes that follow the fields it knows, so both can be added
/// without a new version.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// What an error calls it.
    pub name: &'static str,
    pub magic: [u8; 4],
    pub version: u8,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    #[error("it is not {0}")]
    Magic(&'static str),
    #[error("it is {name} of version {found}, but this build reads up to version {known}: upgrade Whorl")]
    Newer { name: &'static str, found: u8, known: u8 },
    #[error("it is damaged or cut off")]
    Damaged,
}

impl Format {
    pub const HEADER_BYTES: usize = 5;

    pub fn begin(&self) -> Message {
        let mut bytes = self.magic.to_vec();
        bytes.push(self.version);
        Message { bytes, scratch: Vec::new() }
    }

    pub fn open<'a>(&self, bytes: &'a [u8]) -> Result<Records<'a>, WireError> {
        match bytes.strip_prefix(&self.magic).ok_or(WireError::Magic(self.name))? {
            [found, ..] if *found > self.version => {
                Err(WireError::Newer { name: self.name, found: *found, known: self.version })
            }
            [_, records @ ..] => Ok(Records(records)),
            [] => Err(WireError::Damaged),
        }
    }
}

/// A message being written.
#[derive(Debug)]
pub struct Message {
    bytes: Vec<u8>,
    scratch: Vec<u8>,
}

impl Message {
    #[inline]
    pub fn push(&mut self, tag: u8, record: &impl Serialize) {
        // Writing to a slice is quicker than to a vector.
        let Ok(length) = postcard::to_slice(record, &mut self.scratch).map(|written| written.len()) else {
            self.scratch = postcard::to_stdvec(record).expect("records know their lengths");
            return push_record(&mut self.bytes, tag, &self.scratch);
        };
        push_record(&mut self.bytes, tag, &self.scratch[..length]);
    }

    pub fn push_bytes(&mut self, tag: u8, record: &[u8]) {
        push_record(&mut self.bytes, tag, record);
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }
}

#[inline]
fn push_record(bytes: &mut Vec<u8>, tag: u8, record: &[u8]) {
    bytes.extend_from_slice(
        postcard::to_slice(&(tag, record.len()), &mut [0; 11]).expect("a length has ten bytes at most"),
    );
    bytes.extend_from_slice(record);
}

/// A message's records, as tag and bytes.
#[derive(Debug)]
pub struct Records<'a>(&'a [u8]);

impl<'a> Iterator for Records<'a> {
    type Item = Result<(u8, &'a [u8]), WireError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.0.is_empty() {
            return None;
        }
        let taken = postcard::take_from_bytes(std::mem::take(&mut self.0)).map_err(|_| WireError::Damaged);
        Some(taken.map(|(record, rest)| {
            self.0 = rest;
            record
        }))
    }
}

/// The fields of one record.
#[inline]
pub fn decode<'a, T: Deserialize<'a>>(record: &'a [u8]) -> Result<T, WireError> {
    postcard::from_bytes(record).map_err(|_| WireError::Damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: Format = Format { name: "a note", magic: *b"NOTE", version: 1 };

    #[test]
    fn fields_added_later_do_not_disturb_an_older_reader() {
        let mut message = NOTE.begin();
        message.push(7, &(300u32, "old", "added later"));
        let bytes = message.finish();
        let (tag, record) = NOTE.open(&bytes).unwrap().next().unwrap().unwrap();
        assert_eq!((tag, decode(record)), (7, Ok((300u32, "old"))));
    }

    #[test]
    fn foreign_newer_and_cut_messages_are_told_apart() {
        assert_eq!(NOTE.open(b"{}").unwrap_err(), WireError::Magic("a note"));
        assert_eq!(NOTE.open(b"NOTE\x02").unwrap_err(), WireError::Newer { name: "a note", found: 2, known: 1 });
        assert_eq!(NOTE.open(b"NOTE\x01\x07\x09abc").unwrap().collect::<Vec<_>>(), [Err(WireError::Damaged)]);
    }
}
