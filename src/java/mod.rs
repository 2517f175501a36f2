//! Java's dialects, so that patterns written for Flume mean the same here.

pub mod date;
pub mod regex;
