//! Writes the page of options from `millrace schema`, which has the doc comments of the options' structs.
//!
//! A comment ends in "Default: …." or "Required.", which goes in a column of its own. A mapping's keys join the table of
//! its parent, unless its struct has a `#[schemars(title = "…")]`: then it gets one table, wherever it is used.

use std::fs;

use serde_json::{Value, json};

use crate::support::millrace;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/options.md");
const RENEW: &str = "RENEW=1 cargo test --test manual options";

#[test]
fn the_page_of_options_is_what_the_schema_gives() {
    let page = render(&schema());
    if std::env::var_os("RENEW").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert!(fs::read_to_string(PAGE).unwrap() == page, "{PAGE} is out of date; run: {RENEW}");
}

#[test]
fn every_key_of_the_schema_has_a_row() {
    fn check(schema: &Value, page: &str) -> usize {
        for (key, _) in keys(schema) {
            assert!(
                ["| `", "."].iter().any(|before| page.contains(&format!("{before}{key}` |"))),
                "`{key}` has no row"
            );
        }
        let children = schema.as_object().into_iter().flat_map(|it| it.values()).chain(list(schema));
        keys(schema).count() + children.map(|child| check(child, page)).sum::<usize>()
    }
    let schema = schema();
    assert!(check(&schema, &render(&schema)) > 200);
}

fn schema() -> Value {
    serde_json::from_slice(&millrace().arg("schema").output().unwrap().stdout).unwrap()
}

fn render(schema: &Value) -> String {
    let mut page = Page::default();
    let top = page.table(schema, &Value::Null);
    page.parts_below(schema);
    let chapters = page.parts.iter().filter(|part| part.is_chapter).map(|part| link(&part.heading, &part.heading));
    let mut text = format!(
        "<!-- Generated from the doc comments of the options' structs. To renew it: {RENEW} -->\n\n# Options\n\n\
         Every key of the [configuration](configuration.md), from the top down: {}.\n\n{top}",
        chapters.collect::<Vec<_>>().join(", ")
    );
    for Part { heading, is_chapter, body } in &page.parts {
        text += &format!("\n{} {heading}\n\n{}\n", if *is_chapter { "##" } else { "###" }, body.trim());
    }
    text
}

struct Part {
    heading: String,
    is_chapter: bool,
    body: String,
}

#[derive(Default)]
struct Page {
    parts: Vec<Part>,
    /// Each table so far, with its part's heading.
    tables: Vec<(String, String)>,
}

impl Page {
    /// Adds a part for each mapping with a title, at any depth.
    fn parts_below(&mut self, parent: &Value) {
        for inner in keys(parent).filter_map(|(_, option)| mapping(option)) {
            match inner["title"].as_str() {
                Some(title) if self.parts.iter().any(|part| part.heading == title) => continue,
                Some(title) if is_choice(inner) => self.choice(title, &inner["then"]),
                Some(title) => {
                    self.add(title.into(), true, inner, &Value::Null);
                    self.parts_below(inner);
                }
                None => self.parts_below(inner),
            }
        }
    }

    fn choice(&mut self, title: &str, common: &Value) {
        // A Java class that only changes another type's defaults is described with that type.
        let types = || list(&common["allOf"]).map(|case| &case["then"]).filter(|it| !text(&it["title"]).contains('.'));
        let heading = |kind: &Value| format!("`{}` {}", text(&kind["title"]), title.to_lowercase());
        let links: Vec<_> = types().map(|kind| link(&format!("`{}`", text(&kind["title"])), &heading(kind))).collect();
        let default = common["properties"]["type"]["default"].as_str().map(|it| format!(" The default is `{it}`."));
        let table = self.table(common, &json!({"type": {}}));
        let body = format!("Its `type` is one of {}.{}\n\n{table}", links.join(", "), default.unwrap_or_default());
        self.parts.push(Part { heading: title.into(), is_chapter: true, body });
        types().for_each(|kind| self.add(heading(kind), false, kind, &common["properties"]));
        types().chain([common]).for_each(|parent| self.parts_below(parent));
    }

    fn add(&mut self, heading: String, is_chapter: bool, mapping: &Value, shared: &Value) {
        let table = self.table(mapping, shared);
        let keys = match self.tables.iter().find(|(other, _)| *other == table) {
            _ if table.is_empty() => "It has no further keys.".into(),
            Some((_, first)) => format!("It has the keys of the {}.", link(first, first)),
            None => table.clone(),
        };
        self.tables.push((table, heading.clone()));
        // The description of a mapping that is no type is that of the key that leads to it.
        let summary = if is_chapter { String::new() } else { sentences(&mapping["description"]) };
        self.parts.push(Part { heading, is_chapter, body: format!("{summary}\n\n{keys}") });
    }

    fn table(&self, mapping: &Value, shared: &Value) -> String {
        let own = keys(mapping).filter(|(key, _)| shared.get(key).is_none());
        let rows: String = own.map(|(key, option)| rows(key, option)).collect();
        if rows.is_empty() { rows } else { format!("| Key | Default | Meaning |\n|---|---|---|\n{rows}") }
    }
}

fn rows(key: &str, option: &Value) -> String {
    let description = sentences(&option["description"]);
    assert!(!description.is_empty(), "the option `{key}` needs a doc comment");
    let (meaning, default) = match (description.rsplit_once("Default: "), description.strip_suffix("Required.")) {
        (Some((meaning, default)), _) => (meaning, as_code(default.strip_suffix('.').unwrap_or(default))),
        (_, Some(meaning)) => (meaning, "required".into()),
        _ => (&description[..], String::new()),
    };
    let (mut meaning, mut below) = (vec![meaning.trim_end().to_owned()], String::new());
    match mapping(option) {
        Some(inner) => match inner["title"].as_str() {
            Some(title) => meaning.push(format!("See {}.", link(title, title))),
            None => below = keys(inner).map(|(name, option)| rows(&format!("{key}.{name}"), option)).collect(),
        },
        None => meaning.extend(values(option)),
    }
    let cell = |text: &str| text.trim().replace('|', r"\|");
    format!("| `{key}` | {} | {} |\n{below}", cell(&default), cell(&meaning.join(" ")))
}

/// A default of one word is a value, unless it is one of the words for having none.
fn as_code(default: &str) -> String {
    let is_prose = default.contains([' ', '`']) || ["none", "nothing", "off", "all", "any", "empty"].contains(&default);
    if is_prose { default.into() } else { format!("`{default}`") }
}

/// What an enum allows, with the doc comment of each variant that has one.
fn values(option: &Value) -> Vec<String> {
    let words: Vec<_> = list(&option["enum"]).filter_map(Value::as_str).collect();
    let listed = (!words.is_empty()).then(|| format!("One of `{}`.", words.join("`, `")));
    let variant = option["const"].as_str().map(|word| format!("`{word}`: {}", sentences(&option["description"])));
    let inner = list(&option["anyOf"]).chain(list(&option["oneOf"])).flat_map(values);
    listed.into_iter().chain(variant).chain(inner).collect()
}

/// The mapping that an option's value is, or holds a list or a map of.
fn mapping(option: &Value) -> Option<&Value> {
    if is_choice(option) || option.get("properties").is_some() {
        return Some(option);
    }
    let inner = ["else", "items", "additionalProperties"].into_iter().filter_map(|keyword| option.get(keyword));
    inner.chain(list(&option["anyOf"])).chain(list(&option["oneOf"])).find_map(mapping)
}

fn is_choice(option: &Value) -> bool {
    option["then"].get("allOf").is_some()
}

fn keys(mapping: &Value) -> impl Iterator<Item = (&String, &Value)> {
    mapping["properties"].as_object().into_iter().flatten()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn sentences(description: &Value) -> String {
    text(description).replace('\n', " ")
}

fn link(label: &str, heading: &str) -> String {
    format!("[{label}](#{})", crate::pages::anchor(heading))
}
