//! Tables that are disabled, truncated and throttled while events flow.

use serde_json::{Value, json};

use super::{KEYED_ROWS, Transport, UNIQUE_ROWS, assert_stored_once, config, keyed, numbered, sink};
use crate::cluster::{Cluster, version, wait_until};
use crate::support::{Server, get};

const CHOSEN: &str = "{type: template, table: '%{table}', columns: {'f:number': '%{body}'}}";

fn to(table: &str, number: u64) -> Value {
    json!({"headers": {"table": table}, "body": number})
}

fn on_both_transports(scenario: impl Fn(&Cluster, &str) + Sync) {
    let (cluster, scenario) = (&Cluster::shared(), &scenario);
    std::thread::scope(|scope| {
        for transport in Transport::BOTH {
            let thread = std::thread::Builder::new().name(format!("{transport:?}"));
            thread.spawn_scoped(scope, move || scenario(cluster, &transport.direct(cluster))).unwrap();
        }
    });
}

fn assert_balanced(server: &Server) {
    let status = get(&format!("http://{}/api/status", server.admin)).json();
    assert_eq!((&status["ledger"]["unaccounted"], server.metric("dead_letters", &[])), (&json!(0), 0.0), "{status}");
}

#[test]
fn disabled_tables_hold_up_no_other_and_each_is_written_when_it_is_back() {
    on_both_transports(|cluster, hbase| {
        let [open, first, second] = ["open", "first", "second"].map(|name| cluster.create(name, "f"));
        [&first, &second].iter().for_each(|table| _ = cluster.tool(&format!("disable {table}")));
        // More batches than can be unfinished at once, and more events for the open table than the spool holds.
        let settings = config("{}", &[sink(hbase, &open, &format!("{CHOSEN}, batchSize: 3"))])
            + "spool: {maxBytes: 1MiB, waitForRoom: 60s}";
        let mut server = Server::start(&settings);
        let padded = |number| json!({"headers": {"padding": "x".repeat(2000)}, "body": number});
        for hundred in 0..11 {
            let events =
                (hundred * 100..hundred * 100 + 100).flat_map(|it| [to(&first, it), to(&second, it), padded(it)]);
            assert_eq!(server.post(Value::from_iter(events)).status, 200);
        }
        wait_until("the open table has everything", || server.sink_events("written") == 1100);
        assert_eq!(server.metric("sink_waiting_events", &[]), 2200.0);
        server.wait_for_log(&format!("{first}: the table is disabled"));
        assert_balanced(&server);

        server.kill();
        server.launch();
        let numbers = Vec::from_iter(0..1100);
        cluster.tool(&format!("enable {second}"));
        wait_until("the second table has everything", || cluster.count(&second).0 == 1100);
        cluster.tool(&format!("enable {first}"));
        server.wait_until_delivered();
        [open, first, second].iter().for_each(|table| assert_stored_once(cluster, table, &numbers));
        assert_balanced(&server);
    });
}

#[test]
fn events_that_wait_leave_room_for_the_others_and_keep_their_order() {
    on_both_transports(|cluster, hbase| {
        let [open, closed] = ["open", "closed"].map(|name| cluster.create(name, "f"));
        cluster.tool(&format!("disable {closed}"));
        let serializer = "{type: template, table: '%{table}', rowKey: row, columns: {'f:q': '%{body}'}}";
        let server = Server::start(
            &(config("{}", &[sink(hbase, &open, serializer)]) + "spool: {maxBytes: 1MiB, waitForRoom: 5s}"),
        );
        let wide = |number| json!({"headers": {"table": closed, "padding": "x".repeat(1000)}, "body": number});
        server.post(json!([wide(0)]));
        wait_until("it waits", || server.metric("sink_waiting_events", &[]) == 1.0);
        let post = |ten: u64| server.post(Value::from_iter((ten * 10..ten * 10 + 10).map(wide)));
        let (taken, refusal) = (1..).map(|ten| (ten * 10, post(ten))).find(|(_, answer)| answer.status != 200).unwrap();
        assert!(refusal.status == 503 && refusal.text.contains("would wait"), "{refusal:?}");
        (0..200).for_each(|_| assert_eq!(server.post(json!([{"body": "x".repeat(10_000)}])).status, 200));

        cluster.tool(&format!("enable {closed}"));
        server.wait_until_delivered();
        assert_eq!(cluster.scan(&closed)[0].value, (taken - 1).to_string());
        assert_balanced(&server);
    });
}

#[test]
fn under_ack_hbase_only_the_requests_for_a_disabled_table_notice() {
    on_both_transports(|cluster, hbase| {
        let [open, closed] = ["open", "closed"].map(|name| cluster.create(name, "f"));
        cluster.tool(&format!("disable {closed}"));
        let server = Server::start(&config("{ack: hbase, ackTimeout: 15s}", &[sink(hbase, &open, CHOSEN)]));
        let send = || server.post_with(&[("idempotency-key", "same")], json!([to(&closed, 1)]).to_string()).status;
        assert_eq!((send(), send()), (504, 503));
        assert_eq!(server.post(json!([to(&open, 1)])).status, 200);
        cluster.tool(&format!("enable {closed}"));
        wait_until("a 200", || send() == 200);
        [open, closed].iter().for_each(|table| assert_stored_once(cluster, table, &[1]));
    });
}

#[test]
fn events_wait_while_their_table_is_truncated_or_made_anew() {
    on_both_transports(|cluster, hbase| {
        let [own, chosen] = ["own", "chosen"].map(|name| cluster.create(name, "f"));
        let server = Server::start(&config("{}", &[sink(hbase, &own, CHOSEN)]));
        server.post(json!([to(&chosen, 0)]));
        server.wait_until_delivered();
        cluster.tool(&format!("disable {chosen}"));
        let mut sent = Vec::new();
        std::thread::scope(|scope| {
            let truncation = scope.spawn(|| cluster.tool(&format!("truncate {chosen}")));
            for number in (1..).take_while(|_| !truncation.is_finished()) {
                server.post(json!([to(&chosen, number)]));
                sent.push(number);
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        });
        server.wait_until_delivered();
        assert_stored_once(cluster, &chosen, &sent);

        cluster.tool(&format!("drop {chosen}"));
        server.post(json!([to(&chosen, 7)]));
        wait_until("it waits", || server.metric("sink_waiting_events", &[]) == 1.0);
        cluster.tool(&format!("create {chosen} f"));
        server.wait_until_delivered();
        assert_stored_once(cluster, &chosen, &[7]);
        assert_balanced(&server);
    });
}

#[test]
fn a_name_that_no_table_can_have_makes_a_dead_letter() {
    on_both_transports(|cluster, hbase| {
        let table = cluster.create("names", "f");
        let server = Server::start(&config("{}", &[sink(hbase, &table, CHOSEN)]));
        server.post(Value::from_iter(["zookeeper", "m²", "größe", "𝔞", "zookeeper:a", &table].map(|name| to(name, 1))));
        server.wait_until_delivered();
        assert_eq!((server.metric("dead_letters", &[]), cluster.count(&table)), (5.0, (1, 1)));
    });
}

#[test]
fn batches_shrink_to_fit_a_quota_and_grow_back() {
    let cluster = Cluster::shared();
    let table = cluster.create("quota", "f");
    cluster.tool(&format!("quota {table} 30000"));
    let start = |way| Server::start(&config("{}", &[sink(&format!("{way}, timeout: 4s"), &table, UNIQUE_ROWS)]));
    let (native, thrift, mut sent) = (start(cluster.native()), start(cluster.thrift()), 0..0);
    let mut is_refused = |server: &Server, count| {
        let failures = server.metric("hbase_requests_total", &["failure"]);
        sent = sent.end..sent.end + count;
        server.post(Value::from_iter(sent.clone().map(numbered)));
        server.wait_until_delivered();
        server.metric("hbase_requests_total", &["failure"]) > failures
    };
    // A server learns of a quota some time after a table's first write.
    wait_until("the quota holds", || is_refused(&native, 1000));
    is_refused(&thrift, 1000);
    cluster.tool(&format!("quota {table} 0"));
    wait_until("large batches pass at once", || !is_refused(&native, 3000));
    assert_stored_once(&cluster, &table, &Vec::from_iter(0..sent.end));
}

#[test]
fn a_batch_that_is_too_large_for_a_server_is_split_since_2_2() {
    let cluster = Cluster::exclusive();
    let small = cluster.start_region_server("hbase.ipc.max.request.size=100000");
    for transport in Transport::BOTH {
        let table = cluster.create("too_large", "f");
        wait_until("the server has joined", || cluster.try_tool(&format!("place {table} a {}", small.port)).is_ok());
        let hbase = format!("{}, timeout: 4s", transport.direct(&cluster));
        let server = Server::start(&config("{}", &[sink(&hbase, &table, KEYED_ROWS)]));
        // HBase 2.2 only hangs up, which singles out no row.
        let oversize = usize::from(version() != "2.2");
        let event =
            |number: usize| keyed(&number.to_string(), &"x".repeat(if number < oversize { 110_000 } else { 1000 }));
        server.post(Value::from_iter((0..800).map(event)));
        server.wait_until_delivered();
        let outcome = (cluster.count(&table).1, server.metric("dead_letters", &[]) as usize);
        assert_eq!(outcome, (800 - oversize, oversize), "{transport:?}");
        cluster.tool(&format!("drop {table}"));
    }
}
