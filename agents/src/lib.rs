//! What a User-Agent claims to be.
