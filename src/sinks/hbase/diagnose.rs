//! What `validate --connect` asks of HBase. Nothing is written.

use std::sync::Arc;

use super::exception::{DENIED, PROBE};
use super::{Client, Description, Error, Rows};
use crate::sinks::Diagnosis;

/// No family's name begins with a dot.
const IMPOSSIBLE_FAMILY: &[u8] = b".millrace-check";

pub(super) async fn diagnose(client: &dyn Client, table: &str, families: &[String]) -> Diagnosis {
    let checked = match client.check(table, families).await {
        Ok(()) => check_writing(client, table, families).await,
        Err(error) => Err(error),
    };
    let has_answered = !matches!(checked, Err(Error::Transient(_) | Error::Configuration(_)));
    let Description { reached, version, user } =
        if has_answered { client.describe().await } else { Description::default() };
    let mut diagnosis = Diagnosis { reached, version, user, ..Diagnosis::default() };
    match checked {
        Ok(()) if families.is_empty() => diagnosis.writable = Some(table.into()),
        Ok(()) => diagnosis.writable = Some(format!("{table} ({})", families.join(", "))),
        Err(error) => {
            diagnosis.statements = to_mend(&error, table, families, diagnosis.user.as_deref(), "W");
            diagnosis.error = Some(match &error {
                Error::MissingFamilies(missing) => format!("{error}: {}", missing.join(", ")),
                _ => error.to_string(),
            });
        }
    }
    diagnosis
}

/// HBase asks whether the table takes a write, and from this user, before it misses the write's family.
async fn check_writing(client: &dyn Client, table: &str, families: &[String]) -> Result<(), Error> {
    let mut rows = Rows::default();
    rows.start_row(PROBE.as_bytes());
    rows.push_cell(IMPOSSIBLE_FAMILY, b"", b"");
    match client.put(table, Arc::new(rows), 0).await.pop().map(|failure| failure.error) {
        Some(DENIED) if !families.is_empty() && client.may_write_to(table, families).await => Ok(()),
        None | Some(Error::MissingFamilies(_) | Error::Rejected(_) | Error::Overloaded(_)) => Ok(()),
        Some(error) => Err(error),
    }
}

/// Statements for HBase's shell that make what `error` says is missing.
pub(super) fn to_mend(
    error: &Error,
    table: &str,
    families: &[String],
    user: Option<&str>,
    rights: &str,
) -> Vec<String> {
    // The shell is Ruby, and no name may hold a backslash.
    let quoted = |name: &str| format!("'{}'", name.replace('\'', r"\'"));
    let list = |families: &[String]| {
        families.iter().map(|it| format!("{{NAME => {}}}", quoted(it))).collect::<Vec<_>>().join(", ")
    };
    match error {
        Error::MissingFamilies(missing) => vec![format!("alter {}, {}", quoted(table), list(missing))],
        Error::MissingTable => {
            let namespace = table.split_once(':').map(|(namespace, _)| namespace).filter(|name| *name != "default");
            let create = match families {
                [] => {
                    format!("create {}, {{NAME => 'FAMILY'}}  # name each family that the events choose", quoted(table))
                }
                _ => format!("create {}, {}", quoted(table), list(families)),
            };
            let namespace = namespace.map(|name| format!("create_namespace {}  # unless it exists", quoted(name)));
            namespace.into_iter().chain([create]).collect()
        }
        // Hadoop's usual rule makes a user's name of a principal's first part.
        &DENIED => Vec::from_iter(
            user.and_then(|user| user.split(['/', '@']).next())
                .map(|user| format!("grant {}, '{rights}', {}", quoted(user), quoted(table))),
        ),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_missing_has_its_statement() {
        let families = ["d".to_owned(), "it's".to_owned()];
        assert_eq!(
            to_mend(&Error::MissingTable, "logs:web", &families, None, "W"),
            ["create_namespace 'logs'  # unless it exists", r"create 'logs:web', {NAME => 'd'}, {NAME => 'it\'s'}"]
        );
        let missing = Error::MissingFamilies(vec!["d".into()]);
        assert_eq!(to_mend(&missing, "web", &families, None, "W"), ["alter 'web', {NAME => 'd'}"]);
    }
}
