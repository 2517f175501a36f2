//! Where a sink's HBase is. In Flume, the sink's own settings lie over the hbase-site.xml on the class path.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;

use super::keys::Key;
use super::tree::Tree;
use super::{as_flume_finds, options};
use crate::hbase;

const SITE: &str = "hbase-site.xml";
const QUORUM: [&str; 2] = ["hbase.client.zookeeper.quorum", "hbase.zookeeper.quorum"];
const PORT: [&str; 2] = ["hbase.client.zookeeper.property.clientPort", "hbase.zookeeper.property.clientPort"];
const BOOTSTRAP: [&str; 2] = ["hbase.client.bootstrap.servers", "hbase.masters"];
const WAYS: [&str; 5] = ["thrift", "zookeeper", "bootstrap", "site", "embedded"];

/// The sink's `hbase:` mapping.
pub fn read(sink: &Key<'_>) -> Tree {
    let own = options::copy(&sink.get("hbase"), hbase::Options::json_schema, &[]);
    let mut tree = if WAYS.iter().any(|way| own.get(way).is_some()) {
        sink.ignore(&["zookeeperQuorum", "znodeParent"], "the sink's `hbase` keys say where HBase is");
        Tree::empty()
    } else {
        locate(sink)
    };
    let (mut login, keytab) = (Tree::empty(), sink.get("kerberosKeytab"));
    login.set("principal", sink.get("kerberosPrincipal").tree());
    let mut path = keytab.tree();
    // A keytab is a secret, so it is not read here, where what is read is kept.
    path.iter_mut().for_each(|path| path.replace(|name| as_flume_finds(name, Path::exists)));
    login.set("keytab", path);
    tree.merge(&Tree::map([("kerberos", login.at(keytab.place()))]));
    tree.merge(&own);
    tree.at(sink.place())
}

fn locate(sink: &Key<'_>) -> Tree {
    let (quorum, parent, environment) = (sink.get("zookeeperQuorum"), sink.get("znodeParent"), sink.keys.environment);
    let beside = || Some((PathBuf::from(SITE), environment.read_text(SITE.as_ref()).ok()?));
    let found = sink.keys.launch.hbase_site(environment).or_else(|| quorum.value().map_or_else(beside, |_| None));
    let site = found.map(|(path, text)| Site::parse(path, &text, &quorum)).unwrap_or_default();
    if quorum.value().is_none() && parent.value().is_none() && site.first(&QUORUM).or(site.first(&BOOTSTRAP)).is_some()
    {
        return Tree::map([("site", quorum.text(site.path.display()))]);
    }

    let from_site = || {
        let (hosts, port) = (site.first(&QUORUM), site.first(&PORT).unwrap_or("2181"));
        if hosts.is_none() {
            quorum.warn(format!(
                "it is not set, and no {SITE} in --conf, HBASE_CONF_DIR or HBASE_HOME has a quorum, \
                 so it is localhost:{port}, as in Flume"
            ));
        }
        let with_port = |host: &str| if host.contains(':') { host.into() } else { format!("{}:{port}", host.trim()) };
        quorum.text(hosts.unwrap_or("localhost").split(',').map(with_port).collect::<Vec<_>>().join(","))
    };
    let mut tree = Tree::map([("zookeeper", quorum.tree().unwrap_or_else(from_site))]);
    let setting = |name| site.first(&[name]).map(|value| quorum.text(value));
    let znode = parent.tree().or_else(|| setting("zookeeper.znode.parent"));
    tree.set("znodeParent", znode.filter(|znode| znode.as_text().is_some_and(|(text, _)| text != "/hbase")));
    let cell_limit = site.first(&["hbase.client.keyvalue.maxsize"]).and_then(|size| size.parse::<u32>().ok());
    tree.set("maxCellBytes", cell_limit.filter(|size| *size > 0).map(|size| quorum.text(size)));
    if site.is("hbase.client.netty.tls.enabled", "true") {
        quorum.error(format!("{:?} asks for RPC over TLS, which is not supported", site.path));
    }
    if site.is("hbase.security.authentication", "kerberos") {
        let server = setting("hbase.regionserver.kerberos.principal").unwrap_or(Tree::text("hbase/_HOST"));
        let mut kerberos = Tree::map([("serverPrincipal", server)]);
        let preferred = site.first(&["hbase.rpc.protection"]).and_then(|list| list.split(',').next());
        kerberos.set("protection", preferred.map(|level| quorum.text(level.trim())));
        kerberos.set("allowSimpleFallback", setting("hbase.ipc.client.fallback-to-simple-auth-allowed"));
        tree.set("kerberos", kerberos);
    }
    tree
}

/// The plain properties of an hbase-site.xml, for a sink that overrides some of them.
#[derive(Default)]
struct Site {
    path: PathBuf,
    properties: Vec<(String, String)>,
}

impl Site {
    fn parse(path: PathBuf, text: &str, blame: &Key<'_>) -> Self {
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        let document = roxmltree::Document::parse_with_options(text.trim_start(), options);
        let document = document.map_err(|error| blame.error(format!("{path:?} is not XML: {error}")));
        let field = |property: roxmltree::Node<'_, '_>, name: &str| {
            let text = || property.children().find(|child| child.has_tag_name(name))?.text();
            property.attribute(name).or_else(text).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
        };
        let nodes = document.iter().flat_map(roxmltree::Document::descendants);
        let properties = nodes.filter_map(|node| field(node, "name").zip(field(node, "value"))).collect();
        Self { path, properties }
    }

    fn first(&self, names: &[&str]) -> Option<&str> {
        let last_set = |name: &&str| self.properties.iter().rfind(|(key, _)| key == name);
        names.iter().find_map(last_set).map(|(_, value)| &value[..])
    }

    fn is(&self, name: &str, value: &str) -> bool {
        self.first(&[name]).is_some_and(|found| found.eq_ignore_ascii_case(value))
    }
}
