//! Flume's options for a spooling directory.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::event::Charset;
use crate::java::regex::Regex;
use crate::sources::lines::{Multiline, OnInvalid};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Spooldir")]
pub struct Options {
    /// The directory that finished files are put in. Required.
    pub spool_dir: PathBuf,
    /// What is added to the name of a file that is done. Default: .COMPLETED.
    pub file_suffix: Option<String>,
    /// Whether a file that is done is deleted instead. Default: never.
    #[serde(default)]
    pub delete_policy: DeletePolicy,
    /// With `tracker_dir`, a file that is done keeps its name, and `trackerDir` notes it. Default: rename.
    #[serde(default)]
    pub tracking_policy: TrackingPolicy,
    /// Where those notes and Flume's own position are, from `spoolDir`. Default: .flumespool.
    pub tracker_dir: Option<PathBuf>,
    /// A regex for the names that are read. Those that begin with a dot never are. Default: all.
    pub include_pattern: Option<Regex>,
    /// A regex for the names that are not read. Default: none.
    pub ignore_pattern: Option<Regex>,
    /// Whether directories below are read too. Default: false.
    #[serde(default)]
    pub recursive_directory_search: bool,
    /// Which file comes first. Default: oldest.
    #[serde(default)]
    pub consume_order: Order,
    /// Whether a header takes the file's path. Default: false.
    #[serde(default)]
    pub file_header: bool,
    /// That header. Default: file.
    pub file_header_key: Option<String>,
    /// Whether a header takes the file's name. Default: false.
    #[serde(default)]
    pub basename_header: bool,
    /// That header. Default: basename.
    pub basename_header_key: Option<String>,
    /// The charset of the files. Default: UTF-8.
    #[serde(default)]
    pub input_charset: Charset,
    /// What becomes of bytes that are not valid there. Default: fail.
    #[serde(default)]
    pub decode_error_policy: OnInvalid,
    /// How a file becomes events. Default: an event for each line.
    #[serde(default)]
    pub deserializer: Deserializer,
    /// Joins lines, such as those of a stack trace, into one event. Default: off.
    pub multiline: Option<Multiline>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DeletePolicy {
    #[default]
    Never,
    Immediate,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TrackingPolicy {
    #[default]
    Rename,
    TrackerDir,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[default]
    Oldest,
    Youngest,
    Random,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Deserializer {
    /// An event for each line, or a whole file as one. Default: line.
    #[serde(rename = "type")]
    pub kind: Kind,
    /// A longer line goes on in the next event. Default: 2048.
    pub max_line_length: Option<NonZeroUsize>,
    /// The charset of the bodies. Default: UTF-8.
    pub output_charset: Charset,
    /// A longer blob goes on in the next event. A file whose blob would pass 8 MiB is set aside. Default: 100000000.
    pub max_blob_length: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Line,
    Blob,
}
