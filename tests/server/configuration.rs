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
        ("sources:\n  http: [\nsinks: x: y", "millrace.yaml:2: error: the `[` on this line is not closed"),
        ("", "at least one source"),
        ("sources: {}\nsources: {}", ":2: error: the key \"sources\" is repeated"),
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

#[test]
fn two_listeners_on_one_port_are_a_problem_at_its_line() {
    for (source, more, flags, line) in [
        ("{listen: 7001}", "metrics: {listen: 7001}", "", Some(5)),
        ("{listen: '0.0.0.0:5141'}", "", "", Some(2)),
        ("{listen: 7001}", "\nmetrics: {listen: 'localhost:7001'}", "", Some(6)),
        ("{}\n  more: {listen: '0.0.0.0:5140'}", "", "", Some(3)),
        ("{listen: 7001}", "", "--admin-listen 7001", Some(2)),
        ("{listen: '127.0.0.2:5141'}", "", "--listen 0.0.0.0", Some(2)),
        ("{listen: '127.0.0.2:5141'}", "", "", None),
        ("{listen: 5141}", "", "--metrics-listen 7001", None),
        ("{listen: 0}", "metrics: {listen: 0}", "", None),
    ] {
        let server = Server::prepare(&config(source, EMBEDDED, more));
        let run = |command| {
            server.command(&[&[command, "-c", CONFIG], &flags.split_whitespace().collect::<Vec<_>>()[..]].concat())
        };
        let Some(line) = line else {
            assert!(run("validate").status.success(), "{source} {more} {flags}");
            continue;
        };
        for command in ["validate", "run"] {
            let output = run(command);
            let printed = String::from_utf8(output.stderr).unwrap();
            assert_eq!(output.status.code(), Some(1), "{source} {more} {flags}");
            assert!(printed.starts_with(&format!("millrace.yaml:{line}: error: ")), "{printed}");
            assert!(printed.contains("share a port") || printed.contains("already listens"), "{printed}");
        }
    }
}
