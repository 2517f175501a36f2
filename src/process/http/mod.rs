//! Serves HTTP within the memory budget, for the `http` source, the probes and the admin port. Only a source takes HTTP/2.

mod connection;
mod http2;
mod metered;

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hyper::Request;
use hyper::body::Incoming;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use tokio_util::sync::CancellationToken;

use super::listener::{Accepted, Capacity, Listener};
use super::tls;
use connection::{Connection, refuse};

/// Also bounds what a connection buffers.
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 256;

pub type Handler = Arc<dyn Fn(Request<Incoming>) -> BoxFuture<'static, Response> + Send + Sync>;

/// Where a request comes from, among its extensions.
#[derive(Clone, Copy)]
pub struct Peer(pub std::net::IpAddr);

/// Serves until `stop`, and then lets the answers under way finish. `tls` is asked anew for each connection.
pub async fn serve(
    listener: Listener,
    handler: Handler,
    capacity: Capacity,
    tls: &(dyn Fn() -> Option<Arc<ServerConfig>> + Sync),
    stop: CancellationToken,
) {
    let serve = |Accepted { stream, is_past_limit, stop }| {
        let (handler, peer) = (handler.clone(), stream.peer_addr().ok().map(|peer| Peer(peer.ip().to_canonical())));
        let handler: Handler = Arc::new(move |mut request| {
            peer.into_iter().for_each(|peer| _ = request.extensions_mut().insert(peer));
            handler(request)
        });
        let (connection, tls) = (Connection { handler, memory: capacity.memory, stop }, tls());
        async move {
            match (tls::accept(stream, tls).await, is_past_limit) {
                (Some(stream), false) => connection.serve(stream).await,
                (Some(mut stream), true) => {
                    Box::pin(refuse(&mut stream, StatusCode::SERVICE_UNAVAILABLE, "too many connections")).await;
                }
                (None, _) => {}
            }
        }
    };
    listener.accept_all(&capacity, &stop, serve).await;
}

/// For the metrics or admin port.
pub async fn serve_operators(listener: Listener, router: axum::Router, stop: CancellationToken) {
    serve(listener, handler_of(router), Capacity::for_operators(), &|| None, stop).await;
}

pub fn handler_of(router: axum::Router) -> Handler {
    let router = TowerToHyperService::new(router);
    Arc::new(move |request| router.call(request).map(|Ok(answer)| answer).boxed())
}
