use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::*;
use crate::options::Report;
use crate::pipeline::interceptor::morphline::tests::World;

fn read_in(world: &World, text: &str) -> Result<Json, String> {
    let overrides = [(vec!["set".into(), "outside".into()], "yes".into())];
    let overrides = if text.contains("outside") { &overrides[..] } else { &[] };
    let (value, problems) = read(Path::new("conf/main.conf"), text, overrides, world);
    value.as_ref().map(as_json).ok_or_else(|| Report(problems).to_string())
}

fn parse(text: &str) -> Result<Json, String> {
    read_in(&World(&[("$HOME", "/home/ida")]), text)
}

fn as_json(value: &Value) -> Json {
    match &value.kind {
        Kind::Null => Json::Null,
        Kind::Text(text) => text[..].into(),
        Kind::Literal(_) => value.to_string().parse().unwrap(),
        Kind::List(items) => items.iter().map(as_json).collect(),
        Kind::Object(members) => members.iter().map(|(key, value)| (key, as_json(value))).collect(),
    }
}

#[test]
fn values_concatenate_and_objects_merge() {
    for (text, expected) in [
        (
            "a: one  two 3 # note\nb = [1] [2,\n3,], c { x: 1 } { y: 2 }",
            json!({"a": "one  two 3", "b": [1, 2, 3], "c": {"x": 1, "y": 2}}),
        ),
        ("a.b.\"c.d\": 1, a { e: 2 }\nf g: null", json!({"a": {"b": {"c.d": 1}, "e": 2}, "f g": null})),
        ("a { x: 1 }, a: 2, a { y: 3 }", json!({"a": {"y": 3}})),
        (
            "a: 1.50, b: 007, c: 1e+2, d: 1.2.3, e: 10s, f: truely",
            json!({"a": 1.5, "b": 7, "c": 100, "d": "1.2.3", "e": "10s", "f": "truely"}),
        ),
        ("\u{FEFF}a:\r\n \"\"\"x\\d\r\n\"y\"\"\"\"\r\n", json!({"a": "x\\d\n\"y\""})),
        ("include: 1, include.x: 2, included: /a/b // note", json!({"include": {"x": 2}, "included": "/a/b"})),
    ] {
        assert_eq!(parse(text), Ok(expected), "{text}");
    }
}

#[test]
fn substitutions_see_the_final_values_then_the_environment() {
    for (text, expected) in [
        ("a: ${b}\" \"${HOME}, b: 1, b: 2.50", json!({"a": "2.50 /home/ida", "b": 2.5})),
        ("a: x, a: ${?NONE}, b: ${?NONE}, c: [${?NONE}], d: x${?NONE}", json!({"a": "x", "c": [], "d": "x"})),
        (
            "a: x, a: ${a}y, b: [1], b += 2, c += 3, HOME: ${HOME}/x",
            json!({"a": "xy", "b": [1, 2], "c": [3], "HOME": "/home/ida/x"}),
        ),
        ("a { x: 1 }, b: ${a} { y: ${b.x} }, c: ${b.y}", json!({"a": {"x": 1}, "b": {"x": 1, "y": 1}, "c": 1})),
        ("a: ${NONE}, a: 1", json!({"a": 1})),
        ("set.outside: no, a: ${set.outside}", json!({"set": {"outside": "yes"}, "a": "yes"})),
    ] {
        assert_eq!(parse(text), Ok(expected), "{text}");
    }
}

#[test]
fn includes_are_relative_to_the_including_file() {
    let world = World(&[
        ("conf/parts/one.conf", "x: 1, y: ${x}${top}, include \"two\""),
        ("conf/parts/two.json", r#"{"z": 2}"#),
        ("conf/parts/two.properties", "z=1\np.q=é"),
        ("top.conf", "top: t"),
    ]);
    let text = "include required(file(\"top.conf\"))\na { include \"parts/one.conf\" }\ninclude \"none\"";
    assert_eq!(read_in(&world, text), Ok(json!({"top": "t", "a": {"x": 1, "y": "1t", "z": 2, "p": {"q": "é"}}})));
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let doubling: String = (1..60).map(|n| format!("a{n}: ${{a{0}}}${{a{0}}}\n", n - 1)).collect();
    let chain: String = (0..5000).map(|n| format!("a{n}: ${{a{}}}\n", n + 1)).collect();
    let world = World(&[("conf/loop.conf", "\ninclude \"loop\"")]);
    for (text, expected) in [
        ("a: 1\nb: \"\\d\"", "main.conf:2: error: this text has a bad escape"),
        ("a: [\n{ b: 1 }\n", "main.conf:1: error: the `]` that closes this is missing"),
        ("\na: \"open\nb: 1", "main.conf:2: error: this quote is not closed"),
        ("a: glob:*", "expected a comma or a new line, found ':'; if it is part of a text, put that in quotes"),
        ("a: 1,, b: 2", "expected a key, found `,`"),
        ("a..b: 1", "a dot in this key has nothing on one side"),
        ("a: x [1]", "text, lists and objects cannot be joined"),
        ("a: ${X}\nb: ${Y}", "environment\nconf/main.conf:2: error: ${Y} has no value"),
        ("a { b: ${a} }", "part of the value that it refers to"),
        ("a: ${b}, b: ${a}", "has no value"),
        ("include required(\"none\")", "the required file \"conf/none\" does not exist"),
        ("include url(\"x\")", "a URL cannot be included"),
        ("include \"loop\"", "conf/loop.conf:2: error: includes nest over 16 deep"),
        (&format!("a: {}", "[".repeat(100_000)), "values nest over 100 deep"),
        (&format!("{}a: 1", "a.".repeat(100_000)), "a key may have 100 parts"),
        (&format!("a0: x\n{doubling}"), "substitutions copy more than 16 MiB"),
        (&chain, "substitutions lead too deep"),
        (&" ".repeat(5 << 20), "may have 4 MiB in all"),
    ] {
        let error = read_in(&world, text).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_missing_bracket_is_reported_where_it_was_opened() {
    let text = r#"morphlines : [
  {
    id : main  # not a bracket: {
    importCommands : ["org.kitesdk.**"]
    commands : [
      { readLine { charset : UTF-8 } }
      {
        grok {
          expressions : {
            message : """%{WORD:word} \[
}"""
          }
        }
      }
      { setValues {
      sloppy : ${?HOME}
      } }
      { if {
          conditions : [{ equals { a : "}" } }]
          then : [
            { dropRecord {} }
          ]
        }
      }
    ]
  }
]"#;
    assert!(parse(text).is_ok());
    // The line that loses its last bracket, and the line that opened it.
    let pairs = [(4, 4), (6, 6), (12, 9), (13, 8), (14, 7), (17, 15), (19, 19), (21, 21), (22, 20), (23, 18), (24, 18)];
    for (closed, opened) in pairs.into_iter().chain([(25, 5), (26, 2), (27, 1)]) {
        let mut lines: Vec<_> = text.lines().collect();
        let (rest, bracket) = lines[closed - 1].split_at(lines[closed - 1].len() - 1);
        lines[closed - 1] = rest;
        let error = parse(&lines.join("\n")).unwrap_err();
        assert!(
            error.ends_with(&format!(":{opened}: error: the `{bracket}` that closes this is missing")),
            "{closed}: {error}"
        );
    }
}

fn any_json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        ".{0,6}".prop_map(Json::from)
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
            prop::collection::btree_map(".{0,3}", inner, 0..4).prop_map(|members| members.into_iter().collect()),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_json_object_reads_as_itself(value in any_json()) {
        let object = json!({"root": value});
        prop_assert_eq!(parse(&format!("{object:#}")), Ok(object));
    }

    #[test]
    fn any_text_gives_a_value_or_an_error_with_a_line(
        text in r#"([ab]:|[ab]\+=|\$\{\??[ab](\.[ab])?\}|"""|include |1e|[\[\]{}",.\n é\\#/+]){0,12}"#,
    ) {
        if let Err(error) = parse(&text) {
            let line: usize = error.split(':').nth(1).unwrap().parse().unwrap();
            prop_assert!((1..=text.split('\n').count()).contains(&line));
        }
    }
}
