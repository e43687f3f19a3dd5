//! Reads Whorl's snapshots: immutable files that hold the signals of every JA4 fingerprint.
//!
//! [`Reader`] follows the folder that `whorl pull` fills and answers lookups from the newest valid file. [`Snapshot`]
//! is one generation. This crate depends on no async runtime, and of Whorl's crates only on `whorl-schemas`
//! and `whorl-atomic-file`.
//!
//! ```no_run
//! let reader = whorl_snapshot::Reader::watch("/var/lib/whorl/snapshots")?;
//! if let Some(signals) = reader.get(&"t13d1516h2_8daaf6152771_e5627efa2ab1".parse()?) {
//!     println!("{} requests in the last hour", signals.reqs_1h);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod container;
mod context;
mod error;
mod folder;
mod habits;
mod part;
mod ranked;
mod ranks;
mod reader;
mod row;
mod rows;
mod shared_index;
mod snapshot;
mod table;
mod tables;

pub use error::Error;
pub use reader::Reader;
pub use snapshot::Snapshot;
pub use whorl_schemas::{Ja4, Signals, Timestamp};

/// The writing side, for Whorl's own crates. Not a stable API.
#[doc(hidden)]
pub mod internal {
    pub use crate::container::{FORMAT_VERSION, Stamp};
    pub use crate::context::{MAX_SOURCES, Pairing, Source, SourceStats};
    pub use crate::folder::Folder;
    pub use crate::habits::Habits;
    pub use crate::part::{Part, Signer};
    pub use crate::reader::Swapper;
    pub use crate::row::{Row, Totals};
    pub use crate::rows::Rows;
}
