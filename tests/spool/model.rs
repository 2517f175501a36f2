//! Clients, two sinks and an operator use a spool in a seeded order, while its disk fails and its process dies.
//! At the end, what HBase and the dead letters hold is checked against what the clients were told.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use fastrand::Rng;
use millrace::event::{Event, Failure, Identity, Stage};
use millrace::spool::record::Origin;
use millrace::spool::{
    BatchPlan, Channel, ChannelShare, Entry, Letter, LetterAction, LetterBatch, Reader, Refusal, Spool, record,
};

use crate::simulated::SimulatedDisk;
use crate::{body_of, limits, sinks};

/// Segments hold a request or two, so that they are forever rotating and being removed.
const MAX_BYTES: u64 = 4096;
/// A crash in a replay or a compaction can leave two copies of a file's worth.
const CRASH_LEFTOVERS: u64 = 512;
const STEPS: usize = 40;
const FAILURE: Failure<'_> = Failure { stage: Stage::Destination { sink: "a" }, reason: "bad" };

#[derive(Clone)]
struct Request {
    identity: Identity,
    key: Option<u128>,
    /// Each event's route and body. A body that ends in `!` becomes a dead letter.
    events: Vec<(u64, String)>,
}

#[derive(Clone, Copy, PartialEq, Debug)]
enum Told {
    Stored,
    Refused,
    Nothing,
}

struct Process {
    spool: Arc<Spool>,
    sinks: Vec<Sink>,
}

struct Sink {
    channel: Arc<Channel>,
    /// Sent to HBase and not yet retired.
    flights: VecDeque<BatchPlan>,
}

pub struct World {
    pub disk: SimulatedDisk,
    random: Rng,
    /// Apart from `random`, so that dying at another step leaves the schedule before it as it is.
    chance: Rng,
    has_random_faults: bool,
    requests: Vec<(Request, Told)>,
    /// By sink and body: the row and timestamp of each version.
    hbase: BTreeMap<(usize, String), BTreeSet<(u64, i64)>>,
    /// By sink: the timestamp that each of its events was written with, in the order of the channel.
    timestamps: [BTreeMap<u64, i64>; 2],
    next_number: u64,
}

impl World {
    pub fn new(seed: u64, has_random_faults: bool) -> Self {
        let (disk, requests, hbase, timestamps) = Default::default();
        Self {
            disk,
            random: Rng::with_seed(seed),
            chance: Rng::with_seed(!seed),
            has_random_faults,
            requests,
            hbase,
            timestamps,
            next_number: 0,
        }
    }

    /// Returns how often the process died, or the broken promise.
    pub fn run(mut self) -> Result<usize, String> {
        let (mut steps, mut deaths) = (0, 0);
        while steps < STEPS {
            if self.has_random_faults {
                self.disk.state().dies_in = Some(self.chance.usize(1..150));
            }
            if let Ok(mut process) = self.start() {
                while steps < STEPS && !self.disk.state().is_dead() {
                    if self.has_random_faults && self.chance.u8(..12) == 0 {
                        self.disk.state().fails_in = Some(self.chance.usize(..8));
                    }
                    // A step that fails is one that the real code would try again later.
                    _ = self.step(&mut process);
                    steps += 1;
                }
            }
            deaths += usize::from(self.disk.state().is_dead());
            (self.disk.state().dies_in, steps) = (None, steps + 1);
            self.disk.state().fails_in = None;
            if self.chance.u8(..4) > 0 {
                self.disk.lose_power(&mut self.chance);
            }
        }
        let letters = self.settle().map_err(|error| format!("with a healthy disk: {error}"))?;
        self.check(&letters).map(|()| deaths)
    }

    fn start(&self) -> io::Result<Process> {
        let spool = Spool::open(Arc::new(self.disk.clone()), limits(MAX_BYTES))?;
        let channels = spool.assign(&sinks(&["a", "b"])).map_err(io::Error::other)?;
        Ok(Process {
            spool,
            sinks: channels.into_iter().map(|channel| Sink { channel, flights: VecDeque::new() }).collect(),
        })
    }

    fn step(&mut self, process: &mut Process) -> io::Result<()> {
        let sink = self.random.usize(..2);
        match self.random.u8(..19) {
            0..5 => {
                let first = self.requests.len();
                (0..self.random.usize(1..4)).for_each(|_| self.invent_request());
                self.send(process, (first..self.requests.len()).collect());
            }
            5 => self.send(process, self.unanswered()),
            6..10 => self.send_batch(process, sink)?,
            10..14 => retire(process, sink)?,
            14 => process.spool.save(&process.sinks[sink].channel)?,
            15 => self.replay(process)?,
            _ => process.spool.compact()?,
        }
        assert!(process.spool.bytes() <= MAX_BYTES + CRASH_LEFTOVERS, "the spool is over its limit");
        Ok(())
    }

    fn identity(&mut self, events: usize) -> Identity {
        self.next_number += events as u64;
        // The clock wanders both ways.
        Identity { run: 1, number: self.next_number - events as u64, accepted_at: self.random.i64(1..1000) }
    }

    fn invent_request(&mut self) {
        let count = self.random.usize(1..4);
        let identity = self.identity(count);
        let event = |index| {
            (
                self.random.u64(1..4),
                format!("{}{}", identity.number + index, if self.random.u8(..5) == 0 { "!" } else { "" }),
            )
        };
        let events = (0..count as u64).map(event).collect();
        let key = self.random.bool().then_some(u128::from(identity.number) + 1);
        self.requests.push((Request { identity, key, events }, Told::Nothing));
    }

    /// Only a request with a key can safely be sent again.
    fn unanswered(&self) -> Vec<usize> {
        let can_resend = |index: &usize| matches!(self.requests[*index], (Request { key: Some(_), .. }, Told::Nothing));
        (0..self.requests.len()).filter(can_resend).collect()
    }

    fn send(&mut self, process: &Process, indices: Vec<usize>) {
        let mut entries = Vec::new();
        for &index in &indices {
            let request = self.requests[index].0.clone();
            entries.push(process.entry(&Request { identity: self.identity(request.events.len()), ..request }));
        }
        for (index, answer) in indices.into_iter().zip(process.spool.append(&entries.iter().collect::<Vec<_>>())) {
            let (request, told) = &mut self.requests[index];
            *told = match answer {
                Ok(_) => Told::Stored,
                Err(Refusal::Full) if request.key.is_none() => Told::Refused,
                Err(_) => Told::Nothing,
            };
        }
    }

    fn send_batch(&mut self, process: &mut Process, sink: usize) -> io::Result<()> {
        let Sink { channel, flights } = &mut process.sinks[sink];
        let start = flights.back().map_or(channel.done(), |plan| plan.end);
        if start >= channel.tail() {
            return Ok(());
        }
        let planned = channel.plans().into_iter().find(|plan| plan.end > start);
        let end = planned.map_or_else(|| channel.tail().min(start + self.random.u64(1..6)), |plan| plan.end);
        let events = read(&process.spool, channel, start, end)?;
        let plan = planned.unwrap_or_else(|| {
            let first_timestamp = channel.next_timestamp();
            let last_timestamp =
                events.iter().map(|(_, identity, _)| identity.accepted_at).fold(first_timestamp, i64::max);
            let plan = BatchPlan { end, first_timestamp, last_timestamp };
            channel.begin(plan);
            plan
        });
        process.spool.save(channel)?;
        for (sequence, identity, body) in events.into_iter().filter(|(.., body)| !body.ends_with('!')) {
            self.hbase.entry((sink, body)).or_default().insert((identity.number, plan.last_timestamp));
            self.timestamps[sink].insert(sequence, plan.last_timestamp);
        }
        flights.push_back(plan);
        Ok(())
    }

    /// A replayed event has `?` for its `!`, and is then written.
    fn replay(&mut self, process: &Process) -> io::Result<()> {
        let parity = self.random.u64(..2);
        let result = process.spool.update_letters(
            process.spool.seal_letters()?,
            |letter| letter.origin.identity.number % 2 == parity,
            |letters| {
                let route = |letter: &Letter<'_>| if letter.channel == process.sinks[0].channel.id { 1 } else { 2 };
                let events: Vec<_> =
                    letters.iter().map(|letter| (route(letter), body_of(&letter.event).replace('!', "?"))).collect();
                let identity = self.identity(events.len() + 1);
                LetterAction::Replace(Box::new(process.entry(&Request {
                    identity,
                    key: Some(u128::MAX - u128::from(identity.number)),
                    events,
                })))
            },
        );
        result.map_err(io::Error::other)
    }

    /// Delivers everything, and returns the dead letters by sink and body.
    fn settle(&mut self) -> io::Result<Vec<(usize, String)>> {
        let mut process = self.start()?;
        process.spool.set_limits(limits(1 << 20));
        self.send(&process, self.unanswered());
        for sink in 0..2 {
            while process.sinks[sink].channel.pending() > 0 {
                self.send_batch(&mut process, sink)?;
                retire(&mut process, sink)?;
            }
        }
        let mut letters = Vec::new();
        process.spool.visit_letters(.., |letter| {
            letters.push((usize::from(letter.channel != process.sinks[0].channel.id), body_of(&letter.event)));
            ControlFlow::Continue(())
        })?;
        if process.spool.letter_count() != letters.len() as u64 {
            return Err(io::Error::other("the count of dead letters is wrong"));
        }
        Ok(letters)
    }

    fn check(&self, letters: &[(usize, String)]) -> Result<(), String> {
        for (request, told) in &self.requests {
            let mut copies = BTreeSet::new();
            for (sink, (route, body)) in request.events.iter().flat_map(|event| [(0, event), (1, event)]) {
                let versions = self.hbase.get(&(sink, body.replace('!', "?"))).map_or(0, BTreeSet::len);
                let found = versions + letters.iter().filter(|letter| **letter == (sink, body.clone())).count();
                let allowed = match told {
                    _ if route & 1 << sink == 0 => 0..=0,
                    Told::Stored => 1..=1,
                    Told::Refused => 0..=0,
                    Told::Nothing => 0..=1,
                };
                if !allowed.contains(&found) {
                    return Err(format!("event {body} ({told:?}) is in sink {sink} {found} times"));
                }
                copies.extend((route & 1 << sink != 0).then_some(found));
            }
            if copies.len() > 1 {
                return Err(format!("request {} was taken in part", request.identity.number));
            }
        }
        let is_ordered = self.timestamps.iter().all(|timestamps| timestamps.values().is_sorted());
        if is_ordered { Ok(()) } else { Err("an earlier write would win".into()) }
    }
}

impl Process {
    fn entry(&self, request: &Request) -> Entry {
        let mut payload = Vec::new();
        for (index, (route, body)) in request.events.iter().enumerate() {
            record::encode(&mut payload, *route, index as u64, &Event::new([], &body[..]), None);
        }
        let count = |bit: usize| request.events.iter().filter(|(route, _)| route & 1 << bit != 0).count() as u32;
        let shares = self.sinks.iter().enumerate().map(|(bit, sink)| ChannelShare {
            channel: sink.channel.id,
            count: count(bit),
            ..ChannelShare::default()
        });
        Entry::new(request.identity, request.key, shares.collect(), payload)
    }
}

fn read(spool: &Arc<Spool>, channel: &Channel, start: u64, end: u64) -> io::Result<Vec<(u64, Identity, String)>> {
    let mut events = Vec::new();
    Reader::new(spool.clone(), channel.id, start).read(end, |spooled| {
        events.push((spooled.sequence, spooled.origin.identity, body_of(&spooled.record.event)));
        ControlFlow::Continue(())
    })?;
    Ok(events)
}

fn retire(process: &mut Process, sink: usize) -> io::Result<()> {
    let Sink { channel, flights } = &mut process.sinks[sink];
    let Some(plan) = flights.front().copied() else { return Ok(()) };
    let mut batch = LetterBatch::default();
    for (_, identity, body) in
        read(&process.spool, channel, channel.done(), plan.end)?.iter().filter(|(.., body)| body.ends_with('!'))
    {
        let (origin, event) = (Origin { identity: *identity, host: "" }, Event::new([], &body[..]));
        batch.push(&Letter { origin, processed_at: 0, channel: channel.id, failure: FAILURE, event });
    }
    if batch.is_empty() {
        process.spool.finish(channel, plan.end);
    } else {
        process.spool.finish_with_letters(channel, plan.end, &batch)?;
    }
    flights.pop_front();
    Ok(())
}
