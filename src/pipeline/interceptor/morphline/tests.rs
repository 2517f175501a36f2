//! What has no counterpart in Flume's results: files, problems, limits, logs and our own options.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::*;
use crate::event::{Arena, Charset, OwnedEvent};
use crate::options::{Document, Environment, Place, Reader};

/// Files by their path, and variables by `$NAME`.
pub struct World<'a>(pub &'a [(&'a str, &'a str)]);

impl Environment for World<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = self.0.iter().find(|(name, _)| Path::new(name) == path);
        file.map(|(_, text)| (*text).into()).ok_or(io::ErrorKind::NotFound.into())
    }

    fn list(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let inside = self.0.iter().filter_map(|(name, _)| Path::new(name).strip_prefix(path).ok()?.iter().next());
        let names: Vec<_> = inside.map(PathBuf::from).collect();
        if names.is_empty() { Err(io::ErrorKind::NotFound.into()) } else { Ok(names) }
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.read_text(Path::new(&format!("${name}"))).ok()
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        path.into()
    }
}

/// The morphline with these commands, which start on line 1, and its problems.
fn load(commands: &str, options: &[(&str, Node)], files: &[(&str, &str)]) -> (Option<Morphline>, String) {
    let text = format!("morphlines: [{{ id: main, commands: [{commands}\n] }}]");
    let files = [files, &[("etc/m.conf", &text)]].concat();
    let file = [("morphlineFile", Node::from("etc/m.conf"))];
    let root = Node::Map(file.iter().chain(options).map(|(key, value)| ((*key).into(), value.clone())).collect());
    let document = Document { root, locate: Box::new(|_| Place::default()) };
    let world = World(&files);
    let reader = Reader::new(&document, &world);
    let morphline = reader.root().read().and_then(|options| build(options, &reader.root()));
    (morphline, reader.finish().to_string())
}

fn compile(commands: &str, options: &[(&str, Node)]) -> Morphline {
    let (morphline, problems) = load(commands, options, &[]);
    morphline.expect(&problems)
}

fn pass(morphline: &Morphline, event: Event<'_>) -> Result<Json, Stop> {
    let arena = Arena::new();
    let mut event = event;
    morphline.intercept(&mut event, &Context::new(&arena, 1_700_000_000_000)).map(|()| json!(OwnedEvent::from(&event)))
}

fn headers(commands: &str, body: &str) -> Json {
    pass(&compile(commands, &[]), Event::new([], body)).unwrap()["headers"].take()
}

fn reason(commands: &str, body: &str) -> String {
    match pass(&compile(commands, &[]), Event::new([], body)) {
        Err(Stop::Fail(reason)) => reason,
        other => panic!("{commands} gave {:.200}", format!("{other:?}")),
    }
}

#[test]
fn a_command_may_be_named_by_its_class_and_json_read_into_a_map() {
    for name in [
        "org.kitesdk.morphline.json.ReadJsonBuilder",
        "org/kitesdk/morphline/json/ReadJsonBuilder",
        "\"com.cloudera.cdk.morphline.json.ReadJsonBuilder\"",
    ] {
        let commands = format!(
            "{{ startReportingMetricsToSLF4J {{ frequency: 10 seconds }} }} {{ {name} {{ outputClass: java.util.Map }} }}
             {{ extractJsonPaths {{ paths {{ a: /a }} }} }}"
        ).replace("} {", "}, {");
        let (morphline, problems) = load(&commands, &[], &[]);
        assert!(problems.contains("warning") && problems.contains("scrape /metrics"), "{problems}");
        assert_eq!(pass(&morphline.unwrap(), Event::new([], r#"{"a": 1}"#)).unwrap()["headers"], json!({"a": "1"}));
    }
    assert!(
        load("{ com.example.OwnBuilder {} }", &[], &[])
            .1
            .contains("\"com.example.OwnBuilder\" cannot run without a JVM")
    );
}

#[test]
fn every_problem_is_reported_with_its_line() {
    let commands = r#"{ readLine { charset: UTF-9, colour: red } }
        { java { code: "return true;" } }
        { if { conditions: [{ grock {} }], then: [{ toString {} }] } }
        { grok { expressions {
            message: "%{WROD:w}", other: "(" } } }
        { findReplace { field: a, isRegex: yes, pattern: a, replacement: "$1" } }
        { removeFields { blacklist: [tmp] } }
        { head {}, sample {} }"#;
    let (morphline, problems) = load(commands, &[], &[]);
    assert!(morphline.is_none());
    for expected in [
        "etc/m.conf:1: error: readLine.charset: unknown charset",
        "etc/m.conf:1: error: readLine.colour: unknown key",
        "etc/m.conf:2: error: java: the command `java` cannot run without a JVM",
        "etc/m.conf:3: error: grock: unknown command \"grock\"; the nearest is `grok`",
        "etc/m.conf:3: error: toString: `field` is required",
        "etc/m.conf:5: error: grok.expressions.message: unknown grok pattern \"WROD\"; the nearest is `WORD`",
        "etc/m.conf:5: error: grok.expressions.other: ",
        "etc/m.conf:6: error: findReplace.replacement: the regex has no group 1",
        "etc/m.conf:7: error: removeFields.blacklist[0]: \"tmp\" must start with",
        "etc/m.conf:8: error: commands[6]: expected one command",
    ] {
        assert!(problems.contains(expected), "{expected}\nis not in\n{problems}");
    }
    assert_eq!(problems.lines().count(), 10, "{problems}");
}

#[test]
fn variables_may_be_nested_or_dotted() {
    let variables =
        Node::Map(vec![("a".into(), Node::Map(vec![("b".into(), "1".into())])), ("a.c".into(), "2".into())]);
    let morphline = compile("{ setValues { x: ${a.b}${a.c} } }", &[("morphlineVariable", variables)]);
    assert_eq!(pass(&morphline, Event::default()).unwrap()["headers"], json!({"x": "12"}));
}

#[test]
fn dictionaries_are_read_in_order_above_the_standard_patterns() {
    let files = [
        ("etc/patterns/a", "ID x\r\nWORD [a-c]+"),
        ("etc/patterns/b/c", "ID y"),
        ("etc/patterns/.swap", "?"),
        ("more", "TAIL !"),
    ];
    let commands = r#"{ readLine {} } { grok { dictionaryFiles: [patterns, more], expressions.message: "%{ID:id}%{WORD:w}%{INT:n}%{TAIL}" } }"#;
    let (morphline, problems) = load(&commands.replace("} {", "}, {"), &[], &files);
    let event = pass(&morphline.expect(&problems), Event::new([], "yabc-4!")).unwrap();
    assert_eq!(event["headers"], json!({"message": "yabc-4!", "id": "y", "w": "abc", "n": "-4"}));

    let (_, problems) = load("{ grok { dictionaryFiles: [bad, none] } }", &[], &[("bad", "# fine\nNAME")]);
    assert!(problems.starts_with("bad:2: error: expected a grok pattern's name"), "{problems}");
    assert!(problems.contains("\"none\" does not exist"), "{problems}");
}

#[test]
fn a_fault_in_a_dictionary_is_reported_on_its_line_there() {
    let problems = |expression: &str, last_line: &str| {
        let commands = format!(r#"{{ grok {{ dictionaryFiles: [words], expressions.message: "{expression}" }} }}"#);
        load(&commands, &[], &[("words", &format!("OUTER <%{{FINE}}%{{INNER}}>\nFINE \\d+\n\n{last_line}"))]).1
    };
    for faulty in ["INNER (a", "INNER [z-a]", "INNER %{WROD}", "INNER a%{OUTER}"] {
        let found = problems("%{OUTER:all}", faulty);
        assert!(found.starts_with("words:4: error: in the grok pattern INNER: "), "{found}");
    }
    assert!(problems("(%{OUTER}", "INNER a").starts_with("etc/m.conf:1: error: "));
}

#[test]
fn the_standard_patterns_stand_in_for_kites_dictionaries() {
    let commands = r#"{ readLine {} }
        { grok { dictionaryResources: [grok-dictionaries/grok-patterns], expressions.message: "%{COMBINEDAPACHELOG}" } }
        { setValues.message: [] }"#;
    let line = r#"2001:db8::7 - ida [12/Sep/2022:08:15:30 +0200] "GET /rye?kg=5 HTTP/1.1" 200 1874 "-" "Wren/2.1""#;
    let expected = json!({
        "clientip": "2001:db8::7", "ident": "-", "auth": "ida", "timestamp": "12/Sep/2022:08:15:30 +0200", "verb": "GET",
        "request": "/rye?kg=5", "httpversion": "1.1", "response": "200", "bytes": "1874", "referrer": "\"-\"",
        "agent": "\"Wren/2.1\"",
    });
    assert_eq!(headers(commands, line), expected);
    assert!(load(commands, &[], &[]).1.contains("warning: grok.dictionaryResources[0]: "));
}

#[test]
fn skipping_applies_to_what_flume_would_discard() {
    let commands = "{ readJson {} }, { translate { field: kind, dictionary.a: b } }";
    let skip = ("onUnmapped", Node::from("skip"));
    let skipping = compile(commands, std::slice::from_ref(&skip));
    assert_eq!(pass(&skipping, Event::new([("kind", "z")], "1")), Err(Stop::Drop));
    assert_eq!(
        pass(&skipping, Event::new([], "{")),
        Err(Stop::fail("readJson at etc/m.conf:1: the body is not valid JSON"))
    );
    let in_production = compile(commands, &[skip, ("isProductionMode", "true".into())]);
    assert_eq!(pass(&in_production, Event::new([], "{")), Err(Stop::Drop));
    assert!(matches!(pass(&in_production, Event::new([], "1 2")), Err(Stop::Fail(_))));
}

#[test]
fn readers_use_the_charset_that_the_event_came_in() {
    let arena = Arena::new();
    let event = || Event::new([], Body::encode(r#"{"pin": "thé"}"#, Charset::Utf16Le, &arena).unwrap());
    let masked = compile("{ findReplace { field: _attachment_body, pattern: é, replacement: _ } }", &[]);
    assert_eq!(pass(&masked, event()).unwrap()["body"], r#"{"pin": "th_"}"#);
    let extracted = pass(&compile("{ readJson {} }, { extractJsonPaths.paths.pin: /pin }", &[]), event()).unwrap();
    assert_eq!(
        extracted,
        json!(OwnedEvent::from(&Event { headers: [("pin", "thé")].into_iter().collect(), ..event() }))
    );
}

#[test]
fn generators_make_fresh_values() {
    let commands = "{ generateUUID { prefix: e- } }, { addCurrentTime {} }, { addLocalHost { useIP: off } }";
    let (one, other) = (headers(commands, ""), headers(commands, ""));
    assert_ne!(one["id"], other["id"]);
    assert_eq!(one["id"].as_str().unwrap()[2..].parse::<uuid::Uuid>().unwrap().get_version_num(), 4);
    assert_eq!(one["timestamp"], "1700000000000");
    assert_eq!(one["host"], crate::pipeline::interceptor::local_host::name());
}

#[test]
fn a_digest_can_replace_its_input() {
    let commands = "{ readLine {} }, { hashDigest { inputField: message, outputField: message, hashType: md5, preserveExisting: false } }";
    assert_eq!(headers(commands, "abc"), json!({"message": "900150983cd24fb0d6963f7d28e17f72"}));
}

#[test]
fn an_unseeded_sample_keeps_its_share() {
    let morphline = compile("{ sample.probability: 0.25 }", &[]);
    let kept = (0..10_000).filter(|_| pass(&morphline, Event::default()).is_ok()).count();
    assert!((2000..3000).contains(&kept), "{kept}");
}

#[test]
fn reasons_do_not_quote_names_that_came_from_the_body() {
    let commands = "{ readLine {} }, { split { inputField: message, outputField: pair, separator: \" \" } }
        { splitKeyValue.inputField: pair }, { setValues.pair: [] }";
    assert_eq!(
        reason(commands, "secret=1 secret=2"),
        "splitKeyValue at etc/m.conf:2: the field `…` gets more than one value, and a header holds one"
    );
}

#[test]
fn runaway_work_ends_in_a_dead_letter_that_no_rule_catches() {
    let split = "{ readLine {} }, { split { inputField: message, outputField: v, separator: \",\" } }";
    let grow = format!("{{ setValues.message: \"{}\" }}\n", "@{message}".repeat(100));
    let retry = "{ tryRules { throwExceptionIfAllRulesFailed: false, rules: [{ commands: { head {} } }, { commands: { head {} } }] } }\n";
    let pairs: String = (0..1001).map(|number| format!("k{number}=v,")).collect();
    for (commands, body, expected) in [
        (format!("{split}, {{ setValues.x: \"@{{v}}@{{v}}\" }}"), "a,".repeat(1000), "too many combinations"),
        (format!("{split}, {{ setValues.x: \"@{{v}}@{{message}}\" }}"), "a,".repeat(2000), "too many combinations"),
        (split.into(), "a,".repeat(250_000), "more than 250000 values"),
        (format!("{split}, {{ splitKeyValue.inputField: v }}, {{ setValues.v: [] }}"), pairs, "more than 1000 fields"),
        (format!("{{ readLine {{}} }}, {}", grow.repeat(2)), "a".repeat(10_000), "grows past 64 MiB"),
        (format!("{}{{ equals.a: b }}", retry.repeat(40)), "a".repeat(10_000), "repeats too much work"),
        (
            "{ readJson {} }, { extractJsonPaths.paths.a: /a }".into(),
            format!("{{\"a\":{}{}}}", "[".repeat(999), "]".repeat(999)),
            "nests over 100",
        ),
    ] {
        let guarded = format!(
            "{{ tryRules {{ catchExceptions: true, rules: [{{ commands: [{commands}] }}, {{ commands: {{ head {{}} }} }}] }} }}"
        );
        let reason = reason(&guarded, &body);
        assert!(reason.contains(expected), "{reason}");
    }
}

#[test]
fn the_deepest_morphline_that_loads_also_runs() {
    let rules = "{ tryRules.rules: [{ commands: [{ grok {} }] }] }\n";
    assert_eq!(headers(&rules.repeat(250), ""), json!({}));
    assert!(load(&rules.repeat(251), &[], &[]).1.contains("more than 250 readers and `tryRules`"));
}

#[test]
fn only_a_morphline_without_backtracking_is_quick() {
    for commands in [
        r#"{ if { conditions: { grok.expressions.a: "RE" } } }"#,
        r#"{ readMultiLine.regex: "RE" }"#,
        r#"{ findReplace { field: a, pattern: "RE", isRegex: true, replacement: b } }"#,
        r#"{ split { inputField: a, outputField: b, separator: "RE", isRegex: true } }"#,
        r#"{ splitKeyValue { inputField: a, separator: "RE", isRegex: true } }"#,
        r#"{ removeFields.whitelist: ["regex:RE"] }"#,
        r#"{ removeValues.valueBlacklist: ["regex:RE"] }"#,
    ] {
        assert!(compile(&commands.replace("RE", "a+b"), &[]).is_quick(), "{commands}");
        assert!(!compile(&commands.replace("RE", r"(a+)\\1"), &[]).is_quick(), "{commands}");
    }
}

#[test]
fn the_manual_covers_every_command_and_its_examples_are_true() {
    let manual = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/morphlines.md"));
    for (name, _) in commands::ALL {
        assert!(manual.lines().any(|line| line.starts_with("### ") && line.contains(name)), "{name} is missing");
    }
    let examples: Vec<_> = manual.split("```hocon\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(examples.len() > 20);
    for example in examples {
        let (morphline, problems) = match example.contains("morphlines :") {
            true => load("", &[], &[("etc/m.conf", example)]),
            false => load(example, &[], &[]),
        };
        let noted = |prefix| {
            let pairs = example.lines().filter_map(move |line| line.strip_prefix(prefix)?.split_once(": "));
            pairs.map(|(name, value)| (name, value.replace("\\n", "\n"))).collect::<Vec<_>>()
        };
        let given = noted("# given ");
        let mut event = Event::new(given.iter().map(|(name, value)| (*name, &value[..])), "");
        event.body = event.headers.get("body").unwrap_or_default().into();
        event.headers.remove("body");
        let result = pass(&morphline.expect(&problems), event).expect(example);
        for (name, value) in noted("# gives ") {
            assert_eq!(if name == "body" { &result["body"] } else { &result["headers"][name] }, &value, "{example}");
        }
    }
}

#[test]
fn the_standard_address_is_not_found_inside_words() {
    let commands = r#"{ readLine {} }, { findReplace { field: message, isRegex: true, pattern: "%{IP} (.)", replacement: "*$1" } }"#;
    let masked = headers(commands, "std:: a :: b C::c1x c 10.0.0.1 d from:2001:db8::7 e ::1 f");
    assert_eq!(masked["message"], "std:: a :: b C::c1x c *d from:*e *f");
}

#[derive(Clone, Default)]
struct Written(Arc<Mutex<Vec<u8>>>);

impl io::Write for Written {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn log_commands_show_the_event_only_when_asked_to() {
    let logged = |options: &[(&str, Node)]| {
        let morphline = compile(r#"{ logWarn { format: "{} saw {} in {}", args: [mill, "@{pin}", "@{}"] } }"#, options);
        let written = Written::default();
        let writer = written.clone();
        let subscriber = tracing_subscriber::fmt().with_ansi(false).with_writer(move || writer.clone()).finish();
        tracing::subscriber::with_default(subscriber, || pass(&morphline, Event::new([("pin", "12\n34")], "")))
            .unwrap();
        String::from_utf8(written.0.lock().unwrap().clone()).unwrap()
    };
    assert!(logged(&[]).ends_with("\"[mill] saw [hidden] in [hidden]\"\n"));
    assert!(
        logged(&[("logEventContents", "true".into())]).ends_with("\"[mill] saw [12\\n34] in [{pin=[12\\n34]}]\"\n")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn quoted_csv_cells_come_back(cells in prop::array::uniform3("[a-c][,\"\né ]{0,5}")) {
        let row = cells.clone().map(|cell| format!("\"{}\"", cell.replace('"', "\"\""))).join(",");
        let found = headers(r#"{ readCSV { columns: [a, b, c], quoteChar: "\"", trim: false } }"#, &row);
        prop_assert_eq!(found, json!({"a": cells[0], "b": cells[1], "c": cells[2]}));
    }

    #[test]
    fn json_text_comes_back_whole_or_as_part_of_a_tree(key in ".{0,4}", text in "(?s).{0,8}", number: i64) {
        let tree = json!({key: [text, number]});
        let body = format!("{:#}", json!({"text": text, "tree": tree}));
        let found = headers("{ readJson {} }, { extractJsonPaths { flatten: false, paths { text: /text, tree: /tree } } }", &body);
        prop_assert_eq!(&found["text"], &text);
        prop_assert_eq!(found["tree"].as_str().unwrap().parse::<Json>().unwrap(), tree);
    }

    #[test]
    fn any_body_is_refused_or_written_out_as_the_same_json(
        body in r#"\{"a": ?(\[|\{"[ab]":|"([é\]},]|\\["\\/n]|\\u00[16][0f]){0,3}"|-?[1-9]|true|, ?|,"[ab]" :|[\]}]){1,7}\}"#,
    ) {
        let morphline = compile("{ readJson {} }, { toString.field: _attachment_body }", &[]);
        let written = pass(&morphline, Event::new([], &body[..])).ok();
        let reread = written.map(|event| event["body"].as_str().unwrap().parse::<Json>().unwrap().to_string());
        prop_assert_eq!(reread, body.parse::<Json>().ok().map(|tree| tree.to_string()));
    }

    #[test]
    fn references_are_filled_in_once(parts in prop::collection::vec("[@}a-z é]{0,3}", 1..4), value in "(@\\{message\\}|x){1,3}") {
        let commands = format!("{{ readLine {{}} }}, {{ setValues.message: \"{}\" }}", parts.join("@{message}"));
        prop_assert_eq!(headers(&commands, &value), json!({"message": parts.join(&value)}));
    }
}

#[test]
fn every_reader_reads_on_past_a_record_that_is_filtered_out() {
    for (reader, body) in [
        ("{readJson {}}, {extractJsonPaths {paths {message: /a}}}", r#"[{"a":"one"},{"a":"two"},{"a":"one"}]"#),
        ("{readJson {}}, {extractJsonPaths {paths {message: /a}}}", r#"{"a":"one"} {"a":"two"}"#),
        ("{readLine {}}", "one\ntwo\none"),
        ("{readMultiLine {regex: x}}", "one\ntwo"),
        ("{readCSV {columns: [message]}}", "one\ntwo"),
    ] {
        for filter in ["{equals {message: two}}", "{contains {message: [two]}}", "{not {equals {message: one}}}"] {
            assert_eq!(headers(&format!("{reader}, {filter}"), body), json!({"message": "two"}), "{reader} {filter}");
            let in_a_rule = format!(
                "{{tryRules {{rules: [{{commands: [{reader}, {filter}]}}, {{commands: [{{dropRecord {{}}}}]}}]}}}}"
            );
            assert_eq!(headers(&in_a_rule, body), json!({"message": "two"}), "{in_a_rule}");
        }
    }
    let filter = "{readLine {}}, {equals {message: two}}";
    assert!(reason(filter, "two\none\ntwo").contains("more than one record"));
    assert_eq!(pass(&compile(filter, &[]), Event::new([], "one\none")), Err(Stop::Drop));
}

#[test]
fn a_record_that_fails_makes_its_event_a_letter_unless_failures_are_skipped() {
    let commands = r#"{readLine {}}, {grok {expressions {message: "t.o"}}}"#;
    for body in ["one\ntwo", "two\none"] {
        assert!(reason(commands, body).contains("does not match"));
        let skipping = compile(commands, &[("onUnmapped", "skip".into())]);
        assert_eq!(pass(&skipping, Event::new([], body)).unwrap()["headers"], json!({"message": "two"}));
    }
    let in_production = compile("{readJson {}}", &[("isProductionMode", "true".into())]);
    assert!(matches!(pass(&in_production, Event::new([], "{} {broken} {}")), Err(Stop::Fail(_))));

    let with_fallback =
        format!("{{tryRules {{rules: [{{commands: [{commands}]}}, {{commands: [{{readClob {{}}}}]}}]}}}}");
    let skipping = compile(&with_fallback, &[("onUnmapped", "skip".into())]);
    assert_eq!(pass(&skipping, Event::new([], "one\ntwo")).unwrap()["headers"], json!({"message": "one\ntwo"}));
}
