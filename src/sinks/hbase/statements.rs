//! Statements for HBase's shell.

use super::Error;

/// Those that make what `error` says is missing.
pub(super) fn to_mend(error: &Error, table: &str, families: &[String]) -> Vec<String> {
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
            to_mend(&Error::MissingTable, "logs:web", &families),
            ["create_namespace 'logs'  # unless it exists", r"create 'logs:web', {NAME => 'd'}, {NAME => 'it\'s'}"]
        );
        let missing = Error::MissingFamilies(vec!["d".into()]);
        assert_eq!(to_mend(&missing, "web", &families), ["alter 'web', {NAME => 'd'}"]);
    }
}
