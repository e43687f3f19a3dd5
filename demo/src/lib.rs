//! The seeded traffic of `whorl up --demo`: a small shop under attack, a second at a time. Internal: not a stable API.
//!
//! It does no I/O, reads no clock and depends on no other Whorl crate, so a test that is fed from here shares no code
//! with what it checks. Addresses, AS numbers and hosts come from the ranges set aside for documentation, benchmarks
//! and private use.

#![forbid(unsafe_code)]

pub mod parts;
mod request;
mod scenario;

pub use parts::ja4::{CHROME_JA4, SCRAPER_JA4};
pub use parts::shop::LOGIN_PATH;
pub use request::{Actor, Request};
pub use scenario::Demo;
