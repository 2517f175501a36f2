//! Against the secure cluster, whose users may write to their tables and do nothing else.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use millrace::sinks::hbase::{Error, Rows};
use serde_json::json;

use crate::cluster::{Cluster, state, variable, version, wait_until};
use crate::proxy::Proxy;
use crate::support::{CONFIG, Server};
use crate::thrift_http::HTTP_MODE;
use crate::writing::*;

fn create_for(cluster: &Cluster, name: &str, user: &str) -> String {
    let table = cluster.create(name, "f,m m");
    for user in [user, "thrift"] {
        wait_until("rights can be granted", || cluster.try_tool(&format!("grant {table} {user}")).is_ok());
    }
    table
}

fn writer() -> String {
    format!("keytab: '{}'", variable("HBASE_KEYTAB"))
}

fn by_name(address_variable: &str) -> String {
    variable(address_variable).replace("127.0.0.1", "localhost")
}

fn via_gateway(address: &str, kerberos: &str) -> String {
    format!("thrift: '{address}', kerberos: {{serverPrincipal: thrift/_HOST, {kerberos}}}")
}

fn run(program: &str, arguments: &str) {
    let output = Command::new(program).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{program} {arguments}: {}", String::from_utf8_lossy(&output.stderr));
}

/// A new principal, and where its keytab is.
fn add_user(ticket_life: &str) -> (String, PathBuf) {
    add_named_user("user", ticket_life)
}

fn add_named_user(name: &str, ticket_life: &str) -> (String, PathBuf) {
    let user = format!("{name}{}", fastrand::u32(..));
    run("kadmin.local", &format!("-p admin addprinc -randkey +requires_preauth -maxlife {ticket_life} {user}"));
    let keytab = state().join(format!("{user}.keytab"));
    change_key(&user, &keytab);
    (user, keytab)
}

/// Replaces the keytab at once, as Kubernetes does a Secret's file.
fn change_key(user: &str, keytab: &Path) {
    let new = keytab.with_extension("new");
    run("kadmin.local", &format!("-p admin ktadd -k {} {user}", new.display()));
    std::fs::rename(new, keytab).unwrap();
}

fn logins(user: &str) -> usize {
    let log = std::fs::read_to_string(state().join("kdc.log")).unwrap();
    log.lines().filter(|line| line.contains("AS_REQ") && line.contains("ISSUE") && line.contains(user)).count()
}

/// Families that take turns, an empty qualifier and value, and lengths on both sides of a varint's first step.
fn odd_row() -> Arc<Rows> {
    let mut rows = Rows::default();
    rows.start_row(b"\0odd\xFF");
    for (family, qualifier, length) in [("f", "", 127), ("m", "a", 0), ("m", "b", 128), ("f", "c", 20_000)] {
        rows.push_cell(family.as_bytes(), qualifier.as_bytes(), &vec![0x80; length]);
    }
    Arc::new(rows)
}

/// Writes a megabyte, an odd row, a missing family and a counter, and checks the table.
async fn exercise(cluster: &Cluster, way: &str) {
    let (table, client, batch) = (create_for(cluster, "secure", "writer"), client(way), bulk(0, 1000));
    store(&*client, &table, &batch, 1).await;
    store(&*client, &table, &odd_row(), 2).await;
    assert!(sorted(cluster.scan(&table)) == versions(&[(batch, 1), (odd_row(), 2)]), "{way}");

    let lacking = Error::MissingFamilies(vec!["absent".into()]);
    let failures = put(&*client, &table, &rows_of((0..200).map(|n| (n.to_string(), "absent", ""))), 1).await;
    assert_eq!((failures[0].rows.len(), &failures[0].error), (200, &lacking), "{way}");
    assert_eq!(settled(async || client.check(&table, &["f".into()]).await).await, Ok(()), "{way}");
    assert_eq!(settled(async || client.check(&table, &["absent".into()]).await).await, Err(lacking), "{way}");
    assert_eq!(settled(async || client.check("absent", &[]).await).await, Err(Error::MissingTable), "{way}");
    assert_eq!(add(&*client, &table, "n", "f", 1).await, Ok(()), "{way}");
    let count = cluster.scan(&table).into_iter().find(|version| version.row == "n").unwrap();
    assert!(count.value.starts_with(&r"\x00".repeat(7)) && count.timestamp < i64::MAX, "{way}: {count:?}");
}

#[tokio::test]
async fn native_rpc_works_under_every_protection() {
    let cluster = Cluster::shared();
    for protection in ["authentication", "integrity", "privacy"] {
        exercise(&cluster, &format!("{}, kerberos: {{{}, protection: {protection}}}", cluster.native(), writer()))
            .await;
    }
}

#[tokio::test]
async fn the_gateway_works_under_every_protection() {
    let cluster = Cluster::shared();
    exercise(&cluster, &via_gateway(&by_name("HBASE_THRIFT"), &writer())).await;
    let signing = cluster.start_gateway("hbase.thrift.security.qop=auth-int");
    exercise(&cluster, &via_gateway(&signing.address(), &format!("{}, protection: auth-int", writer()))).await;
    let encrypting = cluster.start_gateway("hbase.thrift.security.qop=auth-conf -c");
    exercise(&cluster, &(via_gateway(&encrypting.address(), &writer()) + ", protocol: compact")).await;
}

#[tokio::test]
async fn the_login_can_come_from_a_site_file_or_a_ticket_cache_since_2_6() {
    let cluster = Cluster::shared();
    let table = create_for(&cluster, "logins", "writer");
    let principal = variable("HBASE_PRINCIPAL");
    run("kinit", &format!("-k -t {} {principal}", variable("HBASE_KEYTAB")));
    let master = format!("bootstrap: '{}'", by_name("HBASE_MASTER"));
    let ways = [
        "site: conf/hbase-site.xml".into(),
        format!("site: conf/hbase-site.xml, kerberos: {{{}}}", writer()),
        format!(
            "{master}, kerberos: {{{}, principal: {principal}, serverPrincipal: hbase/_HOST@HBASE.TEST}}",
            writer()
        ),
        format!("{master}, kerberos: {{{}, masterPrincipal: thrift/_HOST}}", writer()),
        format!("{}, kerberos: {{}}", cluster.native()),
    ];
    for way in &ways {
        store(&*client(way), &table, &rows(&[way]), 1).await;
    }
    assert_eq!(cluster.count(&table), (5, 5));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn writes_go_on_after_tickets_expire_and_the_keytab_is_replaced() {
    let cluster = Cluster::shared();
    let (user, keytab) = add_user("4s");
    let (table, proxy) = (create_for(&cluster, "renewed", &user), Proxy::to(variable("HBASE_THRIFT")));
    let kerberos = format!("keytab: '{}'", keytab.display());
    let native = client(&format!("{}, timeout: 3s, kerberos: {{{kerberos}}}", cluster.native()));
    let thrift = client(&via_gateway(&proxy.address, &kerberos));
    for round in 1..=3 {
        for (name, client) in [("a-native", &native), ("z-thrift", &thrift)] {
            let before = logins(&user);
            store(&**client, &table, &rows(&[&format!("{name}{round}")]), 1).await;
            assert!(logins(&user) > before, "{name} did not log in again in round {round}");
        }
        if round == 2 {
            change_key(&user, &keytab);
        }
        // A call that goes unanswered ends its connection.
        let stall = cluster.hold_answers(&table, "");
        assert_eq!(transient_rows(native.put(&table, rows(&["a-native1"]), 1).await), [0]);
        drop(stall);
        proxy.close_connections();
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    assert_eq!(cluster.count(&table), (6, 6));
}

#[tokio::test]
async fn a_server_that_is_known_by_an_alias_goes_by_its_own_name() {
    let cluster = Cluster::shared();
    let (table, alias) = (create_for(&cluster, "alias", "writer"), variable("HBASE_THRIFT"));
    store(&*client(&via_gateway(&alias, &writer())), &table, &rows(&["a"]), 1).await;
    let as_written = via_gateway(&alias, &format!("{}, reverseDns: false", writer()));
    assert_says(&advice(&as_written, &table).await, "does not know thrift/127.0.0.1");
}

#[tokio::test]
async fn zookeeper_is_shown_a_ticket_if_it_asks() {
    let cluster = Cluster::shared();
    let table = create_for(&cluster, "znode", "writer");
    cluster.tool(&format!("private-znode {table} writer"));
    let way = format!("{}, znodeParent: /{table}", cluster.native());
    store(&*client(&format!("{way}, kerberos: {{{}}}", writer())), &table, &rows(&["a"]), 1).await;
    assert_eq!(cluster.count(&table), (1, 1));
    assert_says(&advice(&way, &table).await, "anonymous clients");
    let other = format!("{way}, kerberos: {{keytab: '{}'}}", add_user("1h").1.display());
    assert_says(&advice(&other, &table).await, "does not let this principal read");
    let misnamed = format!("{way}, kerberos: {{{}, zookeeperPrincipal: thrift/_HOST}}", writer());
    assert_says(&advice(&misnamed, &table).await, "refused a ticket for thrift/localhost");
}

#[tokio::test]
async fn a_gateway_in_http_mode_takes_spnego() {
    let cluster = Cluster::shared();
    let (table, keytab) = (create_for(&cluster, "spnego", "writer"), state().join("kerberos/thrift.keytab"));
    let principal = "HTTP/localhost@HBASE.TEST";
    // HBase 1 has one principal for both sides.
    let key = if version() == "1.2" { "hbase.thrift.kerberos.principal" } else { "hbase.thrift.spnego.principal" };
    let gateway = cluster
        .start_gateway(&format!("{HTTP_MODE} {key}={principal} hbase.thrift.spnego.keytab.file={}", keytab.display()));
    cluster.tool(&format!("grant {table} HTTP"));
    let way = format!("thrift: 'http://{}'", gateway.address());
    let client = client(&format!("{way}, kerberos: {{{}}}", writer()));
    for number in 0..3 {
        store(&*client, &table, &bulk(number, 100), 1).await;
    }
    assert_eq!(cluster.count(&table), (300, 300));
    assert_says(&advice(&way, &table).await, "set `kerberos`");
}

#[test]
fn validate_says_who_may_write_and_writes_nothing() {
    let cluster = Cluster::shared();
    let table = cluster.create("rights", "f,m");
    let validate = |family: &str| {
        let sink = format!(
            "{{hbase: {{{}, kerberos: {{{}}}}}, table: {table}, columnFamily: {family}}}",
            cluster.native(),
            writer()
        );
        let output = Server::prepare(&format!("sources: {{http: {{}}}}\nsinks: {{a: {sink}}}")).command(&[
            "validate",
            "-c",
            CONFIG,
            "--connect",
        ]);
        (output.status.success(), String::from_utf8(output.stdout).unwrap())
    };
    let (is_valid, text) = validate("f");
    assert!(!is_valid && text.contains("logged in as  writer@HBASE.TEST"), "{text}");
    assert_says(&text, &format!("grant 'writer', 'W', '{table}'"));
    wait_until("rights can be granted", || cluster.try_tool(&format!("grant {table} writer f")).is_ok());
    wait_until("the family may be written", || validate("f").0);
    assert!(!validate("m").0);
    assert_eq!(cluster.count(&table), (0, 0));
}

#[test]
fn a_user_who_may_not_create_the_letters_table_is_given_the_statements() {
    let cluster = Cluster::shared();
    let table = create_for(&cluster, "lettered", "writer");
    let letters = format!("{table}_letters");
    let hbase = format!("{}, kerberos: {{{}}}", cluster.native(), writer());
    let server = Server::start(&format!(
        "sources: {{http: {{ack: hbase, ackTimeout: 60s, interceptors: [{{type: parse_json}}]}}}}
sinks: {{a: {{hbase: {{{hbase}}}, table: {table}, columnFamily: f}}}}
deadLetters: {{table: {letters}}}"
    ));
    let send = || server.post_with(&[("idempotency-key", "k")], r#"[{"body": "not JSON"}]"#).status;
    assert_eq!(send(), 422);
    assert_says(&server.log(), &format!("create '{letters}', {{NAME => 'd'}}; grant 'writer', 'RW', '{letters}'"));
    cluster.tool(&format!("create {letters} d"));
    cluster.tool(&format!("grant-reading {letters} writer"));
    wait_until("the letter is stored", || send() == 200);
    server.expect("dead-letters purge --all", 0, &["purged 1"]);
}

#[test]
fn a_denied_table_holds_up_no_other() {
    let cluster = Cluster::shared();
    let (open, denied) = (create_for(&cluster, "open", "writer"), cluster.create("denied", "f"));
    let serializer = "{type: template, table: '%{table}', columns: {'f:number': '%{body}'}}";
    let sink = format!(
        "{{hbase: {{{}, kerberos: {{{}}}}}, table: {open}, serializer: {serializer}}}",
        cluster.native(),
        writer()
    );
    let server = Server::start(&format!("sources: {{http: {{}}}}\nsinks: {{a: {sink}}}"));
    server.post(json!([{"headers": {"table": denied}, "body": "1"}, {"body": "2"}]));
    wait_until("the event waits", || {
        server.metric("sink_waiting_events", &[]) == 1.0 && server.sink_events("written") == 1
    });
    cluster.tool(&format!("grant {denied} writer"));
    server.wait_until_delivered();
    assert_eq!([open, denied].map(|table| cluster.count(&table)), [(1, 1); 2]);
}

#[test]
fn the_keys_of_flumes_asynchbase_sink_log_in() {
    let cluster = Cluster::shared();
    let (table, mut server) = (create_for(&cluster, "async", "writer"), Server::prepare(""));
    let module = "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true";
    server.write(
        "jaas.conf",
        format!("Writer {{ {module} keyTab=\"{}\" principal=writer; }};", variable("HBASE_KEYTAB")),
    );
    server.write(
        "flume.conf",
        format!(
            "a.sources = r\na.channels = c\na.sinks = k\na.channels.c.type = memory\n\
         a.sources.r.type = seq\na.sources.r.totalEvents = 1\na.sources.r.channels = c\n\
         a.sinks.k.type = asynchbase\na.sinks.k.channel = c\na.sinks.k.table = {table}\na.sinks.k.columnFamily = f\n\
         a.sinks.k.zookeeperQuorum = {}\n\
         a.sinks.k.async.hbase.security.auth.enable = true\na.sinks.k.async.hbase.security.authentication = kerberos\n\
         a.sinks.k.async.hbase.sasl.clientconfig = Writer\na.sinks.k.async.hbase.rpc.protection = privacy\n\
         a.sinks.k.async.hbase.kerberos.regionserver.principal = hbase/_HOST@HBASE.TEST\n",
            variable("HBASE_ZOOKEEPER")
        ),
    );
    let arguments = ["validate", "-c", "flume.conf", "--connect", "-Djava.security.auth.login.config=jaas.conf"];
    let validate = |server: &Server| {
        let output = server.command(&arguments);
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    wait_until("it may write", || validate(&server).contains("may write to"));
    assert!(!validate(&server).contains("ignored"));

    let kerberos = std::fs::read_to_string(variable("KRB5_CONFIG")).unwrap();
    server.write("krb5.conf", format!("includedir {}\n{kerberos}", server.path("absent").display()));
    server.variables.push(("KRB5_CONFIG".into(), server.path("krb5.conf").display().to_string()));
    assert_says(&validate(&server), "`includedir` that is not there");
}

#[tokio::test]
async fn a_corrected_keytab_is_picked_up() {
    let cluster = Cluster::shared();
    let (user, keytab) = add_user("1h");
    let table = create_for(&cluster, "corrected", &user);
    change_key(&user, &keytab.with_extension("elsewhere"));
    let client = client(&format!("{}, kerberos: {{keytab: '{}'}}", cluster.native(), keytab.display()));
    let failures = put(&*client, &table, &rows(&["a"]), 1).await;
    assert_says(&failures[0].error.to_string(), "the keytab is probably out of date");
    change_key(&user, &keytab);
    store(&*client, &table, &rows(&["a"]), 1).await;
    assert_eq!(cluster.count(&table), (1, 1));
}

/// HBase 3.0.0-alpha-4 never sends its answer to a preamble.
#[tokio::test]
async fn a_client_without_kerberos_is_told_to_use_it_until_2_6() {
    assert_says(&advice(&Cluster::shared().native(), "any").await, "HBase asks for Kerberos");
}

/// Only Hadoop 3 refuses a principal that its rules make no user of.
#[tokio::test]
async fn a_refusal_after_the_handshake_names_its_cause_since_2_6() {
    let (cluster, (_, keytab)) = (Cluster::shared(), add_named_user("unmapped", "1h"));
    for protection in ["authentication", "privacy"] {
        let way =
            format!("{}, kerberos: {{keytab: '{}', protection: {protection}}}", cluster.native(), keytab.display());
        assert_says(&advice(&way, "any").await, "refused its principal: Illegal principal name unmapped");
    }
}

#[tokio::test]
async fn every_refusal_names_its_likely_cause() {
    let cluster = Cluster::shared();
    let table = cluster.create("refused", "f");
    let (gateway, writer) = (by_name("HBASE_THRIFT"), writer());
    let native = |kerberos: &str| format!("{}, kerberos: {{{kerberos}}}", cluster.native());
    let (removed, its_keytab) = add_user("1h");
    run("kadmin.local", &format!("-p admin delprinc -force {removed}"));
    for (way, cause) in [
        (format!("thrift: '{gateway}', timeout: 4s"), "asks for Kerberos (SASL)"),
        (native("keytab: absent.keytab"), "cannot read the keytab"),
        (native("keytab: conf/hbase-site.xml"), "check that the keytab has"),
        (native(&format!("{writer}, principal: other")), "check that the keytab has"),
        (native(&format!("keytab: '{}'", its_keytab.display())), "does not accept the principal"),
        (native("principal: nobody"), "set `keytab`"),
        (native(&format!("{writer}, serverPrincipal: absent/_HOST")), "does not know absent/localhost"),
        (native(&format!("{writer}, serverPrincipal: thrift/_HOST")), "refused a ticket for thrift/localhost"),
        (format!("thrift: '{gateway}', kerberos: {{{writer}}}"), "refused a ticket for hbase/localhost"),
        (via_gateway(&gateway, &format!("{writer}, protection: privacy")), "does not offer privacy"),
        (native(&writer), "denies access"),
        (via_gateway(&gateway, &writer), "denies access"),
    ] {
        assert_says(&advice(&way, &table).await, cause);
    }
    assert_eq!(cluster.count(&table), (0, 0));
}
