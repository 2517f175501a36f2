use std::path::Path;
use std::sync::Arc;

use super::settings::Route;
use super::{Client, Settings, embedded, rpc, thrift};

/// Makes clients. It lives as long as the process, so that sinks and reloads share one embedded store.
#[derive(Clone)]
pub struct Connector {
    store: Arc<embedded::Store>,
}

impl Connector {
    pub fn new(data_dir: impl AsRef<Path>) -> Self {
        Self { store: Arc::new(embedded::Store::new(data_dir.as_ref())) }
    }

    /// Opens neither a connection nor the store: the client's first call does.
    pub fn client(&self, settings: &Settings, write_to_wal: bool) -> Arc<dyn Client> {
        match &settings.route {
            Route::Embedded { max_bytes } => {
                Arc::new(embedded::Writer::new(self.store.clone(), *max_bytes, settings.timeout))
            }
            Route::Thrift(gateways) => Arc::new(thrift::Writer::new(gateways, settings, write_to_wal)),
            Route::Native(cluster) => Arc::new(rpc::Writer::new(cluster, settings, write_to_wal)),
        }
    }
}
