//! Several destinations for one backlog. A batch is filled for one of them, and again for another if that is away.

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{
    Batch, Cell, Destination, Diagnosis, Error, Input, NotAdded, Part, Report, Resources, Sink, Slot, WaitingEvent,
};
use crate::event::Event;
use crate::java::bytes;

/// A destination that can be reached is left only after failing for this long.
const PATIENCE: Duration = Duration::from_secs(30);
const PROBE_EVERY: Duration = Duration::from_secs(2);

pub struct Group {
    members: Vec<Arc<Member>>,
    /// Else the first that is not away gets everything.
    is_balanced: bool,
}

struct Member {
    sink: Arc<dyn Sink>,
    /// While it is away, when to ask it next. That is far off while it is being asked.
    probe_at: Mutex<Option<Instant>>,
}

struct GroupBatch {
    group: Arc<Group>,
    events: usize,
    member: Arc<Member>,
    inner: Box<dyn Batch>,
    is_empty: bool,
    failing_since: Option<Instant>,
}

impl Member {
    /// Also sets about finding out whether it is back.
    fn is_away(self: &Arc<Self>) -> bool {
        let mut probe_at = self.probe_at.lock().unwrap();
        if probe_at.is_some_and(|at| at <= Instant::now()) {
            *probe_at = Some(Instant::now() + Duration::from_secs(3600));
            let member = self.clone();
            tokio::spawn(async move {
                let is_back = member.sink.check().await.is_ok();
                *member.probe_at.lock().unwrap() = (!is_back).then(|| Instant::now() + PROBE_EVERY);
                if is_back {
                    tracing::info!(destination = member.address(), "the destination is back");
                }
            });
        }
        probe_at.is_some()
    }

    fn address(&self) -> Option<String> {
        self.sink.destination().map(|destination| destination.address)
    }
}

impl Group {
    pub fn new(sinks: Vec<Arc<dyn Sink>>, is_balanced: bool) -> Self {
        Self {
            members: sinks.into_iter().map(|sink| Arc::new(Member { sink, probe_at: Mutex::default() })).collect(),
            is_balanced,
        }
    }

    /// A group's first destination, or else the sink itself.
    pub fn first_of(sink: Arc<dyn Sink>) -> Arc<dyn Sink> {
        (&*sink as &dyn Any).downcast_ref::<Self>().map_or(&sink, |group| &group.members[0].sink).clone()
    }

    fn choose(&self, first: usize) -> Option<&Arc<Member>> {
        let (earlier, later) = self.members.split_at(first);
        later.iter().chain(earlier).find(|member| !member.is_away())
    }
}

#[async_trait::async_trait]
impl Sink for Group {
    fn new_batch(self: Arc<Self>, events: usize) -> Box<dyn Batch> {
        let member = self.choose(0).unwrap_or(&self.members[0]).clone();
        let inner = member.sink.clone().new_batch(events);
        Box::new(GroupBatch { group: self, events, member, inner, is_empty: true, failing_since: None })
    }

    fn destination(&self) -> Option<Destination> {
        self.members
            .iter()
            .find(|member| member.probe_at.lock().unwrap().is_none())
            .unwrap_or(&self.members[0])
            .sink
            .destination()
    }

    fn all_destinations(&self) -> Vec<Destination> {
        self.members.iter().filter_map(|member| member.sink.destination()).collect()
    }

    fn serializer(&self) -> Option<&'static str> {
        self.members[0].sink.serializer()
    }

    fn cell_type(&self, column: &[u8]) -> Option<bytes::Type> {
        self.members[0].sink.cell_type(column)
    }

    fn open(&self, resources: &Resources) {
        self.members.iter().for_each(|member| member.sink.open(resources));
    }

    async fn check(&self) -> Result<(), Error> {
        futures_util::future::select_ok(self.members.iter().map(|member| member.sink.check())).await.map(drop)
    }

    async fn reach(&self) -> Result<(), String> {
        futures_util::future::select_ok(self.members.iter().map(|member| member.sink.reach())).await.map(drop)
    }

    /// That of the first destination with a fault.
    async fn diagnose(&self) -> Diagnosis {
        let mut all = futures_util::future::join_all(self.members.iter().map(|member| member.sink.diagnose())).await;
        all.swap_remove(all.iter().position(|diagnosis| diagnosis.error.is_some()).unwrap_or(0))
    }

    fn has_read_the_same(&self, other: &dyn Sink) -> bool {
        let other = (other as &dyn Any).downcast_ref::<Self>();
        other.is_some_and(|other| {
            self.members.iter().zip(&other.members).all(|(one, other)| one.sink.has_read_the_same(&*other.sink))
        })
    }

    fn shares_timestamps(&self) -> bool {
        self.members.iter().any(|member| member.sink.shares_timestamps())
    }
}

#[async_trait::async_trait]
impl Batch for GroupBatch {
    fn has_room_for(&self, event: &Event<'_>) -> bool {
        self.inner.has_room_for(event)
    }

    fn push(&mut self, input: &Input<'_>, slot: Slot) -> Result<(), NotAdded> {
        // By the event, so that a batch which is filled again after a crash goes to the same place.
        if std::mem::take(&mut self.is_empty) && self.group.is_balanced {
            let first = (input.identity.bits() % self.group.members.len() as u128) as usize;
            self.member = self.group.choose(first).unwrap_or(&self.group.members[first]).clone();
            self.inner = self.member.sink.clone().new_batch(self.events);
        }
        self.inner.push(input, slot)
    }

    fn seal(&mut self) {
        self.inner.seal();
    }

    fn memory_bytes(&self) -> usize {
        self.inner.memory_bytes()
    }

    async fn attempt(&mut self, report: &mut Report<'_>) -> Result<(), Error> {
        let Err(error) = self.inner.attempt(report).await else { return Ok(()) };
        let has_lasted = self.failing_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE;
        if has_lasted
            || error.needs_operator && self.member.sink.check().await.is_err()
            || self.member.sink.reach().await.is_err()
        {
            self.member.probe_at.lock().unwrap().get_or_insert_with(|| {
                let (sink, destination) = (report.sink, self.member.address());
                tracing::warn!(
                    sink,
                    destination,
                    cause = error.message,
                    "the destination is away; the sink's others take over"
                );
                Instant::now() + PROBE_EVERY
            });
        }
        Err(error)
    }

    fn has_better_destination(&self) -> bool {
        self.member.is_away() && self.group.choose(0).is_some()
    }

    fn waiting(&self) -> Vec<WaitingEvent> {
        self.inner.waiting()
    }

    fn forget_waiting(&mut self) {
        self.inner.forget_waiting();
    }

    fn parts(&self) -> Vec<Part> {
        self.inner.parts()
    }

    fn would_be_rejected(&self) -> bool {
        self.inner.would_be_rejected()
    }

    fn cells(&self) -> Vec<Cell> {
        self.inner.cells()
    }
}
