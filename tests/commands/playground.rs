use serde_json::{Value, json};

use crate::rig::{LOGS, deliver, get, post, status, values};
use crate::support::Server;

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
