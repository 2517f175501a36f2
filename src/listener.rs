//! Accepts HTTP/1.1 connections, within limits that all three ports share.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Context;
use axum::response::Response;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::Service;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::config::Address;

/// For an idle connection to bring a request's whole head. Client pools give up on theirs sooner, so they are the
/// ones to close, and no request is caught in a close of ours.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Bounds a request's head, and what a connection buffers.
const BUFFER_BYTES: usize = 64 << 10;
const MAX_CONNECTIONS: u64 = 4096;
/// Left for the spool and HBase, which must never be starved of files by clients.
const RESERVED_FILES: u64 = 512;
const TOO_MANY: &str = concat!(
    "HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-type: application/json\r\n\r\n",
    "{\"error\":\"too many connections\"}\n"
);

/// The connections that all sources together may have open.
pub static INGEST_CONNECTIONS: LazyLock<Arc<Semaphore>> = LazyLock::new(|| {
    let files = rlimit::increase_nofile_limit(MAX_CONNECTIONS + RESERVED_FILES).unwrap_or(1024);
    Arc::new(Semaphore::new(files.saturating_sub(RESERVED_FILES).clamp(files.min(64), MAX_CONNECTIONS) as usize))
});

/// A share for the metrics or admin port, which stay reachable however busy the sources are.
pub fn operator_connections() -> Arc<Semaphore> {
    Arc::new(Semaphore::new(128))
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
    pub async fn serve<S>(
        self,
        service: S,
        connections: Arc<Semaphore>,
        tls: impl Fn() -> Option<Arc<ServerConfig>>,
        stop: CancellationToken,
    ) where
        S: Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send> + Clone + Send + 'static,
    {
        let mut http = http1::Builder::new();
        // With `half_close`, a client that hangs up cannot cancel a request between storing and counting it.
        http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(BUFFER_BYTES).half_close(true);
        // Answers are small, and copying one behind its head costs less than a vectored write.
        http.writev(false);
        let graceful = GracefulShutdown::new();
        while let Some(stream) = stop.run_until_cancelled(self.accept()).await {
            let Ok(permit) = connections.clone().try_acquire_owned() else {
                _ = stream.into_std().map(|stream| std::io::Write::write(&mut &stream, TOO_MANY.as_bytes()));
                continue;
            };
            let (http, service, watcher, tls) = (http.clone(), service.clone(), graceful.watcher(), tls());
            tokio::spawn(async move {
                let _permit = permit;
                let Some(tls) = tls else {
                    _ = watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await;
                    return;
                };
                match Box::pin(tokio::time::timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(tls).accept(stream))).await {
                    Ok(Ok(stream)) => {
                        _ = Box::pin(watcher.watch(http.serve_connection(TokioIo::new(stream), service))).await
                    }
                    Ok(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
                    Err(_) => tracing::debug!("a TLS handshake timed out"),
                }
            });
        }
        drop(self.socket);
        graceful.shutdown().await;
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
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}
