use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Source;
use crate::config::{Node, Section};

/// Each source's interceptors, in order: enough to recognise them in a later configuration.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineup(pub BTreeMap<String, Vec<Member>>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub kind: String,
    /// A digest of its options, apart from the name.
    pub options: String,
}

impl Lineup {
    pub(super) fn read(section: &Section<'_>, sources: &[Source]) -> Self {
        let chains = sources.iter().zip(section.entries()).map(|(source, (_, section))| {
            let members = source.links.iter().zip(section.get("interceptors").items()).map(|(link, item)| Member {
                name: link.name.clone(),
                kind: link.kind.to_owned(),
                options: digest(item.node()),
            });
            (source.name.clone(), members.collect())
        });
        Self(chains.collect())
    }
}

fn digest(node: &Node) -> String {
    let entries = if let Node::Map(entries) = node { &entries[..] } else { &[] };
    let mut options: Vec<_> = entries.iter().map(|(key, value)| (key.to_ascii_lowercase(), value)).collect();
    options.retain(|(key, _)| key != "name" && key != "type");
    options.sort_by(|a, b| a.0.cmp(&b.0));
    hex::encode(&Sha256::digest(format!("{options:?}"))[..8])
}
