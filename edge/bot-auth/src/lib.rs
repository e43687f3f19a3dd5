//! Web Bot Auth: verifies the HTTP message signatures (RFC 9421) by which a bot proves who it is. Internal: not a stable
//! API. It does no I/O and reads no clock, so no request can make it fetch anything. It may depend on `whorl-schemas`.

#![forbid(unsafe_code)]

mod base;
mod directory;
mod key;
mod nonces;
mod signature;
mod verify;

pub use crate::directory::{DirectoryError, DirectoryUrl, KeySet, UnusableKeys};
pub use crate::nonces::Nonces;
pub use crate::verify::{Failure, Signer, Valid, is_signed, verify};
