use std::net::IpAddr;

use millrace::event::{Arena, Body, Charset, Event};
use millrace::interceptor::{Interceptor, MAX_BODY_BYTES, Registry, Stop, local_host};
use uuid::Uuid;

use crate::load::{assert_reports, flawless, intercept, load_interceptor};

fn interceptor(yaml: &str) -> Box<dyn Interceptor> {
    flawless(load_interceptor(yaml, &Registry::default()))
}

/// The header `name` of an event that had `headers` and `body`.
fn header(yaml: &str, name: &str, headers: &[(&str, &str)], body: Body<'_>) -> Result<Option<String>, Stop> {
    let (link, arena) = (interceptor(yaml), Arena::new());
    let event = intercept(&*link, Event::new(headers.iter().copied(), body), &arena)?;
    Ok(event.headers.get(name).map(String::from))
}

fn replace(options: &str, bytes: &[u8], charset: Charset) -> Result<(Vec<u8>, Charset), Stop> {
    let (link, arena) = (interceptor(&format!("{{type: search_replace, {options}}}")), Arena::new());
    let body = intercept(&*link, Event::new([], Body::new(bytes, charset)), &arena)?.body;
    Ok((body.bytes().to_vec(), body.charset()))
}

#[track_caller]
fn assert_fails<T>(result: Result<T, Stop>, part: &str) {
    match result.err() {
        Some(Stop::Fail(reason)) => assert!(reason.contains(part), "{reason}"),
        other => panic!("expected a failure, found {other:?}"),
    }
}

#[test]
fn timestamp_overwrites_with_the_time_of_acceptance() {
    let stamped = header("type: timestamp", "timestamp", &[("timestamp", "1")], Body::default());
    assert_eq!(stamped, Ok(Some("1741107967089".into())));
}

#[test]
fn host_overwrites_with_the_address_or_the_name() {
    // A machine whose name does not resolve gets a warning, and keeps the header.
    let (link, report) = load_interceptor("type: host", &Registry::default());
    let (link, arena) = (link.unwrap(), Arena::new());
    let host = intercept(&*link, Event::new([("host", "old")], ""), &arena).unwrap().headers.get("host").unwrap();
    assert_eq!(host, local_host::ip().unwrap_or("old"));
    assert_eq!(host.parse::<IpAddr>().is_ok(), report.0.is_empty());

    let name = header("{type: host, useIP: false, hostHeader: node}", "node", &[], Body::default()).unwrap().unwrap();
    assert!(name == local_host::name() && !name.is_empty() && name.parse::<IpAddr>().is_err(), "{name}");
}

#[test]
fn uuid_gives_each_event_its_own_after_the_prefix() {
    let next = || header("{type: UUID, prefix: ev-}", "id", &[], Body::default()).unwrap().unwrap();
    let id = next();
    let uuid = Uuid::parse_str(&id[3..]).unwrap();
    assert_eq!((format!("ev-{uuid}"), uuid.get_version_num()), (id.clone(), 4));
    assert_ne!(id, next());
}

#[test]
fn remove_header_takes_a_list() {
    let remove = "{type: remove_header, fromList: [a, 'b, c']}";
    let left = ["a", "b", "c", "d"].map(|name| header(remove, name, &[(name, "")], Body::default()).unwrap().is_some());
    assert_eq!(left, [false, false, false, true]);
}

#[test]
fn readers_use_the_events_charset_unless_they_have_their_own() {
    let (known, unknown) = (Body::new(b"\0a\x007", Charset::Utf16Be), Body::new(b"\0a\x007", Charset::Utf8));
    for (charset, body) in [("", known), ("charset: UTF-16BE", unknown)] {
        let extract = format!("{{type: regex_extractor, regex: 'a(.)', serializers: {{name: n}}, {charset}}}");
        assert_eq!(header(&extract, "n", &[], body), Ok(Some("7".into())));
        let exclude = format!("{{type: regex_filter, regex: a7, excludeEvents: true, {charset}}}");
        assert_eq!(header(&exclude, "n", &[], body), Err(Stop::Drop));
    }
}

#[test]
fn a_changed_body_stays_in_its_charset() {
    let masked = replace("searchPattern: '7', replaceString: é", b"a\x007\0", Charset::Utf16Le);
    assert_eq!(masked, Ok((b"a\0\xE9\0".into(), Charset::Utf16Le)));
    let masked = replace("searchPattern: '7', charset: latin1", "é7".as_bytes(), Charset::Utf8);
    assert_eq!(masked, Ok(("é".into(), Charset::Utf8)));
}

#[test]
fn invalid_bytes_pass_untouched_or_fail_but_are_never_damaged() {
    assert_eq!(replace("searchPattern: pin", b"\xFF", Charset::Utf8), Ok((vec![0xFF], Charset::Utf8)));
    assert_fails(replace("searchPattern: pin", b"\xFFpin", Charset::Utf8), "set `charset`");
    assert_fails(replace("searchPattern: a, replaceString: €", b"a", Charset::Latin1), "ISO-8859-1 lacks");
}

#[test]
fn a_body_cannot_grow_past_the_limit() {
    let options = format!("searchPattern: '.+', replaceString: '{}'", "$0".repeat(1024));
    let body = vec![b'a'; MAX_BODY_BYTES / 1024];
    assert_eq!(replace(&options, &body, Charset::Utf8).unwrap().0.len(), MAX_BODY_BYTES);
    assert_fails(replace(&options, &[&body[..], b"a"].concat(), Charset::Utf8), &MAX_BODY_BYTES.to_string());
}

#[test]
fn millis_reads_a_date_in_its_timezone_and_names_the_header_that_fails() {
    let extract = "{type: regex_extractor, regex: '(.+)?',
        serializers: [{name: at, type: millis, pattern: 'yyyy-MM-dd', timezone: Asia/Tokyo}]}";
    assert_eq!(header(extract, "at", &[], "1970-01-02".into()), Ok(Some("54000000".into())));
    assert_eq!(header(extract, "at", &[], "".into()), Ok(None));
    assert_fails(header(extract, "at", &[], "soon".into()), r#"header "at": the date does not fit"#);
}

#[test]
fn only_a_backtracking_pattern_makes_a_link_slow() {
    for options in [
        "type: regex_filter, regex: 'PATTERN'",
        "type: search_replace, searchPattern: 'PATTERN'",
        "type: remove_header, matching: 'PATTERN'",
        "type: regex_extractor, regex: 'PATTERN', serializers: [{name: a}, {name: b, type: millis, pattern: y}]",
    ] {
        let is_quick = |pattern| interceptor(&format!("{{{}}}", options.replace("PATTERN", pattern))).is_quick();
        assert!(is_quick("(a+)(b)") && !is_quick(r"(a+)(b)\1"), "{options}");
    }
    assert!(interceptor("type: static").is_quick());
}

#[test]
fn mistakes_are_reported_at_their_option() {
    for (options, problem) in [
        ("timestamp, header: at", "error: header: unknown key; the nearest valid one is `headerName`"),
        ("remove_header", "warning: this removes nothing"),
        ("search_replace", "error: `searchPattern` is required"),
        ("search_replace, searchPattern: a, replaceString: €, charset: ascii", "error: replaceString:"),
        ("regex_extractor, regex: (a), serializers: []", "error: serializers: list a serializer"),
        ("regex_extractor, regex: (a), serializers: [x]", "error: serializers[0]: expected a mapping with"),
        ("regex_extractor, regex: a, serializers: [{name: x}]", "warning: serializers: `regex` has 0 group(s)"),
        ("regex_extractor, regex: (a), serializers: [{name: x, pattern: y}]", "error: serializers[0].pattern:"),
        ("regex_extractor, regex: (a), serializers: [{name: x, type: millis}]", "`pattern` is required"),
        ("regex_extractor, regex: (a), serializers: [{}, {name: x, type: milis}]", "the nearest is `millis`"),
    ] {
        assert_reports(load_interceptor(&format!("{{type: {options}}}"), &Registry::default()), problem);
    }
}

#[test]
fn a_static_value_that_looks_like_a_template_gets_a_warning() {
    let loaded = load_interceptor("{type: static, value: '%{host}'}", &Registry::default());
    assert_reports(loaded, "warning: value: escapes are not filled in");
}
