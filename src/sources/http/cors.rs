//! Tells browsers which origins' pages may send events.

use axum::http::{HeaderMap, HeaderValue, Uri, header};

use crate::options::Section;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Cors {
    /// Origins such as `https://shop.example.com`, or `*` for any. Required.
    #[schemars(extend("type" = ["string", "array"]))]
    origins: Vec<String>,
}

impl Cors {
    fn origins(&self) -> impl Iterator<Item = &str> {
        self.origins.iter().flat_map(|list| list.split(',')).map(|origin| origin.trim().trim_end_matches('/'))
    }

    pub fn check(&self, section: &Section<'_>) {
        let is_origin = |text: &str| text.parse::<Uri>().is_ok_and(|url| url.scheme().is_some() && url.path() == "/");
        if let Some(wrong) = self.origins().find(|text| *text != "*" && !is_origin(text)) {
            section.get("origins").error(format!("{wrong:?} is not an origin such as https://shop.example.com"));
        }
    }

    /// Adds to an answer what lets the request's page have it.
    pub fn allow(&self, request: &HeaderMap, answer: &mut HeaderMap) {
        answer.insert(header::VARY, HeaderValue::from_static("Origin"));
        let is_allowed = |origin: &&HeaderValue| {
            self.origins().any(|it| it == "*" || it.as_bytes().eq_ignore_ascii_case(origin.as_bytes()))
        };
        let Some(origin) = request.get(header::ORIGIN).filter(is_allowed) else { return };
        answer.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        answer.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("Retry-After"));
        if request.contains_key(header::ACCESS_CONTROL_REQUEST_METHOD) {
            answer.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("POST"));
            answer.insert(header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600"));
            let asked = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
            answer.extend(asked.map(|names| (header::ACCESS_CONTROL_ALLOW_HEADERS, names)));
        }
    }
}
