use std::path::PathBuf;

use anyhow::ensure;
use clap::builder::BoolishValueParser;

use crate::config::load::Loaded;
use crate::config::{ADMIN_PORT, Config, METRICS_PORT};
use crate::options::{Address, Place, Problem, Report};
use crate::runtime::reload::{ClusterOptions, Layout, OperatorPorts};
use crate::runtime::workload::WorkloadOptions;

/// Settings that belong to the deployment, and so win over the configuration.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Overrides {
    /// Where the spool, the dead letters and the embedded store are kept [default: millrace-data]
    #[arg(long, env = "MILLRACE_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    #[command(flatten)]
    pub listeners: ListenFlags,
    #[command(flatten)]
    pub cluster: ClusterOptions,
    #[command(flatten)]
    pub workload: WorkloadOptions,
    /// With no configuration that runs, pass the probes and wait for one, so that a sidecar lets its application start
    #[arg(long, env = "MILLRACE_WAIT_FOR_CONFIG", value_parser = BoolishValueParser::new(), hide_short_help = true)]
    pub wait_for_config: bool,
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct ListenFlags {
    /// Where sources listen: HOST for all of them, HOST:PORT for the only one, or SOURCE=HOST:PORT
    #[arg(long, env = "MILLRACE_LISTEN", value_name = "ADDRESS", value_delimiter = ',', value_parser = parse_listen)]
    pub listen: Vec<(Option<String>, Address)>,
    /// Where /metrics, /healthz and /readyz are served [default: 127.0.0.1:5141]
    #[arg(long, env = "MILLRACE_METRICS_LISTEN", value_name = "ADDRESS")]
    pub metrics_listen: Option<Address>,
    /// Where the admin API and the console are served [default: 127.0.0.1:5142]
    #[arg(long, env = "MILLRACE_ADMIN_LISTEN", value_name = "ADDRESS")]
    pub admin_listen: Option<Address>,
}

fn parse_listen(text: &str) -> Result<(Option<String>, Address), String> {
    let (source, address) =
        text.split_once('=').map_or((None, text), |(source, address)| (Some(source.trim().into()), address));
    Ok((source, address.parse()?))
}

impl Overrides {
    pub fn standby(&self) -> Option<OperatorPorts> {
        let defaults = (Address::loopback(METRICS_PORT), Address::loopback(ADMIN_PORT));
        self.wait_for_config.then(|| self.listeners.operator_ports(&defaults.0, &defaults.1))
    }

    pub fn layout(&self, loaded: &Loaded) -> Result<Layout, Report> {
        let layout = self.listeners.layout(loaded)?;
        Ok(Layout { data_dir: self.data_dir.clone().unwrap_or(layout.data_dir), ..layout })
    }
}

impl ListenFlags {
    /// Fails if the flags do not fit the configuration, or if two listeners would share a port. Flags can both cause
    /// and mend that, so the compiler cannot tell.
    pub fn layout(&self, Loaded { config, origin, .. }: &Loaded) -> Result<Layout, Report> {
        let whole_file = Place { file: origin.name(), ..Place::default() };
        let layout = self.apply(config).map_err(|error| Problem::error(whole_file.clone(), error))?;
        let report = layout.clashes(&config.listen_places, &whole_file);
        if report.has_errors() { Err(report) } else { Ok(layout) }
    }

    fn apply(&self, config: &Config) -> anyhow::Result<Layout> {
        let listening = || {
            config.sources.iter().flat_map(|it| it.source.addresses().into_iter().map(|address| (&it.name, address)))
        };
        for (source, address) in &self.listen {
            match source {
                Some(name) => {
                    ensure!(
                        listening().any(|(other, _)| other == name),
                        "--listen names no source that listens: {name:?}"
                    )
                }
                None => ensure!(
                    listening().count() <= 1 || address.port.is_none_or(|port| port == 0),
                    "--listen {address} would put several sources on one port; write SOURCE={address}"
                ),
            }
        }
        let with_flags = |(source, configured): (&String, Address)| {
            let applying = self.listen.iter().filter(|(name, _)| name.as_ref().is_none_or(|name| name == source));
            (source.clone(), applying.fold(configured, |address, (_, given)| given.or(&address)))
        };
        let OperatorPorts { metrics, admin } =
            self.operator_ports(&config.options.metrics.listen, &config.options.admin.listen);
        Ok(Layout { data_dir: config.data_dir(), sources: listening().map(with_flags).collect(), metrics, admin })
    }

    fn operator_ports(&self, metrics: &Address, admin: &Address) -> OperatorPorts {
        OperatorPorts {
            metrics: self.metrics_listen.clone().unwrap_or_default().or(metrics),
            admin: self.admin_listen.clone().unwrap_or_default().or(admin),
        }
    }
}
