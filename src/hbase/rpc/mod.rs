//! Writing to region servers directly, over HBase's own RPC.
//!
//! [`dispatch`] sorts a call's rows by region, which [`locator`] finds, and sends each server a [`multi`] over its
//! one [`connection`]. [`region`] remembers which regions are slow to answer.

mod cells;
mod connection;
mod dispatch;
mod fault;
mod flight;
mod frame;
mod locator;
mod messages;
mod meta;
mod multi;
mod region;
mod registry;
mod servers;
mod writer;

pub use writer::Writer;
