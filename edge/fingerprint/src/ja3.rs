//! JA3, which older tools and block lists know.

use std::fmt::{self, Write};

use md5::{Digest, Md5};

use crate::ClientHello;
use crate::cursor::Cursor;
use crate::hello::codes;

const SUPPORTED_GROUPS: u16 = 10;
const POINT_FORMATS: u16 = 11;

/// A JA3 hash, shown as 32 hex digits. It depends on the order of the extensions, which Chromium shuffles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ja3([u8; 16]);

impl fmt::Display for Ja3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl<'a> ClientHello<'a> {
    /// Its JA3: the MD5 of [`Self::ja3_raw`]. This allocates nothing.
    pub fn ja3(&self) -> Ja3 {
        struct Hasher(Md5);

        impl Write for Hasher {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                self.0.update(text);
                Ok(())
            }
        }

        let mut hasher = Hasher(Md5::new());
        write!(hasher, "{}", self.ja3_raw()).expect("a hasher takes any text");
        Ja3(hasher.0.finalize().into())
    }

    /// Its own version, ciphers, extensions, groups and point formats, in decimal and without GREASE.
    pub fn ja3_raw(&self) -> impl fmt::Display + use<'a> {
        let hello = *self;
        fmt::from_fn(move |f| {
            let groups = hello.extension(SUPPORTED_GROUPS).and_then(|body| Cursor(body).vector::<2>());
            let formats = hello.extension(POINT_FORMATS).and_then(|body| Cursor(body).vector::<1>());
            write!(f, "{}", hello.own_version)?;
            write_list(f, hello.ciphers())?;
            write_list(f, hello.extensions())?;
            write_list(f, codes(groups.unwrap_or_default()))?;
            write_list(f, formats.unwrap_or_default().iter().map(|format| u16::from(*format)))
        })
    }
}

fn write_list(f: &mut fmt::Formatter<'_>, list: impl Iterator<Item = u16>) -> fmt::Result {
    f.write_char(',')?;
    list.enumerate().try_for_each(|(index, code)| write!(f, "{}{code}", if index == 0 { "" } else { "-" }))
}
