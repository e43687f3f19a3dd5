use std::io;

/// Why a snapshot was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Its signature is missing or wrong.
    #[error("{0}")]
    Untrusted(&'static str),
    /// The file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The folder has no snapshot in it.
    #[error("the folder holds no snapshot yet")]
    NoSnapshot,
    /// The file is something else.
    #[error("it is not a Whorl snapshot")]
    NotASnapshot,
    /// The file is from a later Whorl.
    #[error("the snapshot has format version {found}, but this build reads up to {known}: upgrade Whorl")]
    Newer {
        /// The file's version.
        found: u32,
        /// The newest version that this build reads.
        known: u32,
    },
    /// The file is not as long as it says.
    #[error("the snapshot is cut off or padded: it has {found} bytes, not {expected}")]
    Length {
        /// The file's length.
        found: u64,
        /// The length that it should have.
        expected: u64,
    },
    /// The file does not match its checksum.
    #[error("the snapshot was altered or damaged: its checksum does not match")]
    Checksum,
    /// The file matches its checksum, but its writer broke the format.
    #[error("the snapshot is malformed: {0}")]
    Malformed(&'static str),
    /// The file holds only the changes since an earlier generation, which is not at hand.
    #[error("it holds only the changes since generation {since}, and can be read only in a folder that has that one")]
    OnlyChanges {
        /// The generation that it follows.
        since: u64,
    },
    /// The file's generation is not after the one in use.
    #[error("generation {found} is not newer than generation {current}, which is in use")]
    Older {
        /// The file's generation.
        found: u64,
        /// The generation in use.
        current: u64,
    },
}
