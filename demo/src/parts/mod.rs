//! What simulated traffic is drawn from. The benchmarks and the tests draw theirs from it too.

pub mod agents;
pub mod browser;
pub mod ja4;
pub mod network;
pub mod random;
pub mod shop;
