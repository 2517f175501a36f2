//! Keeps the README and the pages under docs/ true to the product.

mod blocks;
#[path = "../support/guides.rs"]
mod guides;
mod options;
mod pages;
#[path = "../support/mod.rs"]
pub mod support;
