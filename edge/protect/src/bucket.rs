use whorl_schemas::Timestamp;

/// A token bucket. Its rate and size are given at each use, since they follow the origin's capacity.
#[derive(Debug, Default)]
pub(crate) struct Bucket {
    /// Counted from full, so that a new bucket is full.
    missing: f64,
    filled: Timestamp,
}

impl Bucket {
    /// Takes a token, unless that would leave more than `size` missing.
    pub(crate) fn take(&mut self, per_second: f64, size: f64, now: Timestamp) -> bool {
        self.missing = (self.missing - per_second * now.since(self.filled).as_secs_f64()).max(0.0);
        self.filled = self.filled.max(now);
        let has_token = self.missing + 1.0 <= size;
        if has_token {
            self.missing += 1.0;
        }
        has_token
    }

    pub(crate) fn give_back(&mut self) {
        self.missing = (self.missing - 1.0).max(0.0);
    }
}
