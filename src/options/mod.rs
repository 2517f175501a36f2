//! Reading configuration: a tree of values that knows its lines, and typed options read from it with every problem
//! collected on the way.

mod address;
mod catalog;
mod deserialize;
mod node;
mod problem;
mod reader;
mod section;
mod units;

pub use address::Address;
pub use catalog::{Catalog, Type};
pub use node::{Node, Path, Step};
pub use problem::{Place, Problem, Report, Severity, nearest};
pub use reader::{Document, Environment, Host, Reader};
pub use section::{Nested, Section};
pub use units::{Size, Span};

/// What happens to an event that a serializer, morphline or selector has no use for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnUnmapped {
    /// It becomes a dead letter.
    #[default]
    DeadLetter,
    /// It is only counted.
    Skip,
}

/// Makes a type with `FromStr` usable as an option.
macro_rules! text_option {
    ($type:ty, $description:literal) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": ["string", "number"], "description": $description})
            }
        }
    };
}
pub(crate) use text_option;
