//! TLS for listeners and for connections to other systems. Credentials are read apart from the configuration, so that
//! they rotate by themselves and are never copied into the data directory.

mod client;
mod files;

use std::sync::Arc;

pub use client::{Client, ClientOptions, advice};
pub use files::{read_certificates, read_key};
use rustls::crypto::CryptoProvider;

pub fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, but is small and builds with only a C compiler")]
    Arc::new(rustls::crypto::ring::default_provider())
}
