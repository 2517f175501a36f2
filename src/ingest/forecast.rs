//! Foresees the dead letters that sinks will make of a request, so that the spool can refuse it when they have no
//! room. Once it is taken, they must be stored whatever room they need.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::event::{Arena, Identity};
use crate::instance::Snapshot;
use crate::pipeline::{Intake, Tables, Unwritten};
use crate::serializer::Input;
use crate::spool::{Letter, Share, Spool, WhenFull, record};

/// A forecast costs a pass of the serializers, so while dead letters are few only a sample of requests gets one.
const SAMPLE_EVERY: usize = 32;
const FEW_LETTERS_SHARE: u64 = 512;

pub(super) fn is_due(spool: &Spool) -> bool {
    static REQUESTS: AtomicUsize = AtomicUsize::new(0);
    let limits = spool.limits();
    limits.when_letters_full == WhenFull::Refuse
        && (spool.expected_letter_bytes() > limits.max_bytes / FEW_LETTERS_SHARE
            || REQUESTS.fetch_add(1, Ordering::Relaxed).is_multiple_of(SAMPLE_EVERY))
}

pub(super) fn add_expected_letters(snapshot: &Snapshot, intake: &Intake, first: Identity, shares: &mut [Share]) {
    let (mut tables, mut arena) = (Tables::default(), Arena::new());
    for (route, record) in record::records(&intake.records) {
        let sinks = snapshot.pipeline().sinks.iter().zip(&snapshot.sinks).zip(&mut *shares).enumerate();
        for (_, ((sink, running), share)) in sinks.filter(|(bit, _)| route & 1 << bit != 0) {
            tables.clear();
            arena.reset();
            let input = Input { event: &record.event, identity: first.plus(record.index), arena: &arena };
            share.letter_bytes += match sink.add_row(&input, 0, &mut tables) {
                Err(Unwritten::DeadLetter(reason)) => Letter::room_for(&record.event, &reason),
                Ok(added) if running.outlet.would_refuse(&added.table, added.rows.get(0)) => {
                    Letter::room_for(&record.event, &added.table)
                }
                _ => 0,
            };
        }
    }
}
