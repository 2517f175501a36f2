//! The HTTP client through which the OTLP exporter reaches its collector.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, anyhow};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Request, Response, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use opentelemetry_http::{HttpClient, HttpError};
use rustls::{ClientConfig, RootCertStore};
use tokio::runtime::Handle;

use super::variables::otlp_variable;
use crate::process::tls;

const DEFAULT_ENDPOINT: &str = "http://localhost:4318/v1/traces";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 64 << 10;
const GRPC_PORT: u16 = 4317;

#[derive(Debug)]
pub struct Collector {
    pub endpoint: Uri,
    /// The endpoint without the parts that may hold a credential.
    pub address: String,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    /// The exporter's thread has no runtime.
    runtime: Handle,
    timeout: Duration,
    is_failing: AtomicBool,
}

impl Collector {
    pub fn new(runtime: Handle) -> anyhow::Result<Self> {
        let endpoint = endpoint()?;
        let (scheme, host) = (endpoint.scheme_str().unwrap_or_default(), endpoint.host().unwrap_or_default());
        let port = endpoint.port().map(|port| format!(":{port}")).unwrap_or_default();
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls(scheme == "https")?);
        let millis = otlp_variable("TIMEOUT").and_then(|(_, millis)| millis.parse().ok()).filter(|millis| *millis > 0);
        Ok(Self {
            address: format!("{scheme}://{host}{port}"),
            client: Client::builder(TokioExecutor::new()).build(connector.https_or_http().enable_http1().build()),
            endpoint,
            runtime,
            timeout: millis.map_or(DEFAULT_TIMEOUT, Duration::from_millis),
            is_failing: false.into(),
        })
    }

    async fn send(&self, request: Request<Bytes>) -> anyhow::Result<Response<Bytes>> {
        let (client, timeout) = (self.client.clone(), self.timeout);
        let exchange = async move {
            let (head, body) = client.request(request.map(Full::new)).await?.into_parts();
            let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(|error| anyhow!(error))?;
            Ok(Response::from_parts(head, body.to_bytes()))
        };
        self.runtime.spawn(async move { tokio::time::timeout(timeout, exchange).await }).await?.context("no answer")?
    }

    /// Logs only the start and the end of an outage.
    fn log_change(&self, failure: Option<String>) {
        match (self.is_failing.swap(failure.is_some(), Ordering::Relaxed), failure) {
            (false, Some(mut cause)) => {
                if self.endpoint.port_u16() == Some(GRPC_PORT) {
                    cause += "; 4317 is usually the port for grpc, and millrace needs the one for http/protobuf, 4318";
                }
                tracing::warn!(collector = self.address, cause, "cannot send traces; spans are being dropped");
            }
            (true, None) => tracing::info!(collector = self.address, "sending traces again"),
            _ => {}
        }
    }
}

#[async_trait::async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let result = self.send(request).await;
        self.log_change(match &result {
            Ok(answer) if answer.status().is_success() => None,
            Ok(answer) => Some(format!("it answers {}", answer.status())),
            Err(error) => Some(format!("{error:#}")),
        });
        Ok(result?)
    }
}

fn endpoint() -> anyhow::Result<Uri> {
    let Some((name, url)) = otlp_variable("ENDPOINT") else { return Ok(Uri::from_static(DEFAULT_ENDPOINT)) };
    let url = if name.contains("TRACES") { url } else { format!("{}/v1/traces", url.trim_end_matches('/')) };
    let endpoint = url.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    endpoint.with_context(|| format!("{name} is not a URL such as http://collector:4318"))
}

fn tls(is_used: bool) -> anyhow::Result<ClientConfig> {
    if !is_used {
        let builder = ClientConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions()?;
        return Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
    }
    let [ca_file, cert_file, key_file] = ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"]
        .map(|name| otlp_variable(name).map(|(_, file)| file.into()));
    let options = tls::ClientOptions { ca_file, cert_file, key_file, ..Default::default() };
    options.load().context(
        "OTEL_EXPORTER_OTLP_CERTIFICATE, OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE or OTEL_EXPORTER_OTLP_CLIENT_KEY",
    )
}
