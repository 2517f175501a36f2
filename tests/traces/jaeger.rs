//! A real Jaeger. conda-forge's is 1.31, from before Jaeger took OTLP, so spans are handed on to it in its own
//! Thrift format, field for field, as an OpenTelemetry Collector in between would.

use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, Span};
use serde_json::Value;
use thrift::protocol::{TBinaryOutputProtocol, TFieldIdentifier, TListIdentifier, TOutputProtocol, TType};

use crate::support::{agent, eventually, get, try_post};
use crate::text;

const STRING_TAG: i32 = 0;
const FOLLOWS_FROM: i32 = 1;
const SAMPLED: i32 = 1;

/// A Thrift struct's fields, by number.
type Struct = Vec<(i16, Field)>;

enum Field {
    Int(i32),
    Long(i64),
    Text(String),
    One(Struct),
    Many(Vec<Struct>),
}

fn address(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; run scripts/test-traces"))
}

pub fn hand_on(resource: &ResourceSpans) {
    let attributes = &resource.resource.as_ref().unwrap().attributes;
    let process = vec![(1, Field::Text(crate::attribute(attributes, "service.name"))), (2, tags(attributes))];
    let spans = resource.scope_spans.iter().flat_map(|scope| &scope.spans).map(span).collect();
    let mut body = Vec::new();
    write(&mut TBinaryOutputProtocol::new(&mut body, true), &[(1, Field::One(process)), (2, Field::Many(spans))])
        .unwrap();
    let url = format!("http://{}/api/traces", address("JAEGER_COLLECTOR"));
    assert_eq!(try_post(&agent(), &url, &[("content-type", "application/x-thrift")], &body).unwrap().status, 202);
}

/// The first trace that Jaeger's query API finds under `/api/traces` with `query`.
pub fn find(query: &str) -> Value {
    let url = format!("http://{}/api/traces{query}", address("JAEGER_QUERY"));
    eventually("the trace in Jaeger", || get(&url).json()["data"].get(0).cloned())
}

fn id(bytes: &[u8]) -> Field {
    Field::Long(bytes.try_into().map_or(0, i64::from_be_bytes))
}

fn tags(attributes: &[KeyValue]) -> Field {
    let tag = |pair: &KeyValue| {
        vec![(1, Field::Text(pair.key.clone())), (2, Field::Int(STRING_TAG)), (3, Field::Text(text(pair)))]
    };
    Field::Many(attributes.iter().map(tag).collect())
}

fn span(span: &Span) -> Struct {
    let references = span.links.iter().map(|link| {
        let (high, low) = link.trace_id.split_at(8);
        vec![(1, Field::Int(FOLLOWS_FROM)), (2, id(low)), (3, id(high)), (4, id(&link.span_id))]
    });
    let micros = |nanos: u64| Field::Long((nanos / 1000) as i64);
    let (high, low) = span.trace_id.split_at(8);
    vec![
        (1, id(low)),
        (2, id(high)),
        (3, id(&span.span_id)),
        (4, id(&span.parent_span_id)),
        (5, Field::Text(span.name.clone())),
        (6, Field::Many(references.collect())),
        (7, Field::Int(SAMPLED)),
        (8, micros(span.start_time_unix_nano)),
        (9, micros(span.end_time_unix_nano - span.start_time_unix_nano)),
        (10, tags(&span.attributes)),
    ]
}

fn write(out: &mut impl TOutputProtocol, fields: &[(i16, Field)]) -> thrift::Result<()> {
    for (number, field) in fields {
        let kind = match field {
            Field::Int(_) => TType::I32,
            Field::Long(_) => TType::I64,
            Field::Text(_) => TType::String,
            Field::One(_) => TType::Struct,
            Field::Many(_) => TType::List,
        };
        out.write_field_begin(&TFieldIdentifier::new("", kind, *number))?;
        match field {
            Field::Int(value) => out.write_i32(*value)?,
            Field::Long(value) => out.write_i64(*value)?,
            Field::Text(value) => out.write_string(value)?,
            Field::One(inner) => write(out, inner)?,
            Field::Many(items) => {
                out.write_list_begin(&TListIdentifier::new(TType::Struct, items.len() as i32))?;
                items.iter().try_for_each(|item| write(out, item))?;
            }
        }
    }
    out.write_field_stop()
}
