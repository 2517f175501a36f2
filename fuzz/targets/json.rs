#![no_main]

use millrace::event::Arena;
use millrace::sources::Request;
use millrace::sources::http::handler::{Cursor, Handler};

const CHARSETS: [&str; 5] = ["utf-8", "utf-8", "utf-16", "utf-32", "Shift_JIS"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((choice, body)) = bytes.split_first() else { return };
    let content_type = format!("application/json; charset={}", CHARSETS[usize::from(*choice) % CHARSETS.len()]);
    let input = Handler::Json.open(Request { body, content_type: Some(&content_type), query: None }).unwrap();
    let (mut events, arena) = (Cursor::default(), Arena::new());
    while let Ok(Some(_)) = events.next(&input, &arena) {}
});
