//! Accepts HTTP/1.1 connections, within limits that all three ports share.

mod connection;
mod metered;

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Context;
use axum::http::StatusCode;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::options::Address;
use crate::process::memory::{CONNECTIONS, Share};
use crate::process::panics;
pub use connection::Handler;
use connection::{ACTIVE_BYTES, Connection, refuse};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// While others wait for a connection's memory, a client that has stalled keeps it for no longer than this.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(1);
/// Also bounds what a connection buffers.
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 256;
const MAX_CONNECTIONS: u64 = 4096;
/// Connections past the limit that are being told so. Any more wait to be accepted.
const MAX_REFUSALS: usize = 128;
/// Left for the spool, HBase and buffers on disk, which must never be starved of files by clients.
const RESERVED_FILES: u64 = 1536;

/// How many connections a port may have open, and what they draw on.
#[derive(Clone)]
pub struct Capacity {
    connections: Arc<Semaphore>,
    memory: Option<&'static Share>,
}

impl Capacity {
    /// All sources share it.
    pub fn for_sources() -> Self {
        static OPEN: LazyLock<Arc<Semaphore>> = LazyLock::new(|| {
            let files = rlimit::increase_nofile_limit(MAX_CONNECTIONS + RESERVED_FILES).unwrap_or(1024);
            Arc::new(Semaphore::new(files.saturating_sub(RESERVED_FILES).max(files / 2).min(MAX_CONNECTIONS) as usize))
        });
        Self { connections: OPEN.clone(), memory: Some(&CONNECTIONS) }
    }

    /// For the metrics or admin port, which stay reachable however busy the sources are.
    pub fn for_operators() -> Self {
        Self { connections: Arc::new(Semaphore::new(128)), memory: None }
    }
}

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

impl Listener {
    /// `purpose` names the listener in an error.
    pub async fn bind(address: &Address, purpose: &str) -> anyhow::Result<Self> {
        let bind = async {
            let resolved = tokio::net::lookup_host(address.to_string()).await?.min_by_key(SocketAddr::is_ipv6);
            let resolved = resolved.context("the name has no address")?;
            let socket = if resolved.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(resolved)?;
            let socket = socket.listen(MAX_CONNECTIONS as u32)?;
            anyhow::Ok(Self { address: socket.local_addr()?, socket })
        };
        bind.await.with_context(|| format!("cannot listen on {address} for {purpose}"))
    }

    /// Serves until `stop`, and then lets the answers under way finish. `tls` is asked anew for each connection.
    pub async fn serve(
        self,
        handler: impl Handler,
        Capacity { connections, memory }: Capacity,
        tls: impl Fn() -> Option<Arc<ServerConfig>>,
        stop: CancellationToken,
    ) {
        let (tasks, refusals) = (TaskTracker::new(), Arc::new(Semaphore::new(MAX_REFUSALS)));
        while let Some(stream) = stop.run_until_cancelled(self.accept()).await {
            let (permit, is_taken) = match connections.clone().try_acquire_owned() {
                Ok(permit) => (Ok(permit), true),
                Err(_) => (refusals.clone().acquire_owned().await, false),
            };
            // A token of its own spares the connections from sharing a lock.
            let (connection, tls) = (Connection { handler: handler.clone(), memory, stop: stop.child_token() }, tls());
            tasks.spawn(panics::contain_future(async move {
                let _permit = permit;
                match tls {
                    None => serve_or_refuse(connection, stream, is_taken).await,
                    Some(tls) => {
                        if let Some(stream) = Box::pin(handshake(stream, tls)).await {
                            serve_or_refuse(connection, Box::new(stream), is_taken).await;
                        }
                    }
                }
            }));
        }
        drop(self.socket);
        tasks.close();
        tasks.wait().await;
    }

    /// Moves the socket to the runtime that this is called on.
    pub fn move_here(self) -> std::io::Result<Self> {
        Ok(Self { socket: TcpListener::from_std(self.socket.into_std()?)?, ..self })
    }

    async fn accept(&self) -> TcpStream {
        loop {
            match self.socket.accept().await {
                Ok((stream, _)) => {
                    _ = stream.set_nodelay(true);
                    return stream;
                }
                Err(error) => {
                    tracing::warn!(%error, address = %self.address, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}

async fn serve_or_refuse(connection: Connection<impl Handler>, mut stream: impl connection::Stream, is_taken: bool) {
    match is_taken {
        true => connection.serve(stream).await,
        false => Box::pin(refuse(&mut stream, StatusCode::SERVICE_UNAVAILABLE, "too many connections")).await,
    }
}

async fn handshake(stream: TcpStream, tls: Arc<ServerConfig>) -> Option<tokio_rustls::server::TlsStream<TcpStream>> {
    timeout(HANDSHAKE_TIMEOUT, stream.readable()).await.ok()?.ok()?;
    let _lease = CONNECTIONS.lease(2 * ACTIVE_BYTES).await;
    let in_the_way = async { (sleep(BUSY_TIMEOUT).await, CONNECTIONS.wanted().await) };
    tokio::select! {
        biased;
        stream = TlsAcceptor::from(tls).accept(stream) => {
            return stream.inspect_err(|error| tracing::debug!(%error, "a TLS handshake failed")).ok();
        }
        _ = timeout(HANDSHAKE_TIMEOUT, in_the_way) => tracing::debug!("a TLS handshake timed out"),
    }
    None
}
