//! What the playground is asked to try.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::config::Config;
use crate::config::explain::{ExplainInput, Explanation, explain};
use crate::config::load::Draft;
use crate::event::{Arena, Content, Identity, OwnedEvent, now_millis};
use crate::sources::Request;
use crate::sources::http::handler::{Cursor, Handler};

const MAX_EXPLANATIONS: usize = 100;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct PlaygroundRequest {
    config: Option<String>,
    files: BTreeMap<PathBuf, String>,
    variables: BTreeMap<String, String>,
    pub source: Option<String>,
    request: Option<SampleRequest>,
    events: Vec<Box<RawValue>>,
    start_at: Option<String>,
    pub make_test: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SampleRequest {
    #[serde(flatten)]
    content: Content,
    content_type: Option<String>,
    query: Option<String>,
}

impl PlaygroundRequest {
    pub fn check(&self) -> Result<(), &'static str> {
        if self.request.is_some() && (!self.events.is_empty() || self.start_at.is_some()) {
            Err("set either request, or events and startAt")
        } else if self.make_test && self.events.is_empty() {
            Err("makeTest needs one of events")
        } else {
            Ok(())
        }
    }

    pub fn draft(&self) -> Draft {
        Draft { text: self.config.clone(), files: self.files.clone(), variables: self.variables.clone() }
    }

    pub fn events(&self) -> Result<Vec<OwnedEvent>, String> {
        let numbered = (1..).zip(&self.events);
        numbered.map(|(number, json)| read_event(json.get()).map_err(|why| format!("event {number}: {why}"))).collect()
    }

    /// The explanations of the request or of `events`, and how many events there are.
    pub fn follow(&self, config: &Config, events: &[OwnedEvent]) -> Result<(Vec<Explanation>, u64), String> {
        if self.request.is_none() && events.is_empty() {
            return Ok((Vec::new(), 0));
        }
        let (source, arena) = (config.choose_source(self.source.as_deref())?, Arena::new());
        let given = match &self.request {
            Some(request) => ExplainInput::Request(Request {
                body: arena.alloc_slice_copy(&request.content.bytes()?),
                content_type: request.content_type.as_deref(),
                query: request.query.as_deref(),
            }),
            None => {
                let place = |name: &String| {
                    let place = source.pipeline.interceptors.iter().position(|named| named.name == *name);
                    place.ok_or_else(|| format!("the source has no interceptor {name:?}"))
                };
                let events = events.iter().map(|event| event.borrow(&arena)).collect::<Result<_, _>>()?;
                ExplainInput::Events { events, first_interceptor: self.start_at.as_ref().map_or(Ok(0), place)? }
            }
        };
        let first = Identity { run: fastrand::u64(..), number: 0, accepted_at: now_millis() };
        explain(config, source, given, first, MAX_EXPLANATIONS).map_err(|refusal| refusal.to_string())
    }
}

/// The `json` handler reads it, so that it is what a POST would give. Only bytes and charsets are beyond that.
fn read_event(json: &str) -> Result<OwnedEvent, String> {
    let keys: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
    if keys.contains_key("body_base64") || keys.contains_key("body_charset") {
        return serde_json::from_str(json).map_err(|error| error.to_string());
    }
    let (array, arena) = (format!("[{json}]"), Arena::new());
    let input = Handler::Json.open(Request { body: array.as_bytes(), ..Request::default() });
    let input = input.map_err(|error| error.to_string())?;
    let decoded = Cursor::default().next(&input, &arena).map_err(|error| error.to_string())?;
    Ok(decoded.map(|decoded| OwnedEvent::from(&decoded.event)).unwrap_or_default())
}
