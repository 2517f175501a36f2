//! The interceptors other than `morphline`.

use crate::chain;

#[test]
fn everyday_chains_give_flumes_results() {
    chain::check(include_str!("cases/interceptors_everyday.jsonl"), 12, &[]);
}
