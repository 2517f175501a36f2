use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::server;
use crate::kubernetes::webhook::{Sidecar, router};
use crate::options::Address;
use crate::pipeline::interceptor::Registry;
use crate::process::listener::{Capacity, Listener};
use crate::process::tls::ServerOptions;
use crate::process::{http, panics};

const PORT: u16 = 8443;

/// Serve Kubernetes' admission reviews: add the sidecar to pods, and check ConfigMaps
#[derive(clap::Args)]
#[command(after_help = "The chart runs it, with `mode: webhook`.

Examples:
  millrace webhook --sidecar sidecar.json --cert-file tls.crt --key-file tls.key")]
pub struct Webhook {
    /// Where to listen [default: 127.0.0.1:8443]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<Address>,
    /// What to add to a pod: a JSON object with `container` and `volumes`
    #[arg(long, value_name = "FILE")]
    sidecar: PathBuf,
    /// The certificate chain, in PEM; a new one is used without a restart
    #[arg(long, value_name = "FILE")]
    cert_file: PathBuf,
    /// The private key, in PEM
    #[arg(long, value_name = "FILE")]
    key_file: PathBuf,
}

impl Webhook {
    pub fn run(self, registry: Registry) -> anyhow::Result<ExitCode> {
        panics::exit_unless_contained();
        let sidecar = std::fs::read(&self.sidecar).map_err(Into::into).and_then(|json| Sidecar::read(&json));
        let sidecar = sidecar.with_context(|| format!("cannot use {:?} as the sidecar", self.sidecar))?;
        let runtime = server::runtime()?;
        runtime.block_on(async {
            let tls = ServerOptions::of_pem_files(self.cert_file, self.key_file).open(&["http/1.1"])?;
            let (mut terminate, stop) = (signal(SignalKind::terminate())?, CancellationToken::new());
            let address = self.listen.unwrap_or_default().or(&Address::loopback(PORT));
            let listener = Listener::bind(address, "admission reviews", &[]).await?;
            tracing::info!(address = %listener.address, "serving admission reviews");
            let (handler, tls) = (http::handler_of(router(sidecar, registry)), || Some(tls.get()));
            let served = http::serve(listener, handler, Capacity::for_operators(), &tls, stop.clone());
            tokio::join!(served, async { (terminate.recv().await, stop.cancel()) });
            anyhow::Ok(())
        })?;
        runtime.shutdown_background();
        Ok(ExitCode::SUCCESS)
    }
}
