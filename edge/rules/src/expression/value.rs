//! What a field or a function gives.

use std::fmt::{self, Display, Write};
use std::net::IpAddr;

use smallvec::SmallVec;

/// What a function writes to. Functions nest, so it is smaller than a [`Buffer`](super::Buffer).
pub(super) type Bytes = SmallVec<[u8; 512]>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value<'a> {
    Text(&'a [u8]),
    Number(f64),
    Address(IpAddr),
    Flag(bool),
}

/// A value that borrows nothing.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a box would allocate for every request")]
pub(super) enum Owned {
    Text(Bytes),
    Plain(Value<'static>),
}

struct Writer<'a>(&'a mut Bytes);

impl<'a> Value<'a> {
    pub(super) fn text(self) -> Option<&'a [u8]> {
        let Self::Text(text) = self else { return None };
        Some(text)
    }

    pub(super) fn write_to(self, out: &mut Bytes) {
        match self {
            Self::Text(text) => out.extend_from_slice(text),
            Self::Number(number) => show(number, out),
            Self::Address(address) => show(address, out),
            Self::Flag(flag) => show(flag, out),
        }
    }
}

impl Owned {
    pub(super) fn text(text: impl AsRef<[u8]>) -> Self {
        Self::Text(Bytes::from_slice(text.as_ref()))
    }

    pub(super) fn number(number: impl Into<f64>) -> Self {
        Self::Plain(Value::Number(number.into()))
    }

    pub(super) fn flag(flag: bool) -> Self {
        Self::Plain(Value::Flag(flag))
    }

    pub(super) fn shown(value: impl Display) -> Self {
        let mut text = Bytes::new();
        show(value, &mut text);
        Self::Text(text)
    }

    pub(super) fn value(&self) -> Value<'_> {
        match self {
            Self::Text(text) => Value::Text(text),
            Self::Plain(value) => *value,
        }
    }
}

impl From<Value<'_>> for Owned {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Text(text) => Self::text(text),
            Value::Number(number) => Self::number(number),
            Value::Address(address) => Self::Plain(Value::Address(address)),
            Value::Flag(flag) => Self::flag(flag),
        }
    }
}

impl Write for Writer<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

fn show(value: impl Display, out: &mut Bytes) {
    // The writer never fails.
    _ = write!(Writer(out), "{value}");
}
