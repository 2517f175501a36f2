//! JSON objects as log shippers send them.

use crate::support::Server;
use crate::{EMBEDDED, config, values};

#[test]
fn a_record_is_stored_as_the_body_where_a_mask_sees_it() {
    let source = r"{interceptors: [{type: search_replace, searchPattern: '\w+@[\w.]+', replaceString: '***'}]}";
    let server = Server::start(&config(source, &EMBEDDED.replace("columns:", "headersFamily: h, columns:"), ""));
    let answer =
        server.post(r#"[{"date":1767225600.5,"log":"login by sam@example.com"},{"to":"sam\u0040example.com"}]"#);
    assert_eq!(answer.json()["accepted"], 2);
    assert_eq!(values(&server, "events"), [r#"{"date":1767225600.5,"log":"login by ***"}"#, r#"{"to":"***"}"#]);
}

#[test]
fn records_outside_an_array_are_refused_with_advice() {
    let server = Server::start(&config("{}", EMBEDDED, ""));
    for request in [r#"{"log":"a"}"#, "{\"log\":\"a\"}\n{\"log\":\"b\"}\n"] {
        let answer = server.post(request);
        assert_eq!(answer.status, 400);
        assert!(answer.text.contains("records must be sent in one JSON array"), "{}", answer.text);
    }
}
