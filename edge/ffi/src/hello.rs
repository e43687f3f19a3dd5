//! Fingerprints from a ClientHello.

use std::ffi::c_char;

use whorl_fingerprint::TlsReader;

use crate::memory::{Growing, items};
use crate::status::{Failure, guard, whorl_status};

/// A ClientHello's fingerprints.
#[repr(C)]
pub struct whorl_hello {
    pub size: usize,
    /// 36 characters and a NUL.
    pub ja4: [c_char; 40],
    /// 32 hex digits and a NUL.
    pub ja3: [c_char; 36],
    /// 1 if it has GREASE, and -1 if not.
    pub grease: i32,
}

// SAFETY: it is `repr(C)`, starts with its size and holds only numbers.
unsafe impl Growing for whorl_hello {
    const NAME: &str = "hello";
}

/// Reads the ClientHello in the first `length` bytes of a TCP connection, record headers included.
///
/// Returns `WHORL_OK` and fills in `hello`, or `WHORL_INCOMPLETE`, or `WHORL_MALFORMED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whorl_fingerprint(bytes: *const u8, length: usize, hello: *mut whorl_hello) -> whorl_status {
    guard(|| {
        // SAFETY: each is null or valid, by the header's terms.
        let bytes = unsafe { items(bytes, length, "bytes") }?;
        // SAFETY: likewise.
        let size = unsafe { whorl_hello::shared_bytes(hello) }?;
        let mut reader = TlsReader::new();
        let fed = reader.feed(bytes.unwrap_or_default());
        let Some(read) = fed.map_err(|error| Failure::new(whorl_status::WhorlMalformed, error))? else {
            return Ok(whorl_status::WhorlIncomplete);
        };
        let ja4 = padded(&read.ja4().to_ascii());
        let ja3 = padded(read.ja3().to_string().as_bytes());
        // SAFETY: as above.
        unsafe { whorl_hello { size, ja4, ja3, grease: if read.has_grease() { 1 } else { -1 } }.write(hello) }?;
        Ok(whorl_status::WhorlOk)
    })
}

fn padded<const N: usize>(text: &[u8]) -> [c_char; N] {
    std::array::from_fn(|index| text.get(index).map_or(0, |byte| *byte as c_char))
}
