//! Group commit: a thread appends all waiting requests with one fsync.
//!
//! An fsync costs as much processor time as several small requests, so when several clients are sending, the thread
//! waits a moment for as many as came last time. A lone client never waits.

use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use prometheus::Histogram;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::spool::{Entry, Receipt, Refusal, Spool};

const LONGEST_GATHERING: Duration = Duration::from_micros(500);

type Answer = (Entry, Result<Receipt, Refusal>);
type Job = (Entry, oneshot::Sender<Answer>);

/// The thread ends when this is dropped.
pub struct Committer(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    is_due: Condvar,
}

#[derive(Default)]
struct Queue {
    jobs: Vec<Job>,
    /// The thread is woken when there are this many jobs. 0 while it is at work.
    awaited: usize,
    is_closed: bool,
}

impl Committer {
    pub fn start(spool: Arc<Spool>, sync_duration: Histogram) -> std::io::Result<Self> {
        let (shared, runtime) = (Arc::<Shared>::default(), Handle::current());
        let committer = Self(shared.clone());
        std::thread::Builder::new().name("spool".into()).spawn(move || {
            let mut clients = 1;
            while let Some(group) = shared.gather(clients) {
                let started = Instant::now();
                let answers = spool.append(&group.iter().map(|(entry, _)| entry).collect::<Vec<_>>());
                if answers.iter().any(Result::is_ok) {
                    sync_duration.observe(started.elapsed().as_secs_f64());
                }
                clients = group.len() + shared.queue.lock().unwrap().jobs.len();
                // Waking the requests from inside the runtime crosses threads once, and not once for each.
                runtime.spawn(async move {
                    for ((entry, reply), answer) in group.into_iter().zip(answers) {
                        _ = reply.send((entry, answer));
                    }
                });
            }
        })?;
        Ok(committer)
    }

    /// Gives the entry back with the answer, for another try. Dropping the future does not withdraw the entry.
    pub async fn append(&self, entry: Entry) -> Answer {
        let (reply, answer) = oneshot::channel();
        let is_due = {
            let mut queue = self.0.queue.lock().unwrap();
            queue.jobs.push((entry, reply));
            queue.jobs.len() == queue.awaited
        };
        if is_due {
            self.0.is_due.notify_one();
        }
        answer.await.expect("the spool's thread answers")
    }
}

impl Drop for Committer {
    fn drop(&mut self) {
        self.0.queue.lock().unwrap().is_closed = true;
        self.0.is_due.notify_one();
    }
}

impl Shared {
    fn gather(&self, expected: usize) -> Option<Vec<Job>> {
        let is_short = |queue: &mut Queue| queue.jobs.len() < queue.awaited && !queue.is_closed;
        let mut queue = self.queue.lock().unwrap();
        if expected > 1 {
            queue.awaited = expected;
            queue = self.is_due.wait_timeout_while(queue, LONGEST_GATHERING, is_short).unwrap().0;
        }
        queue.awaited = 1;
        queue = self.is_due.wait_while(queue, is_short).unwrap();
        queue.awaited = 0;
        (!queue.is_closed).then(|| std::mem::replace(&mut queue.jobs, Vec::with_capacity(expected)))
    }
}
