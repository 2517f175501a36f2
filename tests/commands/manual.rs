//! Keeps the schema, the reader and the reference pages in step.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::json_schema::Checker;
use crate::rig::{LOGS, run};
use crate::support::Server;

const CONFIGURATION: &str = include_str!("../../docs/reference/configuration.md");
const TYPE_PAGES: [&str; 2] =
    [include_str!("../../docs/reference/sources.md"), include_str!("../../docs/reference/kafka.md")];
const LINKED_PAGES: [&str; 6] = [
    include_str!("../../docs/reference/interceptors.md"),
    include_str!("../../docs/reference/morphlines.md"),
    include_str!("../../docs/reference/serializers.md"),
    include_str!("../../docs/reference/hbase.md"),
    include_str!("../../docs/reference/kerberos.md"),
    include_str!("../../docs/reference/scripts.md"),
];

fn schema() -> Value {
    serde_json::from_str(&run(&Server::prepare(""), "schema").gives(0, &[]).out).unwrap()
}

fn check(schema: &Value, yaml: &str) -> Result<(), String> {
    let mut document: serde_yaml::Value = serde_yaml::from_str(yaml).unwrap();
    document.apply_merge().unwrap();
    Checker { root: schema, is_closed: false }.check(schema, &serde_json::to_value(document).unwrap())
}

/// The keys below `schema`, apart from those inside `skipped` ones.
fn keys(schema: &Value, skipped: &[&str]) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for (keyword, child) in schema.as_object().into_iter().flatten() {
        match child {
            Value::Object(properties) if keyword == "properties" => {
                found.extend(properties.keys().cloned());
                let inner = properties.iter().filter(|(key, _)| !skipped.contains(&&key[..]));
                found.extend(inner.flat_map(|(_, child)| keys(child, skipped)));
            }
            Value::Array(children) => found.extend(children.iter().flat_map(|child| keys(child, skipped))),
            child => found.extend(keys(child, skipped)),
        }
    }
    found
}

#[test]
fn every_key_of_the_schema_is_described() {
    let schema = schema();
    let (own, all) = (keys(&schema, &["interceptors", "serializer", "hbase"]), keys(&schema, &[]));
    assert!(own.contains("mandatoryParameters") && own.contains("deadLetter") && all.contains("timezone"));
    let is_in = |page: &str, key: &str| page.contains(&format!("`{key}`")) || page.contains(&format!(".{key}`"));
    let is_described = |key: &&String| match own.contains(*key) {
        true => TYPE_PAGES.iter().chain([&CONFIGURATION]).any(|page| is_in(page, key)),
        false => LINKED_PAGES.iter().any(|page| is_in(page, key)),
    };
    assert_eq!(all.iter().filter(|key| !is_described(key)).collect::<Vec<_>>(), Vec::<&String>::new());
}

fn examples(page: &str) -> impl Iterator<Item = &str> {
    page.split("```yaml").skip(1).map(|rest| rest.split_once("```").unwrap().0)
}

#[test]
fn the_examples_load_and_pass_their_tests_and_fit_the_schema() {
    let schema = schema();
    assert!(examples(CONFIGURATION).count() >= 5);
    for yaml in
        examples(CONFIGURATION).chain(examples(LINKED_PAGES[5])).chain(TYPE_PAGES.into_iter().flat_map(examples))
    {
        assert_eq!(run(&Server::prepare(yaml), "validate -c millrace.yaml").gives(0, &["is valid"]).err, "");
        assert_eq!(check(&schema, yaml), Ok(()));
    }
    let (source, sink) = (&schema["properties"]["sources"]["additionalProperties"], &schema["properties"]["sinks"]);
    examples(LINKED_PAGES[0]).for_each(|yaml| assert_eq!(check(source, yaml), Ok(())));
    for yaml in examples(LINKED_PAGES[2]) {
        assert_eq!(check(sink, yaml.trim_start().strip_prefix("sinks:").unwrap()), Ok(()));
    }
}

#[test]
fn the_schema_and_the_reader_agree() {
    let schema = schema();
    for (from, to, is_valid) in [
        ("excludeEvents: true", "excludeEvents: 'TRUE'", true),
        ("handler: lines", "handler: {type: LINES}\n    ack: HBase\n    listen: 5140", true),
        ("type: regex_filter", "type: org.apache.flume.interceptor.RegexFilteringInterceptor$Builder", true),
        ("handler: lines", "selector: {sinks: events}\n    ack: ${env:UNSET_ACK:-disk}", true),
        ("table: events", "table: 7\n    batchSize: '10'\n    capacity:", true),
        ("excludeEvents: true", "excludeEvents: maybe", false),
        ("excludeEvents", "exclude", false),
        ("type: regex_filter", "type: regex_fitler", false),
        ("type: regex_filter, ", "", false),
        ("pattern: yyyy, ", "", false),
        ("handler: lines", "handler: {type: lines, maxBlobLength: 1}", false),
        ("handler: lines", "ack: memory", false),
        ("embedded: true", "embeded: true", false),
        ("table: events", "table: events\n    batchSize: many", false),
        ("rowKey", "rowPrefix", false),
    ] {
        assert!(LOGS.contains(from));
        let yaml = LOGS.replace(from, to);
        run(&Server::prepare(&yaml), "validate -c millrace.yaml").gives((!is_valid).into(), &[]);
        assert_eq!(check(&schema, &yaml).is_ok(), is_valid, "{to}: {:?}", check(&schema, &yaml));
    }
}
