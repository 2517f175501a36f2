//! A write to a single region, which also keeps the region's health up to date.

use std::sync::Arc;

use tokio::time::{Instant, sleep, sleep_until};

use super::error::RpcError;
use super::frame::Response;
use super::locator::Locator;
use super::multi::Multi;
use super::region::{Region, Speed};
use crate::sinks::hbase::Error;
use crate::sinks::hbase::attempt::no_answer;
use crate::sinks::hbase::exception::is_about_the_table;
use crate::sinks::hbase::settings::Address;

pub struct RegionWrite {
    locator: Arc<Locator>,
    table: String,
    region: Arc<Region>,
    server: Address,
    started: Instant,
    is_overdue: bool,
}

impl RegionWrite {
    /// `None` if the region has yet to answer an overdue write.
    pub fn begin(locator: &Arc<Locator>, table: &str, region: &Arc<Region>, server: &Address) -> Option<Self> {
        let mut health = region.health();
        if health.overdue > 0 {
            return None;
        }
        let is_overdue = health.speed == Speed::Silent;
        health.overdue += usize::from(is_overdue);
        let (locator, region, server) = (locator.clone(), region.clone(), server.clone());
        Some(Self { locator, table: table.into(), region, server, started: Instant::now(), is_overdue })
    }

    pub async fn send(mut self, multi: &Multi<'_>) -> Result<Response, RpcError> {
        let (servers, server) = (self.locator.servers.clone(), self.server.clone());
        let pending = self.watch(async { servers.connection(&server).await?.send(multi).await }).await?;
        // The wait outlives a caller who gives up. Otherwise each later call would tie up one more of the server's
        // handlers, until its other regions are stuck too.
        let wait = tokio::spawn(async move {
            let reply = self.watch(pending.reply()).await;
            let is_normal = self.started.elapsed() < servers.timeouts.stall;
            if reply.is_ok() {
                self.region.health().speed = if is_normal { Speed::Normal } else { Speed::Slow };
            }
            reply
        });
        wait.await.map_err(|error| Error::Transient(error.to_string()))?
    }

    async fn watch<T>(&mut self, work: impl Future<Output = Result<T, RpcError>>) -> Result<T, RpcError> {
        let timeouts = self.locator.servers.timeouts;
        let deadline = self.started + timeouts.call;
        tokio::select! {
            biased;
            result = work => result,
            error = self.await_relocation() => Err(error),
            () = sleep_until(deadline) => Err(no_answer(&self.server, timeouts.call).into()),
        }
    }

    /// A server that died without a word loses its regions to others, and only meta tells.
    async fn await_relocation(&mut self) -> RpcError {
        let stall = self.locator.servers.timeouts.stall;
        sleep_until(self.started + stall).await;
        if !std::mem::replace(&mut self.is_overdue, true) {
            let mut health = self.region.health();
            health.overdue += 1;
            health.speed = Speed::Silent;
        }
        loop {
            match self.locator.look_up(&self.table, &self.region.location.start).await {
                Ok(Some(region)) if region.location != self.region.location => {
                    return RpcError::Relocated(no_answer(&self.server, stall));
                }
                Err(error) if is_about_the_table(&error) => return error.into(),
                _ => sleep(stall).await,
            }
        }
    }
}

impl Drop for RegionWrite {
    fn drop(&mut self) {
        self.region.health().overdue -= usize::from(self.is_overdue);
    }
}
