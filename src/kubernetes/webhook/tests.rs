use serde_json::{Value, json};

use super::{Allowed, Sidecar, check};
use crate::pipeline::interceptor::Registry;

const VALID: &str = "
sources:
  http:
    interceptors: [{type: lua, file: ./tag.lua}, {type: set, headers: {zone: '${env:ZONE}'}}]
sinks:
  events: {hbase: {zookeeper: '${env:QUORUM}'}, table: events, columnFamily: d}
";
const SCRIPT: &str = "function intercept(event) event.headers.tag = 'a' return event end";

/// The pod after the changes.
fn inject(annotations: Value, spec: Value) -> Result<Value, String> {
    let sidecar = json!({
        "container": {"name": "millrace", "env": [{"name": "MILLRACE_CONFIG", "value": "x"}]},
        "volumes": [{"name": "millrace-config", "configMap": {"name": "x"}}],
    });
    let mut pod = json!({"metadata": {"annotations": annotations}, "spec": spec});
    for change in Sidecar::read(sidecar.to_string().as_bytes()).unwrap().add_to(pod.clone())?.changes {
        let (part, key) = change["path"].as_str().unwrap()[1..].split_once('/').unwrap();
        pod[part][key] = change["value"].clone();
    }
    Ok(pod)
}

fn config_map(text: &str) -> Value {
    json!({"data": {"millrace.yaml": text, "tag.lua": SCRIPT}})
}

/// The warnings, or the refusal.
fn check(object: &Value) -> Result<String, String> {
    check::config_map(object, &Value::Null, &Registry::default()).map(|Allowed { warnings, .. }| warnings.join("\n"))
}

#[test]
fn the_sidecar_starts_first_with_its_config_map_and_only_once() {
    let asked = json!({"millrace/sidecar": " shop ", "millrace/config-file": "flume.conf", "millrace/agent": "a1"});
    let spec = inject(asked.clone(), json!({"initContainers": [{"name": "migrate"}]})).unwrap()["spec"].take();
    let variables = json!([
        {"name": "MILLRACE_CONFIG", "value": "/etc/millrace/flume.conf"},
        {"name": "MILLRACE_AGENT", "value": "a1"},
    ]);
    assert_eq!(spec["initContainers"], json!([{"name": "millrace", "env": variables}, {"name": "migrate"}]));
    assert_eq!(spec["volumes"][0]["configMap"], json!({"name": "shop", "optional": true}));
    assert_eq!(inject(asked, spec.clone()).unwrap()["spec"], spec);

    let named = |word: &str| inject(json!({"millrace/sidecar": word}), json!({})).unwrap()["spec"]["volumes"].take();
    assert_eq!((&named("True")[0]["configMap"]["name"], named("FALSE")), (&json!("millrace"), Value::Null));
}

#[test]
fn logs_are_shared_through_the_applications_volume_or_a_new_one() {
    let asked = json!({"millrace/sidecar": "true", "millrace/logs": "/logs/"});
    let own = json!({"name": "data", "mountPath": "/logs", "subPath": "logs"});
    for (mounts, expected) in [(json!([own]), own), (json!([]), json!({"name": "millrace-logs", "mountPath": "/logs"}))]
    {
        let pod = inject(asked.clone(), json!({"containers": [{"name": "app", "volumeMounts": mounts}]})).unwrap();
        for part in ["initContainers", "containers"] {
            assert_eq!(pod["spec"][part][0]["volumeMounts"], json!([expected]));
        }
    }
}

#[test]
fn secrets_are_mounted_for_the_sidecar_alone() {
    let asked = json!({"millrace/sidecar": "true", "millrace/secrets": "keytab, kafka"});
    let spec = inject(asked, json!({"containers": [{"name": "app"}]})).unwrap()["spec"].take();
    let (mount, volume) = (&spec["initContainers"][0]["volumeMounts"][1], &spec["volumes"][2]);
    assert_eq!([&mount["mountPath"], &volume["secret"]["secretName"]], ["/var/run/secrets/millrace/kafka", "kafka"]);
    assert_eq!((&mount["name"], &spec["containers"]), (&volume["name"], &json!([{"name": "app"}])));
}

#[test]
fn an_annotation_that_makes_no_sense_is_refused() {
    for (name, value, expected) in [
        ("millrace/log", "/logs", "did you mean millrace/logs?"),
        ("millrace/logs", "logs", "whole path"),
        ("millrace/sidecar", " ", "needs a ConfigMap's name"),
    ] {
        let mut asked = json!({"millrace/sidecar": "true"});
        asked[name] = value.into();
        let refusal = inject(asked, json!({})).unwrap_err();
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_config_map_is_refused_for_a_typo_or_a_failing_test() {
    assert_eq!(check(&config_map(VALID)), Ok(String::new()));
    let with_test = |headers: &str| {
        config_map(&format!("{VALID}tests: [{{request: '[{{\"body\": \"x\"}}]', expect: [{{headers: {headers}}}]}}]"))
    };
    assert_eq!(check(&with_test("{tag: a}")), Ok(String::new()));
    assert!(check(&with_test("{tag: b}")).unwrap_err().contains("fails"));
    assert!(check(&with_test("{zone: north}")).unwrap().contains("fails"), "only the pod knows its variables");

    let mut typo = config_map(&VALID.replace("table", "tabel"));
    assert!(check(&typo).unwrap_err().contains("millrace.yaml:6: error"));
    assert!(check::config_map(&typo, &typo, &Registry::default()).is_ok(), "the contents have not changed");
    typo["metadata"] = json!({"annotations": {"millrace/check": "false"}});
    assert_eq!(check(&typo), Ok(String::new()));
}

#[test]
fn files_outside_the_config_map_are_neither_read_nor_missed() {
    let own = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&own, "this is no Lua").unwrap();
    let path = own.path().to_str().unwrap();
    for step in [format!("lua, file: {path}"), format!("mask, regex: a, keyFile: {path}")] {
        let warning = check(&config_map(&VALID.replace("lua, file: ./tag.lua", &step))).unwrap();
        assert_eq!(warning, format!("{path} is not in the ConfigMap, so the tests were not run"));
    }
    assert!(check(&config_map(&VALID.replace("./tag.lua", "/etc/millrace/tag.lua"))).is_ok());
    assert!(check(&config_map(&VALID.replace("./tag.lua", "/etc/millrace/other.lua"))).is_err());
}

#[test]
fn a_flume_agent_is_checked_by_its_annotations() {
    let agent = "a.sources = r\na.channels = c\na.sinks = k\na.sources.r.type = sequel\na.sources.r.channels = c\n\
        a.channels.c.type = memory\na.sinks.k.type = null\na.sinks.k.channel = c\n";
    let mut object = json!({"metadata": {"annotations": {"millrace/config-file": "flume.conf"}}});
    object["data"] = json!({"flume.conf": agent});
    assert!(check(&object).unwrap_err().contains("flume.conf:4: error"));
    object["data"] = json!({"flume.conf": agent.replace("sequel", "seq")});
    assert!(check(&object).is_ok());
}
