//! One write, spread over the servers. Look-ups and requests run side by side, so that trouble with one region or
//! server holds back no other row.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::error::RpcError;
use super::frame::Response;
use super::locator::{Group, Locator};
use super::multi::{self, Multi, Write};
use super::region::Speed;
use super::region_write::RegionWrite;
use crate::sinks::hbase::attempt::{Failures, Load};
use crate::sinks::hbase::settings::Address;
use crate::sinks::hbase::{Error, FailedRows};

pub struct Dispatch<'a> {
    locator: &'a Arc<Locator>,
    write: Write<'a>,
    give_up: CancellationToken,
}

/// What a look-up or a request came to.
#[derive(Default)]
struct Progress {
    has_stored: bool,
    failed: Vec<(Vec<usize>, RpcError)>,
    to_send: Vec<Group>,
}

type Work<'a> = FuturesUnordered<BoxFuture<'a, Progress>>;

impl<'a> Dispatch<'a> {
    pub fn new(locator: &'a Arc<Locator>, write: Write<'a>) -> Self {
        Self { locator, write, give_up: CancellationToken::new() }
    }

    pub async fn run(&self) -> Vec<FailedRows> {
        let (rows, timeouts) = (self.write.rows, self.locator.servers.timeouts);
        let last_moment = Instant::now() + timeouts.call;
        let (mut deadline, mut has_stored) = (last_moment, false);
        let mut was_rerouted = vec![false; rows.len()];
        let (mut work, mut failures) = (Work::new(), Failures::default());
        // HBase refuses a put without cells.
        self.route((0..rows.len()).filter(|&index| rows.get(index).cells().len() > 0).collect(), &work);
        loop {
            let next = timeout_at(deadline, work.next()).await;
            let next = if let Ok(next) = next {
                next
            } else {
                self.give_up.cancel();
                work.next().await
            };
            let Some(progress) = next else { return failures.finish() };

            // Once some rows are stored, the caller is better off hearing so than waiting for stragglers.
            has_stored |= progress.has_stored;
            if has_stored {
                deadline = last_moment.min(Instant::now() + timeouts.stall);
            }
            // A region that has moved is no fault, so its rows get a second try.
            let mut to_route = Vec::new();
            for (mut failed, error) in progress.failed {
                let count = failed.len();
                if matches!(error, RpcError::Relocated(_)) {
                    to_route.extend(failed.extract_if(.., |index| !std::mem::replace(&mut was_rerouted[*index], true)));
                }
                failures.add(failed, error.into_error(count));
            }
            self.route(to_route, &work);
            self.send(progress.to_send, &work);
        }
    }

    fn route<'s>(&'s self, indices: Vec<usize>, work: &Work<'s>) {
        let (groups, unplaced) = self.locator.group(self.write.table, self.write.rows, indices);
        self.send(groups, work);
        if !unplaced.is_empty() {
            work.push(self.locate(unplaced).boxed());
        }
    }

    async fn locate(&self, mut unplaced: Vec<usize>) -> Progress {
        let key = |index: usize| self.write.rows.get(index).key;
        // The lowest keys come off the end. Rows with one key keep their order.
        unplaced.sort_unstable_by_key(|&index| std::cmp::Reverse((key(index), index)));
        let mut progress = Progress::default();
        while let Some(&lowest) = unplaced.last() {
            let found = self.give_up.run_until_cancelled(self.locator.locate(self.write.table, key(lowest))).await;
            match found
                .unwrap_or_else(|| Err(Error::Transient("the look-up in hbase:meta got no answer in time".into())))
            {
                Ok(Some(region)) => {
                    let beyond = unplaced.partition_point(|&index| !region.location.ends_after(key(index)));
                    progress.to_send.push(Group { region, rows: unplaced.drain(beyond..).rev().collect() });
                }
                Ok(None) => progress.failed.push((unplaced.split_off(unplaced.len() - 1), unassigned().into())),
                Err(error) => progress.failed.push((std::mem::take(&mut unplaced), error.into())),
            }
        }
        progress
    }

    fn send<'s>(&'s self, groups: Vec<Group>, work: &Work<'s>) {
        let mut requests = HashMap::<Address, (Vec<Group>, Load)>::new();
        for Group { region, rows } in groups {
            let Some(server) = &region.location.server else {
                work.push(std::future::ready(Progress::failure(rows, unassigned())).boxed());
                continue;
            };
            let is_normal = region.health().speed == Speed::Normal;
            for (rows, load) in Load::split(self.write.rows, &rows) {
                let group = Group { region: region.clone(), rows: rows.into() };
                if !is_normal {
                    work.push(self.request(server.clone(), vec![group]).boxed());
                    continue;
                }
                let (groups, total) = requests.entry(server.clone()).or_default();
                if !total.try_add(load) {
                    work.push(self.request(server.clone(), std::mem::take(groups)).boxed());
                    *total = load;
                }
                groups.push(group);
            }
        }
        requests.into_iter().for_each(|(server, (groups, _))| work.push(self.request(server, groups).boxed()));
    }

    async fn request(&self, server: Address, groups: Vec<Group>) -> Progress {
        let late = || Err(Error::Transient(format!("{server} is slow to answer a write, or stuck")).into());
        let (servers, multi) = (&self.locator.servers, Multi { write: self.write, groups: &groups });
        let reply = async {
            match &groups[..] {
                [alone] => match RegionWrite::begin(self.locator, self.write.table, &alone.region, &server) {
                    Some(region_write) => Some(region_write.send(&multi).await),
                    None => Some(late()),
                },
                _ => timeout(servers.timeouts.stall, async { servers.connection(&server).await?.call(&multi).await })
                    .await
                    .ok(),
            }
        };
        match self.give_up.run_until_cancelled(reply).await.unwrap_or_else(|| Some(late())) {
            Some(reply) => Progress::of_reply(&groups, reply),
            // One of the regions holds up the others, and a request for each tells which.
            None => {
                for mut health in groups.iter().map(|group| group.region.health()) {
                    health.speed = health.speed.max(Speed::Slow);
                }
                Progress { to_send: groups, ..Progress::default() }
            }
        }
    }
}

impl Progress {
    fn failure(rows: Vec<usize>, error: Error) -> Self {
        Self { failed: vec![(rows, error.into())], ..Self::default() }
    }

    fn of_reply(groups: &[Group], reply: Result<Response, RpcError>) -> Self {
        let mut progress = Self::default();
        for (group, failed) in groups.iter().zip(multi::failures(groups, reply.and_then(|reply| reply.message()))) {
            if failed.iter().any(|(_, error)| matches!(error, RpcError::Relocated(_))) {
                group.region.set_stale(true);
            }
            progress.has_stored |= failed.iter().map(|(rows, _)| rows.len()).sum::<usize>() < group.rows.len();
            progress.failed.extend(failed);
        }
        progress
    }
}

pub fn unassigned() -> Error {
    Error::Transient("a region of the table is on no server at the moment".into())
}
