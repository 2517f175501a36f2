//! What `flume-ng`'s command line and `flume-env.sh` say about an agent.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf, absolute};

use crate::options::{Environment, Place, Problem, Severity};

pub const TIME_ZONE: &str = "user.timezone";
const COMMAND_LINE: &str = "the command line";

/// How a properties file is read.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Launch {
    /// The agent of a Flume properties file [default: its only one]
    #[arg(short = 'n', long = "name", env = "MILLRACE_AGENT", value_name = "AGENT")]
    pub agent: Option<String>,
    /// Flume's configuration directory, for hbase-site.xml and flume-env.sh
    #[arg(long = "conf", value_name = "DIR")]
    pub conf_dir: Option<PathBuf>,
    /// A Java system property for a properties file, such as -Duser.timezone=UTC
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    pub defines: Vec<String>,
    /// More places for hbase-site.xml.
    #[arg(skip)]
    pub classpath: Vec<PathBuf>,
    /// The zone to write out for date patterns, unless `user.timezone` names one.
    #[arg(skip)]
    pub default_zone: Option<String>,
}

/// The system properties that Flume's JVM would have had.
pub struct Jvm {
    /// Each with its value and the file that sets it.
    defined: BTreeMap<String, (String, String)>,
    built_in: BTreeMap<&'static str, Option<String>>,
    consulted: RefCell<BTreeSet<String>>,
}

impl Launch {
    /// The first hbase-site.xml on the class path that `flume-ng` builds, with its text.
    pub(super) fn hbase_site(&self, environment: &dyn Environment) -> Option<(PathBuf, String)> {
        let variable = |name| environment.variable(name).filter(|value| !value.is_empty());
        let flume_classpath = variable("FLUME_CLASSPATH").unwrap_or_default();
        (self.conf_dir.iter().chain(&self.classpath).cloned())
            .chain(std::env::split_paths(&flume_classpath))
            .chain(variable("HBASE_CONF_DIR").map(PathBuf::from))
            .chain(variable("HBASE_HOME").map(|home| Path::new(&home).join("conf")))
            .filter(|directory| !directory.as_os_str().is_empty())
            .filter_map(|directory| absolute(directory.join("hbase-site.xml")).ok())
            .find_map(|path| Some((path.clone(), String::from_utf8_lossy(&environment.read(&path).ok()?).into_owned())))
    }
}

impl Jvm {
    pub fn new(launch: &Launch, environment: &dyn Environment) -> Self {
        let mut defined = BTreeMap::new();
        let mut define = |text: &str, file: &str| {
            let (key, value) = text.split_once('=').unwrap_or((text, ""));
            defined.insert(key.to_owned(), (value.to_owned(), file.to_owned()));
        };
        let tool_options = environment.variable("JAVA_TOOL_OPTIONS").unwrap_or_default();
        defines_in(&tool_options).for_each(|text| define(text, "JAVA_TOOL_OPTIONS"));
        // The script is not run, so only the flags that it spells out are seen. It often holds secrets, so it is not
        // read through the environment, which keeps and shows the files of a configuration.
        if let Some(path) = launch.conf_dir.as_ref().map(|directory| directory.join("flume-env.sh"))
            && let Ok(script) = std::fs::read(&path)
        {
            let script = String::from_utf8_lossy(&script);
            let code = script.lines().filter_map(|line| line.split('#').next());
            code.flat_map(defines_in).for_each(|text| define(text, &path.display().to_string()));
        }
        launch.defines.iter().for_each(|text| define(text, COMMAND_LINE));
        let built_in = BTreeMap::from([
            (TIME_ZONE, launch.default_zone.clone()),
            ("user.home", environment.variable("HOME")),
            ("user.name", environment.variable("USER")),
            ("user.dir", std::env::current_dir().ok().map(|directory| directory.display().to_string())),
        ]);
        Self { defined, built_in, consulted: RefCell::default() }
    }

    pub fn property(&self, key: &str) -> Option<String> {
        self.consulted.borrow_mut().insert(key.to_owned());
        self.defined.get(key).map(|(value, _)| value.clone()).or_else(|| self.built_in.get(key)?.clone())
    }

    pub fn place(&self, key: &str) -> Place {
        let file = self.defined.get(key).map_or(COMMAND_LINE, |(_, file)| file);
        Place { file: file.to_owned(), line: None, key: format!("-D{key}") }
    }

    pub fn time_zone(&self) -> Option<String> {
        self.property(TIME_ZONE).filter(|zone| !zone.is_empty())
    }

    /// Whether `${NAME}` reads the environment.
    pub fn resolves_bare_variables(&self) -> bool {
        self.property("propertiesImplementation").as_deref() == Some("org.apache.flume.node.EnvVarResolverProperties")
    }

    /// A word on each property that nothing asked for.
    pub fn leftovers(&self) -> Vec<Problem> {
        self.resolves_bare_variables();
        self.time_zone();
        let consulted = self.consulted.borrow();
        let unused = self.defined.keys().filter(|key| !consulted.contains(*key));
        let problem = |key: &String| {
            let (severity, message) = match &key[..] {
                "java.security.krb5.conf" => (Severity::Warning, "ignored; name the file in KRB5_CONFIG"),
                "user.language" | "user.country" => (Severity::Notice, "ignored: `millis` reads dates in English"),
                "file.encoding" => (Severity::Notice, "ignored: a body is read in its request's charset, or UTF-8"),
                "flume.root.logger" => (Severity::Notice, "ignored; use --log-level"),
                _ => (Severity::Notice, "ignored: there is no JVM"),
            };
            Problem { severity, place: self.place(key), message: message.into() }
        };
        unused.map(problem).collect()
    }
}

/// Passwords are for keystores, and are left out so that no `${sys:…}` can show one.
fn defines_in(shell_text: &str) -> impl Iterator<Item = &str> {
    let defines = shell_text.split([' ', '\t', '"', '\'']).filter_map(|word| word.strip_prefix("-D"));
    defines.filter(|text| !text.contains('$') && !text.to_ascii_lowercase().contains("password="))
}
