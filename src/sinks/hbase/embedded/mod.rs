//! A stand-in for HBase in one redb file: any table and family, and the newest version of each cell.
//!
//! One process writes, and any number read beside it.

mod format;
mod read;
mod run;
mod store;
#[cfg(test)]
mod tests;
mod writer;

pub use read::{StoredCell, scan, tables};
pub(super) use store::Store;
pub(super) use writer::Writer;
