//! A table that millrace keeps for itself, on a sink's cluster. It has one family.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::FutureExt;

use super::diagnose::to_mend;
use super::exception::DENIED;
use super::settings::Route;
use super::sink::HBaseSink;
use super::{Client, Connector, Error, FailedRows, Page, Rows, Settings};
use crate::process::backoff::Backoff;
use crate::sinks::Sink;

/// Most faults, such as a region on the move, are over by then.
const RETRY_FOR: Duration = Duration::from_secs(2);
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(1) };

pub struct OwnTable {
    pub name: String,
    settings: Settings,
    /// Not the sink's, which may do without the write-ahead log.
    client: OnceLock<Arc<dyn Client>>,
}

impl PartialEq for OwnTable {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.settings) == (&other.name, &other.settings)
    }
}

impl OwnTable {
    pub const FAMILY: &str = "d";

    /// `None` unless the sink writes to a real HBase. It opens no connection.
    pub fn beside(sink: Arc<dyn Sink>, name: &str) -> Option<Self> {
        let settings = HBaseSink::on_cluster(sink)?.settings.clone();
        Some(Self { name: name.into(), settings, client: OnceLock::new() })
    }

    pub fn cluster(&self) -> String {
        self.settings.to_string()
    }

    /// The largest cell or request that is sure to be taken.
    pub fn max_bytes(&self) -> usize {
        let max_frame = if let Route::Thrift(gateways) = &self.settings.route { gateways.max_frame } else { None };
        self.settings.limits().max_cell_bytes.min(max_frame.unwrap_or(usize::MAX))
    }

    /// Creates the table if it is missing. Where that is refused, the error has the statements for HBase's shell.
    pub async fn prepare(&self) -> io::Result<()> {
        let families = [Self::FAMILY.to_owned()];
        let check = || self.client().check(&self.name, &families);
        let checked = check().await;
        if checked != Err(Error::MissingTable) {
            return self.explain(checked).await;
        }
        match self.client().create_table(&self.name, Self::FAMILY).await {
            Ok(()) => tracing::info!(table = self.name, "created the table"),
            Err(refusal) if check().await == checked => return Err(self.not_created(&refusal).await),
            // Another instance has come first.
            Err(_) => {}
        }
        // It is missing or disabled until its region is open.
        self.explain(persist(self.settings.timeout, |_| true, |_| check()).await).await
    }

    /// The rows have their own times.
    pub async fn put(&self, rows: Rows) -> io::Result<()> {
        let rows = Arc::new(rows);
        let put = |_| self.client().put(&self.name, rows.clone(), 0).map(first_error);
        self.explain(persist(RETRY_FOR, Error::is_transient, put).await).await
    }

    /// See [`Client::delete`].
    pub async fn delete(&self, rows: Rows) -> io::Result<()> {
        let rows = Arc::new(rows);
        let delete = |_| self.client().delete(&self.name, rows.clone()).map(first_error);
        self.explain(persist(RETRY_FOR, Error::is_transient, delete).await).await
    }

    /// Some of the rows from `start` on and before `stop`.
    pub async fn scan(&self, start: &[u8], stop: &[u8], max_rows: usize) -> io::Result<Page> {
        // The Thrift gateway's reply has no limit in bytes, and may be too large to read.
        let rows = |failures| if failures == 0 { max_rows } else { max_rows.div_ceil(8) };
        let scan = |failures| self.client().scan(&self.name, start, stop, rows(failures));
        self.explain(persist(RETRY_FOR, Error::is_transient, scan).await).await
    }

    fn client(&self) -> &dyn Client {
        &**self.client.get_or_init(|| Connector::new("").client(&self.settings, true))
    }

    async fn explain<T>(&self, result: Result<T, Error>) -> io::Result<T> {
        let error = match result {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let cause = match error {
            DENIED => "HBase denies access".into(),
            Error::MissingTable => "it does not exist".into(),
            _ => error.to_string(),
        };
        Err(self.failure(&cause, &[error]).await)
    }

    async fn not_created(&self, refusal: &Error) -> io::Error {
        if *refusal == DENIED {
            self.failure("it does not exist, and this user may not create it", &[Error::MissingTable, DENIED]).await
        } else {
            self.failure(&format!("it does not exist, and cannot be created ({refusal})"), &[Error::MissingTable]).await
        }
    }

    /// Adds the statements that mend `errors`.
    async fn failure(&self, cause: &str, errors: &[Error]) -> io::Error {
        let user = if errors.contains(&DENIED) { self.client().describe().await.user } else { None };
        let (families, user) = ([Self::FAMILY.to_owned()], user.as_deref().unwrap_or("USER"));
        let statements = errors.iter().flat_map(|error| to_mend(error, &self.name, &families, Some(user), "RW"));
        // A remark would hide the rest of the line from the shell.
        let statements: Vec<_> = statements.map(|it| it.split("  #").next().unwrap_or_default().to_owned()).collect();
        let advice = if statements.is_empty() { "" } else { "; in HBase's shell: " };
        io::Error::other(format!("the table {}: {cause}{advice}{}", self.name, statements.join("; ")))
    }
}

/// `call` is told how often it has failed.
async fn persist<T, Call: Future<Output = Result<T, Error>>>(
    time: Duration,
    may_pass: fn(&Error) -> bool,
    call: impl Fn(u32) -> Call,
) -> Result<T, Error> {
    let (started, mut failures) = (Instant::now(), 0);
    loop {
        match call(failures).await {
            Err(error) if may_pass(&error) && started.elapsed() < time => failures += 1,
            result => return result,
        }
        tokio::time::sleep(BACKOFF.pause_after(failures)).await;
    }
}

fn first_error(failures: Vec<FailedRows>) -> Result<(), Error> {
    failures.into_iter().next().map_or(Ok(()), |failure| Err(failure.error))
}
