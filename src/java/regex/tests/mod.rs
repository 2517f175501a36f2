mod limits;
mod matching;
mod refusals;
mod rewriting;

use super::Regex;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap_or_else(|error| panic!("{pattern}: {error}"))
}
