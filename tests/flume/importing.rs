use std::fs;

use serde_json::{Value, json};

use crate::serving::scan;
use crate::shop::{self, Row};
use crate::support::{CONFIG, Server};
use crate::{AGENT, EMBEDDED, import, prepare, stderr, stdout};

const MILLIS: &str = "a1.sources.r1.interceptors = e
a1.sources.r1.interceptors.e.type = regex_extractor
a1.sources.r1.interceptors.e.regex = (.*)
a1.sources.r1.interceptors.e.serializers = t
a1.sources.r1.interceptors.e.serializers.t.name = time
a1.sources.r1.interceptors.e.serializers.t.type = org.apache.flume.interceptor.RegexExtractorInterceptorMillisSerializer
a1.sources.r1.interceptors.e.serializers.t.pattern = yyyy
";

fn cells_from(server: &mut Server) -> Vec<Vec<Row>> {
    server.variables.push(("SHOP_REGION".into(), "south".into()));
    server.launch();
    shop::requests().for_each(|request| assert_eq!(server.post(request).status, 200));
    assert!(server.stop().success());
    let text = |cell: Value| ["row", "column", "value"].map(|field| cell[field].as_str().unwrap().to_owned());
    shop::TABLES.iter().map(|table| shop::rows(scan(server, table).into_iter().map(text))).collect()
}

#[test]
fn the_import_and_the_helm_values_give_the_same_cells_as_the_original() {
    let mut original = prepare("");
    shop::copy_files(original.directory.path());
    let embedded =
        ["orders1", "orders2", "raw", "audit"].map(|sink| format!("shop.sinks.{sink}.hbase.embedded=true\n"));
    original.write("flume.conf", fs::read_to_string(original.path("flume.conf")).unwrap() + &embedded.concat());
    let flags = ["-n", "shop", shop::ZONE];
    original.arguments.extend(flags.map(Into::into));

    let mut imported = Server::prepare(&stdout(original.command(&[&["import", "flume.conf"], &flags[..]].concat())));
    imported.arguments.extend(["--data-dir", "data"].map(Into::into));
    let values = import(&original, &[&flags[..], &["--helm"]].concat());
    let mut released = Server::prepare("");
    released.write(CONFIG, serde_yaml::to_string(&values["config"]).unwrap());
    let files = values["files"].as_object().unwrap();
    files.iter().for_each(|(name, text)| released.write(name, text.as_str().unwrap()));
    assert_eq!(files.keys().collect::<Vec<_>>(), ["client", "morphline.conf"]);
    assert_eq!(values["config"].as_object().unwrap().keys().collect::<Vec<_>>(), ["sources", "sinks"]);
    assert_eq!(values["config"]["sources"]["web"]["listen"], "127.0.0.1:0");

    let expected = cells_from(&mut original);
    assert_eq!(expected.iter().map(Vec::len).collect::<Vec<_>>(), shop::ROWS);
    for cell in ["d:placed=1772337600000", "d:browser=Firefox", r#"d:site="Troms\xC3\xB8" south ${env:HOME} # kept"#] {
        assert!(expected[0][0].1.contains(&cell.to_owned()), "{cell} in {:?}", expected[0][0]);
    }
    assert_eq!(cells_from(&mut imported), expected);
    drop(original);
    assert_eq!(cells_from(&mut released), expected);
}

#[test]
fn the_time_zone_is_written_out_from_wherever_flume_got_it() {
    let mut server = prepare([AGENT, EMBEDDED, MILLIS].concat());
    server.variables.push(("TZ".into(), "Europe/Oslo".into()));
    fs::create_dir(server.path("conf")).unwrap();
    server.write("conf/flume-env.sh", "export JAVA_OPTS=\"-Xmx1g -Duser.timezone=GMT+8\"\n# -Duser.timezone=UTC\n");
    let zone = |flags| import(&server, flags)["sources"]["r1"]["interceptors"][0]["serializers"][0]["timezone"].clone();
    assert_eq!(zone(&[]), "Europe/Oslo");
    assert_eq!(zone(&["--conf", "conf"]), "GMT+8");
    assert_eq!(zone(&["--conf", "conf", "-Duser.timezone=PST"]), "PST");
    let refusal = stderr(&server.command(&["validate", "-c", "flume.conf", "-Duser.timezone=Europe/Olso"]));
    assert!(refusal.contains("error: -Duser.timezone:") && refusal.contains("Europe/Oslo"), "{refusal}");
}

#[test]
fn a_key_that_the_user_chose_is_not_taken_for_the_option_of_that_name() {
    let selector = "a1.sources.r1.selector.type = multiplexing\na1.sources.r1.selector.mapping.site = c1";
    let config = import(&prepare([AGENT, EMBEDDED, selector].concat()), &[]);
    assert_eq!(config["sources"]["r1"]["selector"]["mapping"], json!({"site": ["c1"]}));
}

#[test]
fn flumes_monitoring_port_serves_the_metrics() {
    let flags = ["-Dflume.monitoring.type=http", "-Dflume.monitoring.port=34545"];
    assert_eq!(import(&prepare([AGENT, EMBEDDED].concat()), &flags)["metrics"]["listen"], "0.0.0.0:34545");
}

#[test]
fn hbase_is_found_as_flume_finds_it() {
    let mut server = prepare(AGENT);
    let hbase = |server: &Server, flags: &[&str]| import(server, flags)["sinks"]["c1"]["hbase"].clone();
    assert_eq!(hbase(&server, &[]), json!({"zookeeper": "localhost:2181"}));

    let settings = [
        ("hbase.zookeeper.quorum", "zk1, zk2"),
        ("hbase.zookeeper.property.clientPort", "2182"),
        ("zookeeper.znode.parent", "/hbase-secure"),
        ("hbase.security.authentication", "kerberos"),
        ("hbase.regionserver.kerberos.principal", "rs/_HOST@EXAMPLE"),
        ("hbase.rpc.protection", "privacy"),
    ];
    let site = settings.map(|(name, value)| format!("<property><name>{name}</name><value>{value}</value></property>"));
    for (variable, value, directory) in [("HBASE_HOME", "home", "home/conf"), ("HBASE_CONF_DIR", "etc", "etc")] {
        fs::create_dir_all(server.path(directory)).unwrap();
        server
            .write(&format!("{directory}/hbase-site.xml"), format!("<configuration>{}</configuration>", site.concat()));
        server.variables.push((variable.into(), value.into()));
        assert!(hbase(&server, &[])["site"].as_str().unwrap().ends_with(&format!("/{directory}/hbase-site.xml")));
    }
    assert!(hbase(&server, &["--conf", "home/conf"])["site"].as_str().unwrap().contains("/home/conf/"));
    let values = import(&server, &["--helm"]);
    assert_eq!(values["config"]["sinks"]["c1"]["hbase"]["site"], "hbase-site.xml");
    assert!(values["files"]["hbase-site.xml"].as_str().unwrap().contains("/hbase-secure"));

    server.write("flume.conf", format!("{AGENT}a1.sinks.k1.znodeParent = /other"));
    assert_eq!(hbase(&server, &[])["zookeeper"], "zk1:2182,zk2:2182");
    let own = "a1.sinks.k1.zookeeperQuorum = zk9:2181\na1.sinks.k1.kerberosPrincipal = flume/_HOST@EXAMPLE\n\
               a1.sinks.k1.kerberosKeytab = /keys/flume.keytab";
    server.write("flume.conf", [AGENT, own].concat());
    let kerberos = json!({
        "serverPrincipal": "rs/_HOST@EXAMPLE", "protection": "privacy",
        "principal": "flume/_HOST@EXAMPLE", "keytab": "/keys/flume.keytab",
    });
    assert_eq!(
        hbase(&server, &[]),
        json!({"zookeeper": "zk9:2181", "znodeParent": "/hbase-secure", "kerberos": kerberos})
    );
    assert!(stderr(&server.command(&["import", "flume.conf", "--helm"])).contains("set kerberos.secretName"));
    let in_chart = &import(&server, &["--helm"])["config"]["sinks"]["c1"]["hbase"]["kerberos"];
    assert_eq!((&in_chart["principal"], &in_chart["keytab"]), (&kerberos["principal"], &Value::Null));
}

#[test]
fn a_morphline_is_looked_for_in_the_working_directory_and_then_beside_the_file() {
    let server = prepare("");
    let interceptor = "a1.sources.r1.interceptors = m\na1.sources.r1.interceptors.m.type = morphline\n\
                       a1.sources.r1.interceptors.m.morphlineFile = m.conf";
    fs::create_dir(server.path("conf")).unwrap();
    server.write("conf/flume.conf", [AGENT, EMBEDDED, interceptor].concat());
    for (file, id) in [("conf/m.conf", "beside"), ("m.conf", "working")] {
        server.write(file, format!("morphlines: [{{id: {id}, commands: [{{dropRecord {{}}}}]}}]"));
        assert!(stdout(server.command(&["import", "conf/flume.conf", "--helm"])).contains(&format!("id: {id}")));
    }
}

#[test]
fn nothing_is_printed_for_a_file_that_cannot_run() {
    let server = prepare([AGENT, "a1.sinks.k1.type = hdfs"].concat());
    for (file, cause) in [("flume.conf", "flume.conf:12: error: a1.sinks.k1.type"), (CONFIG, "not a Flume properties")]
    {
        let output = server.command(&["import", file]);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
        assert!(stderr(&output).contains(cause), "{output:?}");
    }
}
