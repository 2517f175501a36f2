use millrace::event::{Arena, Event};
use millrace::interceptor::{Context, ExtractorSerializer, Interceptor, Registry, Stop};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::load::{assert_reports, flawless, intercept, load_interceptor};

#[derive(Deserialize, JsonSchema)]
struct Repeat {
    times: usize,
}

impl Repeat {
    fn checked(self) -> Result<Self, &'static str> {
        if self.times == 0 { Err("once at least") } else { Ok(self) }
    }
}

impl ExtractorSerializer for Repeat {
    fn serialize<'a>(&'a self, group: &'a str, context: &Context<'a>) -> Result<&'a str, Stop> {
        Ok(context.keep(&group.repeat(self.times)))
    }
}

impl Interceptor for Repeat {
    fn intercept<'a>(&'a self, event: &mut Event<'a>, context: &Context<'a>) -> Result<(), Stop> {
        event.body = self.serialize(event.body.text(None, context.arena), context)?.into();
        Ok(())
    }
}

fn registry() -> Registry {
    let mut registry = Registry::default();
    registry.register_interceptor("repeat", Repeat::checked).register_extractor_serializer("repeat", Repeat::checked);
    registry
}

#[test]
fn an_interceptor_is_built_from_its_options() {
    let link = flawless(load_interceptor("{type: Repeat, times: '2'}", &registry()));
    assert_eq!(intercept(&*link, Event::new([], "ab"), &Arena::new()), Ok(Event::new([], "abab")));
}

#[test]
fn an_extractor_serializer_is_built_from_its_options_and_presumed_slow() {
    let yaml = "{type: regex_extractor, regex: (b), serializers: [{name: h, type: repeat, times: 3}]}";
    let link = flawless(load_interceptor(yaml, &registry()));
    assert_eq!(intercept(&*link, Event::new([], "ab"), &Arena::new()), Ok(Event::new([("h", "bbb")], "ab")));
    assert!(!link.is_quick());
}

#[test]
fn a_builders_error_refuses_the_configuration() {
    assert_reports(load_interceptor("{type: repeat, times: 0}", &registry()), "error: once at least");
}
