//! Where events come from. A source knows its protocol and nothing else: it hands batches to an [`Intake`], which
//! takes them, or refuses them for now or for good.

mod cri;
mod exec;
mod files;
pub mod http;
mod intake;
mod kafka;
mod lines;
mod network;
mod reader;
mod records;
mod seq;

use std::any::Any;
use std::net::SocketAddr;
use std::sync::Arc;

use crate::options::{Address, Catalog, Section, Size};
use crate::pipeline::{InputError, Processor};
pub use intake::{Batch, Checkpoint, Context, Intake, Partial, Refusal, Taken};
use network::{netcat, netcat_udp, rpc, syslog};
#[cfg(fuzzing)]
pub use network::{
    rpc::count_events,
    syslog::{framing, message},
};

pub const DEFAULT_TYPE: &str = "http";
pub const DEFAULT_MAX_BATCH_BYTES: Size = Size::mib(16);
/// Flume's options for its own batches, threads and polling. Sources here need none of them.
const TUNING: [&str; 15] = [
    "batchSize",
    "batchTimeout",
    "batchDurationMillis",
    "maxBatchCount",
    "backoffSleepIncrement",
    "maxBackoffSleep",
    "maxBackoff",
    "pollDelay",
    "writePosInterval",
    "cachePatternMatching",
    "bufferMaxLines",
    "bufferMaxLineLength",
    "threads",
    "numProcessors",
    "readBufferBytes",
];
pub const NO_TUNING: &str = "the source sizes its own batches, and needs no tuning";

/// The options that mean nothing here to a type of source.
pub fn tuning_of(kind: &str) -> &'static [&'static str] {
    if seq::NAMES.iter().any(|name| name.eq_ignore_ascii_case(kind)) { &[] } else { &TUNING }
}

/// The types of source that a configuration can name.
pub fn catalog() -> Catalog<Arc<dyn Source>, ()> {
    let mut catalog = Catalog::new("source");
    catalog.register(http::NAMES, http::build);
    catalog.register(netcat::NAMES, netcat::build);
    catalog.register(netcat_udp::NAMES, netcat_udp::build);
    catalog.register(syslog::TCP_NAMES, syslog::build_tcp);
    catalog.register(syslog::UDP_NAMES, syslog::build_udp);
    catalog.register(syslog::MULTIPORT_NAMES, syslog::build_multiport);
    catalog.register(rpc::AVRO_NAMES, rpc::build_avro);
    catalog.register(rpc::THRIFT_NAMES, rpc::build_thrift);
    catalog.register(exec::NAMES, exec::build);
    catalog.register(files::taildir::NAMES, files::taildir::build);
    catalog.register(files::spooldir::NAMES, files::spooldir::build);
    catalog.register(kafka::NAMES, kafka::build);
    catalog.register(seq::NAMES, seq::build);
    catalog
}

/// Building one has no effect: commands and the playground build sources that never run.
#[async_trait::async_trait]
pub trait Source: Any + Send + Sync {
    /// Returns after [`Context::stop`], once its senders have their answers, or when it has nothing more to give.
    async fn run(self: Arc<Self>, context: Context);

    /// Where it listens, unless a flag says otherwise. The runtime binds the sockets of its [`Context`] there.
    fn addresses(&self) -> Vec<Address> {
        Vec::new()
    }

    /// Reads the files that are no part of the configuration, such as keys. This comes before it runs or replaces an
    /// earlier version. The error begins with the option at fault.
    fn open_files(&self) -> anyhow::Result<()> {
        Ok(())
    }

    /// Whether it takes its options from [`Intake::source`] as it runs. If not, a change to them restarts it.
    fn follows_reloads(&self) -> bool {
        false
    }

    /// Bounds the memory that one of its batches may take.
    fn max_batch_bytes(&self) -> Size {
        DEFAULT_MAX_BATCH_BYTES
    }

    /// Feeds the events of a sample to the pipeline, for `explain`, tests and the playground.
    fn decode(&self, request: Request<'_>, processor: &mut Processor<'_>) -> Result<(), InputError> {
        lines::Format::default().feed(request.body, processor)
    }

    /// A shell command that sends it an event.
    fn example(&self, _address: SocketAddr) -> Option<String> {
        None
    }
}

/// What a sender sends. A source ignores the parts that its protocol lacks.
#[derive(Debug, Clone, Copy, Default)]
pub struct Request<'a> {
    /// Already decompressed.
    pub body: &'a [u8],
    pub content_type: Option<&'a str>,
    pub query: Option<&'a str>,
}

fn check_max_request_bytes(size: Size, source: &Section<'_>) {
    /// A frame's length must fit in 32 bits, even after interceptors have added to the request.
    const MOST: Size = Size::mib(256);
    if size.0 == 0 || size > MOST {
        source.get("maxRequestBytes").error(format!("must be above 0 and at most {MOST}"));
    }
}
