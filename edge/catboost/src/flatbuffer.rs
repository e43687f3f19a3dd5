//! How a `.cbm` file frames its FlatBuffers.

use whorl_flatbuffer::{Buffer, Scalar};
pub(crate) use whorl_flatbuffer::{Field, Table, scalars};

use crate::error::{Error, Result};

/// Takes a 32-bit count off the front of what follows the file's magic.
pub(crate) fn take_count(rest: &mut &[u8]) -> Result<usize> {
    let count = rest.split_off(..4).and_then(u32::read).ok_or(CUT_OFF)?;
    Ok(count as usize)
}

/// Takes a length and a FlatBuffer of that length.
pub(crate) fn take_buffer<'a>(rest: &mut &'a [u8]) -> Result<Buffer<'a>> {
    let length = take_count(rest)?;
    rest.split_off(..length).map(Buffer::new).ok_or(CUT_OFF)
}

const CUT_OFF: Error = Error::Damaged("the file is cut off");
