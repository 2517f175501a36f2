//! Changes a text in one place, and leaves its comments and layout alone.

use super::parser::{Parsed, parse};
use crate::config::flume::Tree;
use crate::options::{Node, Step};

/// `text` with `item` at the end of the list under its top-level `key`. `None` if something else is there.
pub fn append(text: &str, key: &str, item: &Tree) -> Option<String> {
    let Parsed { root: Node::Map(entries), position: root, .. } = parse(text).ok()? else { return None };
    let spliced = |from: usize, to: usize, new: &str| Some([&text[..from], new, &text[to..]].concat());
    let line_end = |at: usize| text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length);
    let indentation = |at: usize| {
        let line = &text[text[..at].rfind('\n').map_or(0, |end| end + 1)..];
        " ".repeat(line.len() - line.trim_start_matches(' ').len())
    };
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let block = |tree: Tree, indentation: &str| -> String {
        tree.print().lines().map(|line| format!("{newline}{indentation}{line}")).collect()
    };
    let list = || Tree::list([item.clone()]);

    let Some((key, node)) = entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)) else {
        return if root.is_flow {
            spliced(root.bytes.start + 1, root.bytes.start + 1, &format!("{key}: {}, ", list().print_flow()))
        } else {
            let end = line_end(root.bytes.end);
            spliced(end, end, &block(Tree::map([(key, list())]), &indentation(root.bytes.start)))
        };
    };
    let position = root.get(&Step::Key(key.clone())).filter(|position| !position.is_alias)?;
    let (start, end) = (position.bytes.start, position.bytes.end);
    match node {
        Node::List(items) if !items.is_empty() && position.is_flow => {
            let last = position.get(&Step::Index(items.len() - 1)).filter(|last| !last.is_alias)?.bytes.end;
            spliced(last, last, &format!(", {}", item.print_flow()))
        }
        Node::List(items) if !items.is_empty() => {
            spliced(line_end(end), line_end(end), &block(list(), &indentation(start)))
        }
        Node::List(_) | Node::Null if root.is_flow => spliced(start, end, &format!(" {}", list().print_flow())),
        Node::List(_) | Node::Null => {
            // A comment after it stays on the key's line.
            let (comment, below) = (&text[end..line_end(end)], block(list(), &(indentation(root.bytes.start) + "  ")));
            spliced(text[..start].trim_end_matches(' ').len(), line_end(end), &format!("{comment}{below}"))
        }
        Node::Text(_) | Node::Map(_) => None,
    }
}
