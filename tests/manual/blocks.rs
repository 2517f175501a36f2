//! Runs the blocks of the README and the guides that need only the binary. `tests/drop_in` runs those that need HBase,
//! and `scripts/test-kubernetes` those that need a cluster.

use crate::guides::{follow, pages};

#[test]
fn the_readme_and_the_guides_work_as_written() {
    for page in pages().iter().filter(|page| !page.ends_with("kubernetes.md")) {
        follow(page, &[]).unwrap_or_else(|printed| panic!("{printed}"));
    }
}

#[test]
fn a_block_that_is_wrong_or_untested_is_refused() {
    let page = tempfile::NamedTempFile::new().unwrap();
    for (blocks, cause) in [
        ("```yaml\nsinks: {}\n```\n", "nothing tests this block"),
        ("1. Then:\n\n   ```\n   millrace status\n   ```\n", "nothing tests this block"),
        ("```sh needs=kafka\nmillrace status\n```\n", "nothing tests this block"),
        ("```sh\nmillrace validate -c missing.yaml\ntrue\n```\n", "missing.yaml` fails"),
        ("```sh\nmillrace -c missing.yaml &\n```\n", "in the background has ended"),
        ("```sh\nmillrace &\ncurl http://127.0.0.1:5140 -d 'no JSON'\n```\n", "JSON'` fails"),
        ("```sh\necho one\n```\n```text output\n…two\n```\n", "does not print"),
        ("```text output\none\n```\n", "no command comes before"),
        ("```yaml file=unused.yaml\nsinks: {}\n```\n", "no later command uses"),
        ("```yaml from=examples/json-logs.yaml\nsinks:\nsources:\n```\n", "lacks these lines"),
    ] {
        std::fs::write(&page, blocks).unwrap();
        let options: &[&str] = if cause == "does not print" { &["--patience", "0"] } else { &[] };
        let printed = follow(page.path(), options).expect_err(blocks);
        assert!(printed.contains(cause), "{blocks}{printed}");
    }
}
