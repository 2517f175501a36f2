//! Where a sink's HBase is. In Flume, the sink's own settings lie over the hbase-site.xml on the class path.

use std::path::PathBuf;

use schemars::JsonSchema;

use super::keys::Key;
use super::tree::Tree;
use super::{as_flume_finds, async_client, options};
use crate::sinks::hbase::{self, Site};

const SITE: &str = "hbase-site.xml";

/// The sink's `hbase:` mapping.
pub fn read(sink: &Key<'_>) -> Tree {
    let own = options::copy(&sink.get("hbase"), hbase::Options::json_schema, &[]);
    let mut tree = if hbase::Settings::WAYS.iter().any(|way| own.get(way).is_some()) {
        sink.ignore(&["zookeeperQuorum", "znodeParent"], "the sink's `hbase` keys say where HBase is");
        Tree::empty()
    } else {
        locate(sink)
    };
    tree.merge(&async_client::security(&sink.get("async")));
    let (mut login, keytab) = (Tree::empty(), sink.get("kerberosKeytab"));
    login.set("principal", sink.get("kerberosPrincipal").tree());
    let mut path = keytab.tree();
    // A keytab is a secret, so it is not read here, where what is read is kept.
    path.iter_mut().for_each(|path| {
        path.replace(|name| as_flume_finds(name, |path| sink.keys.environment.resolve(path).exists()))
    });
    login.set("keytab", path);
    tree.merge(&Tree::map([("kerberos", login.at(keytab.place()))]));
    tree.merge(&own);
    tree.at(sink.place())
}

fn locate(sink: &Key<'_>) -> Tree {
    // The asynchbase sink passes these on to its client, where they win.
    let either = |own, other| Some(sink.get(other)).filter(|key| key.value().is_some()).unwrap_or(sink.get(own));
    let quorum = either("zookeeperQuorum", "async.hbase.zookeeper.quorum");
    let (parent, environment) = (either("znodeParent", "async.hbase.zookeeper.znode.parent"), sink.keys.environment);
    let beside = || Some((PathBuf::from(SITE), environment.read_text(SITE.as_ref()).ok()?));
    let found = sink.keys.launch.hbase_site(environment).or_else(|| quorum.value().map_or_else(beside, |_| None));
    let (path, text) = found.unwrap_or_else(|| (SITE.into(), "<configuration/>".into()));
    let blame = |error| quorum.error(format!("{path:?}: {error}"));
    let site = Site::parse(&text, environment).map_err(blame).ok();
    let first = |names: &[&str]| site.as_ref()?.first(names).map_err(blame).ok()?;
    if quorum.value().is_none() && parent.value().is_none() && first(Site::QUORUM).or(first(Site::BOOTSTRAP)).is_some()
    {
        return Tree::map([("site", quorum.text(path.display()))]);
    }

    let from_site = || {
        let (hosts, port) = (first(Site::QUORUM), first(Site::CLIENT_PORT).unwrap_or("2181".into()));
        if hosts.is_none() {
            quorum.warn(format!(
                "it is not set, and no {SITE} in --conf, HBASE_CONF_DIR or HBASE_HOME has a quorum, \
                 so it is localhost:{port}, as in Flume"
            ));
        }
        let with_port = |host: &str| if host.contains(':') { host.into() } else { format!("{}:{port}", host.trim()) };
        quorum.text(hosts.as_deref().unwrap_or("localhost").split(',').map(with_port).collect::<Vec<_>>().join(","))
    };
    let mut tree = Tree::map([("zookeeper", quorum.tree().unwrap_or_else(from_site))]);
    let setting = |name| first(&[name]).map(|value| quorum.text(value));
    let znode = parent.tree().or_else(|| setting("zookeeper.znode.parent"));
    tree.set("znodeParent", znode.filter(|znode| znode.as_text().is_some_and(|(text, _)| text != "/hbase")));
    let cell_limit = site.as_ref().and_then(|site| site.max_cell_bytes().map_err(blame).ok()?);
    tree.set("maxCellBytes", cell_limit.map(|size| quorum.text(size)));
    if let Some(options) = site.as_ref().and_then(|site| site.tls(None).map_err(blame).ok()?) {
        let mut tls = Tree::map([("verifyHostname", quorum.text(options.verify_hostname != Some(false)))]);
        tls.set("caFile", options.ca_file.map(|file| quorum.text(file.display())));
        tls.set("caPassword", options.ca_password.map(|password| quorum.text(password)));
        tls.set("keystoreFile", options.keystore_file.map(|file| quorum.text(file.display())));
        tls.set("keystorePassword", options.keystore_password.map(|password| quorum.text(password)));
        tree.set("tls", tls);
    }
    if first(&["hbase.security.authentication"]).is_some_and(|method| method.eq_ignore_ascii_case("kerberos")) {
        let server = setting("hbase.regionserver.kerberos.principal").unwrap_or(Tree::text("hbase/_HOST"));
        let mut kerberos = Tree::map([("serverPrincipal", server)]);
        let preferred = first(&["hbase.rpc.protection"]);
        kerberos.set("protection", preferred.and_then(|list| Some(quorum.text(list.split(',').next()?.trim()))));
        kerberos.set("allowSimpleFallback", setting("hbase.ipc.client.fallback-to-simple-auth-allowed"));
        let has_no_reverse_dns = first(&[Site::NO_REVERSE_DNS]).is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        kerberos.set("reverseDns", has_no_reverse_dns.then(|| quorum.text(false)));
        tree.set("kerberos", kerberos);
    }
    tree
}
