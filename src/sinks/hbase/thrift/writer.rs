use std::collections::HashSet;
use std::io::ErrorKind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use hbase_thrift::hbase::ColumnDescriptor;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::codec::{self, Call, Refusal, Reply};
use super::connection::lost;
use super::dial::{Dialect, Dialer, thrift2};
use super::mutations::{Mutations, Part, REPLY};
use super::pool::{Gateway, Pool};
use super::scan;
use crate::options::Size;
use crate::process::tls;
use crate::remote::kerberos::Login;
use crate::sinks::hbase::attempt::{Failures, Timeouts, no_answer, reply_too_large};
use crate::sinks::hbase::exception::{self, is_about_the_table};
use crate::sinks::hbase::settings::{Gateways, Protocol};
use crate::sinks::hbase::wire::WireError;
use crate::sinks::hbase::{Client, Description, Error, FailedRows, Page, Rows, Settings, stack_trace};

/// Bisecting a request meets fewer internal errors than this before some rows are stored. More are the gateway's fault.
const MAX_INTERNAL_ERRORS: usize = 16;

pub struct Writer {
    pool: Pool,
    protocol: Protocol,
    max_frame: Option<usize>,
    timeouts: Timeouts,
    write_to_wal: bool,
    /// A write to one of these would hold a thread of the gateway for minutes, so the next one asks first.
    disabled_tables: Mutex<HashSet<String>>,
    /// Requests that failed with an internal error since the last one that was stored.
    internal_errors: AtomicUsize,
}

/// Why a call got no reply.
enum Unanswered {
    /// Another connection may do better.
    Connection(Error),
    Final(Error),
}

impl Writer {
    pub fn new(gateways: &Gateways, settings: &Settings, write_to_wal: bool) -> Self {
        let Gateways { protocol, max_frame, .. } = *gateways;
        let timeouts = Timeouts::new(settings.timeout);
        let dialect = Dialect { framed: max_frame.is_some(), protocol };
        let (login, tls) =
            (settings.kerberos.as_ref().map(Login::new).map(Arc::new), settings.tls.as_ref().map(tls::Client::new));
        let dialer = Dialer { dialect, http: gateways.http.clone(), tls, login, timeouts };
        let pool = Pool::new(&gateways.addresses, dialer);
        Self {
            pool,
            protocol,
            max_frame,
            timeouts,
            write_to_wal,
            disabled_tables: Mutex::default(),
            internal_errors: 0.into(),
        }
    }

    async fn mutate(&self, mutations: Mutations<'_>) -> Vec<FailedRows> {
        let (table, deadline) = (mutations.table, Instant::now() + self.timeouts.call);
        let mut failures = Failures::default();
        let mut parts = mutations.split(self.max_frame.unwrap_or(usize::MAX)).into_iter();
        while let Some(mut part) = parts.next() {
            let attempt = async {
                self.check_before_writing(table).await?;
                self.put_part(&mutations, &mut part, &mut failures).await
            };
            let result = timeout_at(deadline, attempt).await.unwrap_or_else(|_| {
                // If a firewall has forgotten this connection, it has forgotten the idle ones too.
                self.pool.close_idle();
                // It also says nothing while it retries a request that is too large for a quota.
                Err(Error::Overloaded(no_answer("the Thrift gateway", self.timeouts.call).to_string()))
            });
            match result {
                Ok(()) => {}
                Err(error @ Error::Rejected(_)) => failures.add(part.rows, error),
                Err(error) => failures.add(part.rows.into_iter().chain(parts.by_ref().flat_map(|it| it.rows)), error),
            }
        }
        failures.finish()
    }

    /// Sends one request. Rows that lack a family go to `failures`; an error concerns the rows left in `part`.
    async fn put_part(&self, mutations: &Mutations<'_>, part: &mut Part, failures: &mut Failures) -> Result<(), Error> {
        let mut has_failed_internally = false;
        while !part.rows.is_empty() {
            let request = mutations.encode(self.protocol, part).into();
            let refusal = match self.send(mutations.table, &request, REPLY, part.rows.len()).await? {
                Ok(()) => {
                    self.internal_errors.store(0, Ordering::Relaxed);
                    break;
                }
                Err(refusal) => refusal,
            };
            let failed_rows = refusal.failed_rows();
            let is_internal = refusal.may_be_a_rows_fault();
            match self.explain(mutations.table, refusal).await {
                Error::MissingFamilies(families) => {
                    let (missing, sent) = (families.into_iter().collect(), part.rows.len());
                    part.rows.retain(|&index| {
                        let lacked = exception::families_lacked_by(mutations.rows.get(index), &missing);
                        lacked.is_empty() || {
                            failures.add([index], Error::MissingFamilies(lacked));
                            false
                        }
                    });
                    match sent - part.rows.len() {
                        0 => return Err(Error::Transient("HBase misses a column family that was not sent".into())),
                        // These rows account for every failure, so the others are stored.
                        found if Some(found) == failed_rows => break,
                        _ => {}
                    }
                }
                // A gateway that serves other calls and twice cannot handle this one has trouble with a row.
                Error::Transient(message) if is_internal => {
                    self.check_table(mutations.table).await?;
                    if std::mem::replace(&mut has_failed_internally, true) {
                        let is_rare = self.internal_errors.fetch_add(1, Ordering::Relaxed) < MAX_INTERNAL_ERRORS;
                        return Err(if is_rare { Error::Rejected(message) } else { Error::Transient(message) });
                    }
                }
                error => return Err(error),
            }
        }
        Ok(())
    }

    /// Sends a request about `table`, and sends it again elsewhere if its connection or gateway fails.
    async fn send<T>(&self, table: &str, request: &Bytes, call: &Call<'_, T>, rows: usize) -> Result<Reply<T>, Error> {
        if let Some(max_frame) = self.max_frame.filter(|max_frame| request.len() > *max_frame) {
            let max_frame = Size(max_frame as u64);
            return Err(Error::Rejected(format!("the row does not fit in a frame of {max_frame} (maxFrameBytes)")));
        }
        let mut attempts_left = self.pool.gateway_count();
        loop {
            let mut lease = self.pool.lease().await?;
            let (gateway, was_idle) = (lease.gateway(), lease.was_idle);
            let unanswered = tokio::select! {
                result = lease.connection.exchange(request, call) => match result {
                    Ok(reply) => {
                        lease.release();
                        return Ok(reply);
                    }
                    Err(WireError::Refused(error)) => Unanswered::Final(error),
                    Err(WireError::Io(error)) if error.kind() == ErrorKind::FileTooLarge => Unanswered::Final(reply_too_large(rows)),
                    Err(WireError::Io(error)) => {
                        if was_idle { gateway.close_idle() } else { gateway.fail() }
                        Unanswered::Connection(self.lost(gateway, &error, request.len()))
                    }
                },
                unanswered = self.watch(gateway, table) => unanswered,
            };
            match unanswered {
                Unanswered::Connection(_) if attempts_left > 0 => attempts_left -= 1,
                Unanswered::Connection(error) | Unanswered::Final(error) => return Err(error),
            }
        }
    }

    fn lost(&self, gateway: &Gateway, error: &std::io::Error, bytes: usize) -> Error {
        let mut message = format!("lost the connection to the Thrift gateway {}: {error}", gateway.address);
        if self.max_frame.is_some() {
            let size = Size(bytes as u64);
            message += &format!("; if it does not take frames of {size}, set maxFrameBytes to its limit");
        }
        Error::Transient(message)
    }

    /// The gateway retries for minutes without a word. This ends when there is no point in waiting for it.
    async fn watch(&self, gateway: &Gateway, table: &str) -> Unanswered {
        loop {
            sleep(self.timeouts.stall).await;
            let probe = async {
                let mut lease = self.pool.lease_from(gateway).await.ok()?;
                let reply = lease.connection.call(&|client| client.is_table_enabled(table.into())).await.ok()?;
                lease.release();
                Some(self.table_result(table, reply))
            };
            match timeout(self.timeouts.step, probe).await {
                Ok(Some(Err(error))) if is_about_the_table(&error) => return Unanswered::Final(error),
                Ok(Some(_)) => {}
                Ok(None) | Err(_) => {
                    gateway.fail();
                    if self.pool.has_recovered_gateway() {
                        let who = format!("the Thrift gateway {}", gateway.address);
                        return Unanswered::Connection(no_answer(who, self.timeouts.step));
                    }
                }
            }
        }
    }

    async fn call<T>(&self, table: &str, call: &Call<'_, T>) -> Result<Reply<T>, Error> {
        self.send(table, &codec::encode(self.protocol, call).into(), call, 1).await
    }

    /// A write to a missing table fails without saying so.
    async fn explain(&self, table: &str, refusal: Refusal) -> Error {
        match refusal.classify() {
            error if error.is_transient() => {
                self.check_table(table).await.err().filter(is_about_the_table).unwrap_or(error)
            }
            error => error,
        }
    }

    /// Unlike the table's descriptor, this needs no rights.
    async fn check_table(&self, table: &str) -> Result<(), Error> {
        self.table_result(table, self.call(table, &|client| client.is_table_enabled(table.into())).await?)
    }

    fn table_result(&self, table: &str, is_enabled: Reply<bool>) -> Result<(), Error> {
        self.disabled_tables().remove(table);
        match is_enabled {
            Ok(true) => Ok(()),
            Ok(false) => {
                self.disabled_tables().insert(table.into());
                Err(exception::DISABLED)
            }
            Err(refusal) => Err(refusal.classify()),
        }
    }

    async fn check_if_disabled(&self, table: &str) -> Result<(), Error> {
        let was_disabled = self.disabled_tables().contains(table);
        if was_disabled { self.check_table(table).await } else { Ok(()) }
    }

    /// A few writes to a table that is being disabled would hold all the threads of an old gateway.
    async fn check_before_writing(&self, table: &str) -> Result<(), Error> {
        // Asked about a name that is not ASCII, HBase 1 hangs up. To a write it answers that the name is illegal.
        if self.pool.has_scarce_threads() && table.is_ascii() {
            self.check_table(table).await
        } else {
            self.check_if_disabled(table).await
        }
    }

    fn disabled_tables(&self) -> MutexGuard<'_, HashSet<String>> {
        self.disabled_tables.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Refusal {
    fn classify(&self) -> Error {
        match self {
            Self::Exception(text) => exception::classify(&stack_trace::exceptions(text)),
            Self::UnknownMethod => thrift2(),
            Self::Internal => Error::Transient("the Thrift gateway had an internal error; see its log".into()),
        }
    }

    /// Whatever the gateway cannot handle, it calls an internal error or an illegal argument.
    fn may_be_a_rows_fault(&self) -> bool {
        match self {
            Self::Exception(text) => text.starts_with("java.lang.IllegalArgumentException"),
            other => *other == Self::Internal,
        }
    }

    /// The N of "Failed N actions".
    fn failed_rows(&self) -> Option<usize> {
        let Self::Exception(text) = self else { return None };
        text.split_once(": Failed ")?.1.split_once(" action")?.0.parse().ok()
    }
}

#[async_trait::async_trait]
impl Client for Writer {
    async fn put(&self, table: &str, rows: Arc<Rows>, timestamp: i64) -> Vec<FailedRows> {
        self.mutate(Mutations { table, rows: &rows, timestamp, write_to_wal: self.write_to_wal, is_delete: false })
            .await
    }

    async fn delete(&self, table: &str, rows: Arc<Rows>) -> Vec<FailedRows> {
        self.mutate(Mutations { table, rows: &rows, timestamp: i64::MAX, write_to_wal: true, is_delete: true }).await
    }

    async fn create_table(&self, table: &str, family: &str) -> Result<(), Error> {
        // The gateway's defaults are not HBase's.
        let family = ColumnDescriptor {
            name: Some(format!("{family}:").into()),
            max_versions: Some(1),
            block_cache_enabled: Some(true),
            time_to_live: Some(i32::MAX),
            ..ColumnDescriptor::new(None, None, "NONE".to_owned(), None, "ROW".to_owned(), None, None, None, None)
        };
        let call: &Call<_> = &|client| client.create_table(table.into(), vec![family.clone()]);
        // Not through `send`, which gives up on a slow call while its table is missing.
        let attempt = async {
            let mut lease = self.pool.lease().await?;
            let reply = lease.connection.call(call).await.map_err(lost)?;
            lease.release();
            reply.map_err(|refusal| refusal.classify())
        };
        self.timeouts.bound(attempt).await
    }

    async fn increment(&self, table: &str, rows: Arc<Rows>, _: u128) -> Vec<FailedRows> {
        let (deadline, mut failures) = (Instant::now() + self.timeouts.call, Failures::default());
        let mut table_result = self.timeouts.bound(self.check_before_writing(table)).await;
        // The gateway's call for many does not say how far it came, and a repeat would count twice.
        for (index, row, cell) in
            rows.iter().enumerate().filter_map(|(index, row)| Some((index, row, row.cells().next()?)))
        {
            let call: &Call<i64> =
                &|client| client.atomic_increment(table.into(), row.key.into(), cell.column.into(), cell.amount());
            let attempt = async {
                table_result.clone()?;
                match self.timeouts.bound(self.call(table, call)).await? {
                    Ok(_) => Ok(()),
                    Err(refusal) => self.timeouts.bound(async { Err(self.explain(table, refusal).await) }).await,
                }
            };
            match attempt.await {
                // It ends between calls, as one that is given up may still count.
                Ok(()) if Instant::now() > deadline => {
                    table_result = Err(no_answer("the Thrift gateway", self.timeouts.call))
                }
                Ok(()) => {}
                Err(error @ (Error::Rejected(_) | Error::MissingFamilies(_))) => failures.add([index], error),
                Err(error) => {
                    table_result = Err(error.clone());
                    failures.add([index], error);
                }
            }
        }
        failures.finish()
    }

    async fn reach(&self, table: &str) -> Result<(), Error> {
        let attempt = async {
            self.check_if_disabled(table).await?;
            self.pool.reach().await
        };
        self.timeouts.bound(attempt).await
    }

    async fn check(&self, table: &str, families: &[String]) -> Result<(), Error> {
        let read = async |family: &str| {
            let column = format!("{family}:{}", exception::PROBE).into_bytes();
            let call: &Call<_> =
                &|client| client.get(table.into(), exception::PROBE.into(), column.clone(), Default::default());
            self.call(table, call).await?.map(drop).map_err(|refusal| refusal.classify())
        };
        let attempt = async {
            self.check_table(table).await?;
            let mut reads = Vec::new();
            for family in families {
                reads.push(read(family).await);
            }
            exception::combine_probes(reads)
        };
        self.timeouts.bound(attempt).await
    }

    async fn describe(&self) -> Description {
        let (lease, dialer) = (self.pool.lease().await.ok(), &self.pool.dialer);
        let basic = dialer.http.as_ref().and_then(|http| Some(http.basic.clone()?.0));
        Description {
            reached: lease.map(|lease| format!("the Thrift gateway {}", lease.gateway().address)),
            version: None,
            user: basic.or_else(|| dialer.login.as_ref()?.client()),
        }
    }

    async fn scan(&self, table: &str, start: &[u8], stop: &[u8], max_rows: usize) -> Result<Page, Error> {
        let attempt = async {
            self.check_table(table).await?;
            let mut lease = self.pool.lease().await?;
            let reply = scan::page(&mut lease.connection, table, start, stop, max_rows).await?;
            lease.release();
            reply.map_err(|refusal| refusal.classify())
        };
        self.timeouts.bound(attempt).await
    }
}
