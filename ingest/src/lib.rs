//! Turns logs and HTTP requests into events.
