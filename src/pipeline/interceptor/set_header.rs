//! `timestamp`, `host`, `static` and `uuid`, which differ only in the value that they give a header.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Interceptor, Registry, Stop, local_host};
use crate::event::Event;
use crate::options::Section;

pub(super) fn register(registry: &mut Registry) {
    let catalog = &mut registry.interceptors;
    catalog.register(
        &["timestamp", "org.apache.flume.interceptor.TimestampInterceptor$Builder"],
        |options: TimestampOptions, _, _| set_header(options.header_name, Value::Now, options.preserve_existing),
    );
    catalog.register(
        &["host", "org.apache.flume.interceptor.HostInterceptor$Builder"],
        |options: HostOptions, section, _| {
            set_header(options.host_header, host(options.use_ip, section), options.preserve_existing)
        },
    );
    catalog.register(
        &["static", "org.apache.flume.interceptor.StaticInterceptor$Builder"],
        |options: StaticOptions, section, _| {
            if options.value.contains("%{") {
                section
                    .get("value")
                    .warn("escapes are not filled in here; a morphline's `setValues` can copy a header");
            }
            set_header(options.key, Value::Fixed(options.value), options.preserve_existing)
        },
    );
    catalog.register(
        &["uuid", "org.apache.flume.sink.solr.morphline.UUIDInterceptor$Builder"],
        |options: UuidOptions, _, _| {
            set_header(options.header_name, Value::Uuid { prefix: options.prefix }, options.preserve_existing)
        },
    );
}

/// Sets a header to the time of acceptance, in milliseconds since the epoch.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct TimestampOptions {
    /// The header to set. Default: `timestamp`.
    header_name: String,
    /// Whether a header that the event already has is kept. Default: false.
    preserve_existing: bool,
}

impl Default for TimestampOptions {
    fn default() -> Self {
        Self { header_name: "timestamp".into(), preserve_existing: false }
    }
}

/// Sets a header to this machine's address or name.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct HostOptions {
    /// The header to set. Default: `host`.
    host_header: String,
    /// The IP address if true, the canonical name if false. Default: true.
    #[serde(rename = "useIP")]
    use_ip: bool,
    /// Whether a header that the event already has is kept. Default: false.
    preserve_existing: bool,
}

impl Default for HostOptions {
    fn default() -> Self {
        Self { host_header: "host".into(), use_ip: true, preserve_existing: false }
    }
}

/// Sets a header to a fixed value.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct StaticOptions {
    /// The header to set. Default: `key`.
    key: String,
    /// Its value. Default: `value`.
    value: String,
    /// Whether a header that the event already has is kept. Default: true.
    preserve_existing: bool,
}

impl Default for StaticOptions {
    fn default() -> Self {
        Self { key: "key".into(), value: "value".into(), preserve_existing: true }
    }
}

/// Sets a header to a random UUID.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct UuidOptions {
    /// The header to set. Default: `id`.
    header_name: String,
    /// Text to put before the UUID. Default: none.
    prefix: String,
    /// Whether a header that the event already has is kept. Default: true.
    preserve_existing: bool,
}

impl Default for UuidOptions {
    fn default() -> Self {
        Self { header_name: "id".into(), prefix: String::new(), preserve_existing: true }
    }
}

struct SetHeader {
    name: String,
    value: Value,
    preserve_existing: bool,
}

enum Value {
    Fixed(String),
    Now,
    Uuid { prefix: String },
    Unknown,
}

fn set_header(name: String, value: Value, preserve_existing: bool) -> Option<Box<dyn Interceptor>> {
    Some(Box::new(SetHeader { name, value, preserve_existing }))
}

fn host(use_ip: bool, section: &Section<'_>) -> Value {
    let Some(host) = (if use_ip { local_host::ip() } else { Some(local_host::name()) }) else {
        section.warn("this machine's name resolves to no address, so no header is set; `useIP: false` sets the name");
        return Value::Unknown;
    };
    Value::Fixed(host.to_owned())
}

impl Interceptor for SetHeader {
    fn intercept<'a>(&'a self, event: &mut Event<'a>, context: &Context<'a>) -> Result<(), Stop> {
        if self.preserve_existing && event.headers.contains(&self.name) {
            return Ok(());
        }
        let value = match &self.value {
            Value::Fixed(value) => value,
            Value::Now => context.keep_number(context.now),
            Value::Uuid { prefix } => context.keep_uuid(prefix),
            Value::Unknown => return Ok(()),
        };
        if self.preserve_existing {
            event.headers.push(&self.name, value);
        } else {
            event.headers.set(&self.name, value);
        }
        Ok(())
    }

    fn is_quick(&self) -> bool {
        true
    }
}
