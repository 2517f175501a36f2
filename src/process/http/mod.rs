//! Serves HTTP/1.1 within the memory budget, for the `http` source, the probes and the admin port.

mod connection;
mod metered;

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use rustls::ServerConfig;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::listener::{Accepted, Capacity, Listener};
use super::memory::CONNECTIONS;
pub use connection::Handler;
use connection::{ACTIVE_BYTES, Connection, refuse};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// While others wait for a connection's memory, a client that has stalled keeps it for no longer than this.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(1);
/// Also bounds what a connection buffers.
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 256;

/// Serves until `stop`, and then lets the answers under way finish. `tls` is asked anew for each connection.
pub async fn serve(
    listener: Listener,
    handler: impl Handler,
    capacity: Capacity,
    tls: impl Fn() -> Option<Arc<ServerConfig>>,
    stop: CancellationToken,
) {
    let serve = |Accepted { stream, is_past_limit, stop }| {
        let (connection, tls) = (Connection { handler: handler.clone(), memory: capacity.memory, stop }, tls());
        async move {
            match tls {
                None => serve_or_refuse(connection, stream, is_past_limit).await,
                Some(tls) => {
                    if let Some(stream) = Box::pin(handshake(stream, tls)).await {
                        serve_or_refuse(connection, Box::new(stream), is_past_limit).await;
                    }
                }
            }
        }
    };
    listener.accept_all(&capacity, &stop, serve).await;
}

async fn serve_or_refuse(
    connection: Connection<impl Handler>,
    mut stream: impl connection::Stream,
    is_past_limit: bool,
) {
    match is_past_limit {
        false => connection.serve(stream).await,
        true => Box::pin(refuse(&mut stream, StatusCode::SERVICE_UNAVAILABLE, "too many connections")).await,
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
