//! The `morphline` interceptor.

use serde_json::{Value, json};

use crate::chain;

fn event(headers: Value, body: &str) -> Value {
    json!({"headers": headers, "body": body})
}

/// An event whose body passed through.
fn kept(headers: Value) -> Value {
    event(headers, "kept")
}

/// An event whose body a reader took.
fn read(headers: Value) -> Value {
    event(headers, "")
}

fn dead(reason: &str) -> Value {
    json!({"error": reason})
}

/// The cases that have `differs`.
fn stated_differences() -> Vec<(&'static str, Value)> {
    let at = |timestamp: &str| kept(json!({"timestamp": timestamp}));
    let scalars = json!({
        "big": "12345678901234567890", "d": "2.5", "deep": "", "e": "1.0E10", "n": "-12", "s": "café", "t": "true",
    });
    let sum = "bb6b24bf13999272b27006f7711965f77861a326a30b43b9b1852a500ad68ac7";
    vec![
        ("record_text_body_fails", json!([event(json!({}), "plain text")])),
        ("read_json_tree_body_fails", json!([event(json!({}), r#"{"a":1}"#)])),
        ("json_paths_scalars", json!([read(scalars)])),
        ("set_values_self_reference_deletes", json!([kept(json!({"a": "pre-1"}))])),
        ("timestamp_default_misreads_noon", json!([at("2022-04-05T12:30:00.000Z"), at("2022-04-05T15:30:00.000Z")])),
        (
            "timestamp_lenient_rollover",
            json!([dead("there is no such day"), at("2023-03-01T00:00:00.500Z"), at("2023-03-01T00:00:00.123Z")]),
        ),
        ("hash_digest_not_in_kite_1_1", json!([kept(json!({"sum": sum, "user": "ida"}))])),
        // An event knows its charset, and the standard patterns are built in.
        (
            "read_line_charset_from_header",
            json!([read(json!({"message": "crème"})), read(json!({"message": "no charset given"}))]),
        ),
        ("grok_has_no_built_in_patterns", json!([kept(json!({"line": "sieve", "w": "sieve"}))])),
    ]
}

/// Flume's results for the case `name` in `lines`, with a dead letter for each `null` that `reasons` has a place for.
/// The other events that Flume discards are dropped on purpose.
fn with_dead_letters<'n>(lines: &str, name: &'n str, reasons: &[(usize, &str)]) -> (&'n str, Value) {
    let mut cases = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut results = cases.find(|case| case["name"] == name).expect(name)["flume"].take();
    for (index, reason) in reasons {
        assert!(results[index].is_null() || results[index].get("error").is_some(), "Flume passed {name}[{index}]");
        results[index] = dead(reason);
    }
    (name, results)
}

#[test]
fn every_command_gives_flumes_results() {
    let lines = include_str!("cases/morphlines.jsonl");
    let no_body = "at morphline.conf:5: there is no body to read";
    let no_match = "the field `line` does not match";
    let mime_type = "the field `_attachment_mimetype` is not one of `supportedMimeTypes`";
    let dead_letters: &[(&str, &[(usize, &str)])] = &[
        ("read_line_removes_body", &[(3, no_body)]),
        ("read_line_supported_mime_types", &[(1, mime_type), (2, mime_type)]),
        ("read_blob_keeps_body", &[(1, no_body)]),
        ("production_mode_drops_on_exception", &[(1, "readJson at morphline.conf:5: the body is not valid JSON")]),
        ("grok_whole_match", &[(1, no_match), (2, "grok at morphline.conf:5: the field `line` is missing")]),
        ("grok_find_substrings", &[(1, no_match), (2, "the field `ticket` gets more than one value")]),
        ("grok_extract_false_and_two_fields", &[(1, "the field `b` does not match")]),
        ("grok_num_required_matches", &[(1, "more than one value that matches"), (2, "does not match")]),
        ("translate_unknown_drops", &[(1, "translate at morphline.conf:5: the field `code` is not in the dictionary")]),
        ("timestamp_default_formats", &[(5, "in the field `timestamp`, the date does not fit")]),
        ("timestamp_zones", &[(3, "text is left over")]),
        ("uri_components", &[(2, "the field `url` is not a valid URI")]),
        ("whole_syslog", &[(2, "grok at morphline.conf:6: the field `message` does not match")]),
    ];
    let mut stated = stated_differences();
    stated.extend(dead_letters.iter().map(|(name, reasons)| with_dead_letters(lines, name, reasons)));
    chain::check(lines, 86, &stated);
}

#[test]
fn kites_corners_give_flumes_results() {
    let lines = include_str!("cases/morphlines_corners.jsonl");
    let invalid_uris = [8, 9, 19, 21, 23, 26, 27, 33].map(|index| (index, "is not a valid URI"));
    let stated = [
        ("overwrite_and_read", json!([kept(json!({"a": "new", "b": "old"})), kept(json!({"a": "new", "b": "new"}))])),
        ("later_line_fails", json!([dead("does not match"), dead("does not match"), dead("does not match")])),
        ("production_keeps_output", json!([dead("not valid JSON"), dead("more than one record")])),
        with_dead_letters(lines, "grok_pastes_alternatives", &[(2, "does not match")]),
        with_dead_letters(lines, "uri_forms", &invalid_uris),
    ];
    chain::check(lines, 36, &stated);
}
