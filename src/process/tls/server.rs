//! TLS for a source's connections.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::files::{read_authorities, read_certificates, read_identity, read_key};
use super::provider;
use crate::options::Section;
use crate::process::listener::{BUSY_TIMEOUT, Stream};
use crate::process::memory::CONNECTIONS;
use crate::process::rotating::Rotating;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const HANDSHAKE_BYTES: usize = 48 << 10;

#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ServerTls", title = "Server TLS")]
pub struct ServerOptions {
    /// The certificate chain, in PEM. This and `keyFile` are required, or else `keystoreFile`.
    cert_file: Option<PathBuf>,
    /// The private key, in PEM.
    key_file: Option<PathBuf>,
    /// The key and its certificates in one file, as JKS, PKCS#12 or PEM.
    keystore_file: Option<PathBuf>,
    /// The password of `keystoreFile` and its key.
    #[schemars(extend("writeOnly" = true))]
    keystore_password: Option<String>,
    /// Clients must show a certificate from one of these authorities, as PEM, JKS or PKCS#12. Default: none is asked for.
    client_ca_file: Option<PathBuf>,
    /// The password of `clientCaFile`, if that is a keystore.
    #[schemars(extend("writeOnly" = true))]
    client_ca_password: Option<String>,
}

impl ServerOptions {
    pub fn of_pem_files(certificate: PathBuf, key: PathBuf) -> Self {
        Self { cert_file: Some(certificate), key_file: Some(key), ..Self::default() }
    }

    /// `section` is that of these options.
    pub fn resolve(&mut self, section: &Section<'_>) {
        if !matches!(
            (&self.cert_file, &self.key_file, &self.keystore_file),
            (Some(_), Some(_), None) | (None, None, Some(_))
        ) {
            section.error("set both `certFile` and `keyFile`, or else `keystoreFile`");
        }
        let paths = [&mut self.cert_file, &mut self.key_file, &mut self.keystore_file, &mut self.client_ca_file];
        paths.into_iter().flatten().for_each(|path| *path = section.environment().resolve(path));
    }

    /// `protocols` are offered by ALPN. The error begins with the option at fault.
    pub fn open(self, protocols: &'static [&str]) -> anyhow::Result<Rotating<ServerConfig>> {
        Rotating::new(move || self.read(protocols)).context("tls")
    }

    fn read(&self, protocols: &[&str]) -> anyhow::Result<ServerConfig> {
        let verifier = match &self.client_ca_file {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(file) => {
                let (mut authorities, found) =
                    (RootCertStore::empty(), read_authorities(file, self.client_ca_password.as_deref())?);
                found.into_iter().try_for_each(|certificate| authorities.add(certificate))?;
                WebPkiClientVerifier::builder_with_provider(authorities.into(), provider()).build()?
            }
        };
        let (key, chain) = match (&self.cert_file, &self.key_file, &self.keystore_file) {
            (Some(chain), Some(key), _) => (read_key(key)?, read_certificates(chain)?),
            (.., Some(file)) => {
                read_identity(file, self.keystore_password.as_deref()).map(|(chain, key)| (key, chain))?
            }
            _ => bail!("there is no key"),
        };
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let config = builder.with_client_cert_verifier(verifier).with_single_cert(chain, key);
        let mut config = config.context("the key does not fit the certificate")?;
        config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().into()).collect();
        Ok(config)
    }
}

/// `None` if the handshake fails.
pub async fn accept(stream: TcpStream, tls: Option<Arc<ServerConfig>>) -> Option<Box<dyn Stream>> {
    let Some(tls) = tls else { return Some(Box::new(stream)) };
    timeout(HANDSHAKE_TIMEOUT, stream.readable()).await.ok()?.ok()?;
    handshake(Box::new(stream), tls).await
}

/// For a stream whose first bytes have come.
pub async fn handshake(stream: Box<dyn Stream>, tls: Arc<ServerConfig>) -> Option<Box<dyn Stream>> {
    let _lease = CONNECTIONS.lease(HANDSHAKE_BYTES).await;
    let in_the_way = async { (sleep(BUSY_TIMEOUT).await, CONNECTIONS.wanted().await) };
    tokio::select! {
        biased;
        stream = Box::pin(TlsAcceptor::from(tls).accept(stream)) => {
            return Some(Box::new(stream.inspect_err(|error| tracing::debug!(%error, "a TLS handshake failed")).ok()?));
        }
        _ = Box::pin(timeout(HANDSHAKE_TIMEOUT, in_the_way)) => tracing::debug!("a TLS handshake timed out"),
    }
    None
}
