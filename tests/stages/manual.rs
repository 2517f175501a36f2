//! Keeps the reference pages true to the code.

use millrace::interceptor::Registry;
use millrace::options::Section;
use millrace::sinks::hbase::serializer::{self, SinkDefaults, Spec};

use crate::load::{flawless, load};

const INTERCEPTORS: &str = include_str!("../../docs/reference/interceptors.md");
const SERIALIZERS: &str = include_str!("../../docs/reference/serializers.md");

/// Loads each YAML example with `build`, which returns the types that it used.
fn types_with_examples(page: &str, build: impl Fn(&Section<'_>) -> Option<Vec<&'static str>>) -> Vec<&'static str> {
    let examples = page.split("```yaml").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    examples.flat_map(|yaml| flawless(load(yaml, &build))).collect()
}

#[test]
fn every_interceptor_has_an_example_that_loads() {
    let registry = Registry::default();
    let shown = types_with_examples(INTERCEPTORS, |root| {
        let links = root.get("interceptors").items().into_iter();
        links.map(|link| Some(registry.interceptors.build(&link.sharing(&["name"]), None, &registry)?.0)).collect()
    });
    let has_own_page = |name: &str| ["morphline", "lua"].contains(&name);
    for name in registry.interceptors.types().iter().map(|found| found.names[0]) {
        assert!(shown.contains(&name) || has_own_page(name), "{name} has no example");
    }
}

#[test]
fn every_serializer_has_an_example_that_loads() {
    let catalog = serializer::catalog();
    let shown = types_with_examples(SERIALIZERS, |root| {
        let build = |(_, sink): (_, Section<'_>)| match sink.get("spec") {
            spec if !spec.is_absent() => spec.read::<Spec>()?.build(&spec).map(|_| "spec"),
            _ => {
                let defaults = SinkDefaults { column_family: sink.get("columnFamily").read()? };
                Some(catalog.build(&sink.get("serializer").sharing(&["onUnmapped"]), None, &defaults)?.0)
            }
        };
        root.get("sinks").entries().into_iter().map(build).collect()
    });
    for name in catalog.types().iter().map(|found| found.names[0]).chain(["spec"]) {
        assert!(shown.contains(&name) || name == "lua", "{name} has no example");
    }
}
