//! A merge sort on disk, of byte strings by a number.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;

/// So many runs of one size are merged into one, which bounds the open files.
const FAN_IN: usize = 16;
const ZSTD_LEVEL: i32 = 1;

pub(crate) struct Runs {
    max_buffer_bytes: usize,
    buffer: Vec<u8>,
    entries: Vec<(u64, Range<usize>)>,
    /// Sorted and compressed files from the earliest written, each with the number of merges behind it.
    files: Vec<(u32, File)>,
}

impl Runs {
    pub(crate) fn new(max_buffer_bytes: usize) -> Self {
        Self { max_buffer_bytes, buffer: Vec::new(), entries: Vec::new(), files: Vec::new() }
    }

    pub(crate) fn push(&mut self, key: u64, bytes: &[u8]) -> io::Result<()> {
        self.entries.push((key, self.buffer.len()..self.buffer.len() + bytes.len()));
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() + size_of_val(&*self.entries) >= self.max_buffer_bytes { self.flush() } else { Ok(()) }
    }

    /// Writes what is in memory, and frees that.
    pub(crate) fn flush(&mut self) -> io::Result<()> {
        let buffer = std::mem::take(&mut self.buffer);
        let mut entries = std::mem::take(&mut self.entries);
        entries.sort_by_key(|(key, _)| *key);
        let run = write_run(|out| entries.into_iter().try_for_each(|(key, at)| write_entry(out, key, &buffer[at])))?;
        self.files.push((0, run));
        while let Some(last @ [(merges, _), .., (newest, _)]) = self.files.last_chunk::<FAN_IN>()
            && merges == newest
        {
            let merged = (merges + 1, write_run(|out| merge(last, |key, bytes| write_entry(out, key, bytes)))?);
            self.files.truncate(self.files.len() - FAN_IN);
            self.files.push(merged);
        }
        Ok(())
    }

    /// Hands over all that was flushed, by key. Equal keys stay in the order in which they came.
    pub(crate) fn each(&self, take: impl FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<()> {
        merge(&self.files, take)
    }
}

fn write_run(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<File> {
    let mut out = BufWriter::new(zstd::Encoder::new(tempfile::tempfile()?, ZSTD_LEVEL)?);
    fill(&mut out)?;
    out.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
}

fn write_entry(out: &mut dyn Write, key: u64, bytes: &[u8]) -> io::Result<()> {
    out.write_all(&key.to_le_bytes())?;
    out.write_all(&(bytes.len() as u64).to_le_bytes())?;
    out.write_all(bytes)
}

fn merge(files: &[(u32, File)], mut take: impl FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut readers = Vec::new();
    let mut heads = BinaryHeap::new();
    for (run, mut file) in files.iter().map(|(_, file)| file).enumerate() {
        file.rewind()?;
        let mut reader = BufReader::new(zstd::Decoder::new(file)?);
        heads.extend(next_key(&mut reader)?.map(|key| Reverse((key, run))));
        readers.push(reader);
    }
    let mut bytes = Vec::new();
    while let Some(Reverse((key, run))) = heads.pop() {
        let reader = &mut readers[run];
        bytes.resize(read_number(reader)? as usize, 0);
        reader.read_exact(&mut bytes)?;
        take(key, &bytes)?;
        heads.extend(next_key(reader)?.map(|key| Reverse((key, run))));
    }
    Ok(())
}

fn next_key(reader: &mut impl BufRead) -> io::Result<Option<u64>> {
    if reader.fill_buf()?.is_empty() { Ok(None) } else { read_number(reader).map(Some) }
}

fn read_number(reader: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    reader.read_exact(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hundreds_of_runs_sort_stably_in_few_files() {
        let mut entries: Vec<_> =
            (0..3000_u64).map(|index| (index * 7919 % 101, index.to_string().into_bytes())).collect();
        let mut runs = Runs::new(250);
        entries.iter().for_each(|(key, bytes)| runs.push(*key, bytes).unwrap());
        runs.flush().unwrap();
        assert!(runs.files.len() < 2 * FAN_IN && runs.files[0].0 == 2);

        let mut sorted = Vec::new();
        let keep = |key, bytes: &[u8]| {
            sorted.push((key, bytes.to_vec()));
            Ok(())
        };
        runs.each(keep).unwrap();
        entries.sort_by_key(|(key, _)| *key);
        assert_eq!(sorted, entries);
    }
}
