//! Which patterns a block's lines can fit at all.

use crate::Reading;
use crate::address::Address;
use crate::formats::Record;
use crate::text::{Pattern, TailNames};

/// One search of the block for a pattern's landmark saves one for each line.
pub(crate) struct Lines<'b> {
    block: &'b str,
    reading: &'b Reading,
    /// Each with its format, in the order in which they are tried.
    possible: Vec<(usize, &'b Pattern)>,
    /// Those that no line has needed yet, from the last to the first.
    unchecked: Vec<(usize, &'b Pattern)>,
    tail_names: TailNames,
    /// Of the latest line that had one.
    pub(crate) address: Option<Address<'b>>,
}

impl<'b> Lines<'b> {
    pub(crate) fn new(block: &'b str, reading: &'b Reading) -> Self {
        let formats = &reading.rules.formats;
        let patterns = |format: usize| formats.all[format].lines.iter().map(move |pattern| (format, pattern));
        let mut unchecked: Vec<_> = reading.line_formats().flat_map(patterns).collect();
        unchecked.reverse();
        Self {
            block,
            reading,
            possible: Vec::new(),
            unchecked,
            tail_names: TailNames::new(&formats.names),
            address: None,
        }
    }

    /// As [`Reading::read_line`] for a line of the block, but only with the strict readings.
    #[inline]
    pub(crate) fn read(&mut self, line: &'b str, record: &mut Record<'b>) -> Option<usize> {
        let mut tried = 0;
        loop {
            while tried == self.possible.len() {
                let next = self.unchecked.pop()?;
                self.possible.extend(next.1.may_be_in(self.block).then_some(next));
            }
            let (format, pattern) = self.possible[tried];
            if self.fits(pattern, line, record) {
                return Some(format);
            }
            tried += 1;
        }
    }

    /// Fills `record` if the line fits strictly.
    #[inline(always)]
    pub(crate) fn fits(&mut self, pattern: &Pattern, line: &'b str, record: &mut Record<'b>) -> bool {
        if !pattern.may_end(line) {
            return false;
        }
        let names = (&self.reading.rules.formats.names, &self.reading.rules.captures[..]);
        record.clear();
        if let Some(address) = pattern.read_straight(line, names, &self.tail_names, record) {
            self.address = address;
            return true;
        }
        record.clear();
        pattern.read(line, true, names, record)
    }
}
