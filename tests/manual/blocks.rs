//! Runs the blocks of the README and the guides that need only the binary. `tests/drop_in` runs those that need HBase,
//! and `scripts/test-kubernetes` those that need a cluster.

use std::fs;
use std::path::Path;

use crate::guides::{follow, pages};
use crate::pages::PROJECT;

#[test]
fn the_readme_and_the_guides_work_as_written() {
    for page in pages() {
        follow(&page, &[]).unwrap_or_else(|printed| panic!("{printed}"));
    }
}

/// Each of those pages has its own set-up, so the cluster's tests name them one by one.
#[test]
fn a_test_on_the_cluster_follows_each_page_that_needs_one() {
    let files = fs::read_dir(Path::new(PROJECT).join("scripts/kubernetes/on_cluster")).unwrap();
    let tests: String = files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok()).collect();
    for page in pages().iter().filter(|page| fs::read_to_string(page).unwrap().contains("needs=kubernetes")) {
        let name = page.strip_prefix(PROJECT).unwrap().display();
        assert!(tests.contains(&format!("\"{name}\"")), "no test in scripts/kubernetes/on_cluster follows {name}");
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
        fs::write(&page, blocks).unwrap();
        let options: &[&str] = if cause == "does not print" { &["--patience", "0"] } else { &[] };
        let printed = follow(page.path(), options).expect_err(blocks);
        assert!(printed.contains(cause), "{blocks}{printed}");
    }
}
