//! Whorl as a C library: fingerprints, snapshot look-ups and verdicts. It only translates, for `whorl-fingerprint`,
//! `whorl-snapshot` and `whorl-scorer`. `include/whorl.h` is generated from it, comments included.
//!
//! What has been released must keep working. So a function keeps its signature, an enum only gains values, and a struct
//! only gains fields at its end, where zero means what their absence did. A struct that the caller allocates ends in no
//! padding, which a later field would share with an older caller's garbage.

// The names are C's. The terms for pointers are the same for every function, and stand at the top of the header.
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod handle;
mod hello;
mod memory;
mod request;
mod scorer;
mod snapshots;
mod status;
mod verdict;

pub use hello::*;
pub use memory::whorl_text;
pub use request::{whorl_header, whorl_request};
pub use scorer::*;
pub use snapshots::*;
pub use status::{whorl_last_error, whorl_status};
pub use verdict::*;
