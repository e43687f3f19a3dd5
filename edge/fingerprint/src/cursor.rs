//! All parsers read through this. Past the end there is `None`.

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<'a>(pub(crate) &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    /// A big-endian number of `WIDTH` bytes.
    #[inline]
    pub(crate) fn number<const WIDTH: usize>(&mut self) -> Option<usize> {
        Some(self.take(WIDTH)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    /// The bytes after a length of `WIDTH` bytes.
    #[inline]
    pub(crate) fn vector<const WIDTH: usize>(&mut self) -> Option<&'a [u8]> {
        let length = self.number::<WIDTH>()?;
        self.take(length)
    }

    /// QUIC's number, whose first two bits give its length (RFC 9000, section 16).
    pub(crate) fn varint(&mut self) -> Option<u64> {
        let first = self.number::<1>()? as u64;
        let rest = self.take((1 << (first >> 6)) - 1)?;
        Some(rest.iter().fold(first & 0x3f, |number, byte| number << 8 | u64::from(*byte)))
    }

    pub(crate) fn varint_vector(&mut self) -> Option<&'a [u8]> {
        let length = self.varint()?.try_into().ok()?;
        self.take(length)
    }
}
