//! Reading a pattern into a tree.

mod bracket;
mod cursor;
mod escape;
mod lookbehind;
mod parser;
mod quantifier;
mod tree;

pub use parser::parse;
pub use tree::{Node, Pattern, Repeat, Rounds, UNBOUNDED};
