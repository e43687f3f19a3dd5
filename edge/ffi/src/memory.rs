//! Reads and writes the caller's memory. Each pointer must be null, or valid for the length that comes with it.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr, c_char};
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::{mem, ptr, slice};

use crate::status::Failure;

/// Bytes that need not end in NUL. With a null `data` there are none, which is not the same as empty.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct whorl_text {
    pub data: *const c_char,
    pub length: usize,
}

impl whorl_text {
    pub(crate) fn of(text: Option<&str>) -> Self {
        Self { data: text.map_or(ptr::null(), |text| text.as_ptr().cast()), length: text.map_or(0, str::len) }
    }

    pub(crate) unsafe fn bytes<'a>(self, name: &str) -> Result<Option<&'a [u8]>, Failure> {
        // SAFETY: the caller vouches for the pointer and its length.
        unsafe { items(self.data.cast(), self.length, name) }
    }

    /// What is not UTF-8 becomes U+FFFD: a client chose these bytes, and must not escape its verdict by them.
    pub(crate) unsafe fn lossy<'a>(self, name: &str) -> Result<Option<Cow<'a, str>>, Failure> {
        // SAFETY: the same terms.
        Ok(unsafe { self.bytes(name) }?.map(String::from_utf8_lossy))
    }

    pub(crate) unsafe fn parse<T: FromStr<Err: Display>>(self, name: &str) -> Result<Option<T>, Failure> {
        // SAFETY: the same terms.
        let text = unsafe { self.lossy(name) }?.filter(|text| !text.is_empty());
        text.map(|text| text.parse().map_err(|error| Failure::argument(name, error))).transpose()
    }
}

pub(crate) unsafe fn items<'a, T>(first: *const T, count: usize, name: &str) -> Result<Option<&'a [T]>, Failure> {
    if first.is_null() {
        return if count == 0 { Ok(None) } else { Err(Failure::null(name)) };
    }
    // Such as a failed `read`'s -1.
    if count > isize::MAX.cast_unsigned() / size_of::<T>() {
        return Err(Failure::argument(name, format_args!("nothing has a length of {count}")));
    }
    // SAFETY: it is not null, its size fits an `isize`, and the caller vouches for the rest.
    Ok(Some(unsafe { slice::from_raw_parts(first, count) }))
}

pub(crate) unsafe fn path(text: *const c_char) -> Option<PathBuf> {
    // SAFETY: it is not null, and the caller vouches for its NUL.
    (!text.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes()).into())
}

/// A struct that the caller allocates, from an older or a newer header than ours.
///
/// # Safety
///
/// It is `repr(C)`, starts with its size as a `usize`, and is valid with any bytes.
pub(crate) unsafe trait Growing: Sized {
    const NAME: &str;

    /// How many bytes both sides know.
    unsafe fn shared_bytes(theirs: *const Self) -> Result<usize, Failure> {
        // SAFETY: every version starts with its size.
        let size = *unsafe { theirs.cast::<usize>().as_ref() }.ok_or_else(|| Failure::null(Self::NAME))?;
        if size == 0 || !size.is_multiple_of(align_of::<Self>()) {
            return Err(Failure::argument(Self::NAME, format_args!("its size is {size}; set that to its sizeof")));
        }
        Ok(size.min(size_of::<Self>()))
    }

    /// The fields that the caller does not know are zero.
    unsafe fn read(theirs: *const Self) -> Result<Self, Failure> {
        // SAFETY: any bytes are valid, and no more are copied than both structs have.
        unsafe {
            let mut ours: Self = mem::zeroed();
            ptr::copy_nonoverlapping(theirs.cast::<u8>(), (&raw mut ours).cast(), Self::shared_bytes(theirs)?);
            Ok(ours)
        }
    }

    /// Leaves the caller's `size` as it is.
    unsafe fn write(self, theirs: *mut Self) -> Result<(), Failure> {
        const SKIP: usize = size_of::<usize>();
        // SAFETY: no more is copied than both structs have, which is at least their `size` field.
        unsafe {
            let length = Self::shared_bytes(theirs)? - SKIP;
            ptr::copy_nonoverlapping((&raw const self).cast::<u8>().add(SKIP), theirs.cast::<u8>().add(SKIP), length);
        }
        Ok(())
    }
}
