//! Serves generations of signals over HTTP.
