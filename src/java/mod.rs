//! Java's dialects, so that patterns and files written for Flume mean the same here.

pub mod bytes;
pub mod date;
pub mod jaas;
pub mod keystore;
pub mod properties;
pub mod regex;
pub mod text;
