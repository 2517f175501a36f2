//! What HBase's Java exceptions mean. Its own retry flags are unreliable, so this goes by the text. That text can quote
//! row keys and values, so none of it but a class name reaches an [`Error`].

use std::collections::HashSet;

use super::{Error, Row};

const NO_SUCH_FAMILY: &str = "NoSuchColumnFamilyException: Column family ";
const WRONG_REGION: &str = "Requested row out of range";
const CELL_TOO_LARGE: &str = "a cell is larger than HBase takes; set maxCellBytes to HBase's limit";

/// Faults that look like a row's, but are not.
const MISLEADING: [(&str, &str); 1] =
    [("Timestamp for KV out of range", "HBase refuses the cells' timestamp; check this machine's clock")];
const REJECTED: [(&str, &str); 8] = [
    ("KeyValue size too large", CELL_TOO_LARGE),
    (" exceeds limit of ", CELL_TOO_LARGE),
    ("startRow's length", "the row key is longer than HBase takes"),
    ("Field is not a long", "the counter's cell is not 8 bytes"),
    ("isn't 64 bits wide", "the counter's cell is not 8 bytes"),
    ("RequestTooBigException", "the row is larger than HBase takes in one request"),
    ("ConstraintException", "the row breaks a constraint of the table"),
    ("FailedSanityCheckException", "the row fails HBase's sanity check"),
];
const CONFIGURATION: [(&str, &str); 8] = [
    ("Authentication is required", "HBase asks for Kerberos; set `kerberos` with a principal and a keytab"),
    ("AccessDeniedException", DENIED),
    ("SaslException", "the gateway cannot authenticate to HBase; check the gateway's own keytab"),
    ("TableNotEnabledException", DISABLED),
    ("region is read only", "the table is read-only; turn its READONLY attribute off"),
    ("Thrift Server is in Read-only mode", "the gateway is read-only; turn hbase.thrift.readonly off"),
    ("SpaceLimitingException", "the table is over its space quota; raise the quota"),
    ("Illegal character", "HBase does not take the table's name"),
];
/// Signs that the row is not, or no longer, where it was sent.
const RELOCATED: [&str; 7] = [
    "NotServingRegionException",
    "RegionMovedException",
    "WrongRegionException",
    WRONG_REGION,
    "RegionServerStoppedException",
    "RegionServerAbortedException",
    "ServerNotRunningYetException",
];
/// Causes worth naming when the gateway wraps them in a class that says nothing.
const BUSY: [&str; 4] =
    ["RegionTooBusyException", "CallQueueTooBigException", "RpcThrottlingException", "RegionOpeningException"];
const DENIED: &str = "HBase denies access; grant this user the right to write (W) to the table";
const DISABLED: &str = "the table is disabled; enable it";

/// The row and qualifier that are read to learn whether a family exists.
pub const PROBE: &str = "millrace-check";

/// Sums up a read of each family. A descriptor would need an administrator's rights, whereas HBase misses a family
/// before it asks whether the user may read.
pub fn combine_probes(reads: Vec<Result<(), Error>>) -> Result<(), Error> {
    let mut missing = Vec::new();
    for error in reads.into_iter().filter_map(Result::err) {
        match error {
            Error::MissingFamilies(families) => missing.extend(families),
            Error::Configuration(message) if message == DENIED => {}
            error => return Err(error),
        }
    }
    if missing.is_empty() { Ok(()) } else { Err(Error::MissingFamilies(missing)) }
}

/// Whether the table is missing or disabled.
pub fn is_about_the_table(error: &Error) -> bool {
    *error == Error::MissingTable || *error == table_is_disabled()
}

pub fn table_is_disabled() -> Error {
    Error::Configuration(DISABLED.into())
}

/// `text` begins with the exception's class, as a stack trace does.
pub fn classify(text: &str) -> Error {
    let find =
        |signs: &[(&str, &str)]| signs.iter().find(|(sign, _)| text.contains(sign)).map(|(_, say)| (*say).into());
    let families = missing_families(text);
    if let Some(message) = find(&MISLEADING) {
        Error::Configuration(message)
    } else if let Some(message) = find(&REJECTED).filter(|_| !text.contains(WRONG_REGION)) {
        Error::Rejected(message)
    } else if !families.is_empty() {
        Error::MissingFamilies(families)
    } else if let Some(message) = find(&CONFIGURATION) {
        Error::Configuration(message)
    } else {
        let known = RELOCATED.iter().chain(&BUSY).copied().find(|sign| text.contains(sign));
        Error::Transient(format!("HBase answered {}", known.or_else(|| class(text)).unwrap_or("with an error")))
    }
}

pub fn is_relocation(text: &str) -> bool {
    RELOCATED.iter().any(|sign| text.contains(sign))
}

/// Those of `missing` that `row` writes to.
pub fn families_lacked_by(row: Row<'_>, missing: &HashSet<String>) -> Vec<String> {
    let families = row.cells().map(|cell| String::from_utf8_lossy(cell.family));
    sorted(families.filter(|family| missing.contains(&**family)).map(Into::into).collect())
}

fn missing_families(text: &str) -> Vec<String> {
    let family = |rest: &str| {
        // A family's name can hold the words that follow it, but no colon or line break.
        let (family, _) = rest.split([':', '\n']).next()?.rsplit_once(" does not exist")?;
        Some(family.to_owned())
    };
    sorted(text.split(NO_SUCH_FAMILY).skip(1).filter_map(family).collect())
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort_unstable();
    names.dedup();
    names
}

fn class(text: &str) -> Option<&str> {
    let name = text.split([':', '\n']).next()?.rsplit(['.', '$']).next()?;
    let is_class = name.len() < 80 && name.chars().all(|c| c.is_ascii_alphanumeric());
    (is_class && (name.ends_with("Exception") || name.ends_with("Error"))).then_some(name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_row_in_the_wrong_region_is_not_the_rows_fault() {
        let text = "o.FailedSanityCheckException: Requested row out of range for doMiniBatchMutation on HRegion t";
        assert!(matches!(classify(text), Error::Transient(_)));
        assert!(matches!(classify("o.FailedSanityCheckException: other"), Error::Rejected(_)));
    }

    #[test]
    fn a_familys_name_cannot_pose_as_another_fault() {
        for name in ["AccessDeniedException", "f does not exist in region t,"] {
            let text = format!("o.{NO_SUCH_FAMILY}{name} does not exist in region ns:t,,1. in table 't'\n\tat x");
            assert_eq!(classify(&text), Error::MissingFamilies(vec![name.into()]));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_message_quotes_what_follows_the_class(
            class in r"(java\.io\.IOException|o\.AccessDeniedException|o\.ConstraintException|)",
            before in r"\PC{0,20}",
            after in r"(\PC|\n){0,20}",
        ) {
            let error = classify(&format!("{class}: {before}.SecretException:{after}"));
            prop_assert!(!error.to_string().contains("Secret"));
        }
    }
}
