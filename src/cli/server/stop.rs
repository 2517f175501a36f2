//! A clean stop: readiness fails, requests finish, the spool drains, and what remains is reported.

use std::time::Duration;

use anyhow::Context;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{sleep, timeout};

use crate::runtime::instance::{Instance, Phase};
use crate::runtime::supervisor::Supervisor;
use crate::runtime::workload::{Contents, Workload};

/// For the last answers to reach their clients.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

pub(super) async fn shut_down(
    instance: &Instance,
    supervisor: &Supervisor,
    workload: Option<&Workload>,
    signals: &mut Signals,
    close_ports: impl Future,
) -> anyhow::Result<()> {
    let options = instance.snapshot().config().options.shutdown.clone();
    tracing::info!(pending = instance.pending(), "stopping; a second signal stops at once");
    instance.set_phase(Phase::Leaving);
    let drain = async {
        supervisor.stop_reading().await;
        instance.set_phase(Phase::Stopping);
        instance.requests.close();
        instance.requests.wait().await;
        instance.drained().await;
    };
    let finish = async {
        sleep(options.delay.0).await;
        _ = timeout(options.timeout.0, drain).await;
        instance.set_phase(Phase::Stopping);
        if let Some(workload) = workload {
            workload.drain_while_removed(instance).await;
        }
    };
    tokio::select! {
        () = finish => {}
        () = signals.next() => {}
    }
    instance.set_phase(Phase::Stopping);
    _ = timeout(FLUSH_TIMEOUT, close_ports).await;
    let closed = instance.close().await;
    if let Some(workload) = workload {
        workload.leave(Contents::of(instance)).await;
    }

    let data_dir = instance.data_dir.display();
    for sink in instance.snapshot().sinks.iter().map(|sink| &sink.handle).filter(|sink| sink.pending() > 0) {
        tracing::warn!(sink = sink.channel.name(), events = sink.pending(), %data_dir, "events remain in the spool; the next start on this directory delivers them");
    }
    tracing::info!(pending = instance.pending(), dead_letters = instance.spool.letter_count(), "stopped");
    closed.context("cannot save the sinks' progress")
}
