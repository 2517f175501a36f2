use std::cell::Cell;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Interceptor, MAX_BODY_BYTES, Registry, Stop};
use crate::event::{Body, Charset, Event};
use crate::java::regex::{Regex, Replacement};
use crate::options::Section;

/// A thread keeps its buffer from one event to the next, unless it grew past this.
const KEPT_BUFFER_BYTES: usize = 256 << 10;

thread_local! {
    static BUFFER: Cell<String> = const { Cell::new(String::new()) };
}

pub(super) fn register(registry: &mut Registry) {
    let names = ["search_replace", "org.apache.flume.interceptor.SearchAndReplaceInterceptor$Builder"];
    registry.interceptors.register(&names, build);
}

/// Replaces every match in the body.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct SearchReplaceOptions {
    /// The pattern to look for. Required.
    search_pattern: Regex,
    /// What replaces a match. `$0` is the match, `$1` and `${name}` are groups, and `\` quotes the next character.
    /// Default: nothing, which deletes it.
    #[serde(default)]
    replace_string: String,
    /// The charset to read and write the body in. Default: the event's own.
    charset: Option<Charset>,
}

struct SearchReplace {
    pattern: Regex,
    replacement: Replacement,
    charset: Option<Charset>,
}

fn build(options: SearchReplaceOptions, section: &Section<'_>, _: &Registry) -> Option<Box<dyn Interceptor>> {
    let SearchReplaceOptions { search_pattern: pattern, replace_string, charset } = options;
    if pattern.as_str().is_empty() {
        return section.get("searchPattern").fail("the pattern is empty");
    }
    let replacement = section.get("replaceString").check(Replacement::parse(&replace_string, &pattern))?;
    if let Some(charset) = charset.filter(|charset| charset.encode(&replace_string).is_err()) {
        return section.get("replaceString").fail(format!("it has a character that {charset} lacks"));
    }
    Some(Box::new(SearchReplace { pattern, replacement, charset }))
}

impl SearchReplace {
    fn replace<'a>(&self, body: Body<'a>, buffer: &mut String, context: &Context<'a>) -> Result<Body<'a>, Stop> {
        let text = body.text(self.charset, context.arena);
        let limit = MAX_BODY_BYTES.max(text.len());
        if !self.pattern.replace_all(text, &self.replacement, buffer, limit).map_err(Stop::fail)? {
            return Ok(body);
        }
        let charset = self.charset.unwrap_or(body.charset());
        if let (Body::Text(_), Charset::Utf8) = (body, charset) {
            return Ok(Body::Text(context.keep(buffer)));
        }
        if charset.decode(body.bytes()).is_err() {
            return Err(Stop::Fail(format!(
                "the body is not valid {charset}, and replacing would damage it; set `charset` to the body's charset, \
                 or to ISO-8859-1 to keep every byte"
            )));
        }
        let lacking = |_| Stop::Fail(format!("the replacement has a character that the body's {charset} lacks"));
        let bytes = charset.encode(buffer).map_err(lacking)?;
        if bytes.len() > MAX_BODY_BYTES.max(body.bytes().len()) {
            return Err(Stop::Fail(format!("the body would grow past the limit of {MAX_BODY_BYTES} bytes")));
        }
        // The option holds for this link alone: later ones read a changed body as they read an unchanged one.
        Ok(Body::new(context.arena.alloc_slice_copy(&bytes), body.charset()))
    }
}

impl Interceptor for SearchReplace {
    fn intercept<'a>(&'a self, event: &mut Event<'a>, context: &Context<'a>) -> Result<(), Stop> {
        let mut buffer = BUFFER.take();
        event.body = self.replace(event.body, &mut buffer, context)?;
        if buffer.capacity() <= KEPT_BUFFER_BYTES {
            buffer.clear();
            BUFFER.set(buffer);
        }
        Ok(())
    }

    fn is_quick(&self) -> bool {
        self.pattern.is_linear()
    }
}
