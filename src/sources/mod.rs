//! Where events come from. A source knows its protocol and nothing else: it hands batches to an [`Intake`], which
//! takes them, or refuses them for now or for good.

pub mod http;
mod intake;
mod lines;
mod netcat;
mod seq;

use std::any::Any;
use std::net::SocketAddr;
use std::sync::Arc;

use crate::event::Charset;
use crate::options::{Address, Catalog, Size};
use crate::pipeline::{InputError, Processor};
pub use intake::{Batch, Context, Intake, Refusal, Taken};

pub const DEFAULT_TYPE: &str = "http";
pub const DEFAULT_MAX_BATCH_BYTES: Size = Size::mib(16);

/// The types of source that a configuration can name.
pub fn catalog() -> Catalog<Arc<dyn Source>, ()> {
    let mut catalog = Catalog::new("source");
    catalog.register(http::NAMES, http::build);
    catalog.register(netcat::NAMES, netcat::build);
    catalog.register(seq::NAMES, seq::build);
    catalog
}

/// Building one has no effect: commands and the playground build sources that never run.
#[async_trait::async_trait]
pub trait Source: Any + Send + Sync {
    /// Returns after [`Context::stop`], once its senders have their answers, or when it has nothing more to give.
    async fn run(self: Arc<Self>, context: Context);

    /// Where it listens for TCP, unless a flag says otherwise. The runtime binds [`Context::listener`] there.
    fn address(&self) -> Option<Address> {
        None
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
        lines::feed(request.body, Charset::Utf8, processor)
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
