//! What the spool takes, refuses and frees.

use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::sync::Arc;

use millrace::event::{Event, Failure, Identity, Stage};
use millrace::spool::{
    Channel, ChannelRequest, ChannelShare, Entry, Letter, LetterBatch, Limits, Reader, Receipt, Refusal, Spool,
    Spooled, WhenFull, record,
};

use crate::simulated::SimulatedDisk;
use crate::{body_of, entry, limits, open, pending_bodies, sinks};

const MAX_BYTES: u64 = 16 << 10;

fn append(spool: &Spool, entry: Entry) -> Result<Receipt, Refusal> {
    spool.append(&[&entry]).remove(0)
}

fn finish_all(spool: &Spool, channel: &Channel) {
    spool.finish(channel, channel.tail());
    spool.save(channel).unwrap();
}

fn one_event(identity: Identity, key: Option<u128>, shares: Vec<ChannelShare>) -> Entry {
    let mut payload = Vec::new();
    record::encode(&mut payload, u64::MAX, 0, &Event::new([], &"x".repeat(300)[..]), None);
    Entry::new(identity, key, shares, payload)
}

fn share(channel: &Channel, is_optional: bool) -> ChannelShare {
    ChannelShare { channel: channel.id, count: 1, is_optional, ..ChannelShare::default() }
}

fn letter(channel: &Channel, body: &str) -> LetterBatch {
    let (mut batch, failure) =
        (LetterBatch::default(), Failure { stage: Stage::Destination { sink: "events" }, reason: "bad" });
    batch.push(&Letter {
        origin: Default::default(),
        processed_at: 0,
        channel: channel.id,
        failure,
        event: Event::new([], body),
    });
    batch
}

#[test]
fn a_full_spool_stays_within_its_limit_evicts_nothing_and_takes_more_once_drained() {
    let disk = SimulatedDisk::default();
    let (spool, channel) = open(&disk, MAX_BYTES);
    let body = ["x".repeat(200)];
    let taken = (0..).take_while(|_| append(&spool, entry(&channel, None, &body)).is_ok()).count();
    let on_disk: usize = disk.names(".events").iter().map(|name| disk.edit(name, |bytes| bytes.len())).sum();
    assert!([MAX_BYTES * 7 / 8, spool.bytes(), on_disk as u64, MAX_BYTES].is_sorted(), "{on_disk}");
    assert_eq!(pending_bodies(&spool, &channel).len(), taken);

    finish_all(&spool, &channel);
    let half_less = |bytes| entry(&channel, None, &["x".repeat(MAX_BYTES as usize / 2 - bytes)]);
    assert!(append(&spool, half_less(300)).or_else(|_| append(&spool, half_less(300))).is_ok());
    assert!(matches!(append(&spool, half_less(0)), Err(Refusal::TooLarge(_))));
}

#[test]
fn a_stalled_sink_holds_only_the_segments_with_its_events() {
    let (spool, busy) = open(&SimulatedDisk::default(), MAX_BYTES);
    let stalled = spool.assign(&sinks(&["events", "stalled"])).unwrap().remove(1);
    append(&spool, entry(&stalled, None, &["kept".into()])).unwrap();
    for _ in 0..200 {
        append(&spool, entry(&busy, None, &["x".repeat(500)])).unwrap();
        finish_all(&spool, &busy);
    }
    assert_eq!(pending_bodies(&spool, &stalled), ["kept"]);
}

#[test]
fn compaction_leaves_a_stalled_sink_its_events_in_a_few_small_files_even_while_it_reads_them() {
    const MAX_BYTES: u64 = 1 << 20;
    let disk = SimulatedDisk::default();
    let (spool, busy) = open(&disk, MAX_BYTES);
    let stalled = spool.assign(&sinks(&["events", "stalled"])).unwrap().remove(1);
    let (mut reader, mut read) = (Reader::new(spool.clone(), stalled.id, 0), Vec::new());
    for number in 0..300 {
        append(&spool, entry(&stalled, None, &[number.to_string()])).unwrap();
        append(&spool, entry(&busy, None, &["x".repeat(40_000)])).unwrap();
        finish_all(&spool, &busy);
        while spool.is_compaction_due() {
            spool.compact().unwrap();
        }
        let note = |spooled: Spooled<'_>| {
            read.push(body_of(&spooled.record.event));
            ControlFlow::Continue(())
        };
        reader.read(number * 9 / 10, note).unwrap();
        if number % 3 == 0 {
            reader.close();
        }
    }
    let all: Vec<_> = (0..300).map(|number| number.to_string()).collect();
    assert_eq!((&read[..], spool.damage_count()), (&all[..269], 0));
    assert!(disk.names(".events").len() < 10 && spool.bytes() < MAX_BYTES / 2, "{:?}", disk.names(".events"));
    let reopened = Spool::open(Arc::new(disk), limits(MAX_BYTES)).unwrap();
    assert_eq!(pending_bodies(&reopened, &stalled), all);
}

#[test]
fn a_full_spool_has_room_for_a_letter_of_any_of_its_events_and_no_more_than_its_limit() {
    let (spool, channel) = open(&SimulatedDisk::default(), MAX_BYTES);
    let large = "x".repeat(MAX_BYTES as usize / 4);
    append(&spool, entry(&channel, None, std::slice::from_ref(&large))).unwrap();
    while append(&spool, entry(&channel, None, &["x".repeat(200)])).is_ok() {}
    spool.finish_with_letters(&channel, 1, &letter(&channel, &large)).unwrap();
    let refused = spool.finish_with_letters(&channel, 2, &letter(&channel, &large.repeat(2))).unwrap_err();
    assert_eq!((refused.kind(), channel.done(), spool.letter_count()), (ErrorKind::QuotaExceeded, 1, 1));
}

#[test]
fn a_stalled_optional_sink_never_causes_a_refusal() {
    let (spool, required) = open(&SimulatedDisk::default(), MAX_BYTES);
    let optional = spool.assign(&sinks(&["events", "optional"])).unwrap().remove(1);
    let mut left_out = 0;
    for _ in 0..200 {
        let receipt =
            append(&spool, one_event(Identity::default(), None, vec![share(&required, false), share(&optional, true)]));
        left_out += u64::from(receipt.unwrap() == Receipt::Stored { left_out: 0b10 });
        finish_all(&spool, &required);
    }
    assert_eq!((required.tail(), pending_bodies(&spool, &optional).len() as u64), (200, 200 - left_out));
    assert!(left_out > 100);
}

#[test]
fn a_capacity_bounds_the_pending_events() {
    let (spool, channel) = open(&SimulatedDisk::default(), MAX_BYTES);
    spool.assign(&[ChannelRequest { sink: "events", renamed_from: None, capacity: Some(3) }]).unwrap();
    let events = |count| entry(&channel, None, &vec![String::new(); count]);
    append(&spool, events(2)).unwrap();
    assert!(matches!(append(&spool, events(2)), Err(Refusal::AtCapacity(_))));
    assert!(matches!(append(&spool, events(4)), Err(Refusal::TooLarge(_))));
    append(&spool, events(1)).unwrap();
}

#[test]
fn a_sink_with_a_backlog_can_be_renamed_and_not_removed() {
    let disk = SimulatedDisk::default();
    let (spool, channel) = open(&disk, MAX_BYTES);
    append(&spool, entry(&channel, None, &["waiting".into()])).unwrap();
    assert!(spool.assign(&sinks(&["other"])).err().unwrap().to_string().contains("renamedFrom: events"));

    let channels =
        spool.assign(&[ChannelRequest { sink: "other", renamed_from: Some("events"), capacity: None }]).unwrap();
    assert_eq!(pending_bodies(&spool, &channels[0]), ["waiting"]);
    finish_all(&spool, &channels[0]);
    let (spool, reborn) = open(&disk, MAX_BYTES);
    assert_eq!(reborn.pending(), 0);
    assert!(matches!(append(&spool, entry(&channels[0], None, &["late".into()])), Err(Refusal::ChannelClosed)));
}

#[test]
fn a_retry_channel_belongs_to_its_sink_through_restarts_and_renames() {
    let disk = SimulatedDisk::default();
    let (spool, channel) = open(&disk, MAX_BYTES);
    append(&spool, entry(&spool.add_retry_channel(&channel).unwrap(), None, &["waiting".into()])).unwrap();
    let (spool, _) = open(&disk, MAX_BYTES);
    assert!(spool.assign(&sinks(&["other"])).err().unwrap().to_string().contains("still has 1 events"));

    let renamed =
        spool.assign(&[ChannelRequest { sink: "other", renamed_from: Some("events"), capacity: None }]).unwrap();
    let [retry] = &spool.retry_channels(&renamed[0])[..] else { panic!("there is one retry channel") };
    assert_eq!(pending_bodies(&spool, retry), ["waiting"]);
    finish_all(&spool, retry);
    assert!(spool.assign(&sinks(&["third"])).is_ok());
}

#[test]
fn a_key_outlives_its_segment_and_a_restart_but_not_the_hour() {
    let disk = SimulatedDisk::default();
    let (spool, channel) = open(&disk, MAX_BYTES);
    let keyed = |key, minute: i64| {
        one_event(
            Identity { accepted_at: minute * 60_000, ..Identity::default() },
            Some(key),
            vec![share(&channel, false)],
        )
    };
    for key in 1..50 {
        append(&spool, keyed(key, 0)).unwrap();
        finish_all(&spool, &channel);
    }
    assert!(!disk.names(".events").contains(&"000000000001.events".into()));
    let (spool, _) = open(&disk, MAX_BYTES);
    assert!(matches!(append(&spool, keyed(1, 59)), Ok(Receipt::Repeated(_))));
    (1..10).for_each(|key| assert!(matches!(append(&spool, keyed(key, 61)), Ok(Receipt::Stored { .. }))));
    assert!(disk.names(".keys").len() <= 3, "{:?}", disk.names(".keys"));
}

#[test]
fn drop_oldest_keeps_the_newest_letters_within_their_half_and_counts_the_rest() {
    let (spool, channel) = open(&SimulatedDisk::default(), MAX_BYTES);
    spool.set_limits(Limits { max_bytes: MAX_BYTES, when_letters_full: WhenFull::DropOldest });
    for number in 0..200 {
        let body = [number.to_string()];
        append(&spool, entry(&channel, None, &body)).unwrap();
        spool.finish_with_letters(&channel, channel.tail(), &letter(&channel, &body[0])).unwrap();
    }
    let mut kept = Vec::new();
    let visited = spool.visit_letters(.., |letter| {
        kept.push(body_of(&letter.event));
        ControlFlow::Continue(())
    });
    visited.unwrap();
    assert_eq!(kept, (spool.dropped_letters()..200).map(|number| number.to_string()).collect::<Vec<_>>());
    assert!(spool.dropped_letters() > 0 && spool.expected_letter_bytes() < MAX_BYTES / 2);
}

#[test]
fn start_up_reads_no_more_of_a_backlog_than_its_newest_segment() {
    const MAX_BYTES: u64 = 16 << 20;
    let disk = SimulatedDisk::default();
    let (spool, channel) = open(&disk, MAX_BYTES);
    let taken = (0..).take_while(|_| append(&spool, entry(&channel, None, &["x".repeat(50_000)])).is_ok()).count();
    disk.state().bytes_read = 0;
    assert_eq!(open(&disk, MAX_BYTES).1.pending(), taken as u64);
    assert!(disk.state().bytes_read as u64 <= MAX_BYTES / 8);
}
