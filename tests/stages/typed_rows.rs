//! The `template` serializer's types, key parts and counters.

use millrace::event::Event;
use millrace::sinks::hbase::serializer::Refusal;

use crate::load::{assert_reports, increments, load_serializer, row, serializer};

fn cell(kind: &str, text: &str) -> Result<String, Refusal> {
    let yaml = format!("{{type: template, rowKey: k, columns: {{q: {{value: '%{{v}}', type: {kind}}}}}}}");
    Ok(row(&*serializer(&yaml), &Event::new([("v", text)], ""))?.replace("k | cf:q=", "").replace(r"\x", "."))
}

#[test]
fn values_are_stored_as_java_stores_them() {
    for (kind, text, bytes) in [
        ("long", " -2 ", ".FF.FF.FF.FF.FF.FF.FF.FE"),
        ("int", "1.0e1", ".00.00.00.0A"),
        ("Short", "+1", ".00.01"),
        ("double", "2", "@.00.00.00.00.00.00.00"),
        ("float", "-2.0", ".C0.00.00.00"),
        ("boolean", "TRUE", ".FF"),
        ("boolean", "false", ".00"),
        ("decimal", "1.28", ".00.00.00.02.00.80"),
        ("decimal", "-1.28", ".00.00.00.02.80"),
        ("decimal", "0E+1", ".FF.FF.FF.FF.00"),
        ("hex", "00fF", ".00.FF"),
        ("base64", "AP8", ".00.FF"),
        ("text", " 1 ", " 1 "),
    ] {
        assert_eq!(cell(kind, text).unwrap(), bytes, "{kind} {text}");
    }
}

#[test]
fn a_value_that_does_not_fit_is_refused_without_being_quoted() {
    let unfit =
        [("long", "1.5"), ("long", ""), ("int", "2147483648"), ("short", "x"), ("float", "1e39"), ("double", "NaN")];
    for (kind, text) in unfit.into_iter().chain([("boolean", "yes"), ("decimal", ".-5"), ("hex", "f"), ("base64", "!")])
    {
        assert_eq!(cell(kind, text), Err(Refusal::Failed(format!("the value of q does not fit the type {kind}"))));
    }
}

#[test]
fn a_key_has_typed_parts_and_one_cell_can_hold_the_event() {
    let key = "[{value: '%{md5(user)}', type: hex}, '-%{md5(user, body)}-', {value: '%{n}', type: short}]";
    let yaml = format!("{{type: template, rowKey: {key}, columns: {{q: '%{{json()}}'}}}}");
    let made = row(&*serializer(&yaml), &Event::new([("user", "a"), ("n", "65")], "bc")).unwrap();
    // RFC 1321's digests of "a" and "abc".
    let key = r"\x0C\xC1u\xB9\xC0\xF1\xB6\xA81\xC3\x99\xE2iw&a-900150983cd24fb0d6963f7d28e17f72-\x00A";
    assert_eq!(made, format!(r#"{key} | cf:q={{"headers":{{"user":"a","n":"65"}},"body":"bc"}}"#));
    assert_reports(load_serializer("{type: template, rowKey: [], columns: {q: v}}"), "at least one part");
    assert_reports(load_serializer("{type: template, columns: {q: {value: v, type: lung}}}"), "long");
}

#[test]
fn a_counter_that_lacks_a_header_is_left_out() {
    let counters =
        "[{row: '%{page}-%Y', column: 'c:%H', by: '%{size}'}, {row: all, column: n, table: 'totals_%{app}'}]";
    let counting = serializer(&format!("{{type: template, counters: {counters}}}"));
    let count = |headers: &[(&str, &str)]| increments(&*counting, &Event::new(headers.iter().copied(), ""));
    assert_eq!(
        count(&[("page", "p"), ("size", "-3"), ("app", "a")]).unwrap(),
        ["- p-2025 c:17-3", "totals_a all cf:n+1"]
    );
    assert!(count(&[("page", "p")]).unwrap().is_empty());
    assert!(matches!(count(&[("page", "p"), ("size", "big")]), Err(Refusal::Failed(_))));
    assert_eq!(counting.families(), ["c"]);
    assert_reports(load_serializer("{type: template, counters: [{row: r, column: n, by: size}]}"), "whole number");
}
