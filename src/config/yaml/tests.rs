use proptest::prelude::*;

use super::append;
use crate::config::Config;
use crate::config::flume::Tree;
use crate::options::{Document, Host, Node, Report};
use crate::pipeline::interceptor::Registry;

const CONFIG: &str = r#"# Every way to write a value.
sources:
  http:
    handler: "lines"
    interceptors:
      - {type: regex_filter, name: "probes", regex: healthz, excludeEvents: true}
      - {type: static, key: 'zone', value: "north"}
      - type: regex_extractor
        regex: '^(\S+) \[([^\]]+)\]'
        serializers: [{name: user}, {name: "at"}]
      - type: lua
        script: |
          function intercept(event) return event end
    selector:
      # A comment, with "quotes".
      type: multiplexing
      header: "kind"
      default: [
        events,
        audit
      ]
sinks:
  events:
    table: events
    hbase: {embedded: true}
    serializer:
      type: template
      rowKey: "%{user}"
      columns:
        "d:line": "%{body}"
  audit:
    type: logger
tests:
  - events: [{body: a}]
    expect:
      - cells: []
        counters:
          - column: "c:n"
"#;

fn read(text: &str) -> Result<(Document, Report), Report> {
    Document::from_yaml("test.yaml", text, &Host { directory: "".into() })
}

fn problems(text: &str) -> Report {
    read(text).map_or_else(
        |report| report,
        |(document, mut report)| {
            report.merge(Config::compile(&document, &Host { directory: "".into() }, &Registry::default()).1);
            report
        },
    )
}

/// Makes each edit that `change` offers for a line, one at a time, and expects a problem on that line.
#[track_caller]
fn assert_each_is_marked(change: impl Fn(&str) -> Vec<String>) {
    let (lines, mut edits, mut misses): (Vec<_>, _, _) = (CONFIG.lines().collect(), 0, Vec::new());
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| !line.contains('#') && !line.contains("function"))
    {
        for (edited, end) in change(line).iter().flat_map(|edited| ["\n", "\r\n"].map(|end| (edited, end))) {
            let report = problems(&([&lines[..index], &[edited], &lines[index + 1..]].concat().join(end) + end));
            edits += 1;
            if report.0.iter().all(|problem| problem.place.line != Some(index + 1)) {
                misses.push(format!("line {} as {edited:?} gives {report}", index + 1));
            }
        }
    }
    assert!(edits > 0 && misses.is_empty(), "{}", misses.join("\n"));
}

fn replaced(line: &str, at: usize, by: &str) -> String {
    [&line[..at], by, &line[at + 1..]].concat()
}

#[test]
fn a_missing_closing_quote_is_marked_on_its_line() {
    assert_eq!(problems(CONFIG), Report::default());
    for quote in ['"', '\''] {
        assert_each_is_marked(|line| {
            line.match_indices(quote).skip(1).step_by(2).map(|(at, _)| replaced(line, at, "")).collect()
        });
    }
}

#[test]
fn a_missing_colon_is_marked_on_its_line() {
    assert_each_is_marked(|line| {
        let colons = line.match_indices(':').filter(|(at, _)| matches!(line.as_bytes().get(at + 1), None | Some(b' ')));
        colons.map(|(at, _)| replaced(line, at, "")).collect()
    });
}

#[test]
fn a_wrong_or_missing_bracket_is_marked_on_its_line() {
    let last =
        |line: &str, bracket, by| Vec::from_iter(line.ends_with(bracket).then(|| replaced(line, line.len() - 1, by)));
    assert_each_is_marked(|line| [last(line, ']', "}"), last(line, '}', "]"), last(line, '}', "")].concat());
    let unclosed = problems(&CONFIG.replace("      ]\n", "")).to_string();
    assert_eq!(unclosed, "test.yaml:18: error: the `[` on this line is not closed");
}

#[test]
fn a_key_that_is_indented_too_far_is_marked_and_not_the_one_above() {
    let report = problems(&CONFIG.replace("    hbase:", "      hbase:")).to_string();
    assert!(report.starts_with("test.yaml:25: error: a key cannot begin here"), "{report}");
}

#[test]
fn a_repeated_key_is_marked_the_second_time_and_hides_no_other_problem() {
    let report = problems(&CONFIG.replace("  audit:\n", "    table: other\n  audit:\n    batchSize: many\n"));
    let lines: Vec<_> = report.0.iter().map(ToString::to_string).collect();
    assert_eq!(lines[0], r#"test.yaml:31: error: the key "table" is repeated; it is first on line 24"#);
    assert!(lines[1].starts_with("test.yaml:33: error: sinks.audit.batchSize: "), "{report}");
}

#[test]
fn a_problem_in_an_alias_or_a_merge_is_marked_where_the_value_was_written() {
    let text =
        "sources: {http: {}}\nsinks:\n  a: &a\n    type: logger\n    batchSize: x\n  b: *a\n  c:\n    <<: [*a]\n";
    let places: Vec<_> = problems(text).0.into_iter().map(|it| (it.place.key, it.place.line)).collect();
    assert_eq!(places, ["a", "b", "c"].map(|sink| (format!("sinks.{sink}.batchSize"), Some(5))));
}

#[test]
fn each_of_thousands_of_problems_has_its_line() {
    let sinks = "sinks: {log: {type: logger}}\n";
    for (head, line) in [
        ("sources: {http: {}}\n", "key#: 1"),
        ("sources:\n  http:\n    interceptors:\n", "      - {type: static, vaule: #}"),
        ("sources: {http: {}}\ntests:\n- expect: []\n  events:\n  - headers:\n", "      key#: []"),
        ("sources: {http: {}}\ntests:\n- expect: []\n  events:\n", "  - body: [#]"),
    ] {
        let faulty: String = (0..2000).map(|number| line.replace('#', &number.to_string()) + "\n").collect();
        let found = problems(&[head, &faulty, sinks].concat());
        let lines: Vec<_> = found.0.iter().filter_map(|problem| problem.place.line).collect();
        assert_eq!(lines, Vec::from_iter((head.lines().count() + 1..).take(2000)), "{line}");
    }
}

#[test]
fn scalars_stay_as_they_were_written() {
    let (document, _) = read("\u{feff}[007, 1.10, yes, '~', ~, null, !!str null, {type: null, null: }]").unwrap();
    let mapping = Node::Map(vec![("type".into(), "null".into()), ("null".into(), Node::Null)]);
    let texts = ["007", "1.10", "yes", "~"].map(Node::from);
    assert_eq!(document.root, Node::List([&texts[..], &[Node::Null, Node::Null, "null".into(), mapping]].concat()));
}

#[test]
fn what_is_no_configuration_is_refused_with_its_line() {
    let doubling: String = (1..40).map(|it| format!("a{it}: &a{it} [*a{0}, *a{0}]\n", it - 1)).collect();
    let deepening: String = (1..200).map(|it| format!("a{it}: &a{it} [*a{}]\n", it - 1)).collect();
    for (text, expected) in [
        (&format!("a0: &a0 x\n{doubling}")[..], "error: aliases expand to too large a document"),
        (&format!("a0: &a0 x\n{deepening}"), ":130: error: values nest over 128 deep"),
        (&"[".repeat(100_000), ":1: error: "),
        ("a: &a [*a]", ":1: error: this alias is inside its own anchor"),
        ("a: 1\n---\nb: 2", ":2: error: a second document"),
        ("a: 1\nb: !x y", ":2: error: expected a value with no tag"),
        ("a: 1\nb: {{c}}", ":2: error: expected a key"),
        ("a:\n  <<: 1", ":2: error: << takes mappings"),
        ("a: 1\nb: \"\\d+\"\nc: 2", ":2: error: this text has a bad escape"),
    ] {
        let report = read(text).err().unwrap_or_default().to_string();
        assert!(report.contains(expected), "{expected}: {report}");
    }
}

#[test]
fn an_item_is_appended_to_a_list_in_any_style() {
    let item = Tree::map([("n", Tree::text(2))]);
    for (text, expected) in [
        ("a: 1", "a: 1\ntests:\n  - 'n': 2"),
        ("a: |\n  x\n\n# end\n", "a: |\n  x\ntests:\n  - 'n': 2\n\n# end\n"),
        ("a:\r\n...\r\n", "a:\r\ntests:\r\n  - 'n': 2\r\n...\r\n"),
        ("tests:\na: 1\n", "tests:\n  - 'n': 2\na: 1\n"),
        ("tests:  # none\na: 1\n", "tests:  # none\n  - 'n': 2\na: 1\n"),
        ("\"Tests\": [ ] # none\n", "\"Tests\": # none\n  - 'n': 2\n"),
        ("tests: ~", "tests:\n  - 'n': 2"),
        ("tests:\n- a: 1 # one\n# b\nb: 1\n", "tests:\n- a: 1 # one\n- 'n': 2\n# b\nb: 1\n"),
        ("tests:\n    - {a: 1}\n", "tests:\n    - {a: 1}\n    - 'n': 2\n"),
        ("tests: [\n  {a: 1}, # one\n]\n", "tests: [\n  {a: 1}, {'n': 2}, # one\n]\n"),
        (r#"{"a": 1}"#, r#"{tests: [{'n': 2}], "a": 1}"#),
        (r#"{"tests":[]}"#, r#"{"tests": [{'n': 2}]}"#),
    ] {
        assert_eq!(append(text, "tests", &item).as_deref(), Some(expected));
    }
    assert_eq!(["tests: {a: 1}", "a: &a [1]\ntests: *a"].map(|text| append(text, "tests", &item)), [None, None]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn any_text_gives_a_document_or_a_problem_with_a_line(text in r#"([aé]: |- |&a |\*a|<<: |---|[\[\]{}"',|\n\r é\\#:?]){0,14}"#) {
        if let Err(report) = read(&text) {
            prop_assert!((1..=text.split(['\n', '\r']).count()).contains(&report.0[0].place.line.unwrap()));
        }
    }
}
