//! Calls every operation of docs/reference/openapi.yaml on a live server, and checks both sides against it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::json_schema::Checker;
use crate::rig::{LOGS, deliver, get, post, with_silent_hbase};
use crate::support::{Answer, Server, agent, json_lines, try_post};

struct Contract {
    document: Value,
    called: BTreeSet<String>,
}

impl Contract {
    #[track_caller]
    fn check(&mut self, method: &str, path: &str, status: u16, answer: &Answer) {
        assert_eq!(answer.status, status, "{}", answer.text);
        let (checker, operation) =
            (Checker { root: &self.document, is_closed: true }, &self.document["paths"][path][method]);
        let kind = answer.headers["content-type"].to_str().unwrap();
        let schema = checker.resolve(&operation["responses"][status.to_string()])["content"][kind].get("schema");
        let (schema, values) = (schema.expect("the answer is described"), json_lines(answer.text.trim().as_bytes()));
        assert!(!values.is_empty());
        values.iter().for_each(|value| assert_eq!(checker.check(schema, value), Ok(()), "{path}"));
        self.called.extend((status == 200).then(|| format!("{method} {path}")));
    }

    #[track_caller]
    fn post(&mut self, server: &Server, path: &str, status: u16, body: Value) {
        let schema = &self.document["paths"][path]["post"]["requestBody"]["content"]["application/json"]["schema"];
        assert!(status != 200 || Checker { root: &self.document, is_closed: true }.check(schema, &body).is_ok());
        self.check("post", path, status, &post(server, &path.replace("{name}", "events"), &body));
    }

    fn parameters(&self, path: &str) -> Vec<&str> {
        let (item, checker) = (&self.document["paths"][path], Checker { root: &self.document, is_closed: true });
        let all = [item, &item["get"]].into_iter().filter_map(|it| it["parameters"].as_array()).flatten();
        let in_query = all.map(|it| checker.resolve(it)).filter(|it| it["in"] == "query");
        in_query.map(|it| it["name"].as_str().unwrap()).collect()
    }
}

#[test]
fn the_server_does_what_the_document_says() {
    let document = serde_yaml::from_str(include_str!("../../docs/reference/openapi.yaml")).unwrap();
    let mut contract = Contract { document, called: BTreeSet::new() };
    ingest(&mut contract);
    admin(&mut contract);
    maintenance(&mut contract);
    let paths = contract.document["paths"].as_object().unwrap().iter();
    let described = paths.flat_map(|(path, item)| {
        ["get", "post"]
            .into_iter()
            .filter(|method| item.get(method).is_some())
            .map(move |method| format!("{method} {path}"))
    });
    assert_eq!(contract.called, described.collect());
    let routes = include_str!("../../src/admin/mod.rs").split(".route(\"").skip(1);
    for path in routes.map(|rest| rest.split_once('"').unwrap().0) {
        assert!(contract.document["paths"].get(path).is_some(), "{path} is not described");
    }
}

fn ingest(contract: &mut Contract) {
    let (silent, _gateway) = with_silent_hbase();
    let options = "maxRequestBytes: 100\n    bearerTokenFile: token";
    let mut server = Server::prepare(&format!(
        "{}    capacity: 1\nspool: {{waitForRoom: 1ms}}",
        silent.replace("handler: lines", options)
    ));
    server.write("token", "open");
    server.launch();
    let token = ("authorization", "Bearer open");
    let (keyed, event) = ([token, ("idempotency-key", "k")], r#"[{"body": "al [2024]"}, {"body": "bo [x]"}]"#);
    for (status, headers, body) in [
        (200, &keyed[..], event),
        (200, &keyed, event),
        (503, &[token], event),
        (400, &[token], "[{"),
        (401, &[], event),
        (413, &[token], &" ".repeat(101)),
        (415, &[token, ("content-encoding", "br")], event),
    ] {
        contract.check("post", "/", status, &server.post_with(headers, body));
    }
    contract.check("get", "/api/status", 200, &get(&server, "/api/status"));
}

fn maintenance(contract: &mut Contract) {
    let gateway = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hbase = format!("{{thrift: '{}', timeout: 200ms}}", gateway.local_addr().unwrap());
    let server = Server::start(&format!(
        "
sources:
  http: {{selector: {{type: multiplexing, header: to, default: events, mapping: {{a: away}}}}}}
  strict:
    ack: hbase
    ackTimeout: 100ms
    listen: 5143
    interceptors: [{{type: parse_json}}]
    rateLimit: {{bytes: 1}}
sinks:
  events: {{type: 'null'}}
  away: {{hbase: {hbase}, table: t, columnFamily: f}}
deadLetters: {{table: letters}}"
    ));
    for status in [422, 429] {
        let answer = try_post(
            &agent(),
            &format!("http://{}", server.address_of("strict")),
            &[],
            br#"[{"body": "not JSON, and long enough to take minutes at that rate"}]"#,
        );
        contract.check("post", "/", status, &answer.unwrap());
    }
    contract.check("get", "/api/dead-letters", 503, &get(&server, "/api/dead-letters"));
    contract.post(&server, "/api/sinks/{name}/pause", 200, json!({}));
    assert_eq!(server.post(r#"[{"body": "a"}]"#).status, 200);
    for path in ["/api/status", "/api/spool", "/api/spool/export"] {
        contract.check("get", path, 200, &get(&server, path));
    }
    contract.check("get", "/api/spool/export", 404, &get(&server, "/api/spool/export?sink=other"));
    contract.post(&server, "/api/sinks/{name}/resume", 200, json!({}));
}

fn admin(contract: &mut Contract) {
    let server = Server::start(LOGS);
    let tap = agent().get(format!("http://{}/api/tap?limit=1&outcome=failed", server.admin)).call().unwrap();
    deliver(&server, "al [2024]\nbo [x]\nnameless");
    let (head, mut body) = tap.into_parts();
    contract.check(
        "get",
        "/api/tap",
        200,
        &Answer { status: 200, headers: head.headers, text: body.read_to_string().unwrap() },
    );

    for path in ["status", "config", "tables", "dead-letters", "dead-letters/export", "dead-letters/groups"] {
        let path = format!("/api/{path}");
        contract.check("get", &path, 200, &get(&server, &path));
    }
    for template in ["tap", "dead-letters", "dead-letters/export", "dead-letters/groups", "tables/{table}/rows"] {
        let (template, path) = (format!("/api/{template}"), format!("/api/{}", template.replace("{table}", "events")));
        contract.check("get", &template, 400, &get(&server, &format!("{path}?unknown=1")));
        let pair = |name: &&str| match *name {
            "limit" => "limit=0".to_owned(),
            "onDisk" => "onDisk=true".into(),
            "outcome" => "outcome=passed".into(),
            "rate" | "offset" => format!("{name}=1"),
            _ => format!("{name}="),
        };
        let query = contract.parameters(&template).iter().map(pair).collect::<Vec<_>>().join("&");
        assert_eq!(get(&server, &format!("{path}?{query}")).status, 200, "{path}?{query}");
    }
    let id = get(&server, "/api/dead-letters").json()["letters"][0]["id"].as_str().unwrap().to_owned();
    contract.check("get", "/api/dead-letters/{id}", 200, &get(&server, &format!("/api/dead-letters/{id}")));
    contract.check("get", "/api/dead-letters/{id}", 404, &get(&server, "/api/dead-letters/0"));
    contract.check("get", "/api/tables/{table}/rows", 200, &get(&server, "/api/tables/events/rows"));
    contract.check("get", "/api/tables/{table}/rows", 404, &get(&server, "/api/tables/other/rows"));

    let sink = "  counted: {hbase: {embedded: true}, table: t, columnFamily: f, writeToWal: false}";
    let config = format!("{LOGS}{sink}\ntests: [{{request: healthz, expect: {{}}}}]");
    let request = json!({"body": "al [2024] pin=1\nbo [x]\nhealthz", "contentType": "text/plain", "query": ""});
    contract.post(&server, "/api/playground", 200, json!({"config": config, "source": "http", "request": request}));
    contract.post(&server, "/api/playground", 200, json!({"events": [{"body_base64": "/w=="}], "startAt": "date"}));
    contract.post(&server, "/api/playground", 400, json!({"unknown": 1}));
    contract.post(&server, "/api/playground", 413, json!({"config": " ".repeat(4 << 20)}));
    contract.post(
        &server,
        "/api/dead-letters/replay",
        200,
        json!({"filter": {"id": id}, "dryRun": true, "fromStart": true}),
    );
    contract.post(&server, "/api/dead-letters/purge", 400, json!({"filter": {"stgae": "date"}, "all": true}));
    contract.post(&server, "/api/dead-letters/purge", 400, json!({}));
    contract.post(&server, "/api/dead-letters/purge", 200, json!({"all": true, "dryRun": false}));
}
