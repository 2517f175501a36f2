//! Native RPC over TLS. The cluster asks for a client's certificate.

use crate::cluster::{Cluster, state};
use crate::writing::*;

const PEM: &str = "caFile: tls/ca.pem, certFile: tls/client.pem, keyFile: tls/client.key";

#[tokio::test]
async fn every_kind_of_key_file_works_since_2_6() {
    let cluster = Cluster::shared();
    let table = cluster.create("tls", "f m");
    let site = std::fs::read_to_string(state().join("conf/hbase-site.xml")).unwrap();
    let enabled = "<property><name>hbase.client.netty.tls.enabled</name><value>true</value></property>";
    std::fs::write(
        state().join("tls-site.xml"),
        site.replace("</configuration>", &format!("{enabled}</configuration>")),
    )
    .unwrap();
    let with = |tls: &str| format!("{}, tls: {{{tls}}}", cluster.native());
    let ways = [
        with(PEM),
        with("caFile: tls/ca.jks, keystoreFile: tls/client.jks, keystorePassword: throwaway"),
        with("caFile: tls/ca.p12, caPassword: throwaway, keystoreFile: tls/client.p12, keystorePassword: throwaway"),
        "site: tls-site.xml".into(),
    ];
    let writes: Vec<_> = (0..4).map(|number| (bulk(number, 1000), number)).collect();
    for (way, (rows, timestamp)) in ways.iter().zip(&writes) {
        store(&*client(way), &table, rows, *timestamp).await;
    }
    assert!(sorted(cluster.scan(&table)) == versions(&writes));
    assert_says(&advice("site: tls-site.xml, tls: {caFile: tls/client.pem}", &table).await, "set `caFile`");
}

#[tokio::test]
async fn every_refusal_names_its_cause_since_2_6() {
    let cluster = Cluster::shared();
    let (table, master) = (cluster.create("tls_refused", "f"), crate::cluster::variable("HBASE_MASTER"));
    let with = |tls: &str| format!("bootstrap: '{master}', tls: {{{tls}}}");
    for (tls, cause) in [
        (PEM, "verifyHostname"),
        ("caFile: tls/ca.pem, verifyHostname: false", "a client's certificate"),
        ("caFile: tls/client.pem, verifyHostname: false", "set `caFile`"),
        ("caFile: tls/absent.pem", "cannot read"),
        ("caFile: tls/ca.pem, keystoreFile: tls/client.jks, keystorePassword: wrong", "the password is wrong"),
        ("caFile: tls/ca.pem, keystoreFile: tls/client.p12, keystorePassword: wrong", "the password is wrong"),
    ] {
        assert_says(&advice(&with(tls), &table).await, cause);
    }
    store(&*client(&with(&format!("{PEM}, verifyHostname: false"))), &table, &rows(&["a"]), 1).await;
    assert_eq!(cluster.count(&table), (1, 1));
}
