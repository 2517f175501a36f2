//! The `http` source: a POST on any path is a batch.

mod access;
mod answer;
mod body;
mod cors;
mod grpc;
pub mod handler;
mod rate;
mod serve;
mod upload;

use std::any::Any;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::{Context, DEFAULT_MAX_BATCH_BYTES, Refusal, Request, Source};
use crate::options::{Address, Nested, Section, Size};
use crate::pipeline::{InputError, Processor};
use crate::process::tls::ServerOptions;
use access::Access;
use cors::Cors;
use handler::{Cursor, Handler};
use rate::RateLimit;

pub const NAMES: &[&str] = &["http", "org.apache.flume.source.http.HTTPSource"];
const DEFAULT_PORT: u16 = 5140;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Options {
    /// The address to listen on. A host or a port alone keeps the other's default. Default: 127.0.0.1:5140.
    listen: Address,
    /// How a request becomes events. Default: json.
    handler: Nested,
    /// The largest request, after decompression; at most 256MiB. Default: 16MiB.
    max_request_bytes: Size,
    /// Serves HTTPS. Default: off.
    tls: Option<ServerOptions>,
    /// A file of tokens, one a line. Requests must then send one as `Authorization: Bearer`. Default: none.
    bearer_token_file: Option<PathBuf>,
    /// Lets pages of other origins send events from a browser. Default: off.
    cors: Option<Cors>,
    /// Keeps each sender to a rate. One that is over it gets 429, and the others pass. Default: off.
    rate_limit: Option<RateLimit>,
}

struct Http {
    options: Options,
    handler: Handler,
    access: OnceLock<Access>,
}

impl Default for Options {
    fn default() -> Self {
        let (listen, handler, tls, bearer_token_file, cors, rate_limit) = Default::default();
        Self { listen, handler, max_request_bytes: DEFAULT_MAX_BATCH_BYTES, tls, bearer_token_file, cors, rate_limit }
    }
}

pub(super) fn build(mut options: Options, section: &Section<'_>, (): &()) -> Option<Arc<dyn Source>> {
    super::check_max_request_bytes(options.max_request_bytes, section);
    options.cors.iter().for_each(|cors| cors.check(&section.get("cors")));
    options.tls.iter_mut().for_each(|tls| tls.resolve(&section.get("tls")));
    options.bearer_token_file = options.bearer_token_file.map(|file| section.environment().resolve(&file));
    let has_tokens = options.bearer_token_file.is_some();
    options.rate_limit.iter_mut().for_each(|limit| limit.check(&section.get("rateLimit"), has_tokens));
    Some(Arc::new(Http { options, handler: Handler::read(&section.get("handler"))?, access: OnceLock::new() }))
}

impl Http {
    /// Fails if a reload has removed the source, or given its name to one of another type.
    fn current(source: Option<&dyn Source>) -> Result<(&Self, &Access), Refusal> {
        let http = source.and_then(|source| (source as &dyn Any).downcast_ref::<Self>());
        http.and_then(|http| Some((http, http.access.get()?)))
            .ok_or_else(|| Refusal::for_now("this source is no longer configured"))
    }
}

#[async_trait::async_trait]
impl Source for Http {
    async fn run(self: Arc<Self>, context: Context) {
        serve::serve(context).await;
    }

    fn addresses(&self) -> Vec<Address> {
        vec![self.options.listen.or(&Address::loopback(DEFAULT_PORT))]
    }

    fn open_files(&self) -> anyhow::Result<()> {
        let access = Access::load(&self.options, matches!(self.handler, Handler::Otlp));
        access.map(|access| _ = self.access.set(access))
    }

    /// So a reload closes no connection.
    fn follows_reloads(&self) -> bool {
        true
    }

    fn max_batch_bytes(&self) -> Size {
        self.options.max_request_bytes
    }

    fn decode(&self, request: Request<'_>, processor: &mut Processor<'_>) -> Result<(), InputError> {
        let (input, mut cursor) = (self.handler.open(request)?, Cursor::default());
        processor.feed(&input, request.body.len(), |input, arena| cursor.next(input, arena))
    }

    fn example(&self, address: SocketAddr) -> Option<String> {
        let scheme = if self.options.tls.is_some() { "https" } else { "http" };
        let body = match self.handler {
            Handler::Json => r#"[{"headers": {"app": "demo"}, "body": "hello"}]"#,
            Handler::Records => r#"{"app": "demo", "message": "hello"}"#,
            Handler::Otlp => {
                r#"{"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": "hello"}}]}]}]}"#
            }
            _ => "hello",
        };
        Some(format!("curl {scheme}://{address} -d '{body}'"))
    }
}
