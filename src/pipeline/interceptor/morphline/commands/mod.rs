//! Every command but those that steer the program, which the compiler knows itself.

mod convert;
mod csv;
mod generate;
mod grok;
mod json;
mod log;
mod read;
mod remove;
mod replace;
mod sample;
mod split;
mod text;
mod timestamp;
mod uri;
mod values;

pub use json::JSON_MIME_TYPE;
pub use log::log;
pub use read::Reading;
use serde::de::DeserializeOwned;
use tracing::Level;

use super::error::CommandError;
use super::place::ConfigPlace;
use super::record::Record;
use super::workspace::Workspace;

/// A command that changes or tests one record.
pub trait Command: Send + Sync {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>>;

    /// False if it uses a regex that may backtrack.
    fn is_quick(&self) -> bool {
        true
    }

    /// Whether Kite's command leaves its input as it is. Then what it adds within a condition is gone afterwards.
    fn changes_a_copy(&self) -> bool {
        false
    }

    /// Whether the names of the fields that it adds are event contents, which reasons must not quote.
    fn takes_names_from_the_event(&self) -> bool {
        false
    }
}

/// Decides whether the next record passes, without looking at it.
pub type Filter = Box<dyn Fn() -> bool + Send + Sync>;

/// Builds a command from its options, or reports why it cannot.
#[derive(Clone, Copy)]
pub enum Builder {
    Command(fn(&ConfigPlace<'_>) -> Option<Box<dyn Command>>),
    Reader(fn(&ConfigPlace<'_>) -> Option<Reading>),
    Filter(fn(&ConfigPlace<'_>) -> Option<Filter>),
    Log(Level),
}

pub const ALL: &[(&str, Builder)] = &[
    ("readLine", Builder::Reader(text::line)),
    ("readMultiLine", Builder::Reader(text::multi_line)),
    ("readClob", Builder::Reader(text::clob)),
    ("readBlob", Builder::Command(plain::<text::ReadBlob>)),
    ("readCSV", Builder::Reader(csv::read)),
    ("readJson", Builder::Reader(json::read)),
    ("extractJsonPaths", Builder::Command(json::extract_paths)),
    ("grok", Builder::Command(grok::build)),
    ("findReplace", Builder::Command(replace::build)),
    ("split", Builder::Command(split::split)),
    ("splitKeyValue", Builder::Command(split::key_value)),
    ("setValues", Builder::Command(values::build::<values::Set>)),
    ("addValues", Builder::Command(values::build::<values::Add>)),
    ("addValuesIfAbsent", Builder::Command(values::build::<values::AddIfAbsent>)),
    ("equals", Builder::Command(values::build::<values::Equals>)),
    ("contains", Builder::Command(values::build::<values::Contains>)),
    ("translate", Builder::Command(convert::translate)),
    ("toString", Builder::Command(plain::<convert::ToString>)),
    ("toByteArray", Builder::Command(plain::<convert::ToByteArray>)),
    ("decodeBase64", Builder::Command(plain::<convert::DecodeBase64>)),
    ("hashDigest", Builder::Command(plain::<convert::HashDigest>)),
    ("convertTimestamp", Builder::Command(timestamp::build)),
    ("generateUUID", Builder::Command(plain::<generate::GenerateUuid>)),
    ("addCurrentTime", Builder::Command(plain::<generate::AddCurrentTime>)),
    ("addLocalHost", Builder::Command(generate::local_host)),
    ("removeFields", Builder::Command(plain::<remove::RemoveFields>)),
    ("removeValues", Builder::Command(remove::remove_values)),
    ("replaceValues", Builder::Command(remove::replace_values)),
    ("extractURIComponent", Builder::Command(uri::component)),
    ("extractURIComponents", Builder::Command(uri::components)),
    ("extractURIQueryParameters", Builder::Command(uri::query_parameters)),
    ("sample", Builder::Filter(sample::sample)),
    ("head", Builder::Filter(sample::head)),
    ("logTrace", Builder::Log(Level::TRACE)),
    ("logDebug", Builder::Log(Level::DEBUG)),
    ("logInfo", Builder::Log(Level::INFO)),
    ("logWarn", Builder::Log(Level::WARN)),
    ("logError", Builder::Log(Level::ERROR)),
];

/// Builds a command that is nothing but its options.
fn plain<C: Command + DeserializeOwned + 'static>(place: &ConfigPlace<'_>) -> Option<Box<dyn Command>> {
    Some(Box::new(place.read::<C>()?))
}
