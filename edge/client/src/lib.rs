//! Sends events to a hub and pulls its snapshots.
