use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::options::{Document, Host, Reader};

fn read_beside(yaml: &str, site: &str) -> Result<Settings, String> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("site.xml"), site).unwrap();
    let host = Host { directory: directory.path().into() };
    let (document, _) = Document::from_yaml("test.yaml", yaml, &host).unwrap();
    let reader = Reader::new(&document, &host);
    let settings = Settings::read(&reader.root());
    let report = reader.finish();
    if report.has_errors() { Err(report.to_string()) } else { Ok(settings.unwrap()) }
}

fn site(properties: &[(&str, &str)]) -> String {
    let property =
        |(name, value): &(&str, &str)| format!("<property><name>{name}</name><value>{value}</value></property>");
    let properties: String = properties.iter().map(property).collect();
    format!("\u{feff}<?xml version=\"1.0\"?>\r\n<!DOCTYPE configuration><configuration>{properties}</configuration>")
}

#[test]
fn addresses_come_as_lists_or_with_commas_and_have_default_ports() {
    for (yaml, shown) in [
        ("thrift: a", "thrift://a:9090"),
        ("thrift: [a, 'b:1, c']", "thrift://a:9090,b:1,c:9090"),
        ("thrift: '::1,[::2],[::3]:7'", "thrift://[::1]:9090,[::2]:9090,[::3]:7"),
        ("zookeeper: a,b:2182,", "zookeeper://a:2181,b:2182/hbase"),
        ("{zookeeper: a, znodeParent: /secure/, embedded: false}", "zookeeper://a:2181/secure"),
        ("bootstrap: m", "bootstrap://m:16000"),
        ("embedded: 'True'", "embedded"),
    ] {
        assert_eq!(read_beside(yaml, "").unwrap().to_string(), shown);
    }
}

#[test]
fn mistakes_are_named() {
    for (yaml, cause) in [
        ("timeout: 1s", "say how to reach HBase"),
        ("{thrift: a, zookeeper: b}", "only one of thrift and zookeeper"),
        ("zookeeper: http://a:9090", "not an address"),
        ("thrift: thrift://a:9090", "not a URL"),
        ("thrift: 'http://a,https://b'", "only in their hosts"),
        ("thrift: 'https://me:secret@a'", "set `user` and `passwordFile`"),
        ("{thrift: a, tls: {}}", "only in HTTP mode"),
        ("{thrift: 'http://a', tls: {}}", "write `https`"),
        ("{thrift: 'https://a', user: me}", "needs `passwordFile`"),
        ("{zookeeper: a, tls: {certFile: c}}", "both `certFile` and `keyFile`"),
        ("thrift: a:99999", "not an address"),
        ("thrift: []", "no address"),
        ("{zookeeper: a, framed: true}", "framed: has no effect with `zookeeper`"),
        ("{zookeeper: a, znodeParent: hbase}", "not a ZooKeeper path"),
        ("{thrift: a, framed: true, kerberos: {keytab: k}}", "never framed"),
        ("{thrift: a, timeout: 0s}", "longer than 0"),
        ("{thrift: a, maxCellBytes: 4GiB}", "between 64 bytes and 1GiB"),
        ("site: absent.xml", "cannot read"),
        ("site: site.xml", "not XML"),
    ] {
        let report = read_beside(yaml, "").unwrap_err();
        assert!(report.contains(cause), "{yaml}: {report}");
    }
}

#[test]
fn a_site_file_gives_the_quorum_and_kerberos_and_the_sink_overrides_it() {
    let site = site(&[
        ("zk", "a,b:7"),
        ("hbase.zookeeper.quorum", "\n ${zk},${env.MILLRACE_TEST_UNSET:-c} "),
        ("hbase.zookeeper.property.clientPort", "2222"),
        ("zookeeper.znode.parent", "/hbase-secure"),
        ("hbase.security.authentication", "Kerberos"),
        ("hbase.regionserver.kerberos.principal", "rs/_HOST@R"),
        ("hbase.client.keytab.principal", "other@R"),
        ("hbase.rpc.protection", "privacy, integrity"),
        ("hbase.client.keyvalue.maxsize", "1000"),
    ]);
    let settings = read_beside("{site: site.xml, kerberos: {keytab: /own.keytab}}", &site).unwrap();
    assert_eq!(settings.to_string(), "zookeeper://a:2222,b:7,c:2222/hbase-secure");
    assert_eq!(settings.limits().max_cell_bytes, 1000);
    let expected = Kerberos {
        zookeeper_principal: "zookeeper/_HOST".into(),
        reverse_dns: true,
        principal: None,
        keytab: Some("/own.keytab".into()),
        server_principal: "rs/_HOST@R".into(),
        master_principal: "rs/_HOST@R".into(),
        protections: vec![Protection::Privacy, Protection::Integrity],
        allow_simple_fallback: false,
    };
    assert_eq!(settings.kerberos, Some(expected));
}

#[test]
fn a_site_file_is_read_as_hbases_client_reads_it() {
    let site = site(&[
        ("hbase.zookeeper.quorum", "z"),
        ("hbase.security.authentication", "kerberos"),
        ("hbase.rpc.protection", "auth-conf,AUTH"),
        (Site::NO_REVERSE_DNS, "true"),
        ("hbase.client.keyvalue.maxsize", "0"),
    ]);
    let settings = read_beside("site: site.xml", &site).unwrap();
    assert_eq!(settings.limits().max_cell_bytes, crate::sinks::hbase::MAX_ROW_BYTES);
    let Kerberos { protections, reverse_dns, .. } = settings.kerberos.unwrap();
    assert_eq!((protections, reverse_dns), (vec![Protection::Privacy, Protection::Authentication], false));
}

#[test]
fn a_site_file_may_choose_the_rpc_registry() {
    let site = site(&[
        ("hbase.zookeeper.quorum", "z"),
        ("hbase.client.registry.impl", "org.apache.hadoop.hbase.client.RpcConnectionRegistry"),
        ("hbase.client.bootstrap.servers", "m1,r1:16020"),
    ]);
    assert_eq!(read_beside("site: site.xml", &site).unwrap().to_string(), "bootstrap://m1:16000,r1:16020");
}

#[test]
fn a_site_file_that_cannot_be_honoured_is_refused() {
    for (property, cause) in [
        (("hbase.rootdir", "/"), "sets neither"),
        (("hbase.zookeeper.quorum", "${hbase.zookeeper.quorum}"), "refers to itself"),
        (("hbase.zookeeper.quorum", "${absent}"), "not set"),
    ] {
        let report = read_beside("site: site.xml", &site(&[property])).unwrap_err();
        assert!(report.contains(cause), "{report}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn an_accepted_address_reads_back_from_how_it_is_shown(text in r"[a1:.\[\]é]{0,8}") {
        if let Ok(address) = Address::parse(&text, 9) {
            prop_assert_eq!(Address::parse(&address.to_string(), 10), Ok(address));
        }
    }

    #[test]
    fn references_in_a_site_file_are_expanded_or_refused(a in r"(\$\{|\}|a|b|é|,){0,8}", b in r"(\$\{[ab]\}|x){0,4}") {
        let site = site(&[("hbase.zookeeper.quorum", "${a}"), ("a", &a), ("b", &b)]);
        match read_beside("site: site.xml", &site) {
            Ok(settings) => prop_assert!(!settings.to_string().contains('$')),
            Err(report) => prop_assert!(report.contains("test.yaml:1: error: site: ")),
        }
    }
}
