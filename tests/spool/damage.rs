//! A damaged spool opens unaided, sets the damage aside, and gives up only the events that it must.

use std::sync::Arc;

use millrace::spool::disk::Disk;
use millrace::spool::{BatchPlan, Spool};

use crate::simulated::SimulatedDisk;
use crate::{entry, limits, open, pending_bodies};

const MAX_BYTES: u64 = 4096;
const EVENTS: usize = 18;

fn bodies(range: std::ops::Range<usize>) -> Vec<String> {
    range.map(|number| format!("event {number}")).collect()
}

/// Three segments, with requests of two events each, after a clean stop.
fn stopped_spool() -> SimulatedDisk {
    let disk = SimulatedDisk::default();
    let (spool, channel) = open(&disk, MAX_BYTES + 2048);
    for pair in bodies(0..EVENTS).chunks(2) {
        spool.append(&[&entry(&channel, None, pair)]).remove(0).unwrap();
    }
    spool.save_all().unwrap();
    assert_eq!(disk.names(".events").len(), 3);
    disk
}

/// Returns how many events are lost.
fn recover(disk: &SimulatedDisk, what: &str) -> usize {
    let (spool, channel) = open(disk, MAX_BYTES);
    spool.append(&[&entry(&channel, None, &bodies(EVENTS..EVENTS + 1))]).remove(0).unwrap();
    let found = pending_bodies(&spool, &channel);
    assert_eq!(channel.pending(), EVENTS as u64 + 1, "{what}: lost events keep their numbers, and so are counted");
    let in_order: Vec<_> = bodies(0..EVENTS + 1).into_iter().filter(|body| found.contains(body)).collect();
    assert_eq!(found, in_order, "{what}");
    assert_eq!(found.last(), bodies(0..EVENTS + 1).last(), "{what}");
    let (lost, copies) = (EVENTS + 1 - found.len(), disk.names(".damaged").len() as u64);
    assert!(spool.damage_count() >= copies.max((lost > 0).into()), "{what}: damage goes uncounted");
    assert!(lost > 0 || spool.damage_count() == copies, "{what}: damage is made up");
    lost
}

#[test]
fn a_flipped_byte_anywhere_in_a_segment_costs_at_most_its_request() {
    let original = stopped_spool();
    for name in original.names(".events") {
        for offset in 0..original.edit(&name, |bytes| bytes.len()) {
            let disk = original.copy();
            disk.edit(&name, |bytes| bytes[offset] ^= 1 << (offset % 8));
            let lost = recover(&disk, &format!("{name} at {offset}"));
            assert!(matches!(lost, 0 | 2), "{name} at {offset}: {lost}");
            assert_eq!(disk.names(".damaged").len(), 1, "{name} at {offset}");
        }
    }
}

#[test]
fn a_cut_segment_costs_only_what_was_cut() {
    let original = stopped_spool();
    for name in original.names(".events") {
        let size = original.edit(&name, |bytes| bytes.len());
        let losses = (0..=size).step_by(7).chain([size - 1, size]).map(|length| {
            let disk = original.copy();
            disk.edit(&name, |bytes| bytes.truncate(length));
            (length, recover(&disk, &format!("{name} cut to {length}")))
        });
        let losses: Vec<_> = losses.collect::<std::collections::BTreeMap<_, _>>().into_values().collect();
        assert!(losses.iter().rev().is_sorted() && losses[0] == 6 && losses.ends_with(&[2, 0]), "{name}: {losses:?}");
    }
}

#[test]
fn a_missing_segment_costs_only_its_events_and_an_extra_empty_one_nothing() {
    for name in stopped_spool().names(".events") {
        let disk = stopped_spool();
        disk.remove(&name).unwrap();
        assert_eq!(recover(&disk, &name), 6);
    }
    let disk = stopped_spool();
    disk.create("000000000009.events").unwrap();
    assert_eq!(recover(&disk, "an empty segment"), 0);
}

#[test]
fn a_flipped_byte_in_a_cursor_costs_nothing() {
    let original = stopped_spool();
    let (spool, channel) = open(&original, MAX_BYTES);
    spool.finish(&channel, 3);
    let plan = BatchPlan { end: 7, first_timestamp: 1234, last_timestamp: 2000 };
    channel.begin(plan);
    spool.save(&channel).unwrap();
    let name = original.names(".cursor").into_iter().find(|name| name.starts_with("events")).unwrap();
    for offset in (0..4).flat_map(|copy| (0..110).map(move |offset| copy * (16 << 10) + offset)) {
        let disk = original.copy();
        disk.edit(&name, |bytes| bytes[offset] ^= 0x10);
        let (_, channel) = open(&disk, MAX_BYTES);
        assert_eq!((channel.done(), channel.plans()), (3, vec![plan]), "at {offset}");
    }
}

#[test]
fn a_destroyed_or_deleted_cursor_loses_no_event() {
    for is_deleted in [false, true] {
        let disk = stopped_spool();
        for name in disk.names(".cursor") {
            if is_deleted { disk.remove(&name).unwrap() } else { disk.edit(&name, |bytes| *bytes = b"rubbish".into()) }
        }
        let (spool, channel) = open(&disk, MAX_BYTES);
        assert_eq!(pending_bodies(&spool, &channel), bodies(0..EVENTS));
        assert!(spool.damage_count() > 0);
    }
}

/// Found by fuzzing: the checksum of four such bytes is four more of them.
#[test]
fn a_header_that_ends_in_erased_bytes_is_damage_and_not_a_newer_format() {
    let disk = stopped_spool();
    disk.edit(&disk.names(".events")[0], |bytes| *bytes = [&bytes[..4], &[0xFF; 8]].concat());
    assert_eq!(recover(&disk, "an erased header"), 6);
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    let disk = stopped_spool();
    let name = &disk.names(".events")[0];
    let before = disk.edit(name, |bytes| {
        bytes[10] = 3;
        let checksum = crc32fast::hash(&bytes[8..usize::from(bytes[8])]);
        bytes[4..8].copy_from_slice(&checksum.to_le_bytes());
        bytes.clone()
    });
    let error = Spool::open(Arc::new(disk.clone()), limits(MAX_BYTES)).err().unwrap();
    assert!(error.to_string().contains("format version 3, from a newer millrace"), "{error}");
    assert_eq!(disk.edit(name, |bytes| bytes.clone()), before);
}
