//! OTLP's answers, in the encoding of their request.

use prost::Message;
use serde::Serialize;

use super::Encoding;

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct Success {
    #[prost(message, optional, tag = "1")]
    #[serde(skip_serializing_if = "Option::is_none")]
    partial_success: Option<Warning>,
}

/// A dead letter is kept, so no record counts as rejected.
#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct Warning {
    #[prost(string, tag = "2")]
    error_message: String,
}

/// `google.rpc.Status`.
#[derive(Message, Serialize)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
}

pub fn success_body(encoding: Encoding, warning: Option<String>) -> Vec<u8> {
    encode(encoding, &Success { partial_success: warning.map(|error_message| Warning { error_message }) })
}

pub fn error_body(encoding: Encoding, cause: &str) -> Vec<u8> {
    encode(encoding, &Status { message: cause.into() })
}

fn encode(encoding: Encoding, message: &(impl Message + Serialize)) -> Vec<u8> {
    match encoding {
        Encoding::Protobuf => message.encode_to_vec(),
        Encoding::Json => serde_json::to_vec(message).expect("an answer is plain data"),
    }
}
