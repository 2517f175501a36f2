use millrace::event::{Body, Charset, Event};
use millrace::sinks::hbase::serializer::Refusal;

use crate::load::{IDENTITY, assert_reports, load_serializer, nothing_to_write, row, serializer, unmapped};

/// The system cells of an event from [`write`].
const SYSTEM: &str = r"sys:timestamp=\x00\x00\x00\x00\x00\x00\x01\x02 | sys:host=weir | sys:priority=INFO";

const BODY_ONLY: &str = "writeBody: 'b:raw'";
const BOTH: &str = "writeBody: 'b:raw', sysFamily: sys";
const SYSTEM_ONLY: &str = "sysFamily: sys";
const NEITHER: &str = "";

fn write(options: &str, header: &str, body: &str) -> Result<String, Refusal> {
    let event = Event::new([("2hb_", "key"), ("timestamp", "258"), ("host", "weir"), (header, "v")], body);
    row(&*serializer(&format!("{{type: attr2hbase, {options}}}")), &event)
}

fn cells(cells: &[&str]) -> Result<String, Refusal> {
    if cells.is_empty() { nothing_to_write() } else { Ok(format!("key | {}", cells.join(" | "))) }
}

macro_rules! outcomes {
    ($($name:ident: $options:expr, $header:literal, $body:literal => $cells:expr;)*) => {$(
        #[test]
        fn $name() {
            assert_eq!(write($options, $header, $body), cells(&$cells));
        }
    )*};
}

outcomes! {
    plain_header_with_write_body_gives_the_body: BODY_ONLY, "any", "oats" => ["b:raw=oats"];
    plain_header_with_both_gives_system_cells_and_body: BOTH, "any", "oats" => [SYSTEM, "b:raw=oats"];
    plain_header_with_sys_family_gives_system_cells: SYSTEM_ONLY, "any", "oats" => [SYSTEM];
    plain_header_with_neither_gives_nothing: NEITHER, "any", "oats" => [];

    plain_column_with_write_body_gives_nothing: BODY_ONLY, "f:q", "" => [];
    plain_column_with_both_gives_system_cells: BOTH, "f:q", "" => [SYSTEM];
    plain_column_with_sys_family_gives_system_cells: SYSTEM_ONLY, "f:q", "" => [SYSTEM];
    plain_column_with_neither_gives_nothing: NEITHER, "f:q", "" => [];

    prefixed_header_with_write_body_gives_the_body: BODY_ONLY, "2hb_any", "oats" => ["b:raw=oats"];
    prefixed_header_with_both_gives_everything: BOTH, "2hb_any", "oats" => [SYSTEM, "b:raw=oats", "sys:any=v"];
    prefixed_header_with_sys_family_joins_the_system_cells: SYSTEM_ONLY, "2hb_any", "oats" => [SYSTEM, "sys:any=v"];
    prefixed_header_with_neither_gives_nothing: NEITHER, "2hb_any", "oats" => [];

    prefixed_column_with_write_body_gives_its_cell: BODY_ONLY, "2hb_f:q", "" => ["f:q=v"];
    prefixed_column_with_both_gives_system_cells_and_its_own: BOTH, "2hb_f:q", "" => [SYSTEM, "f:q=v"];
    prefixed_column_with_sys_family_gives_system_cells_and_its_own: SYSTEM_ONLY, "2hb_f:q", "" => [SYSTEM, "f:q=v"];
    prefixed_column_with_neither_gives_its_cell: NEITHER, "2hb_f:q", "" => ["f:q=v"];
}

outcomes! {
    an_empty_family_is_part_of_a_system_qualifier: SYSTEM_ONLY, "2hb_:x", "" => [SYSTEM, "sys::x=v"];
    an_empty_qualifier_is_part_of_a_system_qualifier: SYSTEM_ONLY, "2hb_x:", "" => [SYSTEM, "sys:x:=v"];
    half_a_column_needs_the_sys_family: NEITHER, "2hb_:", "" => [];
    only_the_first_colon_ends_the_family: NEITHER, "2hb_a:b:", "" => ["a:b:=v"];
    a_prefixed_header_comes_after_the_system_cell_it_replaces: SYSTEM_ONLY, "2hb_host", "" => [SYSTEM, "sys:host=v"];
    the_prefix_is_case_sensitive: NEITHER, "2HB_f:q", "" => [];
    write_body_true_means_the_event_column: "sysFamily: sys, writeBody: TRUE", "a", "x" => [SYSTEM, "sys:event=x"];
    write_body_false_is_off: "sysFamily: sys, writeBody: false", "a", "x" => [SYSTEM];
    empty_options_are_off: "sysFamily: '', writeBody: '', headersFamily: ''", "2hb_a", "x" => [];
    the_headers_family_takes_plain_headers: "headersFamily: h", "2hb_f:q", "" => ["h:timestamp=258", "h:host=weir", "f:q=v"];
}

#[test]
fn an_event_without_the_key_header_is_unmapped() {
    assert_eq!(
        write("attrPrefix: col_", "col_f:q", ""),
        unmapped(r#"the event has no row key: no header is named "col_""#)
    );
}

#[test]
fn an_empty_prefix_selects_every_header_and_empty_values_are_written() {
    let event = Event::new([("", "key"), ("f:q", "")], "");
    assert_eq!(row(&*serializer("{type: attr2hbase, attrPrefix: ''}"), &event), cells(&["f:q="]));
}

#[test]
fn system_cells_fall_back_to_the_time_of_acceptance_and_this_machine() {
    let event = Event::new([("2hb_", "key"), ("priority", "WARN")], "");
    let time = format!("sys:timestamp={}", millrace::event::printable(&IDENTITY.accepted_at.to_be_bytes()));
    let host = format!("sys:host={}", gethostname::gethostname().display());
    let written = row(&*serializer("{type: attr2hbase, sysFamily: sys}"), &event);
    assert_eq!(written, cells(&[&time, &host, "sys:priority=WARN"]));
}

#[test]
fn the_body_keeps_its_bytes() {
    let event = Event::new([("2hb_", "key")], Body::new(b"\xFE\xFF\0a", Charset::Utf16));
    let written = row(&*serializer("{type: attr2hbase, writeBody: 'b:raw'}"), &event);
    assert_eq!(written, cells(&[r"b:raw=\xFE\xFF\x00a"]));
}

#[test]
fn each_configured_family_is_named_once() {
    let serializer = serializer("{type: attr2hbase, sysFamily: sys, writeBody: 'b:raw', headersFamily: sys}");
    assert_eq!(serializer.families(), ["b", "sys"]);
}

#[test]
fn a_column_that_cannot_be_written_is_refused() {
    for (options, problem) in [
        ("writeBody: 'f:'", "error: writeBody: expected family:qualifier"),
        ("writeBody: ':q'", "error: writeBody: expected family:qualifier"),
        ("writeBody: 'a:b:c'", "error: writeBody: expected family:qualifier"),
        ("writeBody: true", "error: writeBody: `true` means <sysFamily>:event"),
        ("writeBody: 'a/b:q'", "error: writeBody: a column family's name"),
        ("sysFamily: 'sys:'", "error: sysFamily: a column family's name"),
    ] {
        assert_reports(load_serializer(&format!("{{type: attr2hbase, {options}}}")), problem);
    }
}

#[test]
fn the_system_time_is_the_timestamp_header_or_the_event_is_refused() {
    let at = |options: &str, timestamp| {
        let event = Event::new([("2hb_", "key"), ("2hb_f:q", "v"), ("timestamp", timestamp)], "");
        row(&*serializer(&format!("{{type: attr2hbase, {options}}}")), &event)
    };
    assert_eq!(at("sysFamily: sys", "1970-01-01T01:00:00.258+01:00"), at("sysFamily: sys", "258"));
    assert!(matches!(at("sysFamily: sys", "soon"), Err(Refusal::Failed(reason)) if reason.contains("`timestamp`")));
    assert_eq!(at("", "soon").unwrap(), "key | f:q=v");
}
