//! A sink's `hbase:` mapping, as it is written.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Protection;
use crate::options::{Size, Span};
use crate::process::tls;

/// How to reach HBase. Set exactly one of `thrift`, `zookeeper`, `bootstrap`, `site` and `embedded`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(rename = "HBase", title = "HBase connection")]
pub struct Options {
    /// Thrift gateways, as a list or with commas between them. The default port is 9090. In HTTP mode, their URLs.
    pub thrift: Option<Addresses>,
    /// Whether the gateway was started with `-f`, or is an `hsha`, `nonblocking` or `threadedselector` server. Default:
    /// false.
    pub framed: Option<bool>,
    /// The gateway's protocol (`compact` is its `-c`). Default: binary.
    pub protocol: Option<Protocol>,
    /// A framed gateway's `hbase.regionserver.thrift.framed.max_frame_size_in_mb`. Default: 2MiB.
    pub max_frame_bytes: Option<Size>,
    /// For native RPC: the ZooKeeper quorum, as a list or with commas. The default port is 2181.
    pub zookeeper: Option<Addresses>,
    /// HBase's `zookeeper.znode.parent`. Default: /hbase.
    pub znode_parent: Option<String>,
    /// For native RPC without ZooKeeper: masters or region servers. The default port is 16000.
    pub bootstrap: Option<Addresses>,
    /// For native RPC: an hbase-site.xml, which gives the addresses and the Kerberos settings.
    pub site: Option<PathBuf>,
    /// Whom native RPC writes as, without Kerberos; or the name for HTTP's basic authentication. Default:
    /// `$HADOOP_USER_NAME`, else `$USER`, else `millrace`.
    pub user: Option<String>,
    /// A file with the password for HTTP's basic authentication. It may be replaced at any time.
    pub password_file: Option<PathBuf>,
    /// Turns TLS on for native RPC, or sets it up for an `https` gateway. Default: off, unless `site` turns it on.
    pub tls: Option<tls::ClientOptions>,
    /// Writes to a local store in `dataDir`, for trying things out. Default: false.
    pub embedded: bool,
    /// The embedded store takes no more writes once it fills this much disk. Default: 1GiB.
    pub max_store_bytes: Option<Size>,
    /// How long one attempt at a write may take. Default: 30s.
    pub timeout: Option<Span>,
    /// HBase's `hbase.server.keyvalue.maxsize`. An event with a larger cell is a dead letter. Default: 10MiB.
    pub max_cell_bytes: Option<Size>,
    /// Authenticates with Kerberos. Default: off, unless `site` turns it on.
    pub kerberos: Option<KerberosOptions>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(rename = "Kerberos", title = "Kerberos")]
pub struct KerberosOptions {
    /// Whom to log in as; `_HOST` is this machine's name. Default: the keytab's first principal.
    pub principal: Option<String>,
    /// The keytab. It may be replaced at any time. Default: the ticket cache, as `kinit` fills it.
    pub keytab: Option<PathBuf>,
    /// The principal of the region servers or the gateway; `_HOST` is each one's name. Default: `hbase/_HOST`, or
    /// `HTTP/_HOST` for a URL.
    pub server_principal: Option<String>,
    /// The masters' principal, for `bootstrap`. Default: `serverPrincipal`.
    pub master_principal: Option<String>,
    /// ZooKeeper's principal, for when it asks who is there. Default: zookeeper/_HOST.
    pub zookeeper_principal: Option<String>,
    /// Whether a server's `_HOST` is first the name that DNS has for its address, as in Java. Default: true.
    pub reverse_dns: Option<bool>,
    /// The protection to use, or a stronger one if the server insists. Default: the strongest that the server offers.
    pub protection: Option<Protection>,
    /// Goes on without Kerberos when a server asks for that. Default: false.
    pub allow_simple_fallback: Option<bool>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ThriftProtocol")]
pub enum Protocol {
    #[default]
    Binary,
    Compact,
}

/// One address, several with commas between them, or a list.
#[derive(Debug)]
pub struct Addresses(pub String);

impl<'de> Deserialize<'de> for Addresses {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<String>::deserialize(deserializer).map(|items| Self(items.join(",")))
    }
}

impl JsonSchema for Addresses {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Addresses".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "array"], "items": {"type": "string"}})
    }
}
