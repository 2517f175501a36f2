//! Hadoop's configuration format, and what a client takes from `hbase-site.xml`.

use std::collections::HashMap;

use super::options::KerberosOptions;
use super::{Address, MASTER_PORT, Protection, Registry, ZOOKEEPER_PORT};
use crate::options::Environment;
use crate::process::tls;
use crate::sinks::hbase::MAX_ROW_BYTES;

/// Hadoop's own limit on `${...}` in one value.
const MAX_SUBSTITUTIONS: usize = 20;
const MAX_VALUE_BYTES: usize = 1 << 16;

pub struct Site<'a> {
    properties: HashMap<String, String>,
    environment: &'a dyn Environment,
}

impl<'a> Site<'a> {
    pub const QUORUM: &'static [&'static str] = &["hbase.client.zookeeper.quorum", "hbase.zookeeper.quorum"];
    pub const CLIENT_PORT: &'static [&'static str] =
        &["hbase.client.zookeeper.property.clientPort", "hbase.zookeeper.property.clientPort"];
    pub const BOOTSTRAP: &'static [&'static str] = &["hbase.client.bootstrap.servers", "hbase.masters"];
    pub const NO_REVERSE_DNS: &'static str = "hbase.unsafe.client.kerberos.hostname.disable.reversedns";

    pub fn parse(text: &str, environment: &'a dyn Environment) -> Result<Self, String> {
        // Files from cluster managers begin with `<!DOCTYPE configuration>`.
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        let document = roxmltree::Document::parse_with_options(text.trim_start(), options);
        let document = document.map_err(|error| format!("the file is not XML: {error}"))?;
        if !document.root_element().has_tag_name("configuration") {
            return Err("the file is not an hbase-site.xml: its top element must be <configuration>".into());
        }
        if document.descendants().any(|node| node.has_tag_name("include")) {
            return Err("the file uses XInclude, which is not supported; copy the included properties into it".into());
        }
        let field = |property: roxmltree::Node<'_, '_>, name: &str| match property.attribute(name) {
            Some(text) => Some(text.trim().to_owned()),
            None => {
                let parts = property.children().find(|child| child.has_tag_name(name))?.children();
                let text: String = parts.filter(|part| part.is_text()).filter_map(|part| part.text()).collect();
                Some(text.trim().to_owned())
            }
        };
        let properties = document.descendants().filter(|node| node.has_tag_name("property"));
        let properties = properties.filter_map(|property| Some((field(property, "name")?, field(property, "value")?)));
        Ok(Self { properties: properties.filter(|(_, value)| !value.is_empty()).collect(), environment })
    }

    pub(super) fn registry(&self) -> Result<Registry, String> {
        let class = self.get("hbase.client.registry.impl")?.unwrap_or_default();
        let quorum = self.first(Self::QUORUM)?;
        let servers = self.first(Self::BOOTSTRAP)?;
        let prefers_rpc = class.ends_with("RpcConnectionRegistry") || class.ends_with("MasterRegistry");
        match (quorum, servers) {
            (quorum, Some(servers)) if prefers_rpc || quorum.is_none() => {
                let port = self.port(&["hbase.master.port"], MASTER_PORT)?;
                Address::parse_list(&servers, port).map(Registry::Bootstrap)
            }
            (Some(quorum), _) => {
                let quorum = Address::parse_list(&quorum, self.port(Self::CLIENT_PORT, ZOOKEEPER_PORT)?)?;
                Registry::zookeeper(quorum, self.get("zookeeper.znode.parent")?)
            }
            _ => Err("the file sets neither hbase.zookeeper.quorum nor hbase.client.bootstrap.servers".into()),
        }
    }

    /// Fills in what `own` leaves open, if either asks for Kerberos.
    pub fn kerberos(&self, own: Option<KerberosOptions>) -> Result<Option<KerberosOptions>, String> {
        if own.is_none() && !self.is("hbase.security.authentication", "kerberos")? {
            return Ok(None);
        }
        let own = own.unwrap_or_default();
        // A principal belongs with its keytab, so the two come from one place.
        let (principal, keytab) = match own.keytab {
            Some(keytab) => (own.principal, Some(keytab)),
            None => (
                own.principal.or(self.get("hbase.client.keytab.principal")?),
                self.get("hbase.client.keytab.file")?.map(Into::into),
            ),
        };
        let falls_back = self.is("hbase.ipc.client.fallback-to-simple-auth-allowed", "true")?;
        Ok(Some(KerberosOptions {
            principal,
            keytab,
            server_principal: own.server_principal.or(self.get("hbase.regionserver.kerberos.principal")?),
            master_principal: own.master_principal.or(self.get("hbase.master.kerberos.principal")?),
            zookeeper_principal: own.zookeeper_principal,
            reverse_dns: own.reverse_dns.or(Some(!self.is(Self::NO_REVERSE_DNS, "true")?)),
            protection: own.protection,
            allow_simple_fallback: own.allow_simple_fallback.or(Some(falls_back)),
        }))
    }

    pub fn max_cell_bytes(&self) -> Result<Option<usize>, String> {
        let key = "hbase.client.keyvalue.maxsize";
        let Some(text) = self.get(key)? else { return Ok(None) };
        let size: i64 = text.parse().map_err(|_| format!("{key} is not a number"))?;
        // Without a limit of the client's, the server's decides.
        Ok(Some(usize::try_from(size).ok().filter(|size| *size > 0).unwrap_or(MAX_ROW_BYTES)))
    }

    /// Fills in what `own` leaves open, if either asks for TLS.
    pub fn tls(&self, own: Option<tls::ClientOptions>) -> Result<Option<tls::ClientOptions>, String> {
        if own.is_none() && !self.is("hbase.client.netty.tls.enabled", "true")? {
            return Ok(None);
        }
        let mut options = own.unwrap_or_default();
        let store = |name: &str| {
            let [location, password] =
                ["location", "password"].map(|key| self.get(&format!("hbase.rpc.tls.{name}.{key}")));
            Ok::<_, String>((location?.map(Into::into), password?))
        };
        if options.ca_file.is_none() {
            (options.ca_file, options.ca_password) = store("truststore")?;
        }
        if options.cert_file.is_none() && options.keystore_file.is_none() {
            (options.keystore_file, options.keystore_password) = store("keystore")?;
        }
        options.verify_hostname.get_or_insert(!self.is("hbase.client.netty.tls.verify.server.hostname", "false")?);
        Ok(Some(options))
    }

    pub fn protections(&self) -> Result<Option<Vec<Protection>>, String> {
        let Some(list) = self.get("hbase.rpc.protection")? else { return Ok(None) };
        let levels = list.split(',').map(|level| match &level.trim().to_ascii_lowercase()[..] {
            "authentication" | "auth" => Ok(Protection::Authentication),
            "integrity" | "auth-int" => Ok(Protection::Integrity),
            "privacy" | "auth-conf" => Ok(Protection::Privacy),
            _ => Err(format!("hbase.rpc.protection has {level:?}; expected authentication, integrity or privacy")),
        });
        levels.collect::<Result<_, _>>().map(Some)
    }

    fn port(&self, keys: &[&str], default: u16) -> Result<u16, String> {
        self.first(keys)?.map_or(Ok(default), |text| text.parse().map_err(|_| format!("{text:?} is not a port")))
    }

    fn is(&self, key: &str, value: &str) -> Result<bool, String> {
        Ok(self.get(key)?.is_some_and(|text| text.eq_ignore_ascii_case(value)))
    }

    /// The first of `keys` that is set.
    pub fn first(&self, keys: &[&str]) -> Result<Option<String>, String> {
        keys.iter().find_map(|key| self.get(key).transpose()).transpose()
    }

    /// A property, with `${other.property}` and `${env.NAME:-fallback}` expanded.
    fn get(&self, key: &str) -> Result<Option<String>, String> {
        let Some(mut value) = self.properties.get(key).cloned() else { return Ok(None) };
        for _ in 0..=MAX_SUBSTITUTIONS {
            let reference = value.rsplit_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
            let Some((before, (name, after))) = reference else { return Ok(Some(value)) };
            let replacement = match name.strip_prefix("env.").map(|name| (name, name.split_once(":-"))) {
                Some((_, Some((name, fallback)))) => {
                    self.environment.variable(name).filter(|text| !text.is_empty()).or(Some(fallback.into()))
                }
                Some((name, None)) => self.environment.variable(name),
                None => self.properties.get(name).cloned(),
            };
            let replacement = replacement.ok_or_else(|| format!("{key} refers to {name:?}, which is not set"))?;
            value = format!("{before}{replacement}{after}");
            if value.len() > MAX_VALUE_BYTES {
                break;
            }
        }
        Err(format!("{key} refers to itself, or to too much else"))
    }
}
