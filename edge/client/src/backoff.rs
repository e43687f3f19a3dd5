use std::time::Duration;

/// Pauses that double, and vary so that a fleet does not come back all at once.
#[derive(Debug)]
pub struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(Duration::from_millis(200))
    }
}

impl Backoff {
    /// Short, since signals are stale for as long as this lasts after the hub is back.
    const MAX: Duration = Duration::from_secs(4);

    pub fn next_pause(&mut self) -> Duration {
        let pause = self.0.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.0 = (2 * self.0).min(Self::MAX);
        pause
    }
}
