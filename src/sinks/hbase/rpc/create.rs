//! Asks the master for a new table, with the messages that only this needs (Master and HBase.proto).

use prost::Message;

use super::messages::TableName;
use super::registry::Registry;
use super::servers::{Servers, Service};
use crate::sinks::hbase::Error;

pub async fn table(registry: &Registry, servers: &Servers, table: &str, family: &str) -> Result<(), Error> {
    let master = registry.find_master().await?;
    let master = master.ok_or_else(|| Error::Transient("HBase has no master at the moment".into()))?;
    // HBase 1 has no default for this.
    let attributes = vec![Attribute { name: "VERSIONS".into(), value: "1".into() }];
    let schema = TableSchema {
        name: Some(TableName::of(table)),
        families: vec![FamilySchema { name: family.into(), attributes }],
    };
    let request = ("CreateTable", CreateTableRequest { schema: Some(schema) });
    Ok(servers.open(&master, Service::Master).await?.call(&request).await.map(drop)?)
}

#[derive(Clone, PartialEq, Message)]
struct CreateTableRequest {
    #[prost(message, optional, tag = "1")]
    schema: Option<TableSchema>,
}

#[derive(Clone, PartialEq, Message)]
struct TableSchema {
    #[prost(message, optional, tag = "1")]
    name: Option<TableName>,
    #[prost(message, repeated, tag = "3")]
    families: Vec<FamilySchema>,
}

#[derive(Clone, PartialEq, Message)]
struct FamilySchema {
    #[prost(string, required, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    attributes: Vec<Attribute>,
}

#[derive(Clone, PartialEq, Message)]
struct Attribute {
    #[prost(string, required, tag = "1")]
    name: String,
    #[prost(string, required, tag = "2")]
    value: String,
}
