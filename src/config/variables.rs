//! `${env:NAME}` in values.

use crate::options::{Environment, Node, Path};

pub(super) fn expand_variables(
    node: &mut Node,
    path: &Path,
    environment: &dyn Environment,
    unset: &mut dyn FnMut(&Path, &str),
) {
    match node {
        Node::Null => {}
        Node::Text(text) => *text = expand(text, environment, &mut |name| unset(path, name)),
        Node::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                expand_variables(item, &path.index(index), environment, unset);
            }
        }
        Node::Map(entries) => {
            for (key, value) in entries {
                expand_variables(value, &path.key(key), environment, unset);
            }
        }
    }
}

/// `$${env:` stands for the text `${env:`. Every other `$` is plain, because patterns and replacements are full of them.
fn expand(mut text: &str, environment: &dyn Environment, unset: &mut dyn FnMut(&str)) -> String {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${env:")
        && let Some((reference, rest)) = after.split_once('}')
    {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.extend(["{env:", reference, "}"]);
        } else if let Some((name, fallback)) = reference.split_once(":-") {
            expanded
                .push_str(environment.variable(name).as_deref().filter(|value| !value.is_empty()).unwrap_or(fallback));
        } else {
            environment.variable(reference).map_or_else(|| unset(reference), |value| expanded.push_str(&value));
        }
        text = rest;
    }
    expanded + text
}

/// Keeps [`expand`] from taking `${env:NAME}` in `text` for a reference.
pub fn escape_variables(mut text: &str) -> String {
    let mut escaped = String::new();
    while let Some((before, after)) = text.split_once("${env:")
        && let Some((reference, rest)) = after.split_once('}')
    {
        escaped.extend([before, "$${env:", reference, "}"]);
        text = rest;
    }
    escaped + text
}
