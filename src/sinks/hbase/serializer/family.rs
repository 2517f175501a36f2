//! The column families that a configuration names.

use super::literal;
use crate::options::Section;
use crate::sinks::hbase::check_family;

/// What a serializer takes from its sink.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SinkDefaults {
    pub column_family: Option<String>,
}

impl SinkDefaults {
    pub(super) fn family(&self, section: &Section<'_>) -> Option<String> {
        match &self.column_family {
            Some(family) => Some(checked(family, section)),
            None => section.fail("set `columnFamily` on the sink, to name the family that this writes to"),
        }
    }
}

/// Reports a name that HBase would refuse, or that is a template.
pub(super) fn checked(family: &str, section: &Section<'_>) -> String {
    literal::check(family, section);
    section.check(check_family(family.as_bytes()));
    family.to_owned()
}

/// Reads an option for which empty text means no family.
pub(super) fn optional(family: &str, section: &Section<'_>) -> Option<String> {
    Some(family.trim()).filter(|family| !family.is_empty()).map(|family| checked(family, section))
}

pub(super) fn distinct<'a>(families: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    families.into_iter().cloned().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
