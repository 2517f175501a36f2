//! Flume 0.9's `attr2hbase` sink: the headers with a prefix name the row and its columns.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Input, Output, Refusal, Serializer, family, literal};
use crate::options::Section;

pub(super) const NAMES: &[&str] = &["attr2hbase", "com.cloudera.flume.hbase.Attr2HBaseEventSink"];

/// Writes the headers that have a prefix to the columns that they name.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Attr2HBaseOptions {
    /// The family for `timestamp`, `host`, `priority` and the prefixed headers that name no family. Default: none.
    pub sys_family: String,
    /// The `family:qualifier` for a body that is not empty; `true` means `<sysFamily>:event`. Default: false.
    #[schemars(extend("type" = ["string", "boolean"]))]
    pub write_body: String,
    /// The header of this name is the row key, and those that begin with it are cells. It is case-sensitive, and empty
    /// text selects every header. Default: `2hb_`.
    pub attr_prefix: String,
    /// The family for the headers that lack the prefix. Default: none.
    pub headers_family: String,
}

impl Default for Attr2HBaseOptions {
    fn default() -> Self {
        let none = String::new;
        Self { sys_family: none(), write_body: none(), attr_prefix: "2hb_".into(), headers_family: none() }
    }
}

struct Attr2HBase {
    prefix: String,
    sys_family: Option<String>,
    /// Family and qualifier.
    body_column: Option<(String, String)>,
    headers_family: Option<String>,
}

pub(super) fn build(options: Attr2HBaseOptions, section: &Section<'_>) -> Option<Box<dyn Serializer>> {
    let sys_family = family::optional(&options.sys_family, &section.get("sysFamily"));
    let headers_family = family::optional(&options.headers_family, &section.get("headersFamily"));
    let write_body = section.get("writeBody");
    literal::check(&options.write_body, &write_body);
    literal::check(&options.attr_prefix, &section.get("attrPrefix"));
    let body_column = write_body
        .check(body_column(options.write_body.trim(), sys_family.as_deref()))?
        .map(|(family, qualifier)| (family::checked(family, &write_body), qualifier.to_owned()));
    Some(Box::new(Attr2HBase { prefix: options.attr_prefix, sys_family, body_column, headers_family }))
}

fn body_column<'a>(option: &'a str, sys_family: Option<&'a str>) -> Result<Option<(&'a str, &'a str)>, String> {
    if option.is_empty() || option.eq_ignore_ascii_case("false") {
        return Ok(None);
    }
    if option.eq_ignore_ascii_case("true") {
        let family = sys_family.ok_or("`true` means <sysFamily>:event; set `sysFamily`, or write family:qualifier")?;
        return Ok(Some((family, "event")));
    }
    let column = split_column(option).filter(|(_, qualifier)| !qualifier.contains(':'));
    column.map(Some).ok_or_else(|| format!("expected family:qualifier, true or false, found {option:?}"))
}

fn split_column(name: &str) -> Option<(&str, &str)> {
    let colon = name.bytes().position(|byte| byte == b':')?;
    (colon > 0 && colon + 1 < name.len()).then(|| (&name[..colon], &name[colon + 1..]))
}

impl Serializer for Attr2HBase {
    fn serialize(&self, input: &Input<'_>, output: &mut dyn Output) -> Result<(), Refusal> {
        let (headers, body) = (&input.event.headers, input.event.body);
        let Some(key) = headers.get(&self.prefix) else {
            return Err(Refusal::Unmapped(format!("the event has no row key: no header is named {:?}", self.prefix)));
        };
        let rows = output.start_row(None, key.as_bytes());
        let cells_before = rows.cell_count();
        let mut put = |family: &str, qualifier: &str, value: &[u8]| {
            rows.push_cell(family.as_bytes(), qualifier.as_bytes(), value);
        };

        // These come first, so that a stray header cannot replace a cell that was asked for.
        if let Some(family) = &self.headers_family {
            let plain = headers.iter().filter(|(name, _)| !name.starts_with(&self.prefix));
            plain.for_each(|(name, value)| put(family, name, value.as_bytes()));
        }
        if let Some(family) = &self.sys_family {
            put(family, "timestamp", &input.time()?.to_be_bytes());
            put(family, "host", input.host().as_bytes());
            put(family, "priority", input.priority().as_bytes());
        }
        if let Some((family, qualifier)) = self.body_column.as_ref().filter(|_| !body.is_empty()) {
            put(family, qualifier, body.bytes());
        }
        for (name, value) in headers.iter() {
            if let Some(name) = name.strip_prefix(&self.prefix).filter(|name| !name.is_empty())
                && let Some((family, qualifier)) = split_column(name).or(self.sys_family.as_deref().zip(Some(name)))
            {
                put(family, qualifier, value.as_bytes());
            }
        }
        if rows.cell_count() == cells_before { Err(Refusal::nothing_to_write()) } else { Ok(()) }
    }

    fn families(&self) -> Vec<String> {
        let body_family = self.body_column.as_ref().map(|(family, _)| family);
        family::distinct(self.sys_family.iter().chain(body_family).chain(&self.headers_family))
    }
}
