//! The example's stages, with the example's configuration.

#[path = "../../examples/plug_in/stages.rs"]
mod stages;

use millrace::config::explain::run_tests;
use millrace::config::load::{Origin, load_from_host};
use millrace::interceptor::Registry;

use crate::json_schema::Checker;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/plug_in/millrace.yaml");

fn registry() -> Registry {
    let mut registry = Registry::default();
    stages::register(&mut registry);
    registry
}

#[test]
fn the_examples_own_tests_pass_with_its_stages_only() {
    let origin = Origin { file: Some(FILE.into()), ..Origin::default() };
    let loaded = load_from_host(&origin, &registry()).unwrap();
    assert_eq!(
        run_tests(&loaded.config).iter().map(|test_result| test_result.passed).collect::<Vec<_>>(),
        [true, true]
    );
    assert!(load_from_host(&origin, &Registry::default()).is_err());
}

#[test]
fn the_schema_knows_a_plug_ins_types_and_options() {
    let text = std::fs::read_to_string(FILE).unwrap();
    let fits = |registry: &Registry, yaml: &str| {
        let schema = millrace::config::schema::schema(registry);
        Checker { root: &schema, is_closed: false }.check(&schema, &serde_yaml::from_str(yaml).unwrap()).is_ok()
    };
    assert!(fits(&registry(), &text));
    assert!(!fits(&registry(), &text.replace("bits", "bytes")));
    assert!(!fits(&Registry::default(), &text));
}
