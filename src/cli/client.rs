//! Talks to a running instance's admin port.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, bail};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{Method, Request, header};
use hyper_util::rt::TokioIo;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::options::Address;
use crate::pipeline::ADMIN_PORT;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For the answer to a GET to begin. A replay takes as long as it takes.
const READ_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct AdminAddress {
    /// The instance's admin port [default: 127.0.0.1:5142]
    #[arg(long, env = "MILLRACE_ADMIN_LISTEN", value_name = "ADDRESS", global = true, value_parser = parse_address)]
    admin: Option<Address>,
}

pub struct Client {
    address: Address,
    runtime: Runtime,
}

#[derive(Debug, thiserror::Error)]
#[error("no instance answers at {0}; start one, or say where its admin port is with --admin")]
pub struct NotRunning(Address);

/// An answer of JSON lines.
pub struct Lines<'a> {
    client: &'a Client,
    body: Incoming,
    unfinished: Vec<u8>,
}

/// The console's URL will do as well.
fn parse_address(text: &str) -> Result<Address, String> {
    text.trim().trim_start_matches("http://").trim_end_matches('/').parse()
}

impl AdminAddress {
    pub fn client(&self) -> anyhow::Result<Client> {
        let mut address = self.admin.clone().unwrap_or_default().or(&Address::loopback(ADMIN_PORT));
        // The variable says where the server listens, which may be everywhere.
        match address.host.as_deref().map(str::parse) {
            Some(Ok(IpAddr::V4(ip))) if ip.is_unspecified() => address.host = Some("127.0.0.1".into()),
            Some(Ok(IpAddr::V6(ip))) if ip.is_unspecified() => address.host = Some("::1".into()),
            _ => {}
        }
        Ok(Client { address, runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()? })
    }
}

impl Client {
    /// `query` is a struct or map of parameters.
    pub fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> anyhow::Result<T> {
        self.runtime
            .block_on(async { self.read(self.send(Method::GET, &target(path, query)?, Vec::new()).await?).await })
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> anyhow::Result<T> {
        self.runtime.block_on(async { self.read(self.send(Method::POST, path, body.to_string().into()).await?).await })
    }

    pub fn lines(&self, path: &str, query: &impl Serialize) -> anyhow::Result<Lines<'_>> {
        let body = self.runtime.block_on(self.send(Method::GET, &target(path, query)?, Vec::new()))?;
        Ok(Lines { client: self, body, unfinished: Vec::new() })
    }

    async fn send(&self, method: Method, target: &str, body: Vec<u8>) -> anyhow::Result<Incoming> {
        let stream = match timeout(CONNECT_TIMEOUT, TcpStream::connect(self.address.to_string())).await {
            Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => bail!(NotRunning(self.address.clone())),
            connected => connected.unwrap_or_else(|elapsed| Err(elapsed.into())),
        };
        let stream = stream.with_context(|| format!("cannot connect to {}", self.address))?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let limit = if method == Method::GET { READ_TIMEOUT } else { Duration::MAX };
        let request = Request::builder().method(method).uri(target).header(header::HOST, "localhost");
        let request = request.header(header::CONTENT_TYPE, "application/json").body(Full::new(Bytes::from(body)))?;
        let response = timeout(limit, sender.send_request(request)).await.with_context(|| self.gone())?;
        let response = response.with_context(|| self.gone())?;
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        #[derive(serde::Deserialize)]
        struct Refusal {
            error: String,
        }
        bail!(self.read::<Refusal>(response.into_body()).await?.error)
    }

    async fn read<T: DeserializeOwned>(&self, body: Incoming) -> anyhow::Result<T> {
        let bytes = body.collect().await.with_context(|| self.gone())?.to_bytes();
        serde_json::from_slice(&bytes).with_context(|| format!("{} does not answer as an admin port", self.address))
    }

    fn gone(&self) -> String {
        format!("the instance at {} stopped answering", self.address)
    }
}

fn target(path: &str, query: &impl Serialize) -> anyhow::Result<String> {
    let mut pairs = form_urlencoded::Serializer::new(String::new());
    for (name, value) in serde_json::to_value(query)?.as_object().into_iter().flatten() {
        match value {
            Value::Null => {}
            Value::String(text) => _ = pairs.append_pair(name, text),
            other => _ = pairs.append_pair(name, &other.to_string()),
        }
    }
    Ok(format!("{path}?{}", pairs.finish()))
}

impl Lines<'_> {
    /// The whole lines that arrive next, without the empty ones.
    pub fn next(&mut self) -> anyhow::Result<Option<Vec<String>>> {
        let Some(frame) = self.client.runtime.block_on(self.body.frame()) else { return Ok(None) };
        let data = frame.with_context(|| self.client.gone())?.into_data().unwrap_or_default();
        let (whole, rest) = data.split_at(memchr::memrchr(b'\n', &data).map_or(0, |end| end + 1));
        self.unfinished.extend_from_slice(whole);
        let text = if whole.is_empty() { Vec::new() } else { std::mem::take(&mut self.unfinished) };
        self.unfinished.extend_from_slice(rest);
        Ok(Some(str::from_utf8(&text)?.lines().filter(|line| !line.is_empty()).map(Into::into).collect()))
    }
}
