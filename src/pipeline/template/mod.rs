//! Text with escapes such as `%{header}` and `%Y`, for row keys, cells and the `set` interceptor.

mod fields;
mod keys;
mod parse;
mod render;

pub use fields::{Input, Unusable, parse_time};
pub use keys::{Buffer, Generated};
pub use parse::Template;
pub use render::{RenderError, Renderer};
