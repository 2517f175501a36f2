use crate::rig::{LOGS, run, with_silent_hbase};
use crate::support::Server;

#[test]
fn every_command_has_examples_and_a_line_in_the_manual() {
    let server = Server::prepare("");
    let commands = |parent: &str| {
        let help = run(&server, &format!("{parent}--help")).gives(0, &["Examples:"]).out;
        let lines = help
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .map_while(|line| line.split_whitespace().next());
        lines.filter(|name| *name != "help").map(|name| format!("{parent}{name} ")).collect::<Vec<_>>()
    };
    let (top, letters) = (commands(""), commands("dead-letters "));
    assert!(top.len() >= 11 && letters.len() == 4);
    for command in top.iter().chain(&letters) {
        run(&server, &format!("{command}--help")).gives(0, &["Examples:"]);
        let name = command.split_whitespace().last().unwrap();
        assert!(include_str!("../../docs/reference/commands.md").contains(&format!("`{name}")), "{name}");
    }
}

#[test]
fn logging_options_go_on_either_side_of_the_command_and_others_only_after_it() {
    let server = Server::prepare(LOGS);
    run(&server, "--log-format json validate -c millrace.yaml").gives(0, &["millrace.yaml is valid"]);
    run(&server, "validate --log-format json -c millrace.yaml").gives(0, &["millrace.yaml is valid"]);
    run(&server, "-c millrace.yaml validate").gives(2, &["put --config after"]);
}

#[test]
fn completions_cover_the_usual_shells() {
    for shell in ["bash", "zsh", "fish"] {
        run(&Server::prepare(""), &format!("completions {shell}")).gives(0, &["dead-letters", "from-start"]);
    }
}

#[test]
fn validate_connects_only_when_asked_and_leaves_no_files() {
    let (silent, _gateway) = with_silent_hbase();
    let server = Server::prepare(&format!("{silent}  local: {{hbase: {{embedded: true}}, table: t, columnFamily: f}}"));
    run(&server, "validate -c millrace.yaml").gives(0, &["is valid"]);
    let sinks = &run(&server, "validate -c millrace.yaml --connect --json").gives(1, &[]).lines()[0]["sinks"];
    assert!(sinks[0]["error"].is_string() && sinks[1]["error"].is_null(), "{sinks}");
    assert_eq!(std::fs::read_dir(server.directory.path()).unwrap().count(), 1);
}
