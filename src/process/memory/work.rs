//! Work whose need for memory shows only as it runs. It charges its thread's lease before it allocates, from however
//! deep in a stage, and is run again if the lease could not grow.

use std::cell::RefCell;

use super::{Lease, Share};

/// Charges are rounded up to this, so that most calls change nothing.
const STEP: usize = 4 << 10;

thread_local!(static ACCOUNT: RefCell<Option<Account>> = const { RefCell::new(None) });

struct Account {
    lease: Lease,
    charged: usize,
    limit: usize,
    shortage: Option<Shortage>,
}

/// The memory is not to be had. Whoever charged for it gives up on what it was doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the event needs more memory than one request may take")]
pub struct Exhausted;

/// An attempt came to nothing for want of memory that others hold.
#[derive(Debug, Clone, Copy)]
pub struct Shortage {
    /// The lease to wait for.
    pub bytes: usize,
}

/// Bytes that the work on this thread holds, until this is dropped. Outside an [`attempt`] there is no limit.
#[derive(Debug, Default)]
pub struct Charge(usize);

impl Charge {
    pub fn of(bytes: usize) -> Result<Self, Exhausted> {
        let mut charge = Self::default();
        charge.raise_to(bytes).map(|()| charge)
    }

    #[inline]
    pub fn raise_to(&mut self, bytes: usize) -> Result<(), Exhausted> {
        if bytes > self.0 {
            let bytes = bytes.next_multiple_of(STEP);
            ACCOUNT
                .with_borrow_mut(|account| account.as_mut().map_or(Ok(()), |account| account.add(bytes - self.0)))?;
            self.0 = bytes;
        }
        Ok(())
    }
}

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        if self.0 > 0 {
            // A charge that a thread keeps can outlive its account.
            _ = ACCOUNT.try_with(|account| {
                account.borrow_mut().iter_mut().for_each(|it| it.charged = it.charged.saturating_sub(self.0));
            });
        }
    }
}

impl From<Exhausted> for std::io::Error {
    fn from(exhausted: Exhausted) -> Self {
        Self::new(std::io::ErrorKind::OutOfMemory, exhausted)
    }
}

impl Account {
    fn add(&mut self, bytes: usize) -> Result<(), Exhausted> {
        let needed = self.charged + bytes;
        if needed > self.limit || self.shortage.is_some() {
            return Err(Exhausted);
        }
        if needed > self.lease.bytes() && !self.lease.try_grow_to(needed + needed / 8) {
            // Doubling keeps the wasted attempts to about one whole run.
            self.shortage = Some(Shortage { bytes: 2 * needed });
            return Err(Exhausted);
        }
        self.charged = needed;
        Ok(())
    }
}

/// Runs `work`, whose charges `lease` grows to cover, up to `limit`. After a shortage its result is void, so it must
/// ask [`is_short`] before it does anything that lasts.
pub fn attempt<T>(lease: Lease, limit: usize, work: impl FnOnce() -> T) -> Result<(T, Lease), Shortage> {
    /// Gives the lease back after a panic too.
    struct Close;
    impl Drop for Close {
        fn drop(&mut self) {
            ACCOUNT.take();
        }
    }
    let _close = Close;
    ACCOUNT.set(Some(Account { lease, charged: 0, limit, shortage: None }));
    let result = work();
    let account = ACCOUNT.take().expect("attempts do not nest");
    account.shortage.map_or(Ok((result, account.lease)), Err)
}

/// Whether this thread's attempt has run short.
pub fn is_short() -> bool {
    ACCOUNT.with_borrow(|account| account.as_ref().is_some_and(|account| account.shortage.is_some()))
}

/// The memory that some work starts with, and may grow to.
#[derive(Clone, Copy)]
pub struct Need {
    /// Unless given, that for work of its size.
    pub share: Option<&'static Share>,
    pub bytes: usize,
    pub limit: usize,
}

impl Need {
    pub fn of(bytes: usize) -> Self {
        Self { share: None, bytes, limit: usize::MAX }
    }

    /// Makes attempts at `work` on a blocking thread until one has its memory. `None` if `give_up` comes first, which
    /// never interrupts an attempt.
    pub async fn run<T: Send + 'static>(
        mut self,
        give_up: impl Future,
        mut work: impl FnMut() -> T + Send + 'static,
    ) -> Option<(T, Lease)> {
        let mut give_up = std::pin::pin!(give_up);
        loop {
            let lease = tokio::select! {
                biased;
                lease = self.share.unwrap_or_else(|| super::work(self.bytes)).lease(self.bytes) => lease,
                _ = &mut give_up => return None,
            };
            let thread = tokio::task::spawn_blocking(move || (attempt(lease, self.limit, &mut work), work));
            // It fails only if the runtime is shutting down.
            match thread.await.ok()? {
                (Ok(finished), _) => return Some(finished),
                (Err(shortage), again) => (self.bytes, work) = (shortage.bytes, again),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_past_its_limit_fails_and_work_that_only_lacks_room_is_void() {
        static SHARE: Share = Share::new("test", 100 * STEP, None);
        let charge = |steps: usize| move || Charge::of(steps * STEP).is_ok();
        let outcome = |limit: usize, steps| attempt(SHARE.empty_lease(), limit * STEP, charge(steps)).map(|it| it.0);
        assert!(matches!((outcome(60, 60), outcome(60, 61)), (Ok(true), Ok(false))));

        let other = SHARE.try_lease(50 * STEP);
        assert!(outcome(60, 60).is_err_and(|shortage| shortage.bytes >= 60 * STEP));
        drop(other);
        assert_eq!(SHARE.used(), 0);
    }
}
