//! OpenTelemetry's logs over HTTP and gRPC. The protobuf is that of OpenTelemetry's own generated types.

use opentelemetry_proto::tonic::collector::logs::v1::{ExportLogsServiceRequest, ExportLogsServiceResponse};
use opentelemetry_proto::tonic::common::v1::any_value::Value::{self as Any, ArrayValue, IntValue, StringValue};
use opentelemetry_proto::tonic::common::v1::{self as common, AnyValue, KeyValue};
use opentelemetry_proto::tonic::logs::v1::{LogRecord, ResourceLogs, ScopeLogs};
use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::Message;
use serde_json::{Value, json};

use crate::support::{Server, agent, try_post};
use crate::{config, values};

const WHOLE_EVENTS: &str =
    "{hbase: {embedded: true}, table: events, serializer: {type: template, columns: {'d:e': '%{json()}'}}}";
const LOGS: &str = "/opentelemetry.proto.collector.logs.v1.LogsService/Export";
const PROTOBUF: [(&str, &str); 1] = [("content-type", "application/x-protobuf")];

fn any(value: Any) -> Option<AnyValue> {
    Some(AnyValue { value: Some(value) })
}

fn attribute(key: &str, value: Any) -> KeyValue {
    KeyValue { key: key.into(), value: any(value), ..KeyValue::default() }
}

fn export(log_records: Vec<LogRecord>) -> Vec<u8> {
    let attributes = vec![attribute("service.name", StringValue("shop".into())), attribute("n", IntValue(1))];
    let resource_logs = ResourceLogs {
        resource: Some(Resource { attributes, ..Resource::default() }),
        scope_logs: vec![ScopeLogs { log_records, ..ScopeLogs::default() }],
        ..ResourceLogs::default()
    };
    ExportLogsServiceRequest { resource_logs: vec![resource_logs] }.encode_to_vec()
}

#[test]
fn a_record_is_the_same_event_as_protobuf_and_as_json() {
    let server = Server::start(&config("{handler: otlp}", WHOLE_EVENTS, ""));
    let list = ArrayValue(common::ArrayValue { values: any(Any::DoubleValue(0.5)).into_iter().collect() });
    let record = LogRecord {
        observed_time_unix_nano: 1_767_225_600_123_999_999,
        severity_number: 14,
        body: any(StringValue("paid".into())),
        attributes: vec![attribute("n", IntValue(i64::MAX)), attribute("l", list)],
        trace_id: vec![0xAB; 16],
        span_id: vec![0; 8],
        ..LogRecord::default()
    };
    let answer = server.post_with(&PROTOBUF, export(vec![record]));
    assert_eq!((answer.status, &answer.text[..]), (200, ""));
    assert_eq!(answer.headers["content-type"], PROTOBUF[0].1);

    let record = json!({
        "observedTimeUnixNano": "1767225600123999999", "severityNumber": 14, "severityText": null, "flags": 1,
        "body": {"stringValue": "paid"}, "traceId": "AB".repeat(16), "spanId": "",
        "attributes": [
            {"key": "n", "value": {"intValue": "9223372036854775807"}},
            {"key": "l", "value": {"arrayValue": {"values": [{"doubleValue": 0.5}]}}},
            {"key": "empty", "value": {}},
        ],
    });
    let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}, {"key": "n", "value": {"intValue": 1}}]});
    assert_eq!(
        server.post(json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}], "resource": resource}]})).text,
        "{}"
    );

    let headers = json!({
        "service.name": "shop", "n": "9223372036854775807", "l": "[0.5]",
        "timestamp": "1767225600123", "severity": "WARN", "trace_id": "ab".repeat(16),
    });
    let stored: Vec<Value> = values(&server, "events").iter().map(|text| serde_json::from_str(text).unwrap()).collect();
    assert_eq!(stored, vec![json!({"headers": headers, "body": "paid"}); 2]);
}

#[test]
fn what_is_not_logs_is_refused_and_a_dead_letter_is_a_warning() {
    let server = Server::start(&config("{handler: otlp, interceptors: [{type: parse_json}]}", WHOLE_EVENTS, ""));
    let traces = try_post(&agent(), &format!("http://{}/v1/traces", server.ingest), &PROTOBUF, &export(Vec::new()));
    assert_eq!(traces.unwrap().status, 404);
    for request in [r#"{"log": "a"}"#, r#"{"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": "a"}]}]}]}"#] {
        let answer = server.post(request);
        assert!(
            answer.status == 400 && answer.json()["message"].as_str().unwrap().contains("not OTLP's logs"),
            "{answer:?}"
        );
    }
    assert_eq!(server.post_with(&PROTOBUF, export(vec![LogRecord::default(); 250_001])).status, 413);

    let answer = server.post_with(&PROTOBUF, export(vec![LogRecord::default()]));
    let warning = ExportLogsServiceResponse::decode(answer.text.as_bytes()).unwrap().partial_success.unwrap();
    assert_eq!((warning.rejected_log_records, server.metric("received_events_total", &[])), (0, 1.0));
    assert!(warning.error_message.contains("not a JSON object"), "{warning:?}");
}

/// Makes each call on one HTTP/2 connection, and gives its status, and its message with any details.
#[tokio::main(flavor = "current_thread")]
async fn call(server: &Server, path: &str, bodies: &[Vec<u8>]) -> Vec<String> {
    use http_body_util::{BodyExt, Full};
    use hyper_util::rt::{TokioExecutor, TokioIo};
    let stream = TokioIo::new(tokio::net::TcpStream::connect(&server.ingest).await.unwrap());
    let (sender, connection) = hyper::client::conn::http2::handshake(TokioExecutor::new(), stream).await.unwrap();
    tokio::spawn(connection);
    let call = async |body: &Vec<u8>| {
        let request = hyper::Request::post(format!("http://{}{path}", server.ingest));
        let request = request.header("content-type", "application/grpc").header("grpc-encoding", "gzip");
        let request = request.body(Full::<bytes::Bytes>::from(body.clone())).unwrap();
        let (head, body) = sender.clone().send_request(request).await.unwrap().into_parts();
        let fields = body.collect().await.unwrap().trailers().cloned().unwrap_or(head.headers);
        let field = |name| fields.get(name).map_or("", |value| value.to_str().unwrap());
        [field("grpc-status"), " ", field("grpc-message"), field("grpc-status-details-bin")].concat()
    };
    futures_util::future::join_all(bodies.iter().map(call)).await
}

fn framed(flag: u8, message: Vec<u8>) -> Vec<u8> {
    [&[flag], &(message.len() as u32).to_be_bytes()[..], &message].concat()
}

#[test]
fn a_grpc_sender_over_its_rate_is_told_when_to_try_again() {
    use base64::prelude::*;
    let server = Server::start(&config("{handler: otlp, rateLimit: {events: 1}}", crate::EMBEDDED, ""));
    let logs = [framed(0, export(vec![LogRecord::default(); 120]))];
    assert_eq!(call(&server, LOGS, &logs), ["0 "]);
    let answer = call(&server, LOGS, &logs).remove(0);
    let details = BASE64_STANDARD_NO_PAD.decode(answer.split_once("(rateLimit)").unwrap().1).unwrap();
    let (seconds, rest) = details.split_last().unwrap();
    assert!(answer.starts_with("8 ") && (30..=120).contains(seconds), "{answer}");
    assert!(rest.ends_with(b"type.googleapis.com/google.rpc.RetryInfo\x12\x04\x0a\x02\x08"), "{details:?}");
}

#[test]
fn grpc_calls_share_the_port_and_get_grpcs_statuses() {
    let logs = |size| export(vec![LogRecord { body: any(StringValue("x".repeat(size))), ..LogRecord::default() }]);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    std::io::Write::write_all(&mut gzip, &logs(2)).unwrap();

    let server = Server::start(&config("{handler: otlp, maxRequestBytes: 1MiB}", crate::EMBEDDED, ""));
    let good = [framed(0, logs(1)), framed(1, gzip.finish().unwrap()), framed(0, logs(500_000))];
    assert_eq!(call(&server, LOGS, &good), ["0 "; 3]);
    assert_eq!(values(&server, "events").iter().map(String::len).collect::<Vec<_>>(), [1, 2, 500_000]);
    let answers = call(&server, LOGS, &[logs(1), framed(0, vec![0xFF]), framed(0, logs(2 << 20))]);
    assert_eq!(answers.iter().map(|answer| &answer[..2]).collect::<Vec<_>>(), ["3 ", "3 ", "8 "], "{answers:?}");
    assert!(call(&server, &LOGS.replace("logs.v1.Logs", "trace.v1.Trace"), &good[..1])[0].starts_with("12 only logs"));
    assert!(
        call(&Server::start(&config("{}", crate::EMBEDDED, "")), LOGS, &good[..1])[0].contains("`handler` to otlp")
    );
}
