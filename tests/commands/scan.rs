use crate::rig::{LOGS, deliver, run};
use crate::support::Server;

#[test]
fn a_scan_goes_on_from_a_key_as_it_was_printed() {
    let server = Server::start(LOGS);
    deliver(&server, "zoe [2024]\nzoë [2024]\nzoλ [2024]\n");
    let page = run(&server, r"scan events --from zo\xC3\xAB --limit 1").gives(0, &[]).out;
    assert_eq!(page.lines().step_by(2).collect::<Vec<_>>(), [r"zo\xC3\xAB", "1 row"]);
    run(&server, "scan other").gives(1, &[r#"no table "other"; it has events"#]);
}
