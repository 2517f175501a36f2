//! Fits requests to what HBase takes of a table. It refuses a request that is larger than a quota allows in a second, or
//! than `hbase.ipc.max.request.size`, however often that is sent.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::{Instant, sleep, timeout};

use super::attempt::Failures;
use super::{Client, Error, FailedRows, Row, Rows};

/// A quota by the second has room for any request that fits it after this long.
const REFILL: Duration = Duration::from_millis(1100);
const PAUSE: Duration = Duration::from_millis(200);
/// How long a call goes on before it leaves the rest to the next attempt.
const PATIENCE: Duration = Duration::from_millis(2500);
/// What was learnt is then tried anew.
const FORGET_AFTER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct RequestSizes(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Limit>>>>);

/// Calls take turns with it, or they would use up a quota's refill before any one had enough.
struct Limit {
    bytes: usize,
    /// Half of the smallest request that was too large.
    ceiling: usize,
    refused_at: Instant,
    /// Since when HBase has taken how many bytes without a refusal.
    taken: (Instant, usize),
}

impl RequestSizes {
    /// [`Client::put`], in as many requests as it takes.
    pub async fn put(&self, client: &dyn Client, table: &str, rows: &Arc<Rows>, timestamp: i64) -> Vec<FailedRows> {
        let (known, started) = (self.0.lock().unwrap().get(table).cloned(), Instant::now());
        let is_refusal = |failure: &FailedRows| matches!(failure.error, Error::Overloaded(_) | Error::RequestTooLarge);
        let Some(limit) = known else {
            let mut failures = client.put(table, rows.clone(), timestamp).await;
            for refused in failures.iter_mut().filter(|failure| is_refusal(failure)) {
                let bytes = refused.rows.iter().map(|index| rows.get(*index).stored_bytes()).sum();
                let mut limit = Limit { bytes, ceiling: usize::MAX, refused_at: started, taken: (started, 0) };
                if let Some(error) = limit.refuse(&refused.error, refused.rows.len(), bytes, started) {
                    refused.error = error;
                    continue;
                }
                if refused.error == Error::RequestTooLarge {
                    refused.error = Error::Overloaded("HBase takes fewer rows at a time than it was sent".into());
                }
                self.0.lock().unwrap().entry(table.into()).or_insert_with(|| Arc::new(limit.into()));
            }
            return failures;
        };
        let Ok(mut limit) = timeout(PATIENCE, limit.lock()).await else {
            return slowed((0..rows.len()).collect()).finish();
        };

        let (mut left, mut failures) = (Vec::from_iter(0..rows.len()), Failures::default());
        let (started, mut tried_since) = (Instant::now(), Instant::now());
        while !left.is_empty() && started.elapsed() < PATIENCE {
            let (piece, bytes) = limit.cut(rows, &mut left);
            let failed = client.put(table, Arc::new(rows.select(piece.iter().copied())), timestamp).await;
            if failed.is_empty() {
                limit.take(bytes);
            }
            let mut again = Vec::new();
            for failure in failed {
                let indices = failure.rows.iter().map(|index| piece[*index]);
                if !is_refusal(&failure) {
                    failures.add(indices, failure.error);
                } else if let Some(error) = limit.refuse(&failure.error, piece.len(), bytes, tried_since) {
                    failures.add(indices, error);
                } else {
                    again.extend(indices);
                }
            }
            if again.len() < piece.len() || limit.bytes < bytes {
                tried_since = Instant::now();
            } else {
                sleep(PAUSE).await;
            }
            left.splice(..0, again);
        }
        let fits_whole =
            limit.ceiling == usize::MAX && rows.iter().map(Row::stored_bytes).sum::<usize>() <= limit.bytes;
        if limit.refused_at.elapsed() > if fits_whole { PATIENCE } else { FORGET_AFTER } {
            self.0.lock().unwrap().remove(table);
        }
        [failures.finish(), slowed(left).finish()].concat()
    }
}

fn slowed(rows: Vec<usize>) -> Failures {
    let mut failures = Failures::default();
    failures.add(
        rows,
        Error::Overloaded("HBase takes the table's writes slowly or not at all; it may have a quota".into()),
    );
    failures
}

impl Limit {
    /// Takes the next request's rows from the start of `left`, and also returns their size.
    fn cut(&self, rows: &Rows, left: &mut Vec<usize>) -> (Vec<usize>, usize) {
        let mut bytes = 0;
        let fits = |(position, index): &(usize, &usize)| {
            let more = bytes + rows.get(**index).stored_bytes();
            (*position == 0 || more <= self.bytes).then(|| bytes = more).is_some()
        };
        let count = left.iter().enumerate().take_while(fits).count();
        (left.drain(..count).collect(), bytes)
    }

    /// Returns the error to report if the rows should not be sent again.
    fn refuse(&mut self, error: &Error, rows: usize, bytes: usize, tried_since: Instant) -> Option<Error> {
        match error {
            Error::RequestTooLarge if rows == 1 => return Some(Error::Rejected(error.to_string())),
            Error::RequestTooLarge => self.ceiling = self.ceiling.min(bytes / 2),
            _ if rows > 1 && tried_since.elapsed() > REFILL => self.bytes = bytes / 4,
            _ => {}
        }
        self.bytes = self.bytes.min(self.ceiling);
        (self.refused_at, self.taken) = (Instant::now(), (Instant::now(), 0));
        None
    }

    /// A full quota and a second's refill have room for four requests only if the quota is twice their size.
    fn take(&mut self, bytes: usize) {
        if self.taken.0.elapsed() > Duration::from_secs(1) {
            self.taken = (Instant::now(), 0);
        }
        self.taken.1 += bytes;
        if self.taken.1 / 4 >= self.bytes {
            self.bytes = (2 * self.bytes.max(bytes)).min(self.ceiling);
        }
    }
}
