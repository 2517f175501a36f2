use std::io::{self, Write};

use serde::Serialize;

use crate::admin::status::Status;
use crate::cli::terminal::{count, escape};
use crate::runtime::delivery::Trouble;
use crate::runtime::instance::Instance;
use crate::runtime::workload::Contents;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DrainResult {
    pub pending: u64,
    /// Those that stay in the data directory.
    dead_letters: u64,
    /// For each sink that cannot write, and for letters that cannot reach their table, why.
    pub troubles: Vec<String>,
    /// Of those that are pending.
    #[serde(skip)]
    paused: u64,
}

impl DrainResult {
    pub fn of_status(Status { spool, sinks, .. }: &Status) -> Self {
        let dead_letters = if spool.dead_letter_table.is_some() { 0 } else { spool.dead_letters };
        let mut result = Self { pending: spool.pending, dead_letters, ..Self::default() };
        sinks.iter().for_each(|sink| result.add_sink(&sink.name, sink.pending, sink.paused, sink.last_trouble.clone()));
        let stuck = spool.dead_letter_table.iter().filter(|table| table.waiting > 0).flat_map(|it| &it.last_trouble);
        result.troubles.extend(stuck.filter(|trouble| trouble.is_ongoing).map(|trouble| trouble.message.clone()));
        result
    }

    pub fn of_instance(instance: &Instance) -> Self {
        let Contents { pending, dead_letters } = Contents::of(instance);
        let mut result = Self { pending, dead_letters, ..Self::default() };
        for sink in instance.snapshot().sinks.iter().map(|sink| &sink.handle) {
            result.add_sink(&sink.channel.name(), sink.pending(), sink.is_paused(), sink.last_trouble());
        }
        result.troubles.extend(instance.outbox.why_stuck().filter(|_| instance.waiting_letters() > 0));
        result
    }

    fn add_sink(&mut self, name: &str, pending: u64, is_paused: bool, trouble: Option<Trouble>) {
        if is_paused && pending > 0 {
            self.paused += pending;
            self.troubles.push(format!("the sink {name} is paused; see `millrace sink resume {name}`"));
        } else if let Some(trouble) = trouble.filter(|trouble| trouble.is_ongoing) {
            self.troubles.push(format!("{name}: {}", trouble.message));
        }
    }

    /// Whether waiting would deliver no more.
    pub fn is_final(&self) -> bool {
        self.pending <= self.paused
    }

    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        if self.pending == 0 {
            writeln!(out, "the spool is empty")?;
        } else {
            let why = if self.is_final() { "nothing more can be delivered" } else { "the time is up" };
            writeln!(out, "{why}, with {} still in the spool", count(self.pending, "event"))?;
            self.troubles.iter().try_for_each(|trouble| writeln!(out, "  {}", escape(trouble)))?;
        }
        if self.dead_letters > 0 {
            let letters = count(self.dead_letters, "dead letter");
            writeln!(out, "the data directory still holds {letters}; see `millrace dead-letters --help`")?;
        }
        Ok(())
    }
}
