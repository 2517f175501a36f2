//! Bounds the bytes of requests under way. Small and large ones draw on separate pools, so that a few slow uploads
//! cannot hold up everybody.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::answer::Refused;

const SMALL_REQUEST: usize = 256 << 10;
const SMALL_POOL_BYTES: usize = 16 << 20;
const LARGE_POOL_BYTES: usize = 32 << 20;
const WAIT: Duration = Duration::from_secs(3);

static SMALL_POOL: Semaphore = Semaphore::const_new(SMALL_POOL_BYTES);
static LARGE_POOL: Semaphore = Semaphore::const_new(LARGE_POOL_BYTES);

#[derive(Default)]
pub(super) struct Reservation {
    permit: Option<SemaphorePermit<'static>>,
    bytes: usize,
    is_large: bool,
}

impl Reservation {
    /// Makes room for `bytes`, of a request that may come to `at_most`.
    pub async fn cover(&mut self, bytes: usize, at_most: usize) -> Result<(), Refused> {
        if bytes <= self.bytes {
            return Ok(());
        }
        let is_large = bytes > SMALL_REQUEST;
        let (pool, bytes, pool_bytes) = match is_large {
            true => (&LARGE_POOL, at_most, LARGE_POOL_BYTES),
            false => (&SMALL_POOL, at_most.min(SMALL_REQUEST), SMALL_POOL_BYTES),
        };
        let count = bytes.min(pool_bytes) as u32;
        // Requests that each held part of a pool and waited for more of it would wait for each other.
        self.permit.take_if(|_| self.is_large == is_large);
        let permit = match pool.try_acquire_many(count) {
            Ok(permit) => Some(permit),
            Err(_) => tokio::time::timeout(WAIT, pool.acquire_many(count)).await.ok().and_then(Result::ok),
        };
        *self = Self {
            permit: Some(permit.ok_or_else(|| Refused::for_now("too many bytes of requests are under way"))?),
            bytes,
            is_large,
        };
        Ok(())
    }

    /// Gives back what the request turned out not to need.
    pub fn shrink_to(&mut self, bytes: usize) {
        self.bytes = self.bytes.min(bytes);
        if let Some(permit) = &mut self.permit {
            permit.split(permit.num_permits().saturating_sub(bytes));
        }
    }
}
