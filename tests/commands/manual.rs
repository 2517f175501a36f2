//! Keeps the schema, the reader and the reference pages in step.

use serde_json::Value;

use crate::json_schema::Checker;
use crate::rig::{LOGS, run};
use crate::support::Server;

const CONFIGURATION: &str = include_str!("../../docs/reference/configuration.md");
const INTERCEPTORS: &str = include_str!("../../docs/reference/interceptors.md");
const SERIALIZERS: &str = include_str!("../../docs/reference/serializers.md");
const OTHERS_WITH_WHOLE_FILES: [&str; 3] = [
    include_str!("../../docs/reference/sources.md"),
    include_str!("../../docs/reference/kafka.md"),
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

fn examples(page: &str) -> impl Iterator<Item = &str> {
    page.split("```yaml").skip(1).map(|rest| rest.split_once("```").unwrap().0)
}

#[test]
fn the_examples_fit_the_schema() {
    let schema = schema();
    assert!(examples(CONFIGURATION).count() >= 4);
    for yaml in OTHERS_WITH_WHOLE_FILES.into_iter().chain([CONFIGURATION]).flat_map(examples) {
        assert_eq!(check(&schema, yaml), Ok(()));
    }
    let (source, sink) = (&schema["properties"]["sources"]["additionalProperties"], &schema["properties"]["sinks"]);
    examples(INTERCEPTORS).for_each(|yaml| assert_eq!(check(source, yaml), Ok(())));
    for yaml in examples(SERIALIZERS) {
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
