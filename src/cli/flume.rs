//! The commands for those who come from Flume.

use std::io::Write;
use std::net::{TcpListener, UdpSocket};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;

use super::terminal::print_problems;
use crate::cli::server::{self, Overrides};
use crate::config::flume::{self, Launch};
use crate::config::load::{Origin, Refused, load_from_host};
use crate::config::{ADMIN_PORT, Config, METRICS_PORT};
use crate::java::date::Zone;
use crate::options::Address;
use crate::pipeline::interceptor::Registry;

#[derive(clap::Subcommand)]
pub enum Command {
    Agent(Box<Agent>),
    Import(Import),
}

impl Command {
    pub fn run(self, registry: Registry) -> anyhow::Result<ExitCode> {
        match self {
            Self::Agent(command) => command.run(registry),
            Self::Import(command) => command.run(&registry),
        }
        .map(|()| ExitCode::SUCCESS)
    }
}

/// Serve a Flume properties file, with flume-ng's flags
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Examples:
  millrace agent -f flume.conf -n a1
  millrace agent --conf conf --conf-file conf/flume.conf --name a1 -Duser.timezone=UTC"
)]
pub struct Agent {
    /// The properties file
    #[arg(short = 'f', long, value_name = "FILE", required_unless_present = "remote")]
    conf_file: Option<PathBuf>,
    /// The agent [default: the file's only one]
    #[arg(short, long, env = "MILLRACE_AGENT", value_name = "AGENT")]
    name: Option<String>,
    /// Flume's configuration directory, for hbase-site.xml and flume-env.sh
    #[arg(short, long, value_name = "DIR")]
    conf: Option<PathBuf>,
    /// More directories for hbase-site.xml
    #[arg(short = 'C', long, value_name = "PATH", value_delimiter = ':')]
    classpath: Vec<String>,
    /// A Java system property, such as -Duser.timezone=UTC
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    defines: Vec<String>,
    /// Check the file, and do not start
    #[arg(short, long)]
    dryrun: bool,
    /// Ignored: JVM options, such as -Xmx1g
    #[arg(short = 'X', value_name = "OPTION")]
    jvm_options: Vec<String>,
    /// Ignored: Java plug-ins cannot run
    #[arg(long, value_name = "DIRS")]
    plugins_path: Option<String>,
    /// Ignored: a change that is valid takes effect, and one that is not changes nothing
    #[arg(long)]
    no_reload_conf: bool,
    #[arg(short = 'z', long = "zkConnString", short_aliases = ['u', 'p'], aliases = ["conf-uri", "zkBasePath"], hide = true)]
    remote: Vec<String>,
    #[command(flatten)]
    overrides: Overrides,
}

impl Agent {
    fn run(mut self, registry: Registry) -> anyhow::Result<()> {
        ensure!(
            self.remote.is_empty(),
            "a configuration cannot come from ZooKeeper or a URI; save it, and name it with -f"
        );
        self.jvm_options.iter().for_each(|option| tracing::info!("-X{option} is ignored: there is no JVM"));
        if self.plugins_path.is_some() {
            tracing::info!("--plugins-path is ignored: Java plug-ins cannot run");
        }
        if self.no_reload_conf {
            tracing::warn!("--no-reload-conf is ignored: a valid change to the file takes effect");
        }
        let classpath = self.classpath.into_iter().map(Into::into).collect();
        let launch =
            Launch { agent: self.name, conf_dir: self.conf, defines: self.defines, classpath, default_zone: None };
        let origin = Origin { file: self.conf_file, launch };
        if self.dryrun {
            let loaded = load_from_host(&origin, &registry)?;
            print_problems(&loaded.report);
            self.overrides.layout(&loaded).map_err(|report| Refused { report, files: loaded.files.clone() })?;
            println!("{} is valid", origin.name());
            return Ok(());
        }
        // A pipe can be read only once, and the server says what is wrong with a file that does not load.
        let is_file = origin.file.as_ref().is_some_and(|file| file.is_file());
        let loaded = is_file.then(|| load_from_host(&origin, &registry).ok()).flatten();
        let options = loaded.map(|loaded| loaded.config.options.clone()).unwrap_or_default();
        let _claims = [
            claim(&mut self.overrides.listeners.metrics_listen, &options.metrics.listen, METRICS_PORT),
            claim(&mut self.overrides.listeners.admin_listen, &options.admin.listen, ADMIN_PORT),
        ];
        server::run(&origin, &self.overrides, registry)
    }
}

/// Flume's agents have no such ports, and so share a host without a thought. The first agent gets a port that is left
/// at its default, and the others any free one. The port's UDP twin marks it as taken until the listener is bound, for
/// agents that start together.
fn claim(flag: &mut Option<Address>, configured: &Address, default_port: u16) -> Option<UdpSocket> {
    if flag.is_some() || *configured != Address::loopback(default_port) {
        return None;
    }
    let address = configured.to_string();
    let marker = UdpSocket::bind(&address).ok().filter(|_| TcpListener::bind(&address).is_ok());
    if marker.is_none() {
        tracing::warn!("{address} is taken, so a free port stands in; choose with --metrics-listen and --admin-listen");
        *flag = Some(Address::loopback(0));
    }
    marker
}

/// Print a Flume properties file as YAML
#[derive(clap::Args)]
#[command(after_help = "Examples:
  millrace import flume.conf > millrace.yaml
  millrace import flume.conf -n a1 --conf conf -Duser.timezone=UTC --helm > values.yaml")]
pub struct Import {
    /// The properties file
    file: PathBuf,
    #[command(flatten)]
    launch: Launch,
    /// Print values for the Helm chart, with the files that the configuration names
    #[arg(long)]
    helm: bool,
}

impl Import {
    fn run(self, registry: &Registry) -> anyhow::Result<()> {
        // The result may run where the zone is another.
        let default_zone = Some(Zone::process().map_err(anyhow::Error::msg)?.name().to_owned());
        let origin = Origin { file: Some(self.file.clone()), launch: Launch { default_zone, ..self.launch } };
        let (host, refused) = (origin.host(), |report| Refused { report, files: Default::default() });
        let contents = origin.read(&host).map_err(refused)?;
        ensure!(flume::is_properties(&self.file, &contents.text), "{} is not a Flume properties file", origin.name());
        let (tree, mut report) =
            flume::translate(&self.file, &contents, &origin.launch, &host, registry).map_err(refused)?;
        report.merge(Config::compile(&tree.clone().into_document(), &host, registry).1);
        if report.has_errors() {
            return Err(refused(report).into());
        }
        print_problems(&report);

        let yaml = if self.helm {
            let (values, advice) = flume::helm_values(tree, &host, registry)?;
            advice.iter().for_each(|advice| eprintln!("notice: {advice}"));
            values
        } else {
            tree.into_yaml(&host)
        };
        Ok(std::io::stdout().write_all(yaml.as_bytes())?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_agent_gets_a_default_port() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let outcome = |flag: Option<Address>, default_port| {
            let mut flag = flag;
            (claim(&mut flag, &Address::loopback(port), default_port), flag)
        };
        assert_eq!(outcome(None, port).1, Some(Address::loopback(0)), "another program listens");
        assert_eq!(outcome(None, port - 1).1, None, "the file chose the port");
        assert_eq!(outcome(Some(Address::loopback(port)), port).1, Some(Address::loopback(port)), "a flag chose it");
        drop(listener);
        let (_marker, first) = outcome(None, port);
        assert_eq!((first, outcome(None, port).1), (None, Some(Address::loopback(0))));
    }
}
