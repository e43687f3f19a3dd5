//! Checked reads of FlatBuffers tables, for the crates that read models. It is internal, and depends on nothing.
//!
//! The `flatbuffers` crate offers these only through `unsafe` or through code generated from a copy of each schema.

#![forbid(unsafe_code)]

use std::cell::Cell;

/// What is wrong with the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damaged(pub &'static str);

type Result<T> = std::result::Result<T, Damaged>;

const OUTSIDE: Damaged = Damaged("an offset or a length leads outside the data");

/// A field's position among those of its table.
#[derive(Clone, Copy)]
pub struct Field(pub usize);

/// A value of fixed size, stored little-endian.
pub trait Scalar: Sized {
    const BYTES: usize;

    fn read(bytes: &[u8]) -> Option<Self>;
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl Scalar for $type {
            const BYTES: usize = size_of::<Self>();

            fn read(bytes: &[u8]) -> Option<Self> {
                bytes.first_chunk().copied().map(Self::from_le_bytes)
            }
        }
    )*};
}
scalars!(u8, u16, i32, u32, u64, f32, f64);

impl<A: Scalar, B: Scalar> Scalar for (A, B) {
    const BYTES: usize = A::BYTES + B::BYTES;

    fn read(bytes: &[u8]) -> Option<Self> {
        Some((A::read(bytes)?, B::read(bytes.get(A::BYTES..)?)?))
    }
}

pub fn scalars<T: Scalar>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(T::BYTES).filter_map(T::read)
}

pub struct Buffer<'a> {
    bytes: &'a [u8],
    /// Any number of offsets may lead to one vector, so without a bound a small file could unfold into a huge model.
    budget_bytes: Cell<usize>,
}

impl<'a> Buffer<'a> {
    /// CatBoost does share a feature combination among the CTRs that use it.
    const MAX_REREADS: usize = 16;

    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, budget_bytes: Cell::new(bytes.len().saturating_mul(Self::MAX_REREADS)) }
    }

    pub fn root(&self) -> Result<Table<'_>> {
        self.table(0)
    }

    fn scalar<T: Scalar>(&self, at: usize) -> Result<T> {
        self.bytes.get(at..).and_then(T::read).ok_or(OUTSIDE)
    }

    fn follow(&self, pointer: usize) -> Result<usize> {
        pointer.checked_add(self.scalar::<u32>(pointer)? as usize).ok_or(OUTSIDE)
    }

    fn slice(&self, start: usize, bytes: usize) -> Result<&'a [u8]> {
        self.bytes.get(start..).and_then(|rest| rest.get(..bytes)).ok_or(OUTSIDE)
    }

    fn table(&self, pointer: usize) -> Result<Table<'_>> {
        let start = self.follow(pointer)?;
        let vtable = usize::try_from(i64::from(self.scalar::<i32>(start)?).wrapping_neg() + start as i64);
        let vtable = vtable.map_err(|_| OUTSIDE)?;
        let offsets = self.slice(vtable, self.scalar::<u16>(vtable)?.into())?.get(4..).ok_or(OUTSIDE)?;
        Ok(Table { buffer: self, start, offsets })
    }

    /// Where a vector's items start, and their bytes.
    fn vector(&self, pointer: usize, item_bytes: usize) -> Result<(usize, &'a [u8])> {
        let start = self.follow(pointer)?;
        let length = self.scalar::<u32>(start)? as usize;
        let items = self.slice(start + 4, length.saturating_mul(item_bytes))?;
        let left = self.budget_bytes.get().checked_sub(items.len());
        self.budget_bytes.set(left.ok_or(Damaged("too many offsets lead to the same data"))?);
        Ok((start + 4, items))
    }
}

/// A vector that is absent reads as an empty one.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    buffer: &'a Buffer<'a>,
    start: usize,
    offsets: &'a [u8],
}

impl<'a> Table<'a> {
    pub fn scalar<T: Scalar>(self, field: Field, default: T) -> Result<T> {
        self.find(field).map_or(Ok(default), |at| self.buffer.scalar(at))
    }

    pub fn table(self, field: Field) -> Result<Self> {
        self.buffer.table(self.find(field).ok_or(Damaged("a required table is missing"))?)
    }

    pub fn bytes(self, field: Field) -> Result<&'a [u8]> {
        Ok(self.vector(field, 1)?.1)
    }

    pub fn text(self, field: Field) -> Result<&'a str> {
        utf8(self.bytes(field)?)
    }

    pub fn has(self, field: Field) -> bool {
        self.find(field).is_some()
    }

    pub fn is_empty(self, field: Field) -> Result<bool> {
        Ok(self.bytes(field)?.is_empty())
    }

    pub fn scalars<T: Scalar>(self, field: Field) -> Result<Vec<T>> {
        Ok(scalars(self.vector(field, T::BYTES)?.1).collect())
    }

    pub fn tables(self, field: Field) -> Result<Vec<Self>> {
        self.pointers(field)?.map(|pointer| self.buffer.table(pointer)).collect()
    }

    pub fn texts(self, field: Field) -> Result<Vec<&'a str>> {
        self.pointers(field)?.map(|pointer| utf8(self.buffer.vector(pointer, 1)?.1)).collect()
    }

    fn find(self, field: Field) -> Option<usize> {
        let offset = u16::read(self.offsets.get(2 * field.0..)?)?;
        (offset != 0).then(|| self.start + usize::from(offset))
    }

    fn vector(self, field: Field, item_bytes: usize) -> Result<(usize, &'a [u8])> {
        self.find(field).map_or(Ok((0, &[])), |pointer| self.buffer.vector(pointer, item_bytes))
    }

    fn pointers(self, field: Field) -> Result<impl Iterator<Item = usize>> {
        let (start, items) = self.vector(field, 4)?;
        Ok((start..start + items.len()).step_by(4))
    }
}

fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Damaged("a name is not UTF-8"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_cannot_be_multiplied_by_pointing_at_it() {
        let read = |copies: u32| {
            // The root's offset, a vtable of one field, the table, and then a vector of pointers to one long string.
            let mut words = vec![12, 0x0008_0006, 4, 8, 4, copies];
            words.extend((0..copies).map(|copy| 4 * (copies - copy)));
            words.push(4000);
            words.extend([0; 1000]);
            let bytes: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
            Buffer::new(&bytes).root()?.texts(Field(0)).map(|texts| texts.concat().len())
        };
        assert_eq!(read(3), Ok(12_000));
        assert_eq!(read(1000), Err(Damaged("too many offsets lead to the same data")));
    }
}
