//! Finding the server of `hbase:meta`. That is rarely needed, so no connection is kept for it.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use prost::Message;
use tokio::time::timeout;
use zookeeper_client as zookeeper;

use super::error::RpcError;
use super::messages::{MAGIC, MetaRegionLocations, MetaRegionServer, ServerName};
use super::servers::{Servers, Service};
use crate::sinks::hbase::Error;
use crate::sinks::hbase::attempt::no_answer;
use crate::sinks::hbase::settings::{Address, Registry};

pub async fn find_meta(registry: &Registry, servers: &Servers) -> Result<Address, Error> {
    let limit = servers.timeouts.step * 2;
    let search = async {
        match registry {
            Registry::ZooKeeper { quorum, parent } => ask_zookeeper(&Address::join(quorum), parent, servers).await,
            Registry::Bootstrap(addresses) => ask_all(addresses, servers).await,
        }
    };
    let server = timeout(limit, search).await.map_err(|_| no_answer(registry, limit))??;
    let address =
        server.and_then(|server| Some(Address { port: server.port.try_into().ok()?, host: server.host_name }));
    address.ok_or_else(|| Error::Transient("hbase:meta is on no server at the moment".into()))
}

async fn ask_zookeeper(quorum: &str, parent: &str, servers: &Servers) -> Result<Option<ServerName>, Error> {
    let failed = |error| match error {
        zookeeper::Error::NoAuth => Error::Configuration(format!(
            "ZooKeeper at {quorum} does not let anonymous clients read {parent}; use `bootstrap` instead"
        )),
        error => Error::Transient(format!("cannot read from ZooKeeper at {quorum}: {error}")),
    };
    let connector = zookeeper::Client::connector().with_connection_timeout(servers.timeouts.stall).with_fail_eagerly();
    let client = connector.connect(quorum).await.map_err(failed)?;
    match client.get_data(&format!("{parent}/meta-region-server")).await {
        Ok((data, _)) => Ok(read_znode(&data).ok_or_else(RpcError::malformed)?.server),
        Err(zookeeper::Error::NoNode) => Err(Error::Configuration(format!(
            "ZooKeeper at {quorum} knows no HBase under {parent}; set znodeParent to HBase's zookeeper.znode.parent"
        ))),
        Err(error) => Err(failed(error)),
    }
}

/// The node begins with 0xFF, and the length and text of who wrote it.
pub(super) fn read_znode(data: &[u8]) -> Option<MetaRegionServer> {
    let (length, rest) = data.strip_prefix(&[0xFF])?.split_first_chunk()?;
    MetaRegionServer::decode(rest.get(u32::from_be_bytes(*length) as usize..)?.strip_prefix(MAGIC)?).ok()
}

/// Asks all at once, so that a silent server costs no time.
async fn ask_all(addresses: &[Address], servers: &Servers) -> Result<Option<ServerName>, Error> {
    let ask = async |address: &Address| match ask_server(address, servers, Service::RegistryOnMaster).await {
        Err(error @ Error::Configuration(_)) if servers.masters_have_own_principal() => {
            ask_server(address, servers, Service::RegistryOnRegionServer).await.or(Err(error))
        }
        result => result,
    };
    let mut answers = FuturesUnordered::new();
    for address in addresses {
        answers.push(ask(address));
    }
    let mut outcome = Ok(None);
    while let Some(answer) = answers.next().await {
        if matches!(answer, Ok(Some(_))) {
            return answer;
        }
        if !matches!(outcome, Err(Error::Configuration(_))) {
            outcome = answer;
        }
    }
    outcome
}

async fn ask_server(address: &Address, servers: &Servers, service: Service) -> Result<Option<ServerName>, Error> {
    let response = match servers.open(address, service).await?.call(&("GetMetaRegionLocations", ())).await {
        Ok(response) => response,
        Err(error @ RpcError::Other(_)) => return Err(error.into()),
        Err(error) => {
            let advice = "`bootstrap` needs the RPC port of a master (HBase 2.3 or later) or region server (2.5)";
            return Err(Error::Transient(format!("{}; {advice}", Error::from(error))));
        }
    };
    let mut locations = response.message::<MetaRegionLocations>()?.locations.into_iter();
    let primary = locations.find(|location| location.region_info.as_ref().is_none_or(|info| info.replica_id == 0));
    Ok(primary.and_then(|location| location.server_name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_znode_is_read_past_its_writer_and_not_past_its_end(writer: Vec<u8>, host_name: String, stated: u32) {
            let node = MetaRegionServer { server: Some(ServerName { host_name, port: 16020 }) };
            let data = |length: u32| [&[0xFF][..], &length.to_be_bytes(), &writer, MAGIC, &node.encode_to_vec()].concat();
            prop_assert_eq!(read_znode(&data(stated.max(10_000))), None);
            prop_assert_eq!(read_znode(&data(writer.len() as u32)), Some(node));
        }
    }
}
