//! Prints a tree as YAML that a person would write. `serde_yaml` would leave `n` and `off` bare, which Helm reads as
//! booleans.

use std::path::absolute;

use super::tree::{Tree, Value};
use crate::options::Environment;

const RESERVED_WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// Whether these keys lead to the name of a file that is part of the configuration.
pub(super) fn names_a_file(keys: &[&str]) -> bool {
    matches!(
        keys,
        ["sources", _, "interceptors", "morphlineFile" | "file"]
            | ["sinks", .., "hbase", "site"]
            | ["sinks", .., "serializer", "file"]
    )
}

pub(super) fn names_a_secret(keys: &[&str]) -> bool {
    matches!(
        keys,
        ["sources", _, "tls", "certFile" | "keyFile" | "keystoreFile" | "clientCaFile"]
            | ["sources", _, "bearerTokenFile"]
            | ["sinks", .., "hbase", "kerberos", "keytab"]
    )
}

impl Tree {
    /// Files are named by their whole paths, so the YAML can be saved anywhere.
    pub fn into_yaml(mut self, environment: &dyn Environment) -> String {
        let whole = |name: &str| absolute(environment.resolve(name.as_ref())).ok()?.to_str().map(str::to_owned);
        self.edit(&[], &mut |keys, tree| {
            if names_a_file(keys) || names_a_secret(keys) || keys == ["dataDir"] {
                tree.replace(|name| whole(name).filter(|path| path != name));
            }
        });
        self.print()
    }

    pub(in crate::config) fn print(&self) -> String {
        self.lines().into_iter().map(|line| line + "\n").collect()
    }

    /// On one line, in brackets.
    pub(in crate::config) fn print_flow(&self) -> String {
        let entry = |(key, tree): &(String, Self)| format!("{}: {}", scalar(key, false), tree.print_flow());
        match &self.value {
            Value::Text { portable, .. } => scalar(portable, true),
            Value::List(items) => format!("[{}]", items.iter().map(Self::print_flow).collect::<Vec<_>>().join(", ")),
            Value::Map(entries) => format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", ")),
        }
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        match &self.value {
            Value::Map(entries) if !entries.is_empty() => {
                for (key, tree) in entries {
                    let (key, below) = (scalar(key, false), tree.lines());
                    let is_inline = tree.is_inline();
                    let mut below = below.into_iter();
                    lines.push(if is_inline {
                        format!("{key}: {}", below.next().unwrap_or_default())
                    } else {
                        key + ":"
                    });
                    lines.extend(below.map(indented));
                }
            }
            Value::Map(_) => lines.push("{}".into()),
            Value::List(_) if self.is_inline() => lines.push(self.print_flow()),
            Value::List(items) => {
                for mut item in items.iter().map(|item| item.lines().into_iter()) {
                    lines.extend(item.next().map(|first| format!("- {first}")));
                    lines.extend(item.map(indented));
                }
            }
            Value::Text { portable, .. } if suits_a_block(portable) => {
                lines.push("|".into());
                lines.extend(portable.lines().map(Into::into));
            }
            Value::Text { portable, .. } => lines.push(scalar(portable, true)),
        }
        lines
    }

    /// Whether it begins on its key's line.
    fn is_inline(&self) -> bool {
        match &self.value {
            Value::Text { .. } => true,
            Value::List(items) => items.iter().all(|item| item.as_text().is_some()),
            Value::Map(entries) => entries.is_empty(),
        }
    }
}

fn indented(line: String) -> String {
    if line.is_empty() { line } else { format!("  {line}") }
}

fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn suits_a_block(text: &str) -> bool {
    let ends_once = text.strip_suffix('\n').is_some_and(|text| !text.ends_with('\n'));
    let has_escapes = text.contains(|character| needs_escape(character) && !matches!(character, '\n' | '\t'));
    ends_once && !has_escapes && !text.starts_with(char::is_whitespace)
}

/// With `is_typed`, plain numbers and booleans are left bare: they read back as the same text.
fn scalar(text: &str, is_typed: bool) -> String {
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.chars().all(|character| character.is_ascii_alphanumeric() || "_-./".contains(character))
        && !RESERVED_WORDS.contains(&&text.to_ascii_lowercase()[..]);
    let is_number = text.parse::<i32>().is_ok_and(|number| number.to_string() == text);
    if is_word || is_typed && (is_number || text == "true" || text == "false") {
        text.to_owned()
    } else if text.contains(needs_escape) {
        let escape = |character: char| match character {
            '"' | '\\' | '\n' | '\r' | '\t' => character.escape_default().to_string(),
            _ if needs_escape(character) => format!("\\u{:04x}", u32::from(character)),
            _ => character.to_string(),
        };
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::options::{Document, Host};

    fn any_tree() -> impl Strategy<Value = Tree> {
        let text = || prop_oneof![".{0,8}", r#"([a0 \t\n\r'"\\#:~,\-$}]|\$\{env:|null|true|\u{85}){0,8}\n?"#];
        text().prop_map(Tree::text).prop_recursive(3, 20, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Tree::list),
                prop::collection::btree_map(text(), inner, 0..4)
                    .prop_map(|map| Tree::map(map.iter().map(|(key, tree)| (&key[..], tree.clone())))),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn what_is_printed_reads_back_the_same(tree in any_tree()) {
            let tree = Tree::map([("top", tree)]);
            for text in [tree.print(), tree.print_flow()] {
                let (document, report) = Document::from_yaml("test", &text, &Host { directory: "".into() }).unwrap();
                prop_assert_eq!((document.root, report.0), (tree.node(), vec![]), "{}", text);
            }
        }
    }
}
