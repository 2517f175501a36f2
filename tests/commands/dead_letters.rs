use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::rig::{LOGS, deliver, get, post, reload, run, status, values, with_silent_hbase};
use crate::support::{CONFIG, Server, eventually, millrace};

fn mended(config: &str) -> String {
    config.replace("pattern: yyyy", "pattern: yyyy/MM")
}

fn late_lines(count: usize) -> String {
    (0..count).map(|number| format!("u{number:05} [2024/05]\n")).collect()
}

fn letter_count(server: &Server) -> usize {
    run(server, "dead-letters list --json").gives(0, &[]).lines().len()
}

#[test]
fn letters_are_listed_filtered_grouped_and_shown_masked() {
    let server = Server::start(LOGS);
    deliver(&server, "al [x] pin=1234 \x1B[2J\nbo [x]\nnameless\ncy [2024]");
    let listed = run(&server, "dead-letters list").gives(0, &["al [x] pin=*! \\u{1b}[2J", "nameless"]);
    assert!(!listed.out.contains("pin=1234") && !listed.out.contains('\x1B'));
    let groups = run(&server, "dead-letters list --groups --json").lines();
    assert_eq!(groups.iter().map(|group| &group["count"]).collect::<Vec<_>>(), [2, 1]);
    let (group, example) = (groups[0]["id"].as_str().unwrap(), groups[1]["example"].as_str().unwrap());
    for (filter, count) in [
        (&format!("--group {group}")[..], 2),
        (&format!("--id {example}"), 1),
        ("--stage date", 2),
        ("--stage sinks.events", 1),
        ("--stage date --contains bo", 1),
        ("--reason key", 1),
        ("--since 1h", 3),
        ("--until 1h", 0),
        ("--offset 1 --limit 1", 1),
    ] {
        assert_eq!(
            run(&server, &format!("dead-letters list --json {filter}")).gives(0, &[]).lines().len(),
            count,
            "{filter}"
        );
    }
    run(&server, "dead-letters list --limit 2").gives(0, &["--offset 2"]);
    run(&server, &format!("dead-letters show {example}")).gives(0, &["sinks.events.serializer", "body: nameless"]);
    run(&server, "dead-letters show 1").gives(1, &["no dead letter"]);
    run(&server, "dead-letters list --since soon").gives(1, &["neither a time"]);
    assert_eq!(get(&server, "/api/dead-letters?limit=2").json()["next"], 2);
    let last = get(&server, "/api/dead-letters?limit=2&offset=2").json();
    assert_eq!((last["letters"].as_array().unwrap().len(), &last["next"]), (1, &json!(null)));
}

#[test]
fn replay_resumes_at_the_failed_interceptor_and_the_ledger_balances() {
    let server = Server::start(LOGS);
    deliver(&server, "al [2024/05] pin=1\nbo [x]");
    run(&server, "dead-letters replay").gives(1, &["0 queued, 0 dropped, 2 failed again"]);
    reload(&server, &mended(LOGS));
    run(&server, "dead-letters replay --dry-run").gives(1, &["1 would be queued", "1 fail again"]);
    assert_eq!((letter_count(&server), server.sink_events("queued")), (2, 0));
    run(&server, "dead-letters replay --contains al").gives(0, &["1 queued"]);
    // A second pass through the mask would add another `!`.
    assert_eq!(values(&server, "events"), ["al [2024/05] pin=*!"]);
    assert_eq!((letter_count(&server), server.sink_events("queued")), (1, 1));
    assert_eq!(status(&server)["ledger"]["unaccounted"], 0);
}

#[test]
fn replay_passes_a_mask_that_was_moved_ahead_of_the_failed_interceptor() {
    let mask = format!("{}\n", LOGS.lines().find(|line| line.contains("name: mask")).unwrap());
    let mut server = Server::start(&LOGS.replace(&mask, "").replace("sinks:\n", &format!("{mask}sinks:\n")));
    deliver(&server, "al [2024/05] pin=1234");
    server.stop();
    server.write(CONFIG, mended(LOGS));
    server.launch();
    run(&server, "dead-letters replay").gives(0, &["1 queued"]);
    assert_eq!(values(&server, "events"), ["al [2024/05] pin=*!"]);
}

#[test]
fn a_letter_whose_way_is_in_doubt_is_kept_until_the_whole_chain_is_asked_for() {
    let mut server = Server::start(LOGS);
    deliver(&server, "al [2024/05] secret");
    let first = "interceptors:\n      - {type: search_replace, searchPattern: secret, replaceString: x}";
    reload(&server, &mended(LOGS).replace("interceptors:", first));
    run(&server, "dead-letters replay").gives(1, &["1 kept", "now comes before", "--from-start"]);
    server.stop();
    std::fs::remove_file(server.path("millrace-data/interceptors.json")).unwrap();
    server.launch();
    run(&server, "dead-letters replay").gives(1, &["1 kept", "is not known"]);
    run(&server, "dead-letters replay --from-start").gives(0, &["1 queued"]);
    assert_eq!(values(&server, "events"), ["al [2024/05] x"]);
}

#[test]
fn a_sinks_letter_returns_to_that_sink_alone_even_under_a_new_name() {
    let all =
        "  all: {hbase: {embedded: true}, table: all, serializer: {type: template, columns: {'d:b': '%{body}'}}}\n";
    let server = Server::start(&format!("{LOGS}{all}"));
    deliver(&server, "nameless");
    reload(&server, &format!("{}sinks:\n{all}", LOGS.split_once("sinks:").unwrap().0));
    run(&server, "dead-letters replay").gives(1, &["1 kept", "its sink is gone"]);
    let renamed = LOGS.replace("  events:", "  visits:\n    renamedFrom: events").replace("%{user}", "%{user:-nobody}");
    reload(&server, &format!("{renamed}{all}"));
    run(&server, "dead-letters replay").gives(0, &["1 queued"]);
    assert_eq!([values(&server, "events"), values(&server, "all")], [["nameless"], ["nameless"]]);
    assert_eq!(status(&server)["ledger"]["unaccounted"], 0);
}

#[test]
fn a_replayed_letter_takes_its_place_among_the_writes_to_its_row() {
    let server = Server::start(LOGS);
    for line in ["al [2024/05] created", "al [2024] shipped", "bo [2024] created", "bo [2024/05] shipped"] {
        deliver(&server, line);
    }
    deliver(&server, "cy [2024/05] created\ncy [2024] shipped\ndi [2024/05] created\ndi [2024/05] shipped");
    reload(&server, &mended(LOGS));
    run(&server, "dead-letters replay").gives(0, &["5 queued"]);
    let expected = ["al [2024] shipped", "bo [2024/05] shipped", "cy [2024] shipped", "di [2024/05] shipped"];
    assert_eq!(values(&server, "events"), expected);
}

#[test]
fn a_replayed_letter_has_the_id_and_time_that_it_was_accepted_with() {
    let sink = |table: &str, key: &str| {
        let serializer = format!("{{type: template, rowKey: '{key}', columns: {{'d:at': '%t'}}}}");
        format!("  {table}: {{hbase: {{embedded: true}}, table: {table}, serializer: {serializer}}}\n")
    };
    let config = |key| format!("sources: {{http: {{}}}}\nsinks:\n{}{}", sink("now", "%{id()}"), sink("later", key));
    let server = Server::start(&config("%{missing}"));
    deliver(&server, "[{body: one}, {body: two}]");
    run(&server, "dead-letters replay").gives(1, &["2 failed again"]);
    run(&server, "drain").gives(0, &[]);
    reload(&server, &config("%{id()}"));
    run(&server, "dead-letters replay").gives(0, &["2 queued"]);
    assert_eq!(values(&server, "later").len(), 2);
    let cells = |table| server.scan(table).iter().map(|cell| json!([cell["row"], cell["value"]])).collect::<Vec<_>>();
    assert_eq!(cells("later"), cells("now"));
}

#[test]
fn a_purge_or_replay_after_its_dry_run_leaves_the_letters_that_have_come_since() {
    let mut server = Server::start(LOGS);
    let up_to = |server: &Server, command: &str| {
        run(server, &format!("dead-letters {command} --dry-run --json")).lines()[0]["upTo"].as_str().unwrap().to_owned()
    };
    deliver(&server, "al [x]\nnameless");
    let counted = up_to(&server, "purge --all");
    deliver(&server, "bo [x]\nlate");
    run(&server, &format!("dead-letters purge --all --up-to {counted}")).gives(0, &["purged 2"]);

    let counted = up_to(&server, "replay");
    deliver(&server, "later");
    run(&server, &format!("dead-letters replay --up-to {counted}")).gives(1, &["2 failed again"]);
    run(&server, "drain").gives(0, &[]);

    let counted = post(&server, "/api/dead-letters/purge", &json!({"all": true, "dryRun": true})).json();
    deliver(&server, "last");
    let order = json!({"all": true, "filter": {"upTo": counted["upTo"]}});
    assert_eq!([&counted["purged"], &post(&server, "/api/dead-letters/purge", &order).json()["purged"]], [3, 3]);
    server.stop();
    server.launch();
    assert!(post(&server, "/api/dead-letters/purge", &order).text.contains("before a restart"));
    assert_eq!(letter_count(&server), 1);
}

#[test]
fn on_a_terminal_purge_asks_and_takes_only_what_it_counted() {
    let server = Server::start(LOGS);
    deliver(&server, "al [x]\nbo [x]");
    for (answer, remaining) in [("n\n", 3), ("y\n", 1)] {
        let command = format!("{} dead-letters purge --all --admin {}", env!("CARGO_BIN_EXE_millrace"), server.admin);
        let mut terminal = Command::new("script");
        terminal.args(["-qefc", &command]).arg(server.path("terminal")).stdin(Stdio::piped()).stdout(Stdio::null());
        let mut terminal = terminal.spawn().expect("util-linux has `script`");
        let question = format!("Delete {} dead letters for good?", letter_count(&server));
        eventually("the question", || {
            std::fs::read_to_string(server.path("terminal")).ok().filter(|it| it.contains(&question))
        });
        deliver(&server, "late [x]");
        terminal.stdin.as_ref().unwrap().write_all(answer.as_bytes()).unwrap();
        terminal.wait().unwrap();
        assert_eq!(letter_count(&server), remaining);
    }
}

#[test]
fn replay_waits_for_a_sink_with_little_capacity() {
    let server = Server::start(LOGS);
    deliver(&server, &late_lines(100));
    reload(&server, &format!("{}    capacity: 15\n    batchDelay: 1ms\n", mended(LOGS)));
    run(&server, "dead-letters replay").gives(0, &["100 queued"]);
    assert_eq!((values(&server, "events").len(), server.sink_events("queued"), letter_count(&server)), (100, 100, 0));
}

#[test]
fn a_crash_during_replay_neither_loses_nor_repeats_a_letter() {
    // Each write has a row of its own, and HBase is away, so the replay stalls half way at the sink's capacity.
    let unique = |config: &str| config.replace("%{user}", "%{id()}");
    let (silent, _gateway) = with_silent_hbase();
    let mut server = Server::start(LOGS);
    deliver(&server, &late_lines(100));
    reload(&server, &format!("{}    capacity: 40\n", mended(&unique(&silent))));
    let mut replay = millrace();
    let mut replay =
        replay.args(["dead-letters", "replay", "--admin", &server.admin]).stderr(Stdio::null()).spawn().unwrap();
    eventually("the replay to begin", || (status(&server)["ledger"]["pending"] == 40).then_some(()));
    run(&server, "dead-letters purge --all").gives(1, &["under way"]);
    server.kill();
    assert!(!replay.wait().unwrap().success());
    server.write(CONFIG, mended(&unique(LOGS)) + "    renamedFrom: events");
    server.launch();
    run(&server, "dead-letters replay").gives(0, &["60 queued"]);
    let mut written = values(&server, "events");
    written.sort();
    assert_eq!(written, late_lines(100).lines().collect::<Vec<_>>());
}

#[test]
fn purge_takes_only_what_it_is_told_to() {
    let server = Server::start(LOGS);
    deliver(&server, "al [x]\nbo [x]\nnameless");
    run(&server, "dead-letters purge --reason=").gives(1, &["--all"]);
    run(&server, "dead-letters purge --all --dry-run").gives(0, &["would purge 3"]);
    run(&server, "dead-letters purge --stage date").gives(0, &["purged 2"]);
    run(&server, "dead-letters purge --all --json").gives(0, &[r#"{"purged":1,"#]);
    run(&server, "dead-letters list").gives(0, &["no dead letters"]);
}
