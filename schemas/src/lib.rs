//! Whorl's value types: fingerprints, events and signals.
