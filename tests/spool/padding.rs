//! Small writes go into zeros that were written ahead, which a restart must not take for damage.

use crate::simulated::SimulatedDisk;
use crate::{entry, limits, open, pending_bodies};

const MAX_BYTES: u64 = 16 << 20;

/// Returns the disk and where the frames of its only segment end.
fn crashed_after(bodies: &[&str]) -> (SimulatedDisk, usize) {
    let disk = SimulatedDisk::default();
    let (spool, channel) = open(&disk, MAX_BYTES);
    for body in bodies {
        spool.append(&[&entry(&channel, None, &[body.to_string()])]).remove(0).unwrap();
    }
    (disk, spool.bytes() as usize)
}

fn sizes(disk: &SimulatedDisk) -> Vec<usize> {
    disk.names(".events").iter().map(|name| disk.edit(name, |bytes| bytes.len())).collect()
}

#[test]
fn small_requests_seldom_grow_the_file_and_large_ones_get_no_padding() {
    let (one, many) = (crashed_after(&["small"]), crashed_after(&["small"; 1000]));
    assert_eq!(sizes(&one.0), sizes(&many.0));
    let (disk, end) = crashed_after(&[&"x".repeat(100_000)]);
    assert_eq!(sizes(&disk), [end]);
}

#[test]
fn a_segment_that_a_lower_limit_closes_early_keeps_no_padding() {
    let disk = SimulatedDisk::default();
    let (spool, channel) = open(&disk, MAX_BYTES);
    let bodies = ["x".repeat(10_000), "y".into()];
    spool.append(&[&entry(&channel, None, &bodies[..1])]).remove(0).unwrap();
    spool.set_limits(limits(64 << 10));
    spool.append(&[&entry(&channel, None, &bodies[1..])]).remove(0).unwrap();

    let (spool, channel) = open(&disk, MAX_BYTES);
    assert_eq!(pending_bodies(&spool, &channel), bodies);
    assert_eq!((sizes(&disk).len(), spool.damage_count()), (2, 0));
}

#[test]
fn a_restart_removes_the_padding_and_keeps_an_event_that_ends_in_zeros() {
    let (disk, end) = crashed_after(&["first", ""]);
    let (spool, channel) = open(&disk, MAX_BYTES);
    assert_eq!(pending_bodies(&spool, &channel), ["first", ""]);
    assert_eq!((spool.damage_count(), sizes(&disk)), (0, vec![end]));
}

#[test]
fn a_write_that_the_power_cut_short_is_not_counted_as_lost() {
    let (_, start) = crashed_after(&["answered"]);
    let (original, end) = crashed_after(&["answered", "never answered"]);
    for torn_at in start..end {
        let disk = original.copy();
        disk.edit(&disk.names(".events")[0], |bytes| bytes[torn_at..end].fill(0));
        let (spool, channel) = open(&disk, MAX_BYTES);
        assert_eq!((pending_bodies(&spool, &channel), channel.pending()), (vec!["answered".into()], 1), "at {torn_at}");
    }
}
