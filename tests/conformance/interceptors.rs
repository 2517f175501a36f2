//! The interceptors other than `morphline`.

use serde_json::{Value, json};

use crate::chain;

fn event(headers: Value, body: &str) -> Value {
    json!({"headers": headers, "body": body})
}

#[test]
fn interceptors_give_flumes_results() {
    let bad_replacement = || json!({"config_error": "replaceString"});
    let stated = [
        ("static_boolean_yes_is_false", json!({"config_error": "expected true or false"})),
        ("replace_empty_match_splits_surrogates", json!([event(json!({}), "-é-🦀-")])),
        ("replace_missing_group_fails_batch", bad_replacement()),
        ("replace_bad_reference_unused", bad_replacement()),
        ("replace_double_dollar_fails", bad_replacement()),
        ("replace_braced_number_fails", bad_replacement()),
        (
            "extract_unset_group_gives_null",
            json!([
                event(json!({"name": "dock", "tail": ""}), "dock"),
                event(json!({"name": "dock", "port": "81", "tail": ""}), "dock:81"),
            ]),
        ),
        ("extract_type_lower_default_rejected", json!([event(json!({"x": "a"}), "a")])),
        // 2024-02-29, the nearest to `chain::NOW`.
        ("joda_missing_year", json!([event(json!({"ts": "1709186828000"}), "Feb 29 06:07:08 +0000")])),
        (
            "chain_null_header_counts_as_present",
            json!([event(json!({"x": "a", "y": "fallback"}), "a"), event(json!({"y": "fallback"}), "q")]),
        ),
    ];
    chain::check(include_str!("cases/interceptors.jsonl"), 95, &stated);
}

#[test]
fn everyday_chains_give_flumes_results() {
    chain::check(include_str!("cases/interceptors_everyday.jsonl"), 28, &[]);
}
