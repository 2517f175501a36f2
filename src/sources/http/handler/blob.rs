//! Flume's two blob handlers: the request is one event, and its query parameters are the headers.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::event::{Arena, Body, Charset, Event, Headers};
use crate::options::Size;
use crate::pipeline::InputError;
use crate::sources::Request;

const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Options {
    /// A longer body is refused with 413. Default: only the source's `maxRequestBytes` applies.
    max_blob_length: Option<Size>,
    /// Query parameters without which a request is refused, as a list or separated by commas. Default: none.
    mandatory_parameters: Vec<String>,
    /// Whether the request's `Content-Type` becomes a header. Default: `true`, but `false` under the class name
    /// `BLOBHandler`.
    content_type_header: Option<bool>,
    /// Whether a form's fields become headers, which leaves the body empty. `curl -d` calls any body a form. Default:
    /// `false`, but `true` under Flume's class names.
    form_fields: Option<bool>,
}

impl Options {
    pub(super) fn with_defaults(self, content_type_header: bool, form_fields: bool) -> Self {
        Self {
            content_type_header: self.content_type_header.or(Some(content_type_header)),
            form_fields: self.form_fields.or(Some(form_fields)),
            ..self
        }
    }

    pub(super) fn event<'a>(
        &self,
        request: Request<'a>,
        charset: Charset,
        arena: &'a Arena,
    ) -> Result<Event<'a>, InputError> {
        if let Some(limit) = self.max_blob_length.filter(|limit| request.body.len() > limit.bytes()) {
            return Err(InputError::TooLarge(format!("the body is longer than maxBlobLength, {limit}")));
        }
        let mut headers = Headers::default();
        if self.content_type_header == Some(true)
            && let Some(content_type) = request.content_type
        {
            headers.push("Content-Type", content_type);
        }
        let mut parameters = Headers::default();
        let media_type = request.content_type.and_then(|value| value.split(';').next()).unwrap_or_default();
        let is_form = self.form_fields == Some(true) && media_type.trim().eq_ignore_ascii_case(FORM);
        let (form, body) = if is_form { (request.body, &[][..]) } else { (&[][..], request.body) };
        let query = request.query.unwrap_or_default().as_bytes();
        for (count, (name, value)) in form_urlencoded::parse(query).chain(form_urlencoded::parse(form)).enumerate() {
            if !parameters.contains(&name) {
                parameters.push(arena.alloc_str(&name), arena.alloc_str(&value));
            }
            if count == Headers::LIMIT {
                return Err(InputError::TooLarge(format!("the request has more than {} parameters", Headers::LIMIT)));
            }
        }
        let mut mandatory = self.mandatory_parameters.iter().flat_map(|names| names.split(',')).map(str::trim);
        if let Some(missing) = mandatory.find(|name| !name.is_empty() && !parameters.contains(name)) {
            let cause = format!("the query parameter {missing:?} is required");
            return Err(InputError::Malformed { cause, position: None, event: None });
        }
        parameters.iter().for_each(|(name, value)| headers.set(name, value));
        Ok(Event { headers, body: Body::new(body, charset) })
    }
}
