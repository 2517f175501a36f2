//! Traces, from the real binary to a real Jaeger. Run by scripts/test-traces.

#[path = "../support/mod.rs"]
pub mod support;

mod jaeger;
mod receiver;

use std::net::TcpListener;

use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use receiver::Receiver;
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::json;
use support::Server;

const CONFIG: &str = r#"
sources: {http: {}}
sinks:
  events:
    hbase: {embedded: true}
    table: events
    serializer: {type: template, rowKey: "%{id()}", columns: {"e:body": "%{body}"}}
"#;
const EVENTS: &str = r#"[{"headers": {"user": "confidential"}, "body": "confidential"}, {"body": "second"}]"#;
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const CALLER_SPAN: &str = "00f067aa0ba902b7";

fn prepare(variables: &[(&str, &str)]) -> Server {
    let mut server = Server::prepare(CONFIG);
    server.variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    server
}

fn start(variables: &[(&str, &str)]) -> Server {
    let mut server = prepare(variables);
    server.launch();
    server
}

/// Posts as part of a new trace, and returns its id.
fn post_traced(server: &Server, is_sampled: bool) -> String {
    let trace = format!("{:032x}", fastrand::u128(1 << 127..));
    let parent = format!("00-{trace}-{CALLER_SPAN}-0{}", u8::from(is_sampled));
    assert_eq!(server.post_with(&[("traceparent", &parent)], EVENTS).status, 200);
    trace
}

/// One sampled request and a clean stop, which is all that flushes a span in this short time.
fn post_and_stop(mut server: Server) -> Server {
    post_traced(&server, true);
    assert!(server.stop().success());
    server
}

fn text(pair: &KeyValue) -> String {
    match pair.value.clone().and_then(|value| value.value) {
        Some(Value::StringValue(text)) => text,
        Some(Value::IntValue(number)) => number.to_string(),
        other => panic!("{other:?}"),
    }
}

fn attribute(attributes: &[KeyValue], key: &str) -> String {
    text(attributes.iter().find(|pair| pair.key == key).unwrap_or_else(|| panic!("no {key} in {attributes:?}")))
}

#[test]
fn jaeger_shows_a_request_in_its_callers_trace_and_the_write_that_carried_it() {
    let (receiver, service) = (Receiver::start(None), format!("shop-{}", fastrand::u32(..)));
    let mut server = start(&[(ENDPOINT, &receiver.url()), ("OTEL_SERVICE_NAME", &service)]);
    let trace = post_traced(&server, true);
    assert!(server.stop().success());
    receiver.resources().iter().for_each(jaeger::hand_on);

    let found = jaeger::find(&format!("/{trace}"));
    let request = &found["spans"][0];
    assert_eq!(found["processes"]["p1"]["serviceName"], service);
    assert_eq!(request["operationName"], "POST");
    assert_eq!(request["references"], json!([{"refType": "CHILD_OF", "traceID": trace, "spanID": CALLER_SPAN}]));
    let write =
        &jaeger::find(&format!("?service={service}&operation=put%20events&tag=millrace.sink:events"))["spans"][0];
    assert_eq!(
        write["references"],
        json!([{"refType": "FOLLOWS_FROM", "traceID": trace, "spanID": request["spanID"]}])
    );
}

#[test]
fn the_variables_set_the_path_the_headers_and_the_resource_and_no_span_holds_an_event() {
    let receiver = Receiver::start(None);
    let server = post_and_stop(start(&[
        (ENDPOINT, &format!("{}/otlp/", receiver.url())),
        ("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20sesame,x-team=shop"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ("OTEL_RESOURCE_ATTRIBUTES", "k8s.pod.name=web-0"),
    ]));
    let head = &receiver.received()[0].head;
    for line in
        ["POST /otlp/v1/traces HTTP/1.1", "authorization: Bearer sesame", "content-type: application/x-protobuf"]
    {
        assert!(head.iter().any(|sent| sent == line), "{head:?}");
    }
    let resource = receiver.resources()[0].resource.clone().unwrap().attributes;
    assert_eq!(["service.name", "k8s.pod.name"].map(|key| attribute(&resource, key)), ["millrace", "web-0"]);
    let request = &receiver.spans("POST")[0].attributes;
    assert_eq!(["http.response.status_code", "millrace.events"].map(|key| attribute(request, key)), ["200", "2"]);
    assert!(!format!("{:?}", receiver.resources()).contains("confidential") && !server.log().contains("sesame"));
}

#[test]
fn only_sampled_requests_and_the_batches_that_carry_them_are_sent() {
    let receiver = Receiver::start(None);
    let mut server = start(&[(ENDPOINT, &receiver.url()), ("OTEL_TRACES_SAMPLER", "parentbased_always_off")]);
    post_traced(&server, false);
    assert_eq!(server.post(EVENTS).status, 200);
    server.wait_until_delivered();
    let trace = post_traced(&server, true);
    assert!(server.stop().success());

    let (requests, writes) = (receiver.spans("POST"), receiver.spans("put events"));
    assert_eq!((requests.len(), writes.len()), (1, 1));
    assert_eq!(hex::encode(&requests[0].trace_id), trace);
    assert_eq!(writes[0].links.iter().map(|link| &link.span_id).collect::<Vec<_>>(), [&requests[0].span_id]);
}

#[test]
fn every_request_of_a_backlog_is_linked_to() {
    let receiver = Receiver::start(None);
    let mut server = prepare(&[(ENDPOINT, &receiver.url())]);
    server.write(support::CONFIG, format!("{CONFIG}    batchDelay: 1s\n"));
    server.launch();
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| (0..25).for_each(|_| _ = post_traced(&server, true)));
        }
    });
    assert!(server.stop().success());
    assert_eq!(receiver.spans("put events").iter().map(|write| write.links.len()).sum::<usize>(), 400);
}

#[test]
fn tracing_is_off_when_nothing_asks_for_it_or_something_forbids_it() {
    let receiver = Receiver::start(None);
    let endpoint = (ENDPOINT, &receiver.url()[..]);
    for variables in [
        &[(ENDPOINT, "")][..],
        &[endpoint, ("OTEL_SDK_DISABLED", "TRUE")],
        &[endpoint, ("OTEL_TRACES_EXPORTER", "none")],
    ] {
        assert!(!post_and_stop(start(variables)).log().contains("traces"));
    }
    assert!(receiver.received().is_empty());
}

#[test]
fn a_mistake_in_the_variables_is_explained_and_events_still_flow() {
    let receiver = Receiver::start(None);
    let mistakes = [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "speaks only http/protobuf"),
        ("OTEL_TRACES_EXPORTER", "zipkin", "has otlp and none"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "127.0.0.1:1", "is not a URL"),
        ("OTEL_TRACES_SAMPLER", "sometimes", "write always_on"),
        ("OTEL_TRACES_SAMPLER_ARG", "10%", "from 0 to 1"),
    ];
    for (name, value, advice) in mistakes {
        let variables = [(ENDPOINT, &receiver.url()[..]), ("OTEL_TRACES_SAMPLER", "traceidratio"), (name, value)];
        let server = post_and_stop(start(&variables));
        assert!(server.log_lines("traces are off")[0]["cause"].as_str().unwrap().contains(advice), "{}", server.log());
    }
    assert!(receiver.received().is_empty());
}

#[test]
fn a_collector_that_hangs_holds_up_neither_requests_nor_the_stop() {
    let collector = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut server = start(&[
        (ENDPOINT, &format!("http://{}", collector.local_addr().unwrap())),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "4"),
        ("OTEL_BSP_SCHEDULE_DELAY", "10"),
    ]);
    post_traced(&server, true);
    let _export_under_way = collector.accept().unwrap();
    (0..30).for_each(|_| _ = post_traced(&server, true));
    assert!(server.stop().success());
    server.wait_for_log("the last spans did not reach the collector");
    assert_eq!(server.scan("events").len(), 62);
}

#[test]
fn https_checks_the_collectors_certificate_and_shows_the_clients() {
    let [collector, client] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap());
    let mut clients = RootCertStore::empty();
    clients.add(client.cert.der().clone()).unwrap();
    let key = PrivateKeyDer::try_from(collector.signing_key.serialize_der()).unwrap();
    #[expect(deprecated, reason = "the one provider that is built in will do")]
    let tls = ServerConfig::builder()
        .with_client_cert_verifier(WebPkiClientVerifier::builder(clients.into()).build().unwrap());
    let receiver = Receiver::start(Some(tls.with_single_cert(vec![collector.cert.der().clone()], key).unwrap()));

    let run_trusting = |variable: &str, file: &str| {
        let mut server = prepare(&[
            ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &format!("https://localhost:{}/spans", receiver.port)),
            ("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", "client.crt"),
            ("OTEL_EXPORTER_OTLP_CLIENT_KEY", "client.key"),
            (variable, file),
        ]);
        server.write("collector.crt", collector.cert.pem());
        server.write("client.crt", client.cert.pem());
        server.write("client.key", client.signing_key.serialize_pem());
        server.launch();
        post_and_stop(server)
    };
    let misled = run_trusting("OTEL_EXPORTER_OTLP_CERTIFICATE", "client.crt");
    let warnings = misled.log_lines("cannot send traces; spans are being dropped");
    assert!(warnings.len() == 1 && warnings[0]["cause"].as_str().unwrap().contains("certificate"), "{warnings:?}");
    assert!(receiver.received().is_empty());

    run_trusting("OTEL_EXPORTER_OTLP_CERTIFICATE", "collector.crt");
    run_trusting("SSL_CERT_FILE", "collector.crt");
    assert_eq!(receiver.spans("POST").len(), 2);
    assert_eq!(receiver.received()[0].head[0], "POST /spans HTTP/1.1");
}
