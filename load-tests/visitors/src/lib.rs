//! Greedy and ordinary clients for an edge on loopback, which its tests and its benchmarks share. Internal.
//!
//! Greedy clients come from 127.0.0.1, and the ordinary visitor from 127.0.0.2. Every failure is a panic.

#![forbid(unsafe_code)]

mod greedy;
mod ordinary;
mod quic;
mod site;

pub use greedy::{Abuse, frame};
pub use ordinary::{SteadyLoad, Visit, visit};
pub use quic::{Exchange, Http3, QuicClient, block_on};
pub use site::{Certificate, Site, Tls};
