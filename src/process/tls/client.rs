//! TLS to a server.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio::sync::Mutex;
use tokio_rustls::TlsConnector;

use super::files::{read_authorities, read_certificates, read_identity, read_key};
use super::provider;
use crate::options::Environment;

const REREAD_AFTER: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(rename = "ClientTls", title = "Client TLS")]
pub struct ClientOptions {
    /// The authorities to trust, as PEM, JKS or PKCS#12. Default: this machine's.
    pub ca_file: Option<PathBuf>,
    /// The password of `caFile`, if that is a keystore.
    #[schemars(extend("writeOnly" = true))]
    pub ca_password: Option<String>,
    /// The client's certificate chain, in PEM. Default: none is shown.
    pub cert_file: Option<PathBuf>,
    /// The client's private key, in PEM.
    pub key_file: Option<PathBuf>,
    /// The client's key and certificates in one file, as JKS, PKCS#12 or PEM.
    pub keystore_file: Option<PathBuf>,
    /// The password of `keystoreFile` and its key.
    #[schemars(extend("writeOnly" = true))]
    pub keystore_password: Option<String>,
    /// With false, a certificate from a trusted authority is taken for any server. Default: true.
    pub verify_hostname: Option<bool>,
}

impl ClientOptions {
    pub fn resolve_paths(&mut self, environment: &dyn Environment) {
        let paths = [&mut self.ca_file, &mut self.cert_file, &mut self.key_file, &mut self.keystore_file];
        paths.into_iter().flatten().for_each(|path| *path = environment.resolve(path));
    }

    pub fn check(&self) -> Result<(), &'static str> {
        match (&self.cert_file, &self.key_file, &self.keystore_file) {
            (None, None, _) | (Some(_), Some(_), None) => Ok(()),
            _ => Err("for a client's certificate, set both `certFile` and `keyFile`, or else `keystoreFile`"),
        }
    }

    /// Reads the files.
    pub fn load(&self) -> anyhow::Result<ClientConfig> {
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(match &self.ca_file {
            Some(file) => read_authorities(file, self.ca_password.as_deref())?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        ensure!(!authorities.is_empty(), "no certificate authority is known; name a file that has one");
        let verifier = WebPkiServerVerifier::builder_with_provider(authorities.into(), provider()).build()?;
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let builder = match self.verify_hostname {
            Some(false) => builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyName(verifier))),
            _ => builder.with_webpki_verifier(verifier),
        };
        let (chain, key) = match (&self.cert_file, &self.key_file, &self.keystore_file) {
            (None, _, None) => return Ok(builder.with_no_client_auth()),
            (None, _, Some(file)) => read_identity(file, self.keystore_password.as_deref())?,
            (Some(chain), Some(key), _) => (read_certificates(chain)?, read_key(key)?),
            (Some(_), None, _) => bail!("the client's certificate has no key"),
        };
        builder.with_client_auth_cert(chain, key).context("the client's key does not fit its certificate")
    }
}

/// Reads its files again for new connections, so they can be replaced at any time.
pub struct Client {
    options: ClientOptions,
    loaded: Mutex<Option<(TlsConnector, Instant)>>,
}

impl Client {
    pub fn new(options: &ClientOptions) -> Self {
        Self { options: options.clone(), loaded: Mutex::default() }
    }

    pub async fn connector(&self) -> anyhow::Result<TlsConnector> {
        let mut loaded = self.loaded.lock().await;
        if let Some((connector, _)) = loaded.as_ref().filter(|(_, at)| at.elapsed() < REREAD_AFTER) {
            return Ok(connector.clone());
        }
        let options = self.options.clone();
        let config = tokio::task::spawn_blocking(move || options.load()).await??;
        Ok(loaded.insert((Arc::new(config).into(), Instant::now())).0.clone())
    }
}

/// What to change, if TLS itself has failed.
pub fn advice(error: &std::io::Error) -> Option<String> {
    let error = error.get_ref()?.downcast_ref::<Error>()?;
    let advice = match error {
        error if is_for_another_name(error) => {
            "use the name in the server's certificate, or set `verifyHostname: false`"
        }
        Error::InvalidCertificate(_) => "set `caFile` to the authority of the server's certificate",
        Error::AlertReceived(_) => "the server may ask for a client's certificate, or not trust the one that it got",
        _ => "the server may not take TLS on this port",
    };
    Some(format!("{error}; {advice}"))
}

fn is_for_another_name(error: &Error) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    matches!(error, Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }))
}

/// The name is the last thing that the inner verifier checks.
#[derive(Debug)]
struct AnyName(Arc<WebPkiServerVerifier>);

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.0.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(error) if is_for_another_name(&error) => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
