//! A stream that arrives in pieces: out of order, repeated and overlapping.

/// Its user bounds the offsets, and with them the memory.
#[derive(Clone, Debug, Default)]
pub struct Pieces {
    /// By offset. No two touch.
    runs: Vec<(usize, Vec<u8>)>,
}

impl Pieces {
    /// Bounds the work for one piece. A piece that would make more is dropped, as a receiver short of room does.
    const MAX_RUNS: usize = 1024;

    /// Where pieces overlap, the bytes that came first stay. Returns the run that the piece is now part of.
    pub fn add(&mut self, offset: usize, bytes: &[u8]) -> &[u8] {
        let end = offset + bytes.len();
        let first = self.runs.partition_point(|(start, run)| start + run.len() < offset);
        let last = self.runs.partition_point(|(start, _)| *start <= end);
        if bytes.is_empty() || first == last && self.runs.len() == Self::MAX_RUNS {
            return &[];
        }
        let mut touched = self.runs.drain(first..last).peekable();
        let (start, mut merged) = touched.next_if(|(start, _)| *start <= offset).unwrap_or((offset, Vec::new()));
        for (next, run) in touched.chain([(end, Vec::new())]) {
            merged.extend(bytes.get(start + merged.len() - offset..next - offset).unwrap_or_default());
            merged.extend(run);
        }
        self.runs.insert(first, (start, merged));
        &self.runs[first].1
    }

    /// The bytes from offset 0 to the first gap.
    pub fn start(&self) -> &[u8] {
        self.runs.first().filter(|(start, _)| *start == 0).map_or(&[], |(_, run)| run)
    }

    /// About how much memory it holds.
    pub fn size(&self) -> usize {
        self.runs.iter().map(|(_, run)| run.capacity() + 64).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_what_a_plain_array_would() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut pieces = Pieces::default();
            let mut plain = [None; 50];
            for value in 0..20 {
                let offset = random.usize(..40);
                let length = random.usize(..8);
                pieces.add(offset, &vec![value; length]);
                plain[offset..offset + length].iter_mut().for_each(|byte| _ = byte.get_or_insert(value));
                assert_eq!(pieces.start(), plain.iter().map_while(|byte| *byte).collect::<Vec<_>>());
            }
        }
    }
}
