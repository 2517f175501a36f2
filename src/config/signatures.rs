use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::SourceConfig;
use crate::options::{Node, Section};

/// Each source's interceptors, in order: enough to recognise them in a later configuration.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChainSignatures(pub BTreeMap<String, Vec<InterceptorSignature>>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InterceptorSignature {
    pub name: String,
    pub kind: String,
    /// A digest of its options, apart from the name.
    pub options: String,
}

impl ChainSignatures {
    pub(super) fn read(section: &Section<'_>, sources: &[SourceConfig]) -> Self {
        let chains = sources.iter().zip(section.entries()).map(|(source, (_, section))| {
            let members =
                source.pipeline.interceptors.iter().zip(section.get("interceptors").items()).map(|(named, item)| {
                    InterceptorSignature {
                        name: named.name.clone(),
                        kind: named.kind.to_owned(),
                        options: digest(item.node()),
                    }
                });
            (source.name.clone(), members.collect())
        });
        Self(chains.collect())
    }
}

/// The data directory keeps these, so the result for the same options must never change.
fn digest(node: &Node) -> String {
    let entries = if let Node::Map(entries) = node { &entries[..] } else { &[] };
    let mut options: Vec<_> = entries.iter().map(|(key, value)| (key.to_ascii_lowercase(), value)).collect();
    options.retain(|(key, _)| key != "name" && key != "type");
    options.sort_by(|a, b| a.0.cmp(&b.0));
    hex::encode(&Sha256::digest(format!("{options:?}"))[..8])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The digest rests on `Debug`, which nothing else holds still.
    #[test]
    fn a_digest_is_the_one_that_earlier_versions_stored() {
        let nested = Node::List(vec![Node::Null, Node::Map(vec![("b".into(), "é\n".into())])]);
        let node = Node::Map(vec![("Z".into(), "1".into()), ("name".into(), "n".into()), ("a".into(), nested)]);
        assert_eq!(digest(&node), "3a55598060b1418f");
    }
}
