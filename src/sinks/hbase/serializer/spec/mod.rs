//! Flume 0.9's one-line sinks, as a shorthand for a table, a serializer and the write options.

mod call;

use std::str::FromStr;

use super::Serializer;
use super::attr2hbase::{self, Attr2HBaseOptions};
use super::template::{Column, TemplateSerializer, literal_family};
use crate::java::date::Zone;
use crate::options::{Section, Size};
use crate::pipeline::template::Template;
use crate::sinks::hbase::check_table_name;

const WRITE_OPTIONS: [&str; 2] = ["writeBufferSize", "writeToWal"];
const ATTR2HBASE_PARAMETERS: [&str; 6] =
    ["table", "sysFamily", "writeBody", "attrPrefix", WRITE_OPTIONS[0], WRITE_OPTIONS[1]];

/// `attr2hbase(table, sysFamily, writeBody, attrPrefix, writeBufferSize, writeToWal)` or
/// `hbase(table, rowkey, family, qualifier, value, ...)`.
#[derive(Debug, Clone)]
pub struct Spec {
    pub table: String,
    pub write_buffer_size: Option<u64>,
    pub write_to_wal: Option<bool>,
    mapping: Mapping,
}

#[derive(Debug, Clone)]
enum Mapping {
    Attributes(Attr2HBaseOptions),
    Templates { row_key: Template, columns: Vec<Column> },
}

impl Spec {
    /// Reports problems to `section`, which is the option that held this.
    pub fn build(&self, section: &Section<'_>) -> Option<Box<dyn Serializer>> {
        match self.mapping.clone() {
            Mapping::Attributes(options) => attr2hbase::build(options, section),
            Mapping::Templates { row_key, columns } => {
                columns.iter().try_for_each(|column| literal_family(&column.family, section).map(drop))?;
                // Flume's date escapes are in the process's zone.
                let zone = section.check(Zone::process())?;
                Some(Box::new(TemplateSerializer::plain(row_key, columns, zone)))
            }
        }
    }

    fn attr2hbase(call: call::Call) -> Result<Self, String> {
        let [table, sys_family, write_body, attr_prefix, write_buffer_size, write_to_wal] =
            bind(ATTR2HBASE_PARAMETERS, call.arguments, call.keywords)?;
        let defaults = Attr2HBaseOptions::default();
        let options = Attr2HBaseOptions {
            sys_family: sys_family.unwrap_or_default(),
            write_body: write_body.unwrap_or_default(),
            attr_prefix: attr_prefix.unwrap_or(defaults.attr_prefix),
            ..defaults
        };
        let table = table.ok_or("the first argument, the table, is required")?;
        Self::new(table, [write_buffer_size, write_to_wal], Mapping::Attributes(options))
    }

    fn hbase(call: call::Call) -> Result<Self, String> {
        const USAGE: &str = "hbase(...) takes a table, a row key, and a family, qualifier and value for each column";
        let [table, row_key, columns @ ..] = &call.arguments[..] else { return Err(USAGE.into()) };
        let (columns @ [_, ..], []) = columns.as_chunks::<3>() else { return Err(USAGE.into()) };
        let template = |text: &String| text.parse::<Template>().map_err(|error| format!("in {text:?}, {error}"));
        let columns = columns.iter().map(|[family, qualifier, value]| {
            Ok(Column { family: family.clone(), qualifier: template(qualifier)?, value: template(value)?.into() })
        });
        let mapping =
            Mapping::Templates { row_key: template(row_key)?, columns: columns.collect::<Result<_, String>>()? };
        Self::new(table.clone(), bind(WRITE_OPTIONS, Vec::new(), call.keywords)?, mapping)
    }

    fn new(table: String, write_options: [Option<String>; 2], mapping: Mapping) -> Result<Self, String> {
        check_table_name(&table)?;
        let [size, wal] = write_options.map(|option| option.filter(|text| !text.trim().is_empty()));
        let size = size.map(|text| text.parse::<Size>().map_err(|error| format!("writeBufferSize: {error}")));
        let wal = wal.map(|text| {
            let parsed = text.trim().to_ascii_lowercase().parse();
            parsed.map_err(|_| format!("writeToWal: expected true or false, found {text:?}"))
        });
        Ok(Self {
            table,
            write_buffer_size: size.transpose()?.map(|size| size.0),
            write_to_wal: wal.transpose()?,
            mapping,
        })
    }
}

/// The value of each of `parameters`, whether it was given by position or by name.
fn bind<const N: usize>(
    parameters: [&str; N],
    arguments: Vec<String>,
    keywords: Vec<(String, String)>,
) -> Result<[Option<String>; N], String> {
    let all = parameters.join(", ");
    if arguments.len() > N {
        return Err(format!("too many arguments; they are {all}"));
    }
    let mut arguments = arguments.into_iter();
    let mut values = parameters.map(|_| arguments.next());
    for (keyword, value) in keywords {
        let index = parameters.iter().position(|name| name.eq_ignore_ascii_case(&keyword));
        let index = index.ok_or_else(|| format!("unknown keyword {keyword:?}; the keywords are {all}"))?;
        if values[index].replace(value).is_some() {
            return Err(format!("{} is given twice", parameters[index]));
        }
    }
    Ok(values)
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let call = call::parse(text)?;
        match call.name.to_ascii_lowercase().as_str() {
            "attr2hbase" => Self::attr2hbase(call),
            "hbase" => Self::hbase(call),
            _ => Err(format!("unknown sink {:?}; write attr2hbase(...) or hbase(...)", call.name)),
        }
    }
}

crate::options::text_option!(Spec, "Flume 0.9's one-line sink: attr2hbase(...) or hbase(...).");
