//! Finds the resources and records in an `ExportLogsServiceRequest`, without decoding them.

use prost::DecodeError;
use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};

use super::{Logs, malformed};
use crate::pipeline::InputError;

const RESOURCE_LOGS: u32 = 1;
const RESOURCE: u32 = 1;
const SCOPE_LOGS: u32 = 2;
const LOG_RECORDS: u32 = 2;

pub fn cut<'a>(request: &'a [u8], logs: &mut Logs<'a>) -> Result<(), InputError> {
    each(request, RESOURCE_LOGS, |resource_logs| {
        each(resource_logs, SCOPE_LOGS, |scope| each(scope, LOG_RECORDS, |record| logs.add_record(record)))?;
        let mut resource = None;
        each(resource_logs, RESOURCE, |found| {
            resource = Some(found);
            Ok(())
        })?;
        logs.add_resource(resource)
    })
}

/// Visits the messages in one field.
fn each<'a>(
    mut message: &'a [u8],
    wanted: u32,
    mut visit: impl FnMut(&'a [u8]) -> Result<(), InputError>,
) -> Result<(), InputError> {
    while !message.is_empty() {
        match next_field(&mut message).map_err(malformed)? {
            (field, Some(contents)) if field == wanted => visit(contents)?,
            (field, None) if field == wanted => return Err(malformed("a field that must be a message is none")),
            _ => {}
        }
    }
    Ok(())
}

/// Its number, and its contents if they have a length.
fn next_field<'a>(message: &mut &'a [u8]) -> Result<(u32, Option<&'a [u8]>), DecodeError> {
    let (field, wire_type) = decode_key(message)?;
    let mut value = *message;
    skip_field(wire_type, field, message, DecodeContext::default())?;
    let length =
        (wire_type == WireType::LengthDelimited).then(|| prost::decode_length_delimiter(&mut value)).transpose()?;
    Ok((field, length.map(|length| &value[..length])))
}
