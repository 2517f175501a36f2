//! `extractURIComponent`, `extractURIComponents` and `extractURIQueryParameters`.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::Command;
use crate::event::Charset;
use crate::pipeline::interceptor::morphline::error::{CommandError, Kind};
use crate::pipeline::interceptor::morphline::place::{ConfigPlace, Switch};
use crate::pipeline::interceptor::morphline::record::{Record, Value};
use crate::pipeline::interceptor::morphline::uri::Uri;
use crate::pipeline::interceptor::morphline::workspace::Workspace;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Component {
    Scheme,
    Authority,
    Path,
    Query,
    Fragment,
    Host,
    Port,
    SchemeSpecificPart,
    UserInfo,
}

const COMPONENTS: [(&str, Component); 9] = [
    ("scheme", Component::Scheme),
    ("authority", Component::Authority),
    ("path", Component::Path),
    ("query", Component::Query),
    ("fragment", Component::Fragment),
    ("host", Component::Host),
    ("port", Component::Port),
    ("schemeSpecificPart", Component::SchemeSpecificPart),
    ("userInfo", Component::UserInfo),
];

/// The options that all three have.
#[derive(Deserialize)]
struct Input {
    #[serde(rename = "inputField")]
    field: String,
    #[serde(default, rename = "failOnInvalidURI")]
    fails_on_invalid: Switch<false>,
}

const INPUT_KEYS: [&str; 2] = ["inputField", "failOnInvalidURI"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OneComponent {
    output_field: String,
    component: Component,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AllComponents {
    output_field_prefix: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parameter {
    parameter: String,
    output_field: String,
    max_parameters: Option<usize>,
    #[serde(default)]
    charset: Charset,
}

struct ExtractUri {
    input: Input,
    wanted: Wanted,
}

enum Wanted {
    Components(Vec<(String, Component)>),
    Parameter(Parameter),
}

pub fn component(place: &ConfigPlace<'_>) -> Option<Box<dyn Command>> {
    build(place, &["outputField", "component"], |it: OneComponent| {
        Wanted::Components(vec![(it.output_field, it.component)])
    })
}

pub fn components(place: &ConfigPlace<'_>) -> Option<Box<dyn Command>> {
    build(place, &["outputFieldPrefix"], |AllComponents { output_field_prefix: prefix }| {
        Wanted::Components(COMPONENTS.map(|(name, component)| (format!("{prefix}{name}"), component)).into())
    })
}

pub fn query_parameters(place: &ConfigPlace<'_>) -> Option<Box<dyn Command>> {
    build(place, &["parameter", "outputField", "maxParameters", "charset"], Wanted::Parameter)
}

fn build<Options: serde::de::DeserializeOwned>(
    place: &ConfigPlace<'_>,
    keys: &[&'static str],
    wanted: impl FnOnce(Options) -> Wanted,
) -> Option<Box<dyn Command>> {
    let (input, options) = (place.sharing(keys).read(), place.sharing(&INPUT_KEYS).read());
    Some(Box::new(ExtractUri { input: input?, wanted: wanted(options?) }))
}

impl Command for ExtractUri {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        let Input { field, fails_on_invalid: Switch(fails_on_invalid) } = &self.input;
        record.for_each(field, |record, value| match (Uri::parse(workspace.text(value)?), &self.wanted) {
            (None, _) if *fails_on_invalid => Err(CommandError::about(Kind::Failed, field, "is not a valid URI")),
            (None, _) => Ok(()),
            (Some(uri), Wanted::Components(components)) => components.iter().try_for_each(|(name, component)| {
                component.of(&uri, workspace)?.map_or(Ok(()), |value| record.add(name, value))
            }),
            (Some(uri), Wanted::Parameter(wanted)) => {
                let decode = |text| decode_form(text, wanted.charset);
                let pairs = uri.query.unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
                let found = pairs.filter(|(key, _)| decode(key) == wanted.parameter);
                found.take(wanted.max_parameters.unwrap_or(usize::MAX)).try_for_each(|(_, value)| {
                    record.add(&wanted.output_field, Value::Text(workspace.own(decode(value))?))
                })
            }
        })
    }
}

impl Component {
    fn of<'a>(self, uri: &Uri<'a>, workspace: &mut Workspace<'a>) -> Result<Option<Value<'a>>, CommandError<'a>> {
        let text = match self {
            Self::Port => {
                return workspace
                    .keep(itoa::Buffer::new().format(uri.port.unwrap_or(-1)))
                    .map(|it| Some(Value::Typed(it)));
            }
            Self::Scheme => uri.scheme.map(Cow::Borrowed),
            Self::Host => uri.host.map(Cow::Borrowed),
            Self::Authority => uri.authority.map(decode_outside_brackets),
            Self::SchemeSpecificPart => Some(decode_outside_brackets(uri.scheme_specific_part)),
            Self::Path => uri.path.map(decode),
            Self::Query => uri.query.map(decode),
            Self::Fragment => uri.fragment.map(decode),
            Self::UserInfo => uri.user_info.map(decode),
        };
        text.map(|text| workspace.own(text).map(Value::Text)).transpose()
    }
}

fn decode(text: &str) -> Cow<'_, str> {
    if text.contains('%') { percent_decode_str(text).decode_utf8_lossy() } else { text.into() }
}

/// In `[fe80::1%25]` the percent sign starts a scope, not an escape.
fn decode_outside_brackets(text: &str) -> Cow<'_, str> {
    if !text.contains('[') {
        return decode(text);
    }
    let pieces = text.split_inclusive(']').map(|piece| piece.split_at(piece.find('[').unwrap_or(piece.len())));
    pieces.flat_map(|(outside, inside)| [decode(outside), inside.into()]).collect::<String>().into()
}

/// `URLDecoder.decode`: `+` is a space, and each run of escapes spells text in `charset`.
fn decode_form(text: &str, charset: Charset) -> Cow<'_, str> {
    let special = |text: &str| memchr::memchr2(b'%', b'+', text.as_bytes());
    if special(text).is_none() {
        return text.into();
    }
    let (mut output, mut bytes) = (String::with_capacity(text.len()), Vec::new());
    let mut rest = text;
    while let Some(start) = special(rest) {
        output.push_str(&rest[..start]);
        rest = &rest[start..];
        let escapes = rest.as_bytes().chunks_exact(3).take_while(|escape| escape[0] == b'%').count();
        if escapes == 0 {
            output.push(' ');
            rest = &rest[1..];
            continue;
        }
        let run;
        (run, rest) = rest.split_at(3 * escapes);
        bytes.clear();
        bytes.extend(percent_decode_str(run));
        output.push_str(&charset.decode_lossy(&bytes));
    }
    (output + rest).into()
}
