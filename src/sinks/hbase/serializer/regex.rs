//! Flume's `RegexHBase2EventSerializer`.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Input, Output, Refusal, Serializer, SinkDefaults, literal};
use crate::event::{Body, Charset};
use crate::java::regex::{Flags, Regex};
use crate::options::Section;
use crate::pipeline::template::Generated;

pub(super) const NAMES: &[&str] = &[
    "regex",
    "org.apache.flume.sink.hbase2.RegexHBase2EventSerializer",
    "org.apache.flume.sink.hbase.RegexHbaseEventSerializer",
];

const WHOLE_BODY: &str = "(.*)";
const ROW_KEY: &str = "ROW_KEY";

/// Splits the body into columns with a pattern.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RegexOptions {
    /// A pattern for the whole body, in which `.` also matches line ends. Default: `(.*)`.
    regex: String,
    /// Whether ASCII letters match in either case. Default: false.
    regex_ignore_case: bool,
    /// A qualifier for each group, as a list or separated by commas. Spaces count. Default: `payload`.
    #[schemars(extend("type" = ["string", "array"]))]
    col_names: Vec<String>,
    /// Which column, counted from 0 and named `ROW_KEY`, is the row key and not a cell. Default: `-1`, for a generated
    /// key.
    row_key_index: i32,
    /// Whether each header is written too, with its name as qualifier. It replaces a column of that name. Default:
    /// false.
    deposit_headers: bool,
    /// The charset to read the body in. If it is set, qualifiers and headers are written in it. Default: the event's
    /// own.
    charset: Option<Charset>,
}

impl Default for RegexOptions {
    fn default() -> Self {
        Self {
            regex: WHOLE_BODY.into(),
            regex_ignore_case: false,
            col_names: vec!["payload".into()],
            row_key_index: -1,
            deposit_headers: false,
            charset: None,
        }
    }
}

struct RegexSerializer {
    /// `None` stands for [`WHOLE_BODY`], which needs no search.
    regex: Option<Regex>,
    family: String,
    key_group: Option<usize>,
    /// Group and qualifier.
    columns: Vec<(usize, Vec<u8>)>,
    deposit_headers: bool,
    charset: Option<Charset>,
}

pub(super) fn build(options: RegexOptions, section: &Section<'_>, sink: &SinkDefaults) -> Option<Box<dyn Serializer>> {
    let RegexOptions { deposit_headers, charset, .. } = options;
    let family = sink.family(section);
    let names: Vec<&str> = options.col_names.iter().flat_map(|list| list.trim_end_matches(',').split(',')).collect();
    let key_index = usize::try_from(options.row_key_index).ok();
    check_names(&names, key_index, deposit_headers, section);

    let flags = Flags { dot_all: true, case_insensitive: options.regex_ignore_case, ..Flags::default() };
    let regex = section.get("regex").check(Regex::with_flags(&options.regex, flags))?;
    if regex.group_count() != names.len() {
        let (groups, names) = (regex.group_count(), names.len());
        return section.get("colNames").fail(format!("`regex` has {groups} group(s), but there are {names} name(s)"));
    }
    let columns = names.iter().enumerate().filter(|(index, _)| Some(*index) != key_index);
    let columns = columns.map(|(index, name)| charset.unwrap_or_default().encode(name).map(|q| (index + 1, q.into())));
    Some(Box::new(RegexSerializer {
        regex: (options.regex != WHOLE_BODY).then_some(regex),
        family: family?,
        key_group: key_index.map(|index| index + 1),
        columns: section.get("colNames").check(columns.collect::<Result<_, _>>())?,
        deposit_headers,
        charset,
    }))
}

fn check_names(names: &[&str], key_index: Option<usize>, deposit_headers: bool, section: &Section<'_>) {
    let (list, index_option) = (section.get("colNames"), section.get("rowKeyIndex"));
    names.iter().for_each(|name| literal::check(name, &list));
    let is_key = |name: &&str| name.eq_ignore_ascii_case(ROW_KEY);
    match key_index.map(|index| names.get(index)) {
        Some(None) => index_option.error(format!("it counts from 0, and `colNames` has {} name(s)", names.len())),
        Some(Some(name)) if !is_key(name) => index_option.error(format!("that column is {name:?}; name it {ROW_KEY}")),
        Some(_) if names.len() == 1 && !deposit_headers => list.error("a row needs a column beside its key"),
        Some(_) => {}
        None => {
            if let Some(index) = names.iter().position(is_key) {
                list.warn(format!("{ROW_KEY} is an ordinary column until you set `rowKeyIndex: {index}`"));
            }
        }
    }
    if let Some(name) = names.iter().find(|name| name.trim() != **name) {
        list.warn(format!("the space in {name:?} is part of the qualifier, as in Flume"));
    }
}

impl RegexSerializer {
    fn write<'t>(
        &self,
        group: impl Fn(usize) -> Option<&'t str>,
        input: &Input<'_>,
        output: &mut dyn Output,
    ) -> Result<(), Refusal> {
        let groups = self.columns.iter().filter_map(|(number, _)| group(*number));
        input.check_repetition(self.columns.len(), || groups.map(str::len).sum())?;
        let rows = match self.key_group.map(&group) {
            Some(Some("")) => return Err(Refusal::Failed("the row key is empty".into())),
            Some(Some(key)) => output.start_row(None, key.as_bytes()),
            Some(None) => return Err(Refusal::Failed(format!("the group of {ROW_KEY} took no part in the match"))),
            None => output.start_row(None, Generated::Millis.after("", input.identity, input.arena)),
        };
        let (family, cells_before) = (self.family.as_bytes(), rows.cell_count());
        for (number, qualifier) in &self.columns {
            if let Some(value) = group(*number) {
                rows.push_cell(family, qualifier, value.as_bytes());
            }
        }
        if self.deposit_headers {
            for (name, value) in input.event.headers.iter() {
                rows.push_cell(family, &self.encode_header(name)?, &self.encode_header(value)?);
            }
        }
        if rows.cell_count() == cells_before { Err(Refusal::nothing_to_write()) } else { Ok(()) }
    }

    /// Flume writes groups as UTF-8, but names and headers in `charset`.
    #[inline]
    fn encode_header<'t>(&self, text: &'t str) -> Result<Cow<'t, [u8]>, Refusal> {
        let Some(charset) = self.charset else { return Ok(text.as_bytes().into()) };
        charset.encode(text).map_err(|_| Refusal::Failed(format!("a header has a character that {charset} lacks")))
    }
}

impl Serializer for RegexSerializer {
    fn serialize(&self, input: &Input<'_>, output: &mut dyn Output) -> Result<(), Refusal> {
        let body = input.event.body;
        let text = match (body, self.charset.unwrap_or(body.charset())) {
            (Body::Text(text), Charset::Utf8) => text.into(),
            // The cells are all that remains of the body, so bytes that read as U+FFFD would be lost for good.
            (_, charset) => charset.decode(body.bytes()).map_err(|_| {
                Refusal::Failed(format!("the body is not valid {charset}; set `charset` to the body's charset"))
            })?,
        };
        let Some(regex) = &self.regex else { return self.write(|_| Some(&text), input, output) };
        match regex.whole_captures(&text).map_err(|limit| Refusal::Failed(limit.to_string()))? {
            Some(found) => self.write(|group| found.get(group), input, output),
            None => Err(Refusal::Unmapped("the body as a whole does not match `regex`".into())),
        }
    }

    fn families(&self) -> Vec<String> {
        vec![self.family.clone()]
    }

    fn keys_begin_with_time(&self) -> bool {
        self.key_group.is_none()
    }
}
