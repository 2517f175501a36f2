use std::io::{IsTerminal, stderr};

use tracing_subscriber::EnvFilter;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct LogOptions {
    /// How log lines are written to standard error
    #[arg(long, env = "MILLRACE_LOG_FORMAT", value_enum, ignore_case = true, default_value_t, global = true)]
    pub log_format: Format,
    /// The least level to log, or filters such as "warn,millrace=debug"
    #[arg(long, env = "MILLRACE_LOG", value_name = "LEVEL", default_value = "warn,millrace=info,kube=off,zookeeper_client=error", value_parser = check_filter, global = true)]
    pub log_level: String,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

fn check_filter(text: &str) -> Result<String, tracing_subscriber::filter::ParseError> {
    EnvFilter::try_new(text).map(|_| text.to_owned())
}

pub fn start(options: &LogOptions) {
    let has_colour = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let builder = tracing_subscriber::fmt().with_env_filter(&options.log_level).with_writer(stderr);
    // A plug-in's `main` may have set up logging already.
    _ = match options.log_format {
        Format::Text => builder.with_target(false).with_ansi(has_colour).try_init(),
        Format::Json => builder.json().flatten_event(true).try_init(),
    };
}
