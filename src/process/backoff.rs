use std::time::Duration;

/// Pauses between retries, which double from `first` to `longest`.
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// `failures` counts from 1. Up to half is taken off at random, which keeps many pods from coming back in step.
    pub fn pause_after(&self, failures: u32) -> Duration {
        let pause = self.first.saturating_mul(1 << failures.saturating_sub(1).min(16)).min(self.longest);
        pause.mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}
