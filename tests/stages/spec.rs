use millrace::event::Event;
use millrace::sinks::hbase::serializer::{Serializer, Spec};

use crate::load::{Loaded, assert_reports, flawless, load, row};

fn load_spec(text: &str) -> Loaded<(Spec, Box<dyn Serializer>)> {
    load(&format!("{text:?}"), |section| {
        let spec: Spec = section.read()?;
        spec.build(section).map(|serializer| (spec, serializer))
    })
}

#[test]
fn attr2hbase_takes_six_arguments() {
    let (spec, serializer) = flawless(load_spec(r#"attr2hbase("ns:events", "", "b:raw", "c\u005f", "4096", "FALSE")"#));
    assert_eq!((&*spec.table, spec.write_buffer_size, spec.write_to_wal), ("ns:events", Some(4096), Some(false)));
    let event = Event::new([("c_", "key"), ("c_f:q", "v")], "oats");
    assert_eq!(row(&*serializer, &event).unwrap(), "key | b:raw=oats | f:q=v");
}

#[test]
fn attr2hbase_needs_only_its_table() {
    let (spec, serializer) = flawless(load_spec(r#"attr2hbase( "events" );"#));
    assert_eq!((&*spec.table, spec.write_buffer_size, spec.write_to_wal), ("events", None, None));
    let event = Event::new([("2hb_", "key"), ("2hb_f:q", "v")], "oats");
    assert_eq!(row(&*serializer, &event).unwrap(), "key | f:q=v");
}

#[test]
fn arguments_may_be_bare_or_named() {
    let (spec, serializer) = flawless(load_spec("Attr2HBase(events, 'sys', writeToWal = true, writebuffersize=1MiB)"));
    assert_eq!((spec.write_buffer_size, spec.write_to_wal), (Some(1 << 20), Some(true)));
    assert_eq!(serializer.families(), ["sys"]);
}

#[test]
fn hbase_is_a_template_with_a_column_for_each_triple() {
    let text = r#"hbase("t", "%{user}-%s", "a", "%{priority}", "%{body}", "b", "", "1", writeBufferSize=10)"#;
    let (spec, serializer) = flawless(load_spec(text));
    assert_eq!((&*spec.table, spec.write_buffer_size, spec.write_to_wal), ("t", Some(10), None));
    assert_eq!(serializer.families(), ["a", "b"]);
    let event = Event::new([("user", "ida")], "oats");
    assert_eq!(row(&*serializer, &event).unwrap(), "ida-1741107967 | a:INFO=oats | b:=1");
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    for (text, problem) in [
        ("console()", "unknown sink \"console\""),
        ("attr2hbase", "at character 11: expected `(`"),
        ("attr2hbase('t' 's')", "at character 16: expected `,` or `)`"),
        ("attr2hbase('t", "expected a closing quote"),
        ("attr2hbase('t') x", "expected nothing after `)`"),
        ("attr2hbase()", "the table, is required"),
        ("attr2hbase('a b')", "a table's name is"),
        ("attr2hbase(t, s, 'raw')", "writeBody: expected family:qualifier"),
        ("attr2hbase(t, s, '', p, lots)", "writeBufferSize: \"lots\" is not a size"),
        ("attr2hbase(t, s, '', p, 0, yes)", "writeToWal: expected true or false"),
        ("attr2hbase(t, s, '', p, 0, true, x)", "too many arguments"),
        ("attr2hbase(t, table=u)", "table is given twice"),
        ("hbase(t, k)", "a family, qualifier and value for each column"),
        ("hbase(t, k, f, q, v, f)", "a family, qualifier and value for each column"),
        ("hbase(t, k, '%{f}', q, v)", "a family is written out"),
        ("hbase(t, '%q', f, q, v)", "in \"%q\", at character 1"),
        ("hbase(t, k, f, q, v, wal=true)", "unknown keyword \"wal\""),
    ] {
        assert_reports(load_spec(text), problem);
    }
}
