//! Where each format has the values of secret keys.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Secret;
use super::keys::{SecretKeys, is_named_as_secret};
use crate::config::yaml::{self, Position};
use crate::options::{Node, Step};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is well formed")
}

/// `${…}` with no fallback.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{(?:env:|sys:)?([^{}:]+)\}"));
/// A line that was made a comment, as YAML or as a property.
static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?mR)^[ \t]*[#!][ \t#!-]*["']?(?<key>[-.0-9A-Z_a-z]+)["']?(?:[ \t]*[=:]|[ \t])[ \t]*(?<value>\S.*)"#)
});

/// A value that only refers to variables gives nothing away, and nor does a Kerberos login.
fn is_spelled_out(key: &str, value: &str) -> bool {
    static LOGIN_SECRET: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)(?:password|secret|token)\w*[\s\\]*=[\s\\]*(?:"[^"]|'[^']|[^\s"';\\])"#));
    let literal = REFERENCE.replace_all(value, "");
    if key.to_ascii_lowercase().ends_with("jaas.config") {
        LOGIN_SECRET.is_match(&literal) || literal.trim() == super::HIDDEN || literal.contains("${")
    } else {
        !literal.trim_matches([' ', '"', '\'']).is_empty()
    }
}

fn secret(found: &Captures<'_>, is_in_comment: bool) -> Option<Secret> {
    let (key, value) = (found["key"].trim(), found.name("value")?);
    is_spelled_out(key, value.as_str()).then(|| Secret { key: key.to_owned(), bytes: value.range(), is_in_comment })
}

fn in_comments(text: &str, is_secret: impl Fn(&str) -> bool) -> impl Iterator<Item = Secret> {
    COMMENT.captures_iter(text).filter(move |found| is_secret(&found["key"])).filter_map(|found| secret(&found, true))
}

pub fn in_yaml(text: &str, keys: &SecretKeys) -> Vec<Secret> {
    let is_secret = |key: &str| keys.has_name(key) || key.contains('.') && is_named_as_secret(key);
    let mut secrets = in_comments(text, is_secret).collect();
    if let Ok(parsed) = yaml::parse(text) {
        in_node(&parsed.root, &parsed.position, &[], keys, &mut secrets);
    }
    secrets
}

fn in_node(node: &Node, position: &Position, path: &[&str], keys: &SecretKeys, secrets: &mut Vec<Secret>) {
    let children: Vec<(Step, &Node, Vec<&str>)> = match node {
        Node::Text(value) if keys.has_in_yaml(path) && is_spelled_out(&path.join("."), value) => {
            return secrets.push(Secret { key: path.join("."), bytes: position.bytes.clone(), is_in_comment: false });
        }
        Node::Null | Node::Text(_) => return,
        Node::List(items) => (0..).zip(items).map(|(index, item)| (Step::Index(index), item, path.to_vec())).collect(),
        Node::Map(entries) => {
            entries.iter().map(|(key, value)| (Step::Key(key.clone()), value, [path, &[key]].concat())).collect()
        }
    };
    for (step, child, path) in children {
        position.get(&step).into_iter().for_each(|position| in_node(child, position, &path, keys, secrets));
    }
}

pub fn in_properties(text: &str, keys: &SecretKeys) -> Vec<Secret> {
    /// A value has its continuation lines.
    static PROPERTY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?mR)^[ \t\f]*(?<key>[^\s#!=:][^\s=:]*)[ \t\f]*[=:]?[ \t\f]*(?<value>(?:\\\r?\n|\\.|.)+)?")
    });
    let properties: Vec<_> = PROPERTY.captures_iter(text).collect();
    let mut secret_keys: BTreeSet<&str> =
        properties.iter().map(|found| &found["key"]).filter(|key| keys.has_property(key)).collect();
    // A secret may be made of other properties, under any names.
    loop {
        let values = properties.iter().filter(|it| secret_keys.contains(&it["key"])).filter_map(|it| it.name("value"));
        let named = values.flat_map(|value| REFERENCE.captures_iter(value.as_str())).filter_map(|found| found.get(1));
        let more: Vec<_> = named.map(|name| name.as_str()).filter(|name| !secret_keys.contains(name)).collect();
        if more.is_empty() {
            break;
        }
        secret_keys.extend(more);
    }
    let secrets = properties.iter().filter(|it| secret_keys.contains(&it["key"])).filter_map(|it| secret(it, false));
    secrets.chain(in_comments(text, |key| key.contains('.') && keys.has_property(key))).collect()
}

/// In `hbase-site.xml`, also within its comments. Morphlines, dictionaries and scripts have no such options.
pub fn in_site(text: &str) -> Vec<Secret> {
    static PROPERTY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<property\b(?:[^>]*/>|.*?</property\s*>)"));
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?s)<(name|value)\s*>(.*?)</(?:name|value)\s*>|\b(name|value)\s*=\s*(?:"([^"]*)"|'([^']*)')"#)
    });
    let secret = |property: regex::Match<'_>| {
        let field = |wanted| {
            FIELD.captures_iter(property.as_str()).find_map(|found| {
                let mut groups = found.iter().skip(1).flatten();
                groups.next().filter(|name| name.as_str() == wanted).and(groups.next())
            })
        };
        let (key, value) = (field("name")?.as_str().trim(), field("value")?);
        let bytes = property.start() + value.start()..property.start() + value.end();
        let is_secret = is_named_as_secret(key) && is_spelled_out(key, value.as_str());
        is_secret.then(|| Secret { key: key.to_owned(), bytes, is_in_comment: false })
    };
    let is_xml = text.trim_start().starts_with('<');
    PROPERTY.find_iter(if is_xml { text } else { "" }).filter_map(secret).collect()
}
