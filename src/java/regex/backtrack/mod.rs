//! A backtracking matcher that follows Java's to the letter, counts its steps and keeps its stack on the heap.

mod backtrack_stack;
mod byte_set;
mod class;
mod compiler;
mod machine;
mod program;
mod start;

pub use machine::{GaveUp, Job, search};
pub use program::Program;
