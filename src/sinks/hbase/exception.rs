//! What HBase's Java exceptions mean. Its own retry flags are unreliable, so this goes by their classes, and where one
//! class has several meanings, by how its message begins. Messages can quote row keys and values, so none of them
//! reaches an [`Error`].

use std::collections::HashSet;

use super::stack_trace::Thrown;
use super::{Error, Row};

pub const DENIED: Error = Error::TableRefused(
    "HBase denies access; grant this user the right to write (W) to the table, or to read (R) for a scan",
);
pub const DISABLED: Error = Error::TableRefused("the table is disabled; enable it");
const READ_ONLY: Error = Error::TableRefused("the table is read-only; turn its READONLY attribute off");
const OVER_QUOTA: Error = Error::TableRefused("the table is over its space quota; raise the quota");
/// The server has the region, and would take the rows later.
const BUSY: [&str; 5] = [
    "RegionTooBusyException",
    "RegionOpeningException",
    "CallQueueTooBigException",
    "CallDroppedException",
    "MultiActionResultTooLarge",
];

/// The row and qualifier that are read to learn whether a family exists.
pub const PROBE: &str = "millrace-check";

/// Sums up a read of each family. A descriptor would need an administrator's rights, whereas HBase misses a family
/// before it asks whether the user may read.
pub fn combine_probes(reads: Vec<Result<(), Error>>) -> Result<(), Error> {
    let mut missing = Vec::new();
    for error in reads.into_iter().filter_map(Result::err) {
        match error {
            Error::MissingFamilies(families) => missing.extend(families),
            DENIED => {}
            error => return Err(error),
        }
    }
    if missing.is_empty() { Ok(()) } else { Err(Error::MissingFamilies(missing)) }
}

/// Whether the table is missing or disabled.
pub fn is_about_the_table(error: &Error) -> bool {
    matches!(*error, Error::MissingTable | DISABLED)
}

/// Of several exceptions, the one that singles out rows counts first, so that the other rows can be sent alone.
pub fn classify(exceptions: &[Thrown<'_>]) -> Error {
    let meanings = exceptions.iter().filter_map(meaning);
    let rank = |error: &Error| match error {
        Error::Rejected(_) | Error::RequestTooLarge => 0,
        Error::MissingFamilies(_) => 1,
        error if error.is_transient() => 3,
        _ => 2,
    };
    match meanings.min_by_key(rank) {
        Some(Error::MissingFamilies(_)) => {
            Error::MissingFamilies(sorted(exceptions.iter().filter_map(missing_family).collect()))
        }
        Some(error) => error,
        None => {
            let innermost = exceptions.iter().map(|thrown| thrown.class).rfind(|class| !class.is_empty());
            Error::Transient(format!("HBase answered {}", innermost.unwrap_or("with an error")))
        }
    }
}

fn meaning(thrown: &Thrown<'_>) -> Option<Error> {
    let says = |starts: &[&str]| starts.iter().any(|start| thrown.message.starts_with(start));
    let rejected = |reason: &str| Error::Rejected(reason.into());
    let configuration = |advice: &str| Error::Configuration(advice.into());
    Some(match thrown.class {
        "RpcThrottlingException" | "ThrottlingException" => {
            Error::Overloaded("HBase throttles writes by a quota".into())
        }
        // The gateway's summary has the short name only of what is worth a retry, or else the name of a missing table.
        _ if thrown.message.is_empty() => return None,
        "NoSuchColumnFamilyException" => Error::MissingFamilies(vec![missing_family(thrown)?]),
        "TableNotFoundException" => Error::MissingTable,
        "TableNotEnabledException" => DISABLED,
        "SpaceLimitingException" => OVER_QUOTA,
        "RequestTooBigException" => Error::RequestTooLarge,
        "AccessDeniedException" if says(&["Authentication is required"]) => {
            configuration("HBase asks for Kerberos; set `kerberos` with a principal and a keytab")
        }
        "AccessDeniedException" => DENIED,
        "SaslException" => configuration("the gateway cannot authenticate to HBase; check the gateway's own keytab"),
        "FailedSanityCheckException" if says(&["Timestamp for KV out of range"]) => {
            configuration("HBase refuses the cells' timestamp; check this machine's clock")
        }
        "FailedSanityCheckException" if says(&["Requested row out of range"]) => return None,
        "FailedSanityCheckException" => rejected("the row fails HBase's sanity check"),
        class if class.ends_with("ConstraintException") => rejected("the row breaks a constraint of the table"),
        "DoNotRetryIOException" | "IOException" | "IllegalArgumentException" | "" => match () {
            () if says(&["Cell[", "Cell with size", "KeyValue size too large"]) => {
                rejected("a cell is larger than HBase takes; set maxCellBytes to HBase's limit")
            }
            () if says(&["Field is not a long", "Attempted to increment field"]) => {
                rejected("the counter's cell is not 8 bytes")
            }
            () if says(&["startRow's length"]) => rejected("the row key is longer than HBase takes"),
            () if says(&["RPC data length of"]) => Error::RequestTooLarge,
            () if says(&["region is read only"]) => READ_ONLY,
            () if says(&["Thrift Server is in Read-only mode"]) => {
                configuration("the gateway is read-only; turn hbase.thrift.readonly off")
            }
            // Versions differ in the names that they take, and no table has one that they refuse.
            () if says(&[
                "Illegal character",
                "Illegal first character",
                "Tables may not be named",
                "Namespaces may not be named",
            ]) =>
            {
                Error::MissingTable
            }
            () => return None,
        },
        _ => return None,
    })
}

/// As HBase's own client does, this doubts a region's location after any fault that does not vouch for it.
pub fn is_relocation(exceptions: &[Thrown<'_>]) -> bool {
    !exceptions.iter().any(|thrown| BUSY.contains(&thrown.class))
}

/// Those of `missing` that `row` writes to.
pub fn families_lacked_by(row: Row<'_>, missing: &HashSet<String>) -> Vec<String> {
    let families = row.cells().map(|cell| String::from_utf8_lossy(cell.family));
    sorted(families.filter(|family| missing.contains(&**family)).map(Into::into).collect())
}

fn missing_family(thrown: &Thrown<'_>) -> Option<String> {
    let rest =
        thrown.message.strip_prefix("Column family ").filter(|_| thrown.class == "NoSuchColumnFamilyException")?;
    // A family's name can hold the words that follow it, but no colon.
    Some(rest.split(':').next()?.rsplit_once(" does not exist")?.0.to_owned())
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort_unstable();
    names.dedup();
    names
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::sinks::hbase::stack_trace::exceptions;

    fn classify(trace: &str) -> Error {
        super::classify(&exceptions(trace))
    }

    #[test]
    fn what_a_message_quotes_means_nothing() {
        for key in
            ["org.shop.ConstraintException", " exceeds limit of ", "KeyValue size too large", "region is read only"]
        {
            let trace = format!("o.NotServingRegionException: t,{key},1.a. is not online");
            assert_eq!(classify(&trace), Error::Transient("HBase answered NotServingRegionException".into()));
        }
        let missing = "o.RetriesExhaustedWithDetailsException: Failed 1 action: ConstraintException: 1 time, servers";
        assert!(classify(missing).is_transient());
    }

    #[test]
    fn a_row_in_the_wrong_region_is_not_the_rows_fault() {
        let text = "o.FailedSanityCheckException: Requested row out of range for doMiniBatchMutation on HRegion t";
        assert!(matches!(classify(text), Error::Transient(_)));
        assert!(matches!(classify("o.FailedSanityCheckException: other"), Error::Rejected(_)));
    }

    #[test]
    fn a_familys_name_cannot_pose_as_another_fault() {
        for name in ["AccessDeniedException", "f does not exist in region t,"] {
            let text = format!(
                "o.NoSuchColumnFamilyException: Column family {name} does not exist in region ns:t,,1. in table 't'\n\tat x"
            );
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
            let error = classify(&format!("{class}: t,{before}.SecretException:{after}"));
            prop_assert!(!error.to_string().contains("Secret"));
        }
    }
}
