//! Runs the real binary, as a user would. Test targets include this with `#[path]`.

pub mod flume;
pub mod load;

use std::fs::{self, File};
use std::io::Write;
use std::net::{Shutdown, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// Generous, because a slow machine is no failure.
pub const PATIENCE: Duration = Duration::from_secs(90);
pub const CONFIG: &str = "millrace.yaml";

/// A server in a directory of its own, on ports of its own, which it keeps across restarts.
pub struct Server {
    pub directory: TempDir,
    /// The first source's address.
    pub ingest: String,
    pub metrics: String,
    pub admin: String,
    /// The arguments that come before the listeners' flags.
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// Without it, sources listen where the configuration says.
    pub has_listen_flag: bool,
    process: Option<Child>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub text: String,
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {}", self.text))
    }
}

/// The binary, with none of the caller's `MILLRACE_*` variables.
pub fn millrace() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_millrace"));
    std::env::vars()
        .filter(|(name, _)| name.starts_with("MILLRACE_"))
        .for_each(|(name, _)| _ = command.env_remove(name));
    command
}

/// A client that keeps its connections, and takes any status as an answer.
pub fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(PATIENCE)).build().into()
}

pub fn try_post(agent: &ureq::Agent, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Answer, ureq::Error> {
    answer(headers.iter().fold(agent.post(url), |request, (name, value)| request.header(*name, *value)).send(body)?)
}

pub fn get(url: &str) -> Answer {
    agent().get(url).call().and_then(answer).unwrap()
}

fn answer(mut response: ureq::http::Response<ureq::Body>) -> Result<Answer, ureq::Error> {
    let text = response.body_mut().with_config().limit(u64::MAX).read_to_string()?;
    Ok(Answer { status: response.status().as_u16(), headers: response.headers().clone(), text })
}

/// Polls until `check` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Sends `bytes` over TCP, ends the stream, and returns all that comes back.
pub fn exchange(address: &str, bytes: impl AsRef<[u8]>) -> String {
    let (stream, bytes) = (TcpStream::connect(address).unwrap(), bytes.as_ref());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| (&stream).write_all(bytes).and_then(|()| stream.shutdown(Shutdown::Write)));
        std::io::read_to_string(&stream).unwrap()
    })
}

pub fn json_lines(bytes: &[u8]) -> Vec<Value> {
    str::from_utf8(bytes).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

impl Server {
    pub fn start(config: &str) -> Self {
        let mut server = Self::prepare(config);
        server.launch();
        server
    }

    /// Writes the configuration, and leaves [`Server::launch`] to the caller.
    pub fn prepare(config: &str) -> Self {
        let any_port = || "127.0.0.1:0".to_owned();
        let server = Self {
            directory: TempDir::new().unwrap(),
            ingest: any_port(),
            metrics: any_port(),
            admin: any_port(),
            arguments: ["run", "-c", CONFIG].map(Into::into).into(),
            variables: Vec::new(),
            has_listen_flag: true,
            process: None,
        };
        server.write(CONFIG, config);
        server
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Replaces a file in one step.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path("next"), contents).unwrap();
        fs::rename(self.path("next"), self.path(name)).unwrap();
    }

    /// Starts the process, again if it was stopped, and waits until it is ready.
    pub fn launch(&mut self) {
        let has_one_source = self.log_lines("taking events").len() == self.log_lines("ready").len();
        let launches = self.log_lines("ready").len();
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut command = millrace();
        command.args(&self.arguments).args([
            "--log-format",
            "json",
            "--metrics-listen",
            &self.metrics,
            "--admin-listen",
            &self.admin,
        ]);
        if self.has_listen_flag {
            command.args(["--listen", if has_one_source { &self.ingest } else { "127.0.0.1:0" }]);
        }
        command.current_dir(self.directory.path()).envs(self.variables.clone()).stdin(Stdio::null()).stderr(log);
        let sources_before = self.log_lines("taking events").len();
        self.process = Some(command.spawn().unwrap());
        eventually("the server to be ready", || {
            assert!(self.process.as_mut().unwrap().try_wait().unwrap().is_none(), "it exited:\n{}", self.log());
            (self.log_lines("ready").len() > launches).then_some(())
        });
        let address = |line: &Value| line["address"].as_str().unwrap().to_owned();
        self.ingest = self.log_lines("taking events").get(sources_before).map(address).unwrap_or_default();
        self.metrics = address(self.log_lines("serving metrics").last().unwrap());
        self.admin = address(self.log_lines("serving the console").last().unwrap());
    }

    /// Where a source last began to listen.
    pub fn address_of(&self, source: &str) -> String {
        let line = self.log_lines("taking events").into_iter().rfind(|line| line["source"] == source).unwrap();
        line["address"].as_str().unwrap().to_owned()
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the server runs").id()
    }

    /// `name` is such as "HUP".
    pub fn signal(&self, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.pid())]).status().unwrap().success());
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            _ = process.kill();
            _ = process.wait();
        }
    }

    /// SIGTERM.
    pub fn stop(&mut self) -> ExitStatus {
        self.signal("TERM");
        self.wait()
    }

    pub fn wait(&mut self) -> ExitStatus {
        let status = eventually("the server to exit", || self.process.as_mut().unwrap().try_wait().unwrap());
        self.process = None;
        status
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.ingest)
    }

    pub fn post(&self, body: impl ToString) -> Answer {
        self.post_with(&[], body.to_string())
    }

    pub fn post_with(&self, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Answer {
        try_post(&agent(), &self.url(), headers, body.as_ref()).unwrap()
    }

    /// The sum of the series of `millrace_<name>` whose labels contain all of `labels`, such as `outcome="lost"`.
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let (text, name) = (get(&format!("http://{}/metrics", self.metrics)).text, format!("millrace_{name}"));
        let samples = text.lines().filter_map(|line| line.rsplit_once(' '));
        let chosen = samples.filter(|(series, _)| {
            series.split('{').next() == Some(&name) && labels.iter().all(|label| series.contains(label))
        });
        chosen
            .map(|(_, value)| value.parse::<f64>().unwrap())
            .reduce(|a, b| a + b)
            .unwrap_or_else(|| panic!("no {name} {labels:?}"))
    }

    /// Sinks' events with this outcome.
    pub fn sink_events(&self, outcome: &str) -> u64 {
        self.metric("sink_events_total", &[&format!("outcome=\"{outcome}\"")]) as u64
    }

    pub fn wait_until_delivered(&self) {
        eventually("the spool to drain", || (self.metric("sink_pending_events", &[]) == 0.0).then_some(()));
    }

    /// Runs a command in the server's directory.
    pub fn command(&self, arguments: &[&str]) -> Output {
        let mut command = millrace();
        command.args(arguments).current_dir(self.directory.path()).envs(self.variables.clone());
        command.env("MILLRACE_ADMIN_LISTEN", &self.admin).output().unwrap()
    }

    /// Runs `line`, split at its spaces. Returns both outputs, which must hold each of `parts`.
    #[track_caller]
    pub fn expect(&self, line: &str, code: i32, parts: &[&str]) -> String {
        let output = self.command(&line.split(' ').collect::<Vec<_>>());
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.code() == Some(code) && parts.iter().all(|part| text.contains(part)), "{line}: {text}");
        text
    }

    /// The cells of a table in the embedded store.
    pub fn scan(&self, table: &str) -> Vec<Value> {
        let output = self.command(&["scan", table, "--json", "--data-dir", "millrace-data"]);
        assert!(output.status.success(), "{output:?}");
        json_lines(&output.stdout)
    }

    /// Everything logged, over all launches.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    pub fn log_lines(&self, message: &str) -> Vec<Value> {
        self.log()
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|line| line["message"] == message)
            .collect()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        eventually(&format!("{text:?} in the log"), || self.log().contains(text).then_some(()));
    }

    /// A field of /proc/PID/status, such as "VmHWM".
    pub fn memory_mib(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "the server's log ends:\n{}",
                log.lines().rev().take(30).collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join("\n")
            );
        }
    }
}
