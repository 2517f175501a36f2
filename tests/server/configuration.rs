use crate::support::{CONFIG, Server};
use crate::{EMBEDDED, config, events, values};

fn problems(text: &str) -> Vec<String> {
    let output = Server::prepare(text).command(&["validate", "-c", CONFIG]);
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap().lines().map(Into::into).collect()
}

#[test]
fn every_problem_is_listed_with_its_line() {
    let text = "\
sources:
  http:
    ack: memory
    maxRequestByte: 1MiB
    interceptors:
      - type: timestmp
      - {type: regex_filter, regex: '(', excludeEvents: yes}
      - {type: static, value: '${env:MILLRACE_NEVER_SET}'}
    selector: {type: multiplexing, default: [evnts]}
sinks:
  events:
    hbase: {embedded: true}
    table: bad/name
    batchDelay: 5
    serializer: {type: attr2hbase, writeBody: 'a:b:c'}
";
    let expected = [
        (3, "one of disk, hbase"),
        (4, "`maxRequestBytes`"),
        (6, "`timestamp`"),
        (7, "interceptors[1].regex"),
        (7, "expected true or false"),
        (8, "MILLRACE_NEVER_SET is not set"),
        (9, "`events`"),
        (13, "a table's name"),
        (14, "with a unit"),
        (15, "writeBody"),
    ];
    let found = problems(text);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (problem, (line, cause)) in found.iter().zip(expected) {
        assert!(problem.starts_with(&format!("millrace.yaml:{line}: error: ")) && problem.contains(cause), "{problem}");
    }
}

#[test]
fn broken_empty_and_explosive_files_are_refused() {
    let bomb = (1..12).fold("a0: &a0 [x, x, x, x, x, x, x, x]\n".to_owned(), |text, level| {
        format!("{text}a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(8))
    });
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(500_000), "*a, ".repeat(10_000));
    for (text, cause) in [
        ("sources:\n  http: [\nsinks: x: y", "millrace.yaml:3: error"),
        ("", "at least one source"),
        ("sources: {}\nsources: {}", "duplicate"),
        (&"[".repeat(5000), "error"),
        (&bomb, "error"),
        (&wide, "aliases expand"),
    ] {
        assert!(problems(text).concat().contains(cause), "{cause}");
    }
}

#[test]
fn a_file_as_people_save_it_means_the_same() {
    let source = "{Ack: HBase, interceptors: [{Type: STATIC, key: n, value: 007, preserveExisting: 'False'}, {<<: &s {type: static}, key: v, value: '${env:SET}-${env:UNSET:-1.50}-$${env:SET}'}]}";
    let sink = EMBEDDED.replace("%{body}", "%{n} %{v}").replace("table:", "writeBufferSize: '1024', table:");
    let mut server = Server::prepare(&format!("\u{FEFF}{}", config(source, &sink, "\n\n").replace('\n', "\r\n")));
    server.variables.push(("SET".into(), "a: b".into()));
    server.launch();
    server.post(events([""]));
    assert_eq!(values(&server, "events"), ["007 a: b-1.50-${env:SET}"]);
}
