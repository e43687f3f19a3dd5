//! Seeded, simulated traffic for the demo, the tests and the benchmarks.
