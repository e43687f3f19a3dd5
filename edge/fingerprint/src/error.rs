/// Why some bytes give no fingerprint. The fault is always the sender's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// They are of another protocol, or not what a client sends first in this one.
    #[error("not the start of {0}")]
    Unexpected(&'static str),
    /// A length runs past its end, or a value cannot be.
    #[error("malformed {0}")]
    Malformed(&'static str),
    /// More would have to be held than a reader allows.
    #[error("{found} bytes are past the limit of {limit}")]
    TooLarge {
        /// The bytes that would be needed.
        found: usize,
        /// The most that are held.
        limit: usize,
    },
    /// A version of QUIC whose keys are not known.
    #[error("QUIC version {0:#010x} is not known")]
    QuicVersion(u32),
}

impl Error {
    pub(crate) fn limit(found: usize, limit: usize) -> Result<(), Self> {
        if found > limit { Err(Self::TooLarge { found, limit }) } else { Ok(()) }
    }
}
