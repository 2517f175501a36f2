//! Finds the exceptions in a Java stack trace. Messages quote row keys and the names of tables, so a class counts only
//! in a place where Java prints one. HBase escapes the line breaks in what it quotes.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Thrown<'a> {
    /// Without its package.
    pub class: &'a str,
    /// Its first line.
    pub message: &'a str,
}

/// The class of the exception that lists what became of a batch.
const SUMMARY: &str = "RetriesExhaustedWithDetailsException";

/// The exceptions in `trace`, which begins with a class, outermost first.
pub fn exceptions(trace: &str) -> Vec<Thrown<'_>> {
    // After a trace that is quoted in a summary comes its count, and then the next cause.
    static LATER_CAUSE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(Caused by: |: [0-9]+ times?, )").unwrap());
    let (mut found, mut lines) = (Vec::new(), trace.lines());
    read_line(lines.next().unwrap_or_default(), &mut found);
    for line in lines {
        match LATER_CAUSE.find(line) {
            Some(start) if start.as_str().starts_with(':') => read_summary(&line[start.end()..], &mut found),
            Some(start) => read_line(&line[start.end()..], &mut found),
            None => {}
        }
    }
    found
}

/// An exception that wraps another begins its message with that one's class.
pub fn read_line<'a>(mut line: &'a str, found: &mut Vec<Thrown<'a>>) {
    static CLASS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^[a-z][\w.$]{0,200}[.$](\w{0,80}(?:Exception|Error|TooLarge))(?:\([\w.$]+\))?(?:: |$)")
            .unwrap()
    });
    while let Some(start) = CLASS.captures(line) {
        line = &line[start.get_match().end()..];
        let class = start.get(1).map_or("", |class| class.as_str());
        found.push(Thrown { class, message: line });
        if class == SUMMARY {
            return read_summary(line.split_once(": ").map_or("", |(_, causes)| causes), found);
        }
    }
}

/// A summary counts a fault that is worth a retry by its class's short name, and any other by its message.
fn read_summary<'a>(mut causes: &'a str, found: &mut Vec<Thrown<'a>>) {
    static COUNTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)^(\w{1,80}): [0-9]+ times?, ").unwrap());
    while let Some(counted) = COUNTED.captures(causes) {
        let class = counted.get(1).map(|class| class.as_str()).filter(|name| name.ends_with("Exception"));
        found.extend(class.map(|class| Thrown { class, message: "" }));
        causes = &causes[counted.get_match().end()..];
    }
    let before = found.len();
    read_line(causes, found);
    if found.len() == before {
        found.push(Thrown { class: "", message: causes });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn classes(trace: &str) -> Vec<&str> {
        exceptions(trace).iter().map(|thrown| thrown.class).filter(|class| !class.is_empty()).collect()
    }

    #[test]
    fn a_summary_has_short_names_and_whole_traces() {
        let trace = "o.client.RetriesExhaustedWithDetailsException: Failed 4 actions: AException: 1 time, \
                     o.BException: o.CException: why\n\tat x\n: 2 times, DException: 1 time, servers with issues: \n\
                     \tat y\nCaused by: o.ipc.EException(o.FException): more";
        assert_eq!(classes(trace), [SUMMARY, "AException", "BException", "CException", "DException", "EException"]);
        assert_eq!(exceptions(trace)[3].message, "why");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_row_key_cannot_pose_as_a_class(key in r"(: |, |1 time|Caused by: |o\.KeyException|KeyException|\PC){0,12}") {
            let direct = format!("o.NotServingRegionException: t,{key},1.a. is not online\n\tat x\n");
            prop_assert_eq!(classes(&direct), ["NotServingRegionException"]);
            let summary = format!("o.{SUMMARY}: Failed 1 action: {direct}: 1 time, servers with issues: null");
            prop_assert_eq!(classes(&summary), [SUMMARY, "NotServingRegionException"]);
        }
    }
}
