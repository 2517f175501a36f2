use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use uuid::Uuid;

use crate::process::machine;

/// What is fixed about an event when it is accepted. It is spooled with the event, and everything that a serializer
/// generates derives from it, so a replay yields the same row.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Identity {
    /// Random for each run of the process.
    pub run: u64,
    /// Counts the events of that run, from 0.
    pub number: u64,
    /// Milliseconds since the epoch.
    pub accepted_at: i64,
}

impl Identity {
    /// Reserves `count` identities and returns the first; [`Identity::plus`] gives the others.
    pub fn reserve(count: u64, accepted_at: i64) -> Self {
        static RUN: LazyLock<u64> = LazyLock::new(|| {
            let (high, low) = Uuid::new_v4().as_u64_pair();
            high ^ low
        });
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { run: *RUN, number: NEXT.fetch_add(count, Ordering::Relaxed), accepted_at }
    }

    pub fn plus(self, offset: u64) -> Self {
        Self { number: self.number.wrapping_add(offset), ..self }
    }

    /// For the events that an interceptor adds to this one. The same event and interceptor give the same.
    pub fn derived(self, interceptor: usize, ordinal: usize) -> Self {
        Self { run: splitmix(self.run ^ splitmix((interceptor as u64) << 32 | (ordinal as u64 + 1))), ..self }
    }

    /// Evenly spread bits that differ for every event. Row keys derive from them, so the mixing must never change.
    pub fn bits(self) -> u128 {
        // Feistel rounds: distinct inputs give distinct outputs.
        let (mut left, mut right) = (self.run, self.number);
        for round in 1..=4 {
            (left, right) = (right, left ^ splitmix(right.wrapping_add(round)));
        }
        u128::from(left) << 64 | u128::from(right)
    }

    /// The event's id, shaped as a version 4 UUID.
    pub fn uuid(self) -> Uuid {
        uuid::Builder::from_random_bytes(self.bits().to_be_bytes()).into_uuid()
    }
}

fn splitmix(value: u64) -> u64 {
    let value = value.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    value ^ (value >> 31)
}

/// This machine's name.
pub fn host_name() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| gethostname::gethostname().to_string_lossy().into_owned());
    machine::pretended().map_or(&NAME, |machine| machine.name)
}

pub fn now_millis() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
