use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::Duration;

use crate::*;

fn taildir(pattern: &str, more: &str) -> String {
    format!("{{type: taildir, filegroups: {{app: 'logs/{pattern}'}}, {more}}}")
}

/// Both with a pattern that matches rotated files, and with one that does not.
fn with_both_patterns(test: impl Fn(Server) + Sync) {
    std::thread::scope(|scope| {
        for pattern in [r"app\.log", r"app\.log.*"] {
            let test = &test;
            scope.spawn(move || test(start(&taildir(pattern, ""))));
        }
    });
}

#[test]
fn each_line_is_taken_once_through_kills_and_rotations() {
    with_both_patterns(|mut server| {
        let (log, mut random) = (server.path("logs/app.log"), fastrand::Rng::with_seed(1));
        for round in 0..12 {
            append(&log, lines(round * 2000..round * 2000 + 1000));
            // A file that comes and goes unseen, under a name that does not match, is nobody's to find.
            eventually("the file to be seen", || {
                rows(&server).contains(&format!("line {}", round * 2000)).then_some(())
            });
            append(&log, lines(round * 2000 + 1000..round * 2000 + 2000));
            std::thread::sleep(Duration::from_millis(random.u64(..150)));
            let is_down = round % 4 < 2;
            if is_down {
                server.kill();
            }
            let rotated = server.path(&format!("logs/app.log.{round}"));
            match round % 2 {
                0 => fs::rename(&log, rotated).unwrap(),
                _ => fs::copy(&log, rotated).and_then(|_| File::create(&log).map(drop)).unwrap(),
            }
            std::thread::sleep(Duration::from_millis(random.u64(..150)));
            server.kill();
            server.launch();
        }
        expect_rows(&server, &lines(0..24_000));
    });
}

#[test]
fn a_copy_that_is_made_well_before_the_truncation_is_not_read_again() {
    with_both_patterns(|server| {
        let log = server.path("logs/app.log");
        append(&log, lines(0..500));
        expect_rows(&server, &lines(0..500));
        fs::copy(&log, server.path("logs/app.log.1")).unwrap();
        append(&log, lines(500..510));
        expect_rows(&server, &lines(0..510));
        // The writer keeps its offset, and so leaves a hole.
        let offset = log.metadata().unwrap().len();
        File::create(&log).unwrap().write_all_at(lines(510..520).as_bytes(), offset).unwrap();
        expect_rows(&server, &lines(0..520));
    });
}

#[test]
fn a_file_that_is_written_anew_is_read_from_its_start_and_a_restored_one_is_not() {
    let mut server = start(&taildir(".*", ""));
    let [log, same] = ["logs/a", "logs/b"].map(|name| server.path(name));
    append(&log, lines(0..300));
    append(&same, "header\n");
    expect_rows(&server, &(lines(0..300) + "header"));
    server.kill();
    fs::write(&log, lines(300..700)).unwrap();
    // Most file systems hand out the inode again.
    fs::remove_file(&same).and_then(|()| fs::write(&same, "header\n")).unwrap();
    server.launch();
    expect_rows(&server, &(lines(0..700) + "header\nheader"));
    server.write("logs/a", lines(300..701));
    expect_rows(&server, &(lines(0..701) + "header\nheader"));
}

#[test]
fn a_last_line_waits_for_its_end_until_its_file_is_gone() {
    let server = start(&taildir(".*", ""));
    let log = server.path("logs/app.log");
    append(&log, "\u{FEFF}one\r\ntw");
    expect_rows(&server, "one");
    append(&log, "o\nthree");
    expect_rows(&server, "one\ntwo");
    fs::remove_file(log).unwrap();
    expect_rows(&server, "one\ntwo\nthree");
}

#[test]
fn the_first_start_goes_on_where_flume_was() {
    let mut server = prepare(&taildir(".*", "positionFile: positions.json, skipToEnd: true"));
    let [known, other, later] = ["logs/a", "logs/b", "logs/c"].map(|name| server.path(name));
    append(&known, "old\nnew\n");
    append(&other, "skipped\n");
    let position = serde_json::json!([{"inode": known.metadata().unwrap().ino(), "pos": 4, "file": known}]);
    server.write("positions.json", position.to_string());
    server.launch();
    expect_rows(&server, "new");
    server.kill();
    append(other, "more\n");
    append(later, "whole\n");
    server.write(CONFIG, fs::read_to_string(server.path(CONFIG)).unwrap().replace("own:", "renamed:"));
    server.launch();
    expect_rows(&server, "new\nmore\nwhole");
}

#[test]
fn stack_traces_long_lines_and_compressed_files_stop_nothing() {
    let server = start(&taildir(".*", r"multiline: {start: '^\S', timeout: 200ms}"));
    append(server.path("logs/old.gz"), b"\x1F\x8B\x08\nzz\n");
    let long = "x".repeat(600_000);
    append(server.path("logs/app.log"), format!("{long}\nerror\n at a\n at b\nnext\n"));
    expect_rows(&server, &format!("{long}\nerror\\x0A at a\\x0A at b\nnext"));
    server.wait_for_log("it is compressed");
}

#[test]
fn a_full_spool_holds_the_reading_back() {
    let mut server = prepare("");
    server.write(CONFIG, config(&taildir(".*", "")) + "spool: {maxBytes: 64KiB}");
    (0..300).for_each(|file| append(server.path(&format!("logs/{file}")), lines(file * 40..file * 40 + 40)));
    server.launch();
    expect_rows(&server, &lines(0..12_000));
}

#[test]
fn a_file_that_no_longer_matches_is_left_alone_and_keeps_its_place() {
    let server = start(&taildir("a|b", ""));
    append(server.path("logs/a"), "one\n");
    expect_rows(&server, "one");
    server.write(CONFIG, config(&taildir("b", "")));
    server.wait_for_log("configuration reloaded");
    append(server.path("logs/b"), "two\n");
    expect_rows(&server, "one\ntwo");
    append(server.path("logs/a"), "three\n");
    expect_rows(&server, "one\ntwo");
    server.write(CONFIG, config(&taildir("a|b", "")));
    expect_rows(&server, "one\ntwo\nthree");
}

#[test]
fn container_logs_are_followed_as_pods_come_and_go() {
    let source = r"{type: taildir, format: cri, filegroups: {pods: 'logs/*/*/\d+\.log'},
        interceptors: [{type: set, body: '%{namespace}/%{pod}/%{container} %{stream} %{timestamp} %{body}'}]}";
    let mut server = start(source);
    let (web, db) = (server.path("logs/shop_web-0_1f/app"), server.path("logs/bank_db-0_2e/postgres"));
    let entry = |text: &str| format!("2026-01-02T04:04:05.678901234+01:00 {text}\n");
    fs::create_dir_all(&web).unwrap();
    append(web.join("0.log"), entry("stdout F one") + &entry("stdout P tw") + &entry("stderr F oops"));
    let mut expected = "shop/web-0/app stdout 1767323045678 one\n".to_owned();
    expect_rows(&server, &expected);

    server.kill();
    append(web.join("0.log"), entry("stdout F o"));
    fs::rename(web.join("0.log"), web.join("0.log.20260102-030405")).unwrap();
    fs::create_dir_all(&db).unwrap();
    append(db.join("1.log"), entry("stderr F three") + "{\"log\": \"Docker's format\"}\n");
    server.launch();
    expected += "shop/web-0/app stdout 1767323045678 two\nshop/web-0/app stderr 1767323045678 oops\n";
    expected += "bank/db-0/postgres stderr 1767323045678 three\n";
    expect_rows(&server, &expected);
    assert_eq!(server.metric("dead_letters", &[]), 1.0);
}
