//! `simple` and `regex`.

use std::collections::HashSet;

use millrace::event::{Body, Charset, Event};
use millrace::sinks::hbase::serializer::{self, Refusal, SinkDefaults};

use crate::load::{IDENTITY, assert_reports, increments, load, load_serializer, row, row_as, serializer};

/// An upgrade may replay what the version before it wrote. If one of these changes, those rows are stored twice.
const GENERATED: [(&str, &str); 5] = [
    ("{type: simple}", "default14e1f65c-22e1-4521-9f58-b8d7f12cf252 | cf:pCol=oats"),
    ("{type: simple, suffix: random, rowPrefix: r}", "r2258758450730037842 | cf:pCol=oats"),
    ("{type: simple, suffix: timestamp, rowPrefix: ''}", "1741107967089-zBKRVDfU36-42 | cf:pCol=oats"),
    ("{type: simple, suffix: NANO, payloadColumn: p}", "default1741107967089000000-zBKRVDfU36-42 | cf:p=oats"),
    ("{type: regex}", "1741107967089-zBKRVDfU36-42 | cf:payload=oats"),
];

fn oats() -> Event<'static> {
    Event::new([("kind", "grain")], "oats")
}

#[test]
fn generated_keys_never_change() {
    for (options, expected) in GENERATED {
        assert_eq!(row(&*serializer(options), &oats()).unwrap(), expected);
    }
}

#[test]
fn events_of_one_millisecond_get_different_keys_within_and_across_runs() {
    for (options, _) in GENERATED {
        let serializer = serializer(options);
        let identities =
            (0..10).flat_map(|run| (0..100).map(move |n| millrace::event::Identity { run, ..IDENTITY.plus(n) }));
        let rows: HashSet<_> = identities.map(|identity| row_as(identity, &*serializer, &oats()).unwrap()).collect();
        assert_eq!(rows.len(), 1000, "{options}");
    }
}

#[test]
fn keys_that_begin_with_a_time_say_so() {
    assert_eq!(
        GENERATED.map(|(options, _)| serializer(options).keys_begin_with_time()),
        [false, false, true, true, true]
    );
    assert!(
        !serializer("{type: regex, colNames: ROW_KEY, rowKeyIndex: 0, depositHeaders: true}").keys_begin_with_time()
    );
}

#[test]
fn simple_counts_unless_its_column_is_empty() {
    let counted = |yaml| increments(&*serializer(yaml), &oats()).unwrap();
    assert_eq!(counted("type: org.apache.flume.sink.hbase.SimpleHbaseEventSerializer"), ["- incRow cf:iCol+1"]);
    assert!(counted("{type: simple, incrementColumn: ''}").is_empty());
}

#[test]
fn simple_without_a_payload_column_adds_a_row_with_no_cells() {
    assert_eq!(
        row(&*serializer("{type: simple, payloadColumn: ''}"), &oats()).unwrap(),
        format!("default{}", IDENTITY.uuid())
    );
}

#[test]
fn an_unknown_suffix_means_uuid_with_a_warning() {
    let loaded = load_serializer("{type: simple, suffix: time}");
    assert_eq!(row(loaded.0.as_deref().unwrap(), &oats()).unwrap(), GENERATED[0].1);
    assert_reports(loaded, "warning: suffix:");
}

#[test]
fn regex_reads_the_events_own_charset_and_takes_a_list_of_names() {
    let serializer = serializer("{type: regex, regex: '(.),(.)', colNames: [ROW_KEY, v], rowKeyIndex: 0}");
    let event = Event::new([], Body::new(b"k\0,\0\xE9\0", Charset::Utf16Le));
    assert_eq!(row(&*serializer, &event).unwrap(), r"k | cf:v=\xC3\xA9");
}

#[test]
fn regex_fails_an_event_whose_bytes_it_would_lose() {
    let event = Event::new([], Body::new(b"caf\xE9", Charset::Utf8));
    let reason = "the body is not valid UTF-8; set `charset` to the body's charset";
    assert_eq!(row(&*serializer("type: regex"), &event), Err(Refusal::Failed(reason.into())));
}

#[test]
fn mistakes_are_reported_at_their_option() {
    for (yaml, problem) in [
        ("{type: simple, payloadColumn: '', incrementColumn: ''}", "error: `payloadColumn` and `incrementColumn`"),
        ("{type: simple, incrementRow: ''}", "error: incrementRow:"),
        ("{type: regex, regex: '('}", "error: regex:"),
        ("{type: regex, regex: '(.)(.)', colNames: 'a, b'}", r#"warning: colNames: the space in " b""#),
        ("{type: regex, regex: '(.)(.)', colNames: 'a,ROW_KEY'}", "until you set `rowKeyIndex: 1`"),
    ] {
        assert_reports(load_serializer(yaml), problem);
    }
}

#[test]
fn a_sink_without_a_column_family_is_refused() {
    for yaml in ["type: simple", "type: regex", "{type: template, columns: {q: v}}"] {
        let loaded = load(yaml, |section| serializer::catalog().build(section, None, &SinkDefaults::default()));
        assert_reports(loaded, "set `columnFamily` on the sink");
    }
}

#[test]
fn a_template_is_refused_where_it_would_be_taken_literally() {
    for template in ["%{user}", "n-%Y%m%d", "%{unclosed"] {
        for option in [
            "simple, incrementRow: '@'",
            "simple, incrementColumn: '@'",
            "simple, rowPrefix: '@'",
            "simple, payloadColumn: '@'",
            "regex, colNames: ['@']",
            "attr2hbase, sysFamily: '@'",
            "attr2hbase, headersFamily: '@'",
            "attr2hbase, writeBody: 'f:@'",
            "attr2hbase, attrPrefix: '@'",
            "template, headersFamily: '@'",
        ] {
            let yaml = format!("{{type: {}}}", option.replace('@', template));
            assert_reports(load_serializer(&yaml), "escapes are not filled in here");
        }
        let fallback = format!("{{type: template, columns: {{q: '%{{day:-{template}}}'}}}}");
        assert_reports(load_serializer(&fallback), "cannot have escapes");
    }
    assert_eq!(
        increments(&*serializer("{type: simple, incrementRow: 'a%20b 100%'}"), &oats()).unwrap(),
        ["- a%20b 100% cf:iCol+1"]
    );
}
