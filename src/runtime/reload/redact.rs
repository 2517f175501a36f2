//! A problem's message may quote a value that came from a variable, and variables are how secrets arrive.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use regex::{Captures, Regex};

use crate::options::Report;

/// Anything shorter would match by chance.
const MIN_SECRET_BYTES: usize = 4;

/// The variables that a configuration read, by name.
#[derive(Default)]
pub struct Variables(pub BTreeMap<String, String>);

impl Variables {
    /// Puts `${env:NAME}` in place of each value and of each word of one, since a message may escape or split it.
    pub fn redact(&self, mut report: Report) -> Report {
        let mut names = BTreeMap::new();
        for (name, value) in &self.0 {
            let pieces = value.split(|character: char| !character.is_alphanumeric()).chain([value.trim()]);
            for piece in pieces.filter(|piece| piece.len() >= MIN_SECRET_BYTES) {
                names.extend([piece.to_owned(), piece.to_lowercase()].map(|piece| (piece, name)));
            }
        }
        if names.is_empty() {
            return report;
        }
        let mut pieces: Vec<String> = names.keys().map(|piece| regex::escape(piece)).collect();
        pieces.sort_by_key(|piece| Reverse(piece.len()));
        let secrets = Regex::new(&pieces.join("|"));
        let reference = |found: &Captures<'_>| format!("${{env:{}}}", names[&found[0]]);
        for problem in &mut report.0 {
            problem.message = match &secrets {
                Ok(secrets) => secrets.replace_all(&problem.message, reference).into_owned(),
                Err(_) => "`millrace validate` gives the cause".into(),
            };
        }
        report
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::options::{Place, Problem};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn no_word_of_a_value_survives_quoting(words in prop::collection::vec("[A-Zßé0-9]{4,12}", 1..4), gap in "[\"\\\\\n,.$(*]") {
            let value = words.join(&gap);
            let message = format!("{value} is not {value:?} or {}", value.to_lowercase());
            let variables = Variables([("X".to_owned(), value)].into());
            let redacted = variables.redact(Problem::error(Place::default(), message).into()).to_string();
            prop_assert!(redacted.contains("${env:X} is not "), "{redacted}");
            prop_assert!(words.iter().all(|word| !redacted.to_lowercase().contains(&word.to_lowercase())), "{redacted}");
        }
    }
}
