//! Damages a spool's files, and reads whatever is left.
#![no_main]

#[path = "../../tests/spool/simulated.rs"]
pub mod simulated;

use std::ops::ControlFlow;
use std::sync::Arc;

use millrace::event::{Event, Identity};
use millrace::spool::{ChannelRequest, ChannelShare, Entry, Limits, Reader, Spool, WhenFull, record};

libfuzzer_sys::fuzz_target!(|input: (Vec<(u8, u16, Vec<u8>)>, Vec<u8>)| {
    let (edits, noise) = input;
    let disk = simulated::SimulatedDisk::default();
    let open = || {
        let spool =
            Spool::open(Arc::new(disk.clone()), Limits { max_bytes: 4096, when_letters_full: WhenFull::Refuse })
                .unwrap();
        let channel = spool.assign(&[ChannelRequest { sink: "a", ..ChannelRequest::default() }]).unwrap().remove(0);
        (spool, channel)
    };
    let (spool, channel) = open();
    let mut good = Vec::new();
    record::encode(&mut good, 1, 0, &Event::new([("k", "v")], "body"), None);
    // Noise with a right checksum reaches the reader of records.
    for (key, payload) in (1..).zip([&good, &noise, &good, &good, &good, &good]) {
        let share = ChannelShare { channel: channel.id, count: 1, ..ChannelShare::default() };
        spool.append(&[&Entry::new(Identity::default(), Some(key), vec![share], payload.clone())]);
    }

    let names = disk.names("");
    for (file, offset, bytes) in edits {
        disk.edit(&names[usize::from(file) % names.len()], |contents| {
            let offset = usize::from(offset) % (contents.len() + 1);
            let end = if bytes.is_empty() { contents.len() } else { contents.len().min(offset + bytes.len()) };
            contents.splice(offset..end, bytes);
        });
    }
    let (spool, channel) = open();
    let mut reader = Reader::new(spool, channel.id, channel.done());
    reader.read(channel.tail(), |_| ControlFlow::Continue(())).unwrap();
    assert_eq!(reader.position(), channel.tail());
});
