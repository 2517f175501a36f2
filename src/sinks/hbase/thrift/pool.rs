//! The gateways of a sink, and their connections. Calls take turns among the gateways that work.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::time::Instant;

use super::connection::Connection;
use super::dial::{Diagnosis, DialError, Dialer};
use crate::sinks::hbase::Error;
use crate::sinks::hbase::attempt::SingleFlight;
use crate::sinks::hbase::settings::Address;

/// The gateway closes a connection after a silent minute.
const MAX_IDLE_TIME: Duration = Duration::from_secs(45);
/// Where threads are scarce, other clients wait for one of ours to close. They get their turn within their time-outs.
const SCARCE_IDLE_TIME: Duration = Duration::from_millis(250);
const SCARCE_LIFETIME: Duration = Duration::from_secs(1);
/// Each connection holds one of the gateway's threads.
const MAX_IDLE_CONNECTIONS: usize = 8;
/// How long a gateway that failed is tried last.
const REST: Duration = Duration::from_secs(30);

pub struct Pool {
    gateways: Vec<Gateway>,
    pub dialer: Dialer,
    turn: AtomicUsize,
    reaching: SingleFlight,
    /// True too until a gateway has answered.
    has_scarce_threads: AtomicBool,
}

pub struct Gateway {
    pub address: Address,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The last one is the most recently used.
    idle: Vec<Idle>,
    /// A task closes them in time.
    is_watched: bool,
    in_use: usize,
    failed_at: Option<Instant>,
    /// Kerberos is configured, and this gateway is used without.
    falls_back: bool,
}

struct Idle {
    connection: Connection,
    opened_at: Instant,
    until: Instant,
}

/// A connection in use. Dropping it closes the connection.
pub struct Lease<'a> {
    pub connection: Connection,
    pub was_idle: bool,
    opened_at: Instant,
    in_use_guard: InUse<'a>,
}

struct InUse<'a>(&'a Gateway);

impl Pool {
    pub fn new(addresses: &[Address], dialer: Dialer) -> Self {
        let gateways = addresses.iter().map(|address| Gateway { address: address.clone(), state: Arc::default() });
        // Pods that start together should not all begin with the same gateway.
        let turn = AtomicUsize::new(fastrand::usize(..addresses.len()));
        Self {
            gateways: gateways.collect(),
            dialer,
            turn,
            reaching: SingleFlight::default(),
            has_scarce_threads: true.into(),
        }
    }

    pub fn gateway_count(&self) -> usize {
        self.gateways.len()
    }

    /// A connection to the next gateway that gives one.
    pub async fn lease(&self) -> Result<Lease<'_>, Error> {
        let mut gateways: Vec<_> = self.gateways.iter().collect();
        gateways.rotate_left(self.turn.fetch_add(1, Ordering::Relaxed) % self.gateways.len());
        gateways.sort_by_cached_key(|gateway| gateway.state().failed_at());
        let mut errors = Vec::new();
        for gateway in gateways {
            match self.lease_from(gateway).await {
                Ok(lease) => {
                    for (_, DialError::Known(error) | DialError::Unanswered(error)) in errors {
                        tracing::warn!(%error, "using another Thrift gateway");
                    }
                    return Ok(lease);
                }
                Err(error) => errors.push((gateway, error)),
            }
        }
        errors.sort_by_key(|(_, error)| match error {
            DialError::Known(Error::Configuration(_)) => 0,
            DialError::Unanswered(_) => 1,
            DialError::Known(_) => 2,
        });
        match errors.swap_remove(0) {
            (_, DialError::Known(error)) => Err(error),
            (gateway, DialError::Unanswered(error)) => match self.dialer.diagnose(&gateway.address).await {
                Diagnosis::Failed(error) => Err(error),
                Diagnosis::Unknown => Err(error),
                Diagnosis::FallBack => {
                    gateway.state().falls_back = true;
                    self.lease_from(gateway).await.map_err(|_| error)
                }
            },
        }
    }

    pub async fn lease_from<'a>(&self, gateway: &'a Gateway) -> Result<Lease<'a>, DialError> {
        let (idle, falls_back) = {
            let mut state = gateway.state();
            state.close_stale();
            // While this call finds out whether the gateway is back, the others stay away.
            state.failed_at = state.failed_at.map(|_| Instant::now());
            (state.idle.pop(), state.falls_back)
        };
        let was_idle = idle.is_some();
        let (connection, opened_at) = match idle {
            Some(idle) => (idle.connection, idle.opened_at),
            None => {
                (self.dialer.dial(&gateway.address, falls_back).await.inspect_err(|_| gateway.fail())?, Instant::now())
            }
        };
        self.has_scarce_threads.store(connection.holds_scarce_thread, Ordering::Relaxed);
        gateway.state().in_use += 1;
        Ok(Lease { connection, was_idle, opened_at, in_use_guard: InUse(gateway) })
    }

    /// Makes sure that some connection is open.
    pub async fn reach(&self) -> Result<(), Error> {
        let is_connected = || {
            self.gateways.iter().map(Gateway::state).any(|mut state| {
                state.close_stale();
                state.failed_at.is_none() && state.in_use + state.idle.len() > 0
            })
        };
        if is_connected() {
            return Ok(());
        }
        self.reaching.pass(async { if is_connected() { Ok(()) } else { self.lease().await.map(Lease::release) } }).await
    }

    pub fn has_scarce_threads(&self) -> bool {
        self.has_scarce_threads.load(Ordering::Relaxed)
    }

    pub fn has_recovered_gateway(&self) -> bool {
        self.gateways.iter().any(|gateway| gateway.state().failed_at().is_none())
    }

    pub fn close_idle(&self) {
        self.gateways.iter().for_each(|gateway| gateway.state().idle.clear());
    }
}

impl Gateway {
    pub fn fail(&self) {
        let mut state = self.state();
        state.idle.clear();
        state.failed_at = Some(Instant::now());
        state.falls_back = false;
    }

    pub fn close_idle(&self) {
        self.state().idle.clear();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn failed_at(&self) -> Option<Instant> {
        self.failed_at.filter(|at| at.elapsed() < REST)
    }

    fn close_stale(&mut self) {
        self.idle.retain_mut(|idle| Instant::now() < idle.until && idle.connection.is_open());
    }
}

impl<'a> Lease<'a> {
    pub fn gateway(&self) -> &'a Gateway {
        self.in_use_guard.0
    }

    /// Keeps the connection for another call.
    pub fn release(self) {
        let (gateway, now) = (self.gateway(), Instant::now());
        let mut state = gateway.state();
        state.failed_at = None;
        let until = match self.connection.holds_scarce_thread {
            true => (now + SCARCE_IDLE_TIME).min(self.opened_at + SCARCE_LIFETIME),
            false => now + MAX_IDLE_TIME,
        };
        if state.idle.len() < MAX_IDLE_CONNECTIONS && until > now {
            state.idle.push(Idle { connection: self.connection, opened_at: self.opened_at, until });
            if !std::mem::replace(&mut state.is_watched, true) {
                tokio::spawn(close_when_stale(Arc::downgrade(&gateway.state)));
            }
        }
    }
}

/// Gives the gateway its threads back, even if no further call comes.
async fn close_when_stale(state: Weak<Mutex<State>>) {
    loop {
        let Some(state) = state.upgrade() else { return };
        let next = {
            let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
            state.close_stale();
            state.is_watched = !state.idle.is_empty();
            state.idle.iter().map(|idle| idle.until).min()
        };
        drop(state);
        let Some(next) = next else { return };
        tokio::time::sleep_until(next).await;
    }
}

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        self.0.state().in_use -= 1;
    }
}
