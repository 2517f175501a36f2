//! Flume's taildir source: follows the files whose names match.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::follower::{DEFAULT_IDLE_TIMEOUT, Follower, Group};
use crate::java::regex::Regex;
use crate::options::Section;
use crate::pipeline::{InputError, Processor};
use crate::sources::lines::{Format, Multiline};
use crate::sources::{Context, Request, Source};

pub const NAMES: &[&str] = &["taildir", "org.apache.flume.source.taildir.TaildirSource"];

#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(rename = "Taildir")]
pub struct Options {
    /// Names, each with a path whose last part is a regex for files' names. In its directories, `*` stands for any
    /// characters. Required.
    filegroups: BTreeMap<String, String>,
    /// Headers for the events of each group, such as `{app: {team: shop}}`. Default: none.
    headers: BTreeMap<String, BTreeMap<String, String>>,
    /// Whether a header takes the file's path. Default: false.
    file_header: bool,
    /// That header. Default: file.
    file_header_key: Option<String>,
    /// Whether the header `byteoffset` takes the line's place in its file. Default: false.
    byte_offset_header: bool,
    /// Flume's positions. The first start takes them over, and the file is never written. Default: none.
    position_file: Option<PathBuf>,
    /// Whether the first start passes over what is already in the files. Later files are always read whole. Default:
    /// false.
    skip_to_end: bool,
    /// How many milliseconds a last line waits for its end. In a rotated file it waits 5 s. Default: 120000.
    idle_timeout: Option<u64>,
    /// Joins lines, such as those of a stack trace, into one event. Default: off.
    multiline: Option<Multiline>,
    /// How the files are written. Default: `lines`.
    format: FileFormat,
}

#[derive(Default, Clone, Copy, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum FileFormat {
    /// Each line is an event.
    #[default]
    Lines,
    /// A container runtime's log. Events get the headers `namespace`, `pod`, `container`, `stream` and `timestamp`.
    Cri,
}

pub fn build(options: Options, section: &Section<'_>, (): &()) -> Option<Arc<dyn Source>> {
    let (list, environment) = (section.get("filegroups"), section.environment());
    if options.filegroups.is_empty() {
        list.error(r"this is required, such as {app: '/logs/.*\.log'}");
    }
    for name in options.headers.keys().filter(|name| !options.filegroups.contains_key(*name)) {
        section.get("headers").get(name).warn("there is no such file group");
    }
    let group = |(name, pattern): (&String, &String)| {
        let (key, (directory, file_names)) =
            (list.get(name), pattern.split_at(pattern.rfind('/').map_or(0, |slash| slash + 1)));
        if directory.contains(".*") {
            key.warn("only the file's name is a regex, as in Flume; in a directory, write * for any characters");
        }
        let advice = |error| format!(r"{error}; the file's name is a regex, such as .*\.log");
        let file_names = key.check(Regex::new(file_names).map_err(advice))?;
        let headers = options.headers.get(name).cloned().unwrap_or_default().into_iter().collect();
        let directory = key.check(std::path::absolute(environment.resolve(Path::new(directory)).join(".")))?;
        let format = match options.format {
            FileFormat::Lines => Format { multiline: options.multiline.clone(), headers, ..Format::default() },
            FileFormat::Cri => Format { headers, ..Format::of_containers(options.multiline.clone()) },
        };
        Some(Group { name: name.clone(), directory, file_names, format })
    };
    let groups: Vec<_> = options.filegroups.iter().map(group).collect();
    Some(Arc::new(Follower {
        place: NAMES[0].into(),
        groups: groups.into_iter().collect::<Option<_>>()?,
        file_header: options.file_header.then(|| options.file_header_key.unwrap_or("file".into())),
        offset_header: options.byte_offset_header.then_some("byteoffset"),
        idle_timeout: options.idle_timeout.map_or(DEFAULT_IDLE_TIMEOUT, Duration::from_millis),
        position_file: options.position_file.map(|path| environment.resolve(&path)),
        last_lines: options.skip_to_end.then_some(0),
    }))
}

#[async_trait::async_trait]
impl Source for Follower {
    async fn run(self: Arc<Self>, context: Context) {
        context.run_blocking(move |context, runtime| self.follow(context, runtime)).await;
    }

    /// As a file of the first group.
    fn decode(&self, request: Request<'_>, processor: &mut Processor<'_>) -> Result<(), InputError> {
        self.groups.iter().take(1).try_for_each(|group| {
            let mut format = group.format.clone();
            format.headers.extend(
                self.file_header.clone().map(|header| (header, group.directory.join("sample").display().to_string())),
            );
            format.headers.extend(self.offset_header.map(|header| (header.into(), "0".into())));
            format.feed(request.body, processor)
        })
    }
}
