//! Fingerprints from a client's first bytes: JA4 and JA3 from TLS, QUIC and DTLS, and signatures of QUIC, HTTP/2 and
//! header order. It does no I/O, and depends on no Whorl crate but `whorl-schemas`.
//!
//! Give each connection a reader, and feed it what the client sends until it answers. Anything may be fed: what is
//! malformed is an [`Error`].
//!
//! ```
//! # let segments = whorl_handshakes::records(&whorl_handshakes::Hello::browser().message(), 900);
//! # let segments = segments.chunks(700);
//! let mut reader = whorl_fingerprint::TlsReader::new();
//! for bytes in segments {
//!     if let Some(hello) = reader.feed(bytes)? {
//!         assert_eq!(hello.ja4().to_string(), "t13d1516h2_8daaf6152771_e5627efa2ab1");
//!     }
//! }
//! # Ok::<(), whorl_fingerprint::Error>(())
//! ```
//!
//! JA4 is FoxIO's method, under the BSD 3-Clause licence. The rest of the JA4+ family is not implemented.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod cursor;
mod dtls;
mod error;
mod headers;
mod hello;
mod http2;
mod http3;
mod ja3;
mod ja4;
mod pieces;
mod quic;
mod tls;

pub use dtls::DtlsReader;
pub use error::Error;
pub use headers::HeaderSignature;
pub use hello::{ClientHello, MAX_HELLO_BYTES};
pub use http2::{Http2Preface, Http2Reader};
#[doc(hidden)]
pub use http3::http3_signature;
pub use ja3::Ja3;
#[doc(hidden)]
pub use pieces::Pieces;
pub use quic::QuicReader;
pub use tls::TlsReader;
pub use whorl_schemas::Ja4;
