//! Talks to a running instance's admin port.

use std::io::{BufRead, BufReader, ErrorKind};
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::Response;
use ureq::{Agent, Body};

use crate::config::ADMIN_PORT;
use crate::kubernetes::pods::Pod;
use crate::options::Address;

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
    /// Where that address is, unless it is here.
    pub pod: Option<Pod>,
    agent: Agent,
}

#[derive(Debug, thiserror::Error)]
#[error("no instance answers at {0}; start one, or say where its admin port is with --admin")]
pub struct NotRunning(Address);

/// The console's URL will do as well.
fn parse_address(text: &str) -> Result<Address, String> {
    text.trim().trim_start_matches("http://").trim_end_matches('/').parse()
}

impl AdminAddress {
    pub fn client(&self) -> Client {
        let mut address = self.admin.clone().unwrap_or_default().or(&Address::loopback(ADMIN_PORT));
        // The variable says where the server listens, which may be everywhere.
        match address.host.as_deref().map(str::parse) {
            Some(Ok(IpAddr::V4(ip))) if ip.is_unspecified() => address.host = Some("127.0.0.1".into()),
            Some(Ok(IpAddr::V6(ip))) if ip.is_unspecified() => address.host = Some("::1".into()),
            _ => {}
        }
        let config = Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
        let config = config.max_idle_connections(0).timeout_connect(Some(CONNECT_TIMEOUT));
        Client { address, pod: None, agent: config.build().into() }
    }

    pub fn client_of(&self, pod: Pod) -> Client {
        Client { pod: Some(pod), ..self.client() }
    }
}

impl Client {
    /// `query` is a struct or map of parameters.
    pub fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> anyhow::Result<T> {
        self.read(self.open(path, query, Some(READ_TIMEOUT))?)
    }

    /// For an answer that takes longer the more there is to count.
    pub fn get_without_timeout<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> anyhow::Result<T> {
        self.read(self.open(path, query, None)?)
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> anyhow::Result<T> {
        let request = self.agent.post(self.url(path)?).header("host", "localhost");
        self.read(self.body_of(request.content_type("application/json").send(body.to_string()))?)
    }

    /// The lines of an answer as they arrive, without the empty ones.
    pub fn lines(
        &self,
        path: &str,
        query: &impl Serialize,
    ) -> anyhow::Result<impl Iterator<Item = anyhow::Result<String>>> {
        let lines =
            BufReader::with_capacity(64 << 10, self.open(path, query, Some(READ_TIMEOUT))?.into_reader()).lines();
        Ok(lines
            .filter(|line| !line.as_ref().is_ok_and(String::is_empty))
            .map(|line| line.with_context(|| self.gone())))
    }

    fn url(&self, path: &str) -> anyhow::Result<String> {
        Ok(match &self.pod {
            Some(pod) => format!("http://{}{path}", pod.forward(self.address.port.unwrap_or(ADMIN_PORT))?),
            None => format!("http://{}{path}", self.address),
        })
    }

    fn open(&self, path: &str, query: &impl Serialize, timeout: Option<Duration>) -> anyhow::Result<Body> {
        let url = self.url(&format!("{path}?{}", serde_urlencoded::to_string(query)?))?;
        let request = self.agent.get(url).header("host", "localhost");
        self.body_of(request.config().timeout_recv_response(timeout).build().call())
    }

    fn body_of(&self, result: Result<Response<Body>, ureq::Error>) -> anyhow::Result<Body> {
        #[derive(serde::Deserialize)]
        struct Refusal {
            error: String,
        }
        match result {
            Ok(response) if response.status().is_success() => Ok(response.into_body()),
            Ok(response) => bail!(self.read::<Refusal>(response.into_body())?.error),
            Err(ureq::Error::Io(error)) if error.kind() == ErrorKind::ConnectionRefused => {
                bail!(NotRunning(self.address.clone()))
            }
            Err(error) => Err(error).with_context(|| format!("no answer from the instance at {}", self.address)),
        }
    }

    fn read<T: DeserializeOwned>(&self, body: Body) -> anyhow::Result<T> {
        let bytes = body.into_with_config().read_to_vec().with_context(|| self.gone())?;
        serde_json::from_slice(&bytes).with_context(|| format!("{} does not answer as an admin port", self.address))
    }

    fn gone(&self) -> String {
        format!("the instance at {} stopped answering", self.address)
    }
}
