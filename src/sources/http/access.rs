//! A source's certificates and bearer tokens. They are read apart from the configuration, so that they rotate even
//! while a bad configuration is being refused, and are never copied into the data directory.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use schemars::JsonSchema;
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::options::{Environment, Host};
use crate::process::tls::{provider, read_certificates, read_key};

const REREAD_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TlsOptions {
    /// The certificate chain, in PEM.
    pub cert_file: PathBuf,
    /// The private key, in PEM.
    pub key_file: PathBuf,
    /// Clients must show a certificate from one of these authorities, in PEM. Default: none is asked for.
    pub client_ca_file: Option<PathBuf>,
}

pub struct Access {
    tls: Option<Rotating<ServerConfig>>,
    tokens: Option<Rotating<Vec<String>>>,
}

/// A value that is read again from its files when it is used and over a second old.
struct Rotating<T> {
    read: Box<dyn Fn() -> anyhow::Result<T> + Send + Sync>,
    current: Mutex<Current<T>>,
}

struct Current<T> {
    value: Arc<T>,
    read_at: Instant,
    is_stale: bool,
}

impl Access {
    /// The error begins with the option at fault.
    pub fn load(tls: Option<TlsOptions>, token_file: Option<PathBuf>) -> anyhow::Result<Self> {
        let tls = tls.map(|options| Rotating::new(move || read_tls(&options)).context("tls"));
        let tokens = token_file.map(|file| Rotating::new(move || read_tokens(&file)).context("bearerTokenFile"));
        Ok(Self { tls: tls.transpose()?, tokens: tokens.transpose()? })
    }

    pub fn tls(&self) -> Option<Arc<ServerConfig>> {
        self.tls.as_ref().map(Rotating::get)
    }

    /// `authorization` is the request's header of that name.
    pub fn admits(&self, authorization: Option<&[u8]>) -> bool {
        let Some(tokens) = &self.tokens else { return true };
        let Some((scheme, shown)) = authorization.and_then(|value| value.split_at_checked(7)) else { return false };
        scheme.eq_ignore_ascii_case(b"bearer ")
            && tokens.get().iter().any(|token| token.as_bytes().ct_eq(shown.trim_ascii()).into())
    }
}

impl<T> Rotating<T> {
    fn new(read: impl Fn() -> anyhow::Result<T> + Send + Sync + 'static) -> anyhow::Result<Self> {
        let current = Current { value: Arc::new(read()?), read_at: Instant::now(), is_stale: false };
        Ok(Self { read: Box::new(read), current: Mutex::new(current) })
    }

    fn get(&self) -> Arc<T> {
        let mut current = self.current.lock().unwrap();
        if current.read_at.elapsed() > REREAD_AFTER {
            match (self.read)() {
                Ok(value) => (current.value, current.is_stale) = (Arc::new(value), false),
                Err(error) if !std::mem::replace(&mut current.is_stale, true) => {
                    tracing::error!(cause = format!("{error:#}"), "the last good credentials stay in force");
                }
                Err(_) => {}
            }
            current.read_at = Instant::now();
        }
        current.value.clone()
    }
}

fn read_text(file: &Path) -> anyhow::Result<String> {
    Host { directory: "".into() }.read_text(file).with_context(|| format!("cannot read {file:?}"))
}

fn read_tokens(file: &Path) -> anyhow::Result<Vec<String>> {
    let tokens: Vec<String> = read_text(file)?.split_whitespace().map(Into::into).collect();
    ensure!(!tokens.is_empty(), "{file:?} holds no token");
    Ok(tokens)
}

fn read_tls(options: &TlsOptions) -> anyhow::Result<ServerConfig> {
    let verifier = match &options.client_ca_file {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(file) => {
            let mut authorities = RootCertStore::empty();
            read_certificates(file)?.into_iter().try_for_each(|certificate| authorities.add(certificate))?;
            WebPkiClientVerifier::builder_with_provider(authorities.into(), provider()).build()?
        }
    };
    let key = read_key(&options.key_file)?;
    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let config =
        builder.with_client_cert_verifier(verifier).with_single_cert(read_certificates(&options.cert_file)?, key);
    config.context("the key does not fit the certificate")
}
