//! Every fault in a seeded order, under load, into both transports at once. `scripts/soak` runs it for ten minutes.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Transport, assert_stored_once, config, sink, use_settable_clock};
use crate::cluster::Cluster;
use crate::proxy::Replies;
use crate::support::load::Load;
use crate::support::{CONFIG, Server};

/// An event without the header has nothing to write, and is a dead letter of each sink.
const SERIALIZER: &str = "{type: template, columns: {'f:number': '%{number}'}}";
const FAULTS: [&str; 11] =
    ["kill", "stop", "reload", "lose replies", "delay", "trickle", "close", "disable", "move", "split", "clock"];

fn is_bad(number: u64) -> bool {
    number % 97 == 13
}

fn event(number: u64) -> Value {
    if is_bad(number) { json!({"body": number}) } else { json!({"headers": {"number": number}}) }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn a_mix_of_faults_under_load_leaves_every_event_stored_once_and_the_ledger_balanced() {
    let (seconds, mut random) = (setting("SOAK_SECONDS", 0), fastrand::Rng::with_seed(setting("SOAK_SEED", 1)));
    let cluster = Cluster::shared();
    let tables = Transport::BOTH.map(|_| cluster.create("soak", "f 8"));
    let proxied = Transport::BOTH.map(Transport::proxied);
    let configure = |random: &mut fastrand::Rng| {
        let options = format!("batchSize: {}, table:", random.u32(50..4000));
        let sinks = [0, 1].map(|which| sink(&proxied[which].1, &tables[which], SERIALIZER).replace("table:", &options));
        let ack = if random.u8(..3) == 0 { "hbase" } else { "disk" };
        config(&format!("{{ack: {ack}, ackTimeout: 2s}}"), &sinks) + "spool: {maxBytes: 16MiB}\nshutdown: {timeout: 1s}"
    };
    let mut server = Server::prepare(&configure(&mut random));
    use_settable_clock(&mut server);
    server.launch();

    let (load, started) = (Load::start(&server.url(), 4, event), Instant::now());
    let (mut rounds, mut peak_mib) = (0, 0);
    while rounds == 0 || started.elapsed().as_secs() < seconds {
        let mut faults = FAULTS;
        random.shuffle(&mut faults);
        for fault in faults {
            let which = random.usize(..2);
            let (proxy, table) = (&proxied[which].0, &tables[which]);
            let pause = Duration::from_millis(random.u64(200..3000));
            peak_mib = peak_mib.max(server.memory_mib("VmHWM"));
            match fault {
                "kill" | "stop" => {
                    if fault == "kill" {
                        server.kill()
                    } else {
                        assert!(server.stop().success())
                    }
                    server.launch();
                }
                "reload" => server.write(CONFIG, configure(&mut random)),
                "lose replies" | "trickle" => {
                    proxy.set_replies(if fault == "trickle" { Replies::Trickle } else { Replies::Vanish });
                    sleep(pause);
                    proxy.set_replies(Replies::Pass);
                }
                "delay" => {
                    let _landing_late = proxy.delay(|| sleep(Duration::from_millis(300)));
                    sleep(pause * 2);
                }
                "close" => proxy.close_connections(),
                // HBase refuses these for a region in transition, and that is as good.
                "move" => _ = cluster.try_tool(&format!("move {table}")),
                "split" => _ = cluster.try_tool(&format!("split {table} {:02x}", random.u8(..))),
                "disable" => {
                    cluster.tool(&format!("disable {table}"));
                    sleep(pause);
                    cluster.tool(&format!("enable {table}"));
                }
                _ => server.write("clock", format!("-{}", random.u32(..600))),
            }
            sleep(pause / 4);
        }
        rounds += 1;
    }

    let (bad, good): (Vec<u64>, Vec<u64>) = load.finish().into_iter().partition(|number| is_bad(*number));
    server.wait_until_delivered();
    tables.iter().for_each(|table| assert_stored_once(&cluster, table, &good));
    assert_eq!(server.metric("dead_letters", &[]), 2.0 * bad.len() as f64);
    let pending_at_launch = server.log_lines("ready").last().unwrap()["pending"].as_u64().unwrap();
    let [queued, written, dead, lost] =
        ["queued", "written", "dead_lettered", "lost"].map(|outcome| server.sink_events(outcome));
    assert_eq!((pending_at_launch + queued, lost), (written + dead, 0));
    let faults = rounds * FAULTS.len();
    println!(
        "{:?}, {faults} faults: {} events in each table, {} dead letters, {peak_mib} MiB",
        started.elapsed(),
        good.len(),
        2 * bad.len()
    );
}
