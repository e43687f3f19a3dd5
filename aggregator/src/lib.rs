//! Turns events into generations of signals.
