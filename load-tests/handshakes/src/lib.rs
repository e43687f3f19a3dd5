//! Writes handshakes and captures for tests, benchmarks and fuzzing. Internal. It depends on no other Whorl crate, and
//! on other cryptography than they do, so it shares no mistake with what it tests.

#![forbid(unsafe_code)]

pub mod capture;
mod hello;
mod plain;
pub mod quic;

pub use hello::{Hello, algorithms, alpn, codes, dtls_fragment, records, vector, versions};
pub use plain::Parts;
