//! Finds the resources and records in an `ExportLogsServiceRequest` as JSON, without decoding them.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Logs, malformed};
use crate::pipeline::InputError;
use crate::process::memory::Charge;

/// Of a list below, while that grows.
const ITEM_BYTES: usize = 2 * size_of::<&RawValue>();

/// Any other key means that the sender has another format in mind, and would lose its events behind a 200.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Export<'a> {
    #[serde(borrow, alias = "resource_logs")]
    resource_logs: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourceLogs<'a> {
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
    #[serde(borrow, alias = "scope_logs")]
    scope_logs: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScopeLogs<'a> {
    #[serde(borrow, alias = "log_records")]
    log_records: Option<Vec<&'a RawValue>>,
}

pub fn cut<'a>(request: &'a [u8], logs: &mut Logs<'a>) -> Result<(), InputError> {
    let _lists = Charge::of(ITEM_BYTES * memchr::memchr_iter(b',', request).count())?;
    let export: Export<'a> =
        serde_json::from_slice(request.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(request)).map_err(malformed)?;
    for resource_logs in export.resource_logs.unwrap_or_default() {
        let ResourceLogs { resource, scope_logs } = Deserialize::deserialize(resource_logs).map_err(malformed)?;
        for scope in scope_logs.unwrap_or_default() {
            let records = ScopeLogs::deserialize(scope).map_err(malformed)?.log_records.unwrap_or_default();
            records.into_iter().try_for_each(|record| logs.add_record(record.get().as_bytes()))?;
        }
        logs.add_resource(resource.map(|resource| resource.get().as_bytes()))?;
    }
    Ok(())
}
