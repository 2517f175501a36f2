//! Group commit: a thread appends whatever has queued up during its last fsync.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::{Entry, Receipt, Refusal, Spool};

type Answer = (Entry, Result<Receipt, Refusal>);

/// The thread ends when this is dropped.
pub struct Committer {
    queue: mpsc::Sender<(Entry, oneshot::Sender<Answer>)>,
}

impl Committer {
    /// `on_sync` is told how long each group took.
    pub fn start(spool: Arc<Spool>, on_sync: impl Fn(Duration) + Send + 'static) -> std::io::Result<Self> {
        let (queue, jobs) = mpsc::channel::<(Entry, oneshot::Sender<Answer>)>();
        std::thread::Builder::new().name("spool".into()).spawn(move || {
            let mut group = Vec::new();
            while let Ok(first) = jobs.recv() {
                group.extend([first].into_iter().chain(jobs.try_iter()));
                let started = Instant::now();
                let answers = spool.append(&group.iter().map(|(entry, _)| entry).collect::<Vec<_>>());
                if answers.iter().any(Result::is_ok) {
                    on_sync(started.elapsed());
                }
                for ((entry, reply), answer) in group.drain(..).zip(answers) {
                    _ = reply.send((entry, answer));
                }
            }
        })?;
        Ok(Self { queue })
    }

    /// Gives the entry back with the answer, for another try. Dropping the future does not withdraw the entry.
    pub async fn append(&self, entry: Entry) -> Answer {
        let (reply, answer) = oneshot::channel();
        self.queue.send((entry, reply)).expect("the spool's thread runs");
        answer.await.expect("the spool's thread answers")
    }
}
