//! Each fault runs on both transports, in both acknowledgement modes.

use serde_json::{Value, json};

use super::{
    KEYED_ROWS, Transport, UNIQUE_ROWS, assert_stored_once, config, keyed, numbered, sink, use_settable_clock,
};
use crate::cluster::{Cluster, wait_until};
use crate::proxy::{Proxy, Replies};
use crate::support::load::Load;
use crate::support::{Server, eventually};

struct Setting<'a> {
    cluster: &'a Cluster,
    table: String,
    proxy: Proxy,
    server: Server,
    ack: &'static str,
}

fn in_every_setting(serializer: &str, scenario: impl Fn(&mut Setting<'_>) + Sync) {
    let cluster = &Cluster::shared();
    let run = |transport: Transport, ack| {
        let (table, (proxy, hbase)) = (cluster.create("faults", "f"), transport.proxied());
        let mut server =
            Server::prepare(&config(&format!("{{ack: {ack}, ackTimeout: 1s}}"), &[sink(&hbase, &table, serializer)]));
        use_settable_clock(&mut server);
        server.launch();
        let mut setting = Setting { cluster, table, proxy, server, ack };
        scenario(&mut setting);
        assert_eq!(setting.server.metric("dead_letters", &[]), 0.0);
        assert!(setting.server.memory_mib("VmHWM") < 100);
    };
    std::thread::scope(|scope| {
        for (transport, ack) in
            Transport::BOTH.into_iter().flat_map(|transport| [(transport, "disk"), (transport, "hbase")])
        {
            std::thread::Builder::new()
                .name(format!("{transport:?}, ack: {ack}"))
                .spawn_scoped(scope, move || run(transport, ack))
                .unwrap();
        }
    });
}

impl Setting<'_> {
    fn send(&self, event: &Value) -> u16 {
        self.server.post_with(&[("idempotency-key", "same")], json!([event]).to_string()).status
    }

    fn deliver(&self, event: &Value) {
        eventually("a 200", || (self.send(event) == 200).then_some(()));
        self.server.wait_until_delivered();
    }

    fn failures(&self) -> f64 {
        self.server.metric("hbase_requests_total", &["failure"])
    }

    /// Newest first.
    fn versions(&self) -> Vec<String> {
        self.cluster.scan(&self.table).into_iter().map(|version| version.value).collect()
    }

    fn under_load(&self, fault: impl FnOnce(&Load)) {
        let load = Load::start(&self.server.url(), 2, numbered);
        load.wait_for(50);
        fault(&load);
        load.wait_for(load.acknowledged() + 50);
        let numbers = load.finish();
        self.server.wait_until_delivered();
        assert_stored_once(self.cluster, &self.table, &numbers);
    }
}

#[test]
fn a_batch_that_is_applied_and_never_answered_is_stored_once() {
    in_every_setting(UNIQUE_ROWS, |setting| {
        setting.deliver(&numbered(0));
        let failures = setting.failures();
        let stall = setting.cluster.hold_answers(&setting.table, "");
        assert_eq!(setting.send(&numbered(1)), if setting.ack == "disk" { 200 } else { 504 });
        wait_until("the write is applied", || setting.versions().len() == 2);
        wait_until("it times out", || setting.failures() > failures);
        drop(stall);
        setting.deliver(&numbered(1));
        assert_stored_once(setting.cluster, &setting.table, &[0, 1]);
    });
}

#[test]
fn a_timed_out_write_that_lands_after_a_newer_one_changes_nothing() {
    in_every_setting(KEYED_ROWS, |setting| {
        setting.deliver(&keyed("row", "first"));
        let delay = setting.proxy.delay(|| {
            setting.send(&keyed("row", "older"));
            wait_until("the write is held up", || setting.proxy.delayed() > 0);
        });
        setting.deliver(&keyed("row", "older"));
        setting.deliver(&keyed("row", "newer"));
        drop(delay);
        wait_until("the held write has landed", || setting.proxy.delayed() == 0);
        assert_eq!(setting.versions(), ["newer", "older", "first"]);
    });
}

#[test]
fn closed_connections_and_trickling_replies_do_no_harm() {
    in_every_setting(UNIQUE_ROWS, |setting| {
        setting.under_load(|load| {
            setting.proxy.set_replies(Replies::Trickle);
            for _ in 0..3 {
                load.wait_for(load.acknowledged() + 30);
                setting.proxy.close_connections();
            }
            setting.proxy.set_replies(Replies::Pass);
        });
        // Now they are idle.
        setting.proxy.close_connections();
        let stored = setting.versions().len();
        setting.deliver(&json!({"body": "after"}));
        assert_eq!(setting.versions().len(), stored + 1);
    });
}

#[test]
fn events_wait_for_a_disabled_table() {
    in_every_setting(UNIQUE_ROWS, |setting| {
        setting.under_load(|_| {
            setting.cluster.tool(&format!("disable {}", setting.table));
            setting.server.wait_for_log("disabled");
            if setting.ack == "hbase" {
                setting.server.wait_for_log("requests are being refused");
            }
            setting.cluster.tool(&format!("enable {}", setting.table));
        });
    });
}

#[test]
fn the_later_write_wins_when_the_clock_steps_back() {
    in_every_setting(KEYED_ROWS, |setting| {
        setting.deliver(&keyed("row", "first"));
        setting.server.write("clock", "-12");
        setting.deliver(&keyed("row", "second"));
        setting.server.kill();
        setting.server.write("clock", "-25");
        setting.server.launch();
        setting.deliver(&keyed("row", "third"));
        let times: Vec<_> =
            setting.server.log_lines("ready").iter().map(|line| line["timestamp"].to_string()).collect();
        assert!(times[1] < times[0], "the clock did step back: {times:?}");
        assert_eq!(setting.versions(), ["third", "second", "first"]);
    });
}

#[test]
fn a_clock_that_was_a_year_ahead_dates_no_later_cell_in_the_future() {
    in_every_setting(KEYED_ROWS, |setting| {
        setting.server.write("clock", "+365d");
        setting.deliver(&keyed("ahead", "first"));
        setting.server.write("clock", "+0");
        setting.deliver(&keyed("back", "second"));
        setting.deliver(&keyed("back", "third"));
        let (cells, now) = (setting.cluster.scan(&setting.table), millrace::event::now_millis());
        let cells: Vec<_> = cells.iter().map(|cell| (&cell.value[..], cell.timestamp > now)).collect();
        assert_eq!(cells, [("first", true), ("third", false), ("second", false)]);
        assert_eq!(setting.server.metric("sink_clock_steps_total", &[]), 1.0);
        setting.server.wait_for_log("the clock has stepped back");
    });
}

#[test]
fn a_counter_is_exact_when_replies_are_lost_even_across_a_restart() {
    let cluster = Cluster::shared();
    let (table, (proxy, hbase)) = (cluster.create("exact", "f"), Transport::Native.proxied());
    // Without a payload, the increment is the only call.
    let mut server = Server::start(&config("{}", &[sink(&hbase, &table, "{payloadColumn: ''}, columnFamily: f")]));
    let (events, count) = (Value::from_iter((0..10).map(numbered)), || cluster.counter(&table, "incRow f iCol"));
    for (before, restarts) in [(0, false), (20, true)] {
        server.post(&events);
        server.wait_until_delivered();
        proxy.set_replies(Replies::Vanish);
        server.post(&events);
        wait_until("the increment is applied", || count() == before + 20);
        if restarts {
            server.kill();
        }
        proxy.set_replies(Replies::Pass);
        if restarts {
            server.launch();
        }
        server.wait_until_delivered();
        assert_eq!(count(), before + 20);
    }
}

#[test]
fn a_stuck_region_stalls_no_other() {
    let cluster = Cluster::shared();
    let table = cluster.create("stuck", "f m");
    let server = Server::start(&config("{}", &[sink(&cluster.native(), &table, KEYED_ROWS)]));
    let stall = cluster.hold_writes(&table, "m");
    for round in 1..=8 {
        server.post(json!([keyed(&format!("a{round}"), "free"), keyed(&format!("z{round}"), "stuck")]));
        wait_until("the free region has its row", || cluster.count(&table).0 == round);
    }
    wait_until("the stuck rows are out of the way", || server.metric("sink_waiting_events", &[]) == 8.0);
    wait_until("the others are done with", || server.sink_events("written") == 8);
    drop(stall);
    server.wait_until_delivered();
    assert_eq!(cluster.count(&table), (16, 16));
}
