//! Finds the manual's pages, and checks their links, commands and configurations.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{CONFIG, Server, millrace};

pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// The Markdown files at any depth below a directory of the project.
pub fn below(directory: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(PROJECT).join(directory)).unwrap().map(|entry| entry.unwrap().path());
    let pages = entries.flat_map(|path| if path.is_dir() { below(path) } else { vec![path] });
    pages.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

fn all() -> Vec<PathBuf> {
    [vec![Path::new(PROJECT).join("README.md")], below("docs"), below("examples")].concat()
}

/// What GitHub makes of a heading.
pub fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// The files and anchors that a page links to, within the project.
fn links(page: &Path) -> Vec<(PathBuf, String)> {
    let (code, link) = (Regex::new("`[^`]*`").unwrap(), Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap());
    let target = |found: regex::Captures<'_>| {
        let file = if found[1].is_empty() { page.into() } else { page.parent().unwrap().join(&found[1]) };
        (file, found.get(2).map_or("", |it| it.as_str()).into())
    };
    link.captures_iter(&code.replace_all(&prose(page), "")).map(target).collect()
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let has_heading = |file: &Path, wanted: &str| {
        prose(file).lines().any(|line| line.starts_with('#') && anchor(line.trim_start_matches(['#', ' '])) == wanted)
    };
    let mut broken = Vec::new();
    for page in all().into_iter().chain([Path::new(PROJECT).join("CHANGELOG.md")]) {
        for (file, anchor) in links(&page) {
            if !file.exists() || !anchor.is_empty() && !has_heading(&file, &anchor) {
                broken.push(format!("{} links to {}#{anchor}", page.display(), file.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_index_lists_every_page() {
    let index = Path::new(PROJECT).join("docs/README.md");
    let listed: Vec<_> = links(&index).into_iter().map(|(file, _)| file).chain([index]).collect();
    assert_eq!(below("docs").iter().filter(|page| !listed.contains(page)).collect::<Vec<_>>(), [] as [&PathBuf; 0]);
}

/// The guides' blocks are run. This covers the reference, and commands within sentences.
#[test]
fn every_command_and_flag_that_a_page_names_exists() {
    let command = Regex::new(r"(?m)(?:^|`|-- |\| )millrace((?: [a-z][a-z-]*)*)( [^`#|>\n]*)?").unwrap();
    let flag = Regex::new(r" (--[a-z-]+|-[a-zA-Z])").unwrap();
    let mut checked = 0;
    for page in all() {
        let text = fs::read_to_string(&page).unwrap();
        let code = text.split('`').skip(1).step_by(2).collect::<Vec<_>>().join("\n");
        for found in command.captures_iter(&code) {
            let output = millrace().args(found[1].split_whitespace()).arg("--help").output().unwrap();
            let (help, place) =
                (String::from_utf8(output.stdout).unwrap(), format!("{}: {}", page.display(), &found[0]));
            assert!(output.status.success(), "{place}: no such command");
            for flag in flag.captures_iter(found.get(2).map_or("", |it| it.as_str())) {
                assert!(help.split([' ', ',', '\n']).any(|word| *word == flag[1]), "{place}: no {}", &flag[1]);
            }
            checked += 1;
        }
    }
    assert!(checked > 20, "only {checked} commands were found");
}

#[test]
fn every_configuration_in_the_reference_is_valid_and_passes_its_tests() {
    let has_key = |yaml: &str, key: &str| yaml.lines().any(|line| line.starts_with(key));
    let mut checked = 0;
    for page in below("docs/reference") {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix("yaml\n"));
        for yaml in blocks.filter(|yaml| has_key(yaml, "sinks:")) {
            let sources = if has_key(yaml, "sources:") { "" } else { "sources: {http: {}}" };
            let output = Server::prepare(&format!("{yaml}{sources}")).command(&["validate", "-c", CONFIG]);
            let problems = String::from_utf8(output.stderr).unwrap();
            // A certificate or a token is the reader's to supply.
            let is_valid = problems.lines().all(|line| line.contains("cannot read \"/etc/millrace/"));
            assert!(is_valid && output.status.success() == problems.is_empty(), "{}: {problems}", page.display());
            checked += 1;
        }
    }
    assert!(checked > 15, "only {checked} configurations were found");
}
