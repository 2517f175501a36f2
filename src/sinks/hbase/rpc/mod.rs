//! Writing to region servers directly, over HBase's own RPC.
//!
//! [`dispatch`] sorts a call's rows by region, which [`locator`] finds, and sends each server a [`multi`] over its
//! one [`connection`]. [`region`] remembers which regions are slow to answer.

mod cells;
mod columns;
mod connection;
mod create;
mod dispatch;
mod error;
mod frame;
mod inquiry;
mod locator;
mod messages;
mod meta;
mod multi;
mod region;
mod region_write;
mod registry;
mod servers;
mod writer;

pub use writer::Writer;

/// Takes `bytes` through every parser of replies, for the fuzzer.
#[cfg(fuzzing)]
pub fn read_rpc_reply(bytes: &[u8]) {
    _ = registry::read_znode::<messages::NamedServer>(bytes);
    let Some((_, Ok(response))) = frame::decode(bytes::Bytes::copy_from_slice(bytes)) else { return };
    _ = response.cells().map(|cells| meta::read_region("t", &cells).is_some());
    let location = region::Location { name: "t".into(), start: Vec::new(), end: Vec::new(), server: None };
    let group = locator::Group { region: region::Region::new(location).into(), rows: vec![0, 1, 2] };
    multi::failures(&[group], response.message());
}
