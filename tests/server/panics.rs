//! A panic fails one event or one configuration, or else it ends the process. None leaves it half alive.

use std::process::Command;
use std::time::Duration;

use millrace::cli::server::{ListenFlags, Overrides};
use millrace::config::load::{Origin, load_from_host};
use millrace::event::Event;
use millrace::interceptor::{Context, Interceptor, Registry, Stop};

use crate::support::{CONFIG, Server, eventually};
use crate::{EMBEDDED, config};

const IS_SERVER: &str = "PANICKING_SERVER";

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Broken {
    #[serde(default)]
    at_load: bool,
}

impl Interceptor for Broken {
    fn intercept<'a>(&'a self, _: &mut Event<'a>, _: &Context<'a>) -> Result<(), Stop> {
        tokio::spawn(async {
            tokio::time::sleep(Duration::from_millis(500)).await;
            panic!("in a task");
        });
        panic!("on an event");
    }
}

fn registry() -> Registry {
    let mut registry = Registry::default();
    registry.register_interceptor("broken", |broken: Broken| {
        assert!(!broken.at_load);
        Ok::<_, String>(broken)
    });
    registry
}

#[test]
fn a_plug_in_that_panics_on_its_options_refuses_the_configuration() {
    let files = Server::prepare(&config("{interceptors: [{type: broken, at_load: true}]}", EMBEDDED, ""));
    let refused = load_from_host(&Origin { file: Some(files.path(CONFIG)), ..Origin::default() }, &registry());
    assert!(refused.is_err_and(|refused| refused.to_string().contains("the interceptor panicked")));
}

#[test]
fn a_panic_in_a_task_ends_the_process_and_one_on_an_event_does_not() {
    // Only a process of its own can be seen to exit, so this test runs itself once more as the server.
    if std::env::var_os(IS_SERVER).is_some() {
        tracing_subscriber::fmt().with_writer(std::io::stderr).init();
        let any_port = || "127.0.0.1:0".parse().unwrap();
        let listeners = ListenFlags {
            listen: vec![(None, any_port())],
            metrics_listen: Some(any_port()),
            admin_listen: Some(any_port()),
        };
        let origin = Origin { file: Some(CONFIG.into()), ..Origin::default() };
        return millrace::cli::server::run(&origin, &Overrides { listeners, ..Overrides::default() }, registry())
            .unwrap();
    }
    let tests = "tests: [{events: [{body: b}], expect: [{deadLetter: panicked}]}]";
    let files = Server::prepare(&config("{interceptors: [broken]}", EMBEDDED, tests));
    let mut server = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .env(IS_SERVER, "1")
        .current_dir(files.directory.path())
        .stdout(std::process::Stdio::null())
        .stderr(std::fs::File::create(files.path("log")).unwrap())
        .spawn()
        .unwrap();
    assert_eq!(eventually("the exit", || server.try_wait().unwrap()).code(), Some(70));
    let log = files.log();
    assert!(log.contains("ready") && log.contains("in a task") && !log.contains("on an event"), "{log}");
}
