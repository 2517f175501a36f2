//! Keeps each sender to its rate. A request costs the time that it takes at that rate, so all that is kept of a sender is
//! when it will have paid. Events are counted only as they are decoded, so a request is let in first and charged after:
//! one of any size passes, and its sender then waits for that much longer.

mod options;

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::access::Access;
pub use options::RateLimit;
use options::{By, Rate};

/// Fills a table of about 800 KiB.
const MAX_SENDERS: usize = 28_000;

/// The senders of one source. They outlast reloads.
#[derive(Default)]
pub struct Senders {
    hasher: RandomState,
    paid_at: Mutex<HashMap<u64, Instant>>,
}

/// A request that was let in. It is charged when this is dropped, however it ends.
pub struct Pass<'a> {
    senders: &'a Senders,
    sender: u64,
    rate: Rate,
    pub events: u64,
    pub bytes: u64,
}

#[derive(Hash)]
enum Sender<'a> {
    Address(Option<IpAddr>),
    Token(Option<&'a [u8]>),
}

impl Senders {
    /// `None` for a sender with no limit. The error is how long it must wait.
    pub fn admit(
        &self,
        limit: &RateLimit,
        access: &Access,
        address: Option<IpAddr>,
        token: Option<&[u8]>,
    ) -> Result<Option<Pass<'_>>, Duration> {
        let own = limit.senders.iter().enumerate().find_map(|(index, entry)| match entry.address {
            Some(network) => network.contains(address?).then(|| (Sender::Address(address), entry.rate())),
            None => access.is_listed(index, token?).then(|| (Sender::Token(token), entry.rate())),
        });
        let (sender, rate) = own.unwrap_or_else(|| match limit.by {
            By::Address => (Sender::Address(address), limit.rate()),
            By::Token => (Sender::Token(token), limit.rate()),
        });
        if rate.is_unlimited() {
            return Ok(None);
        }
        // A debt that was run up at one rate means nothing at another.
        let sender = self.hasher.hash_one((sender, rate));
        self.charge(sender, rate.time_for(0, 0), limit.burst())?;
        Ok(Some(Pass { senders: self, sender, rate, events: 0, bytes: 0 }))
    }

    /// Fails, with the excess, if the sender owes more than `max_debt` already.
    fn charge(&self, sender: u64, cost: Duration, max_debt: Duration) -> Result<(), Duration> {
        let (mut all, now) = (self.paid_at.lock().unwrap(), Instant::now());
        if all.len() >= MAX_SENDERS {
            // Those who owe least are forgotten, so a crowd cannot clear a noisy sender's debt.
            let mut kept: Vec<_> = all.drain().collect();
            kept.sort_unstable_by_key(|(_, paid_at)| *paid_at);
            all.extend(kept.drain(MAX_SENDERS / 2..));
        }
        let paid_at = all.entry(sender).or_insert(now);
        let debt = paid_at.saturating_duration_since(now);
        if debt > max_debt {
            return Err(debt - max_debt);
        }
        *paid_at = now + debt + cost;
        Ok(())
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        let rest = self.rate.time_for(self.events, self.bytes) - self.rate.time_for(0, 0);
        _ = self.senders.charge(self.sender, rest, Duration::MAX);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_senders_take_bounded_memory_and_clear_no_debt() {
        let (senders, hour) = (Senders::default(), Duration::from_secs(3600));
        assert_eq!(senders.charge(0, hour, Duration::ZERO), Ok(()));
        for sender in 1..5 * MAX_SENDERS as u64 {
            assert_eq!(senders.charge(sender, hour / 4, Duration::ZERO), Ok(()));
        }
        assert!(senders.paid_at.lock().unwrap().capacity() < 2 * MAX_SENDERS);
        assert!(senders.charge(0, hour, Duration::ZERO).is_err_and(|wait| wait > hour / 2));
    }
}
