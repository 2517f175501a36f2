//! Dead letters in a table. Dropping a server deletes its directory, as deleting a pod does.

use std::time::Instant;

use serde_json::{Value, json};

use super::{Transport, use_settable_clock};
use crate::cluster::{Cluster, wait_until};
use crate::support::{CONFIG, Server, get, json_lines};

/// Passing the first interceptor twice would show in a row.
const TEMPLATE: &str = "
sources:
  http:
    ack: hbase
    ackTimeout: 60s
    interceptors:
      - {type: search_replace, searchPattern: '^', replaceString: '>'}
      - {type: parse_time, name: date, header: day, format: PATTERNS}
sinks:
  events:
    hbase: {HBASE}
    table: EVENTS
    serializer:
      type: template
      rowKey: '%{KEY}-%{id()}'
      columns: {'f:body': '%{body}'}
      counters: [{row: total, column: 'f:count'}]
deadLetters: {table: LETTERS}
";

/// An application's tables, and its configuration before and after it is mended.
struct Application<'a> {
    cluster: &'a Cluster,
    events: String,
    letters: String,
    broken: String,
    mended: String,
}

impl<'a> Application<'a> {
    fn new(cluster: &'a Cluster, hbase: &str) -> Self {
        let events = cluster.create("events", "f");
        let letters = events.replace("events", "letters");
        let config = TEMPLATE.replace("HBASE", hbase).replace("EVENTS", &events).replace("LETTERS", &letters);
        let broken = config.replace("PATTERNS", "yyyy").replace("KEY", "key");
        let mended = config.replace("PATTERNS", "[yyyy, MMM]").replace("KEY", "day");
        Self { cluster, events, letters, broken, mended }
    }

    /// Each event has one row with one version, and was counted once.
    #[track_caller]
    fn assert_written_once(&self, count: usize) {
        let counted = self.cluster.counter(&self.events, "total f count");
        assert_eq!((self.cluster.count(&self.events).0, counted), (count + 1, count as i64));
        let bodies = self.cluster.scan(&self.events).into_iter().filter(|cell| cell.column == "f:body");
        assert_eq!(bodies.filter(|cell| cell.value.matches('>').count() == 1).count(), count);
    }
}

fn good(number: usize) -> Value {
    json!({"headers": {"day": "2024", "key": "k"}, "body": number})
}

/// An interceptor fails on every other one, and the serializer on the rest.
fn bad(number: usize) -> Value {
    json!({"headers": {"day": if number.is_multiple_of(2) { "May" } else { "2024" }}, "body": number})
}

fn post(server: &Server, events: impl IntoIterator<Item = Value>) -> Value {
    let answer = server.post(Value::from_iter(events));
    assert_eq!(answer.status, 200, "{}", answer.text);
    answer.json()
}

fn list(server: &Server, flags: &str) -> Vec<Value> {
    json_lines(server.expect(format!("dead-letters list --json {flags}").trim(), 0, &[]).as_bytes())
}

fn table_status(server: &Server) -> Value {
    get(&format!("http://{}/api/status", server.admin)).json()["spool"]["deadLetterTable"].take()
}

#[test]
fn letters_outlive_their_pod_and_any_instance_lists_and_replays_them() {
    let cluster = Cluster::shared();
    for transport in Transport::BOTH {
        let application = Application::new(&cluster, &transport.direct(&cluster));
        let sidecar = Server::start(&application.broken);
        let answer = post(&sidecar, (0..7).map(good).chain((7..11).map(bad)));
        drop(sidecar);
        assert_eq!([&answer["accepted"], &answer["deadLettered"]], [7, 4]);
        assert_eq!(cluster.count(&application.letters).0, 4);

        let other = Server::start(&application.broken);
        other.expect("dead-letters list --groups", 0, &["2 letters at sinks.events", "2 letters at sources.http"]);
        wait_until("they are counted", || other.metric("dead_letters", &[]) == 4.0);
        let first = list(&other, "--contains >7").remove(0);
        other.expect(&format!("dead-letters show {}", first["id"].as_str().unwrap()), 0, &["body: >7"]);
        let page = get(&format!("http://{}/api/dead-letters?limit=2&offset=1", other.admin)).json();
        assert_eq!(page, json!({"letters": list(&other, "")[1..3], "next": 3}));
        other.expect("dead-letters replay", 1, &["0 queued, 0 dropped, 4 failed again"]);
        assert_eq!((list(&other, "--contains >7"), list(&other, "").len()), (vec![first], 4));
        drop(other);

        let mended = Server::start(&application.mended);
        mended.expect("dead-letters replay --dry-run", 0, &["4 would be queued"]);
        mended.expect("dead-letters replay", 0, &["4 queued"]);
        assert_eq!((&table_status(&mended)["letters"], cluster.count(&application.letters).0), (&json!(0), 0));
        application.assert_written_once(11);
    }
}

#[test]
fn instances_that_replay_at_once_write_each_event_once() {
    let cluster = Cluster::shared();
    let application = Application::new(&cluster, &cluster.native());
    post(&Server::start(&application.broken), (0..3000).map(bad));
    // A small capacity makes many claims, and so many chances to collide.
    let config = application.mended.replace("    table:", "    capacity: 200\n    table:");
    let configs = [config.replace(&cluster.native(), &cluster.thrift()), config.clone(), config];
    let servers = configs.each_ref().map(|config| Server::start(config));
    let queued = std::thread::scope(|scope| {
        let replays =
            servers.each_ref().map(|server| scope.spawn(|| server.expect("dead-letters replay --json", 0, &[])));
        replays.map(|replay| json_lines(replay.join().unwrap().as_bytes())[0]["queued"].as_u64().unwrap())
    });
    assert!(queued.iter().sum::<u64>() == 3000 && !queued.contains(&3000), "{queued:?}");
    application.assert_written_once(3000);
    assert_eq!(cluster.count(&application.letters).0, 0);
}

#[test]
fn a_replay_that_is_cut_short_is_finished_by_its_restart_or_later_by_another() {
    let cluster = Cluster::shared();
    for keeps_its_disk in [true, false] {
        let application = Application::new(&cluster, &cluster.native());
        post(&Server::start(&application.broken), (0..10).map(bad));
        // The events wait for a family that is missing, with their letters claimed.
        let mut first = Server::start(&application.mended.replace("'f:", "'missing:"));
        let mut replay = crate::support::millrace();
        let replay =
            replay.args(["dead-letters", "replay", "--admin", &first.admin]).stderr(std::process::Stdio::null());
        let mut replay = replay.spawn().unwrap();
        wait_until("the events are in the spool", || first.metric("sink_pending_events", &[]) == 10.0);
        first.kill();
        replay.wait().unwrap();

        let mut second = Server::prepare(&application.mended);
        use_settable_clock(&mut second);
        second.launch();
        second.expect("dead-letters replay", 0, &["0 queued", "10 left to another replay"]);
        if keeps_its_disk {
            first.write(CONFIG, &application.mended);
            first.launch();
            first.expect("drain --timeout 90s", 0, &[]);
        } else {
            second.write("clock", "+180");
            second.expect("dead-letters replay", 0, &["10 queued"]);
        }
        application.assert_written_once(10);
        second.expect("dead-letters list", 0, &["no dead letters"]);
    }
}

#[test]
fn while_the_table_refuses_letters_a_request_with_one_gets_422() {
    let cluster = Cluster::shared();
    for transport in Transport::BOTH {
        let application = Application::new(&cluster, &transport.direct(&cluster));
        let server = Server::start(&application.broken);
        post(&server, [bad(0)]);
        cluster.tool(&format!("set {} READONLY true", application.letters));
        let send = || server.post_with(&[("idempotency-key", "k")], json!([bad(1), good(2), bad(4)]).to_string());
        let (status, body) = (send().status, send().json());
        assert_eq!((status, &body["written"], &body["notWritten"]), (422, &json!([1]), &json!([0, 2])), "{body}");
        assert!(body["error"].as_str().unwrap().contains("read-only"), "{body}");
        post(&server, [good(3)]);
        server.expect("dead-letters list", 0, &["2 more have yet to reach the table"]);

        cluster.tool(&format!("set {} READONLY false", application.letters));
        assert_eq!(send().status, 200);
        assert_eq!(cluster.count(&application.letters).0, 3);
        application.assert_written_once(2);
    }
}

#[test]
fn letters_on_disk_move_to_the_table_whatever_their_size_and_only_once() {
    let cluster = Cluster::shared();
    for transport in Transport::BOTH {
        let application = Application::new(&cluster, &transport.direct(&cluster));
        let mut server = Server::start(&application.broken.replace("deadLetters:", "# "));
        // No cell can hold it.
        let large = json!({"headers": {"day": "2024", "key": "k"}, "body": "0123456789a".repeat(1 << 20)});
        post(&server, [large, bad(1), bad(2)]);
        let events = |server: &Server| {
            let mut events: Vec<_> = list(server, "").iter().map(|it| it["event"].to_string()).collect();
            events.sort();
            events
        };
        let on_disk = events(&server);
        server.kill();
        let copy = |from, to| std::process::Command::new("cp").arg("-aT").args([from, to]).status().unwrap().success();
        let (data, backup) = (server.path("millrace-data"), server.path("backup"));
        assert!(copy(&data, &backup));
        server.write(CONFIG, &application.broken);
        server.expect("drain --timeout 90s --data-dir millrace-data -c millrace.yaml", 0, &[]);

        let other = Server::start(&application.mended);
        assert!(events(&other) == on_disk);
        other.expect("dead-letters replay", 1, &["2 queued, 0 dropped, 1 failed again"]);
        other.expect("dead-letters purge --all", 0, &["purged 1"]);
        // As if it had crashed before it could remove its files.
        assert!(copy(&backup, &data));
        server.launch();
        server.expect("drain --timeout 90s", 0, &[]);
        assert_eq!(cluster.count(&application.letters).0, 0);
        application.assert_written_once(2);
    }
}

#[test]
fn a_purge_or_replay_spares_later_letters_and_those_of_other_applications() {
    let cluster = Cluster::shared();
    let [shop, bank] = [(); 2].map(|()| Application::new(&cluster, &cluster.native()));
    let in_shop = Server::start(&shop.broken);
    post(&in_shop, (0..3).map(bad));
    let in_bank = Server::start(&bank.mended.replace(&bank.letters, &shop.letters));
    in_bank.expect("dead-letters replay", 1, &["0 queued", "3 kept", "--include-foreign"]);
    in_bank.expect("dead-letters purge --all", 0, &["purged 0", "3 from instances that write to other tables"]);

    let counted = json_lines(in_shop.expect("dead-letters purge --all --dry-run --json", 0, &[]).as_bytes()).remove(0);
    post(&in_shop, [bad(3)]);
    let purge = format!("dead-letters purge --all --include-foreign --up-to {}", counted["upTo"].as_str().unwrap());
    in_bank.expect(&purge, 0, &["purged 3"]);
    in_bank.expect("dead-letters replay --include-foreign", 0, &["1 queued"]);
    bank.assert_written_once(1);
}

#[test]
fn a_properties_file_names_the_table_and_one_that_cannot_be_created_has_its_statement() {
    let cluster = Cluster::shared();
    let mut server = Server::prepare("");
    let (table, quorum) = (cluster.create("flume", "f"), crate::cluster::variable("HBASE_ZOOKEEPER"));
    let properties = format!(
        "a.sources = r\na.channels = c\na.sinks = k\na.channels.c.type = memory
        a.sources.r.type = http\na.sources.r.port = 5140\na.sources.r.channels = c
        a.sinks.k.type = hbase2\na.sinks.k.channel = c\na.sinks.k.zookeeperQuorum = {quorum}
        a.sinks.k.table = {table}\na.sinks.k.columnFamily = f\na.millrace.deadLetters.table = absent:letters"
    );
    server.write("flume.properties", properties);
    server.arguments[2] = "flume.properties".into();
    server.launch();
    server.wait_for_log("create_namespace 'absent'; create 'absent:letters', {NAME => 'd'}");
}

/// With `LETTERS=1000000` and `--nocapture`, it prints how long each step takes at that size.
#[test]
fn a_table_too_large_to_count_stays_usable_in_flat_memory() {
    let count: usize = std::env::var("LETTERS").map_or(12_000, |count| count.parse().unwrap());
    let cluster = Cluster::shared();
    let application = Application::new(&cluster, &cluster.native());
    let started = std::cell::Cell::new(Instant::now());
    let lap = |step: &str, server: &Server| {
        let (taken, memory) = (started.replace(Instant::now()).elapsed(), server.memory_mib("RssAnon"));
        println!("{step}: {taken:.1?}, {memory} MiB, at most {} MiB with the code", server.memory_mib("VmHWM"));
        assert!(memory < 100, "{memory} MiB after {step}");
    };
    let server = Server::start(&application.broken);
    (0..count).step_by(4000).for_each(|first| _ = post(&server, (first..count.min(first + 4000)).map(bad)));
    lap("storing", &server);

    let server = Server::start(&application.mended);
    wait_until("they are counted", || table_status(&server)["hasMore"] == true);
    lap("starting", &server);
    server.expect("dead-letters list", 0, &["there are more"]);
    lap("list", &server);
    server.expect("dead-letters list --groups", 0, &[&format!("{count} dead letters in all")]);
    lap("list --groups", &server);
    let last = list(&server, &format!("--contains >{}", count - 1)).remove(0);
    lap("list --contains", &server);
    server.expect(&format!("dead-letters show {}", last["id"].as_str().unwrap()), 0, &[]);
    lap("show", &server);
    server.expect("dead-letters replay --stage date", 0, &[&format!("{} queued", count / 2)]);
    lap("replay of half", &server);
    server.expect("dead-letters purge --all", 0, &[&format!("purged {}", count / 2)]);
    lap("purge of the rest", &server);
    assert_eq!(cluster.counter(&application.events, "total f count"), count as i64 / 2);
    server.expect("dead-letters list", 0, &["no dead letters"]);
}
