//! Clients that retry as the docs say, so that every event they make must be stored exactly once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::Value;

use super::{agent, eventually, try_post};

const EVENTS_PER_REQUEST: u64 = 10;
const PAUSE: Duration = Duration::from_millis(20);

pub struct Load {
    shared: Arc<Shared>,
    clients: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    next: AtomicU64,
    acknowledged: AtomicU64,
    is_finishing: AtomicBool,
    is_abandoned: AtomicBool,
}

impl Load {
    /// `event` makes the event with a given number.
    pub fn start(url: &str, clients: usize, event: fn(u64) -> Value) -> Self {
        let shared = Arc::<Shared>::default();
        let client = |_| {
            let (shared, url) = (shared.clone(), url.to_owned());
            thread::spawn(move || shared.send_until_finished(&url, event))
        };
        Self { clients: (0..clients).map(client).collect(), shared }
    }

    pub fn acknowledged(&self) -> u64 {
        self.shared.acknowledged.load(Ordering::Relaxed)
    }

    pub fn wait_for(&self, events: u64) {
        eventually("more events to be acknowledged", || (self.acknowledged() >= events).then_some(()));
    }

    /// Lets each client see its last request through, and returns the numbers of all events.
    pub fn finish(mut self) -> Vec<u64> {
        self.shared.is_finishing.store(true, Ordering::Relaxed);
        eventually("the last requests", || self.clients.iter().all(JoinHandle::is_finished).then_some(()));
        self.clients.drain(..).for_each(|client| client.join().unwrap());
        (0..self.acknowledged()).collect()
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.shared.is_finishing.store(true, Ordering::Relaxed);
        self.shared.is_abandoned.store(true, Ordering::Relaxed);
    }
}

impl Shared {
    fn send_until_finished(&self, url: &str, event: fn(u64) -> Value) {
        let agent = agent();
        while !self.is_finishing.load(Ordering::Relaxed) {
            let first = self.next.fetch_add(EVENTS_PER_REQUEST, Ordering::Relaxed);
            let body = (first..first + EVENTS_PER_REQUEST).map(event).collect::<Value>().to_string();
            while !self.is_abandoned.load(Ordering::Relaxed) {
                thread::sleep(PAUSE);
                match try_post(&agent, url, &[("idempotency-key", &first.to_string())], body.as_bytes()) {
                    Ok(answer) if answer.status == 200 => break,
                    Ok(answer) => assert!(matches!(answer.status, 503 | 504), "{answer:?}"),
                    Err(_) => {}
                }
            }
            self.acknowledged.fetch_add(EVENTS_PER_REQUEST, Ordering::Relaxed);
        }
    }
}
