//! Reads Whorl's snapshots of JA4 signals, wait-free.
