use serde_json::{Value, json};

use crate::rig::{LOGS, deliver, get, post, run, status, values, with_silent_hbase};
use crate::support::{self, CONFIG, Server, eventually};

fn try_out(server: &Server, trial: Value) -> Value {
    post(server, "/api/playground", &trial).json()
}

#[test]
fn a_dead_letter_is_tried_under_an_edited_configuration_with_its_tests() {
    let server = Server::start(LOGS);
    deliver(&server, "al [2024/05] pin=1");
    let event = &get(&server, "/api/dead-letters").json()["letters"][0]["event"];
    let text = get(&server, "/api/config").json()["text"].as_str().unwrap().replace("yyyy", "yyyy/MM");
    let config = format!("{text}tests: [{{request: 'al [2024]', expect: {{}}}}]");
    let found = try_out(&server, json!({"config": config, "events": [event], "startAt": "date"}));
    assert_eq!(found["events"][0]["cells"][0]["value"], "al [2024/05] pin=*!", "{found}");
    assert_eq!(found["tests"][0]["passed"], false);
    let found = try_out(&server, json!({"config": text.replace("handler", "handlr")}));
    assert_eq!((&found["isValid"], &found["problems"][0]["line"]), (&json!(false), &json!(4)));
}

#[test]
fn a_trial_leaves_no_trace() {
    let chain = "interceptors:\n      - {type: morphline, morphlineFile: m.conf}";
    let mut server = Server::prepare(&LOGS.replace("interceptors:", chain));
    server.write("m.conf", "morphlines: [{id: m, commands: [{logWarn {format: spotted}}, {head {limit: 1}}]}]");
    server.launch();
    let before = status(&server);
    for _ in 0..2 {
        assert_eq!(try_out(&server, json!({"request": {"body": "al [2024]"}}))["events"][0]["cells"][0]["row"], "al");
    }
    let edited = json!({"m.conf": "morphlines: [{id: m, commands: [{dropRecord {}}]}]"});
    let found = try_out(&server, json!({"files": edited, "request": {"body": "al [2024]"}}));
    assert_eq!(found["events"][0]["steps"][1]["outcome"], "dropped");
    assert_eq!(status(&server)["sources"], before["sources"]);
    assert!(!server.log().contains("spotted"));
    deliver(&server, "bo [2024]");
    assert_eq!(values(&server, "events"), ["bo [2024]"]);
    server.wait_for_log("spotted");
}

#[test]
fn no_variable_or_other_file_is_read_and_a_configuration_with_variables_still_runs() {
    let config = r#"
sources:
  http:
    ack: ${env:ACK}
    interceptors: [{type: static, key: a, value: "${env:TOKEN}"}, {type: static, key: b, value: "${env:ZONE:-none}"}]
sinks:
  events: {hbase: {thrift: "127.0.0.1:${env:PORT}"}, table: t, columnFamily: f, batchSize: "${env:SIZE}"}"#;
    let gateway = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = gateway.local_addr().unwrap().port().to_string();
    let mut server = Server::prepare(config);
    let variables = [("ACK", "disk"), ("TOKEN", "hunter2"), ("ZONE", "hunter3"), ("PORT", &port), ("SIZE", "5")];
    server.variables = variables.map(|(name, value)| (name.into(), value.into())).into();
    server.write("unused.conf", "morphlines: [{id: m, commands: []}]");
    server.launch();
    assert_eq!(get(&server, "/api/config").json()["text"], config);
    let headers = |trial: Value| {
        let found = try_out(&server, trial);
        assert!(!found.to_string().contains("hunter") && found["isValid"] == true, "{found}");
        found["events"][0]["event"]["headers"].clone()
    };
    assert_eq!(headers(json!({"events": [{}]})), json!({"a": "TOKEN", "b": "none"}));
    assert_eq!(headers(json!({"events": [{}], "variables": {"TOKEN": "given"}}))["a"], "given");
    for file in ["unused.conf".into(), server.path("unused.conf")] {
        let chain = format!("interceptors:\n      - {{type: morphline, morphlineFile: {file:?}}}");
        let found = try_out(&server, json!({"config": LOGS.replace("interceptors:", &chain)}));
        assert!(found["problems"][0]["message"].as_str().unwrap().contains("not among the files"), "{found}");
    }
}

#[test]
fn a_properties_file_is_shown_and_tried_without_its_passwords() {
    let mut server = Server::prepare("");
    let properties = "a.sources = r\na.channels = c\na.sinks = k\na.channels.c.type = memory\n\
        a.sources.r.type = http\na.sources.r.port = 0\na.sources.r.channels = c\n\
        a.sources.r.keystorePassword = hunter2\na.sources.r.interceptors = i\n\
        a.sources.r.interceptors.i.type = static\na.sources.r.interceptors.i.value = ${a.sources.r.keystorePassword}\n\
        a.sinks.k.type = hbase2\na.sinks.k.channel = c\na.sinks.k.table = t\na.sinks.k.columnFamily = f\n\
        a.sinks.k.hbase.embedded = true\n";
    server.write("flume.properties", properties);
    server.arguments = ["run", "-c", "flume.properties", "--data-dir", "millrace-data"].map(Into::into).into();
    server.launch();
    assert_eq!(get(&server, "/api/config").json()["text"], properties.replace("hunter2", "(hidden)"));
    let found = try_out(&server, json!({"events": [{}]}));
    assert_eq!(found["events"][0]["event"]["headers"], json!({"key": "(hidden)"}), "{found}");
}

#[test]
fn the_built_in_configuration_can_be_edited() {
    let mut server = Server::prepare("");
    server.arguments.clear();
    server.launch();
    let text = get(&server, "/api/config").json()["text"].as_str().unwrap().replace("event:body", "e:b");
    let found = try_out(&server, json!({"config": text, "request": {"body": r#"[{"body": "x"}]"#}}));
    assert_eq!(found["events"][0]["cells"][0]["column"], "e:b");
}

#[test]
fn a_draft_can_use_the_running_masks_key_and_no_other_file() {
    let config = |file: &str| {
        format!(
            "sources: {{http: {{handler: lines, interceptors: [{{type: mask, regex: a, keyFile: {file}}}]}}}}\n\
             sinks: {{log: {{type: logger}}}}\n\
             tests: [{{request: b, expect: {{body: b}}}}]"
        )
    };
    let mut server = Server::prepare(&config("key"));
    ["key", "other"].iter().for_each(|name| server.write(name, "sixteen bytes or more"));
    server.launch();
    let tried =
        |file| post(&server, "/api/playground", &json!({"config": config(file), "request": {"body": "a"}})).text;
    assert!(!tried("key").contains("no such file") && tried("key").contains("\"body\""), "{}", tried("key"));
    assert!(tried("other").contains("no such file"), "{}", tried("other"));
    assert!(!get(&server, "/api/config").text.contains("sixteen"));
}

/// Each problem's severity, line and message.
fn problems(found: &Value) -> Vec<String> {
    let problem = |it: &Value| {
        format!("{} {}: {}", it["severity"].as_str().unwrap(), it["line"], it["message"].as_str().unwrap())
    };
    found["problems"].as_array().unwrap().iter().map(problem).collect()
}

#[test]
fn validate_a_reload_and_the_playground_mark_the_same_line() {
    let server = Server::start(LOGS);
    for (from, to, line) in [("handler: lines", "handler: \"lines", 4), ("table: events", "table events", 15)] {
        let config = LOGS.replace(from, to);
        assert_eq!(try_out(&server, json!({"config": config}))["problems"][0]["line"], line);
        server.write(CONFIG, config);
        let place = format!("{CONFIG}:{line}: error: ");
        run(&server, "validate -c millrace.yaml").gives(1, &[&place]);
        eventually("the refusal", || {
            status(&server)["config"]["reloadFailure"].as_str()?.contains(&place).then_some(())
        });
    }
}

#[test]
fn a_trial_says_what_a_reload_would_refuse_or_leave_for_a_restart() {
    let (config, _gateway) = with_silent_hbase();
    let config = format!("{config}dataDir: data\n");
    let mut server = Server::prepare(&config);
    server.has_listen_flag = false;
    server.variables.push(("MILLRACE_LISTEN".into(), "http=127.0.0.1:0".into()));
    server.launch();
    let tried = |from: &str, to: &str| {
        let found = try_out(&server, json!({"config": config.replace(from, to)}));
        assert_eq!(found["isValid"], true, "{found}");
        (found["wouldReload"] == true, problems(&found).join("\n"))
    };
    assert_eq!(tried("  events:", "  renamed:"), (true, String::new()));
    assert_eq!(server.post("al [2024]").status, 200);
    let (would_reload, found) = tried("  events:", "  renamed:");
    assert!(!would_reload && found.starts_with("error 12: the sink events still has 1 events"), "{found}");
    assert_eq!(tried("  events:", "  renamed:\n    renamedFrom: events"), (true, String::new()));
    let (would_reload, found) = tried("  http:", "  other:");
    assert!(!would_reload && found.contains("--listen names no source"), "{found}");
    assert_eq!(
        tried("dataDir: data", "dataDir: more"),
        (true, "warning 17: this takes effect only at a restart".into())
    );
}

#[test]
fn events_are_read_as_a_post_reads_them() {
    let server = Server::start(&LOGS.replace("handler: lines", "handler: json"));
    let events = r#"[{"headers": {"a": null, "b": 1.10, "c": 12345678901234567890123}, "body": 1e3}, {"x": 0.10}]"#;
    let given = |input: String| {
        let (url, json) = (format!("http://{}/api/playground", server.admin), [("content-type", "application/json")]);
        let found = support::try_post(&support::agent(), &url, &json, input.as_bytes()).unwrap().json();
        [0, 1].map(|index| found["events"][index]["steps"][0].clone())
    };
    let [event, record] = given(format!(r#"{{"events": {events}}}"#));
    assert_eq!((&event["set"], &event["body"]), (&json!({"b": "1.10", "c": "12345678901234567890123"}), &json!("1e3")));
    assert_eq!([event, record], given(json!({"request": {"body": events}}).to_string()));
}

#[test]
fn a_dead_letter_keeps_its_charset_in_a_trial_and_in_its_test() {
    let server = Server::start(LOGS);
    server.post_with(&[("content-type", "text/plain; charset=ISO-8859-1")], b"andr\xE9 [2024/05]");
    let event = eventually("the letter", || get(&server, "/api/dead-letters").json()["letters"].get(0).cloned());
    let config = LOGS.replace("yyyy", "yyyy/MM");
    let found = try_out(&server, json!({"config": config, "events": [event["event"]], "makeTest": true}));
    assert_eq!(found["events"][0]["event"]["headers"]["user"], "andré", "{found}");
    let test = found["newTest"]["yaml"].as_str().unwrap();
    assert!(test.contains("charset: ISO-8859-1") && test.contains("row: 'andré'"), "{test}");
}

#[test]
fn a_new_test_expects_nothing_that_varies_and_has_a_name_of_its_own() {
    let config = r#"
sources:
  http:
    interceptors:
      - {type: timestamp}
      - {type: host, hostHeader: a}
      - {type: static, key: b, value: "${env:ZONE:-north}"}
      - {type: morphline, morphlineFile: m.conf}
      - {type: set, headers: {c: "%{md5(b)}", d: "%{md5(origin)}", steady: "%{body}!"}}
      - type: regex_extractor
        regex: '(\d+)'
        serializers: [{name: local, type: millis, pattern: yyyy}]
      - {type: static, key: pin, value: classified}
      - {type: mask, regex: classified, keyFile: key}
sinks:
  events:
    hbase: {embedded: true}
    table: events
    serializer: {type: template, columns: {"d:b": "%{b}", "d:n": {value: "%{body}", type: int}}}
tests: []
"#;
    let mut server = Server::prepare(config);
    server.write("key", "sixteen bytes or more");
    let commands = "{sample {probability: 0.01}}, {addLocalHost {field: origin, useIP: false}}, {generateUUID {}}";
    server.write("m.conf", format!("morphlines: [{{id: m, commands: [{commands}]}}]"));
    server.launch();
    let make =
        |config: &Value| try_out(&server, json!({"config": config, "events": [{"body": "2024"}], "makeTest": true}));
    let first = make(&json!(config))["newTest"].take();
    let expected = "tests:\n  - name: 'takes 2024'\n    events:\n      - body: 2024\n    expect:\n      - headers:\n          \
        steady: '2024!'\n        cells:\n          - column: 'd:b'\n          - column: 'd:n'\n            value: '\\x00\\x00\\x07\\xE8'\n";
    assert_eq!(first["yaml"], expected);
    let filtered = config.replace("{type: timestamp}", "{type: regex_filter, regex: \"${env:WANTED:-20}\"}");
    assert_eq!(make(&json!(filtered))["error"], "what becomes of this event depends on the variable WANTED");

    server.write(CONFIG, make(&first["config"])["newTest"]["config"].as_str().unwrap());
    server.variables.extend([("ZONE", "south"), ("TZ", "Asia/Tokyo")].map(|(name, value)| (name.into(), value.into())));
    run(&server, "test -c millrace.yaml").gives(0, &["takes 2024 (2)"]);
}

#[test]
fn a_copy_whose_secret_is_still_hidden_is_refused() {
    let config = |password: &str| {
        let tls = format!("{{zookeeper: '127.0.0.1:1', tls: {{caPassword: {password}}}}}");
        LOGS.replace("sinks:", &format!("    selector: {{type: multiplexing, mapping: {{reset_password: events}}}}\nsinks:\n  unused:\n    hbase: {tls}\n    table: t\n    columnFamily: f"))
    };
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = |password| config(password).replace("127.0.0.1:1", &closed.local_addr().unwrap().to_string());
    let server = Server::start(&config("hunter2"));
    let shown = get(&server, "/api/config").json();
    assert_eq!(shown["text"], config("(hidden)"));
    assert_eq!(shown["hidden"], json!([{"file": CONFIG, "line": 15, "key": "sinks.unused.hbase.tls.caPassword"}]));
    assert_eq!(try_out(&server, json!({}))["wouldReload"], true);
    server.write("copy.yaml", config("(hidden)"));
    run(&server, "validate -c copy.yaml").gives(1, &["copy.yaml:15: error: ", "put the real value here"]);
}
