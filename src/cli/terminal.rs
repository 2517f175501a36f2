//! Output for people. Text that came from an event or a server is escaped, so it cannot steer a terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::sync::LazyLock;

use clap::builder::styling::{AnsiColor, Style};

use crate::event::OwnedEvent;
use crate::options::Report;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ODD: Style = AnsiColor::Yellow.on_default();

pub type Out = BufWriter<StdoutLock<'static>>;

/// Runs `print` on buffered standard output.
pub fn with_stdout<T>(print: impl FnOnce(&mut Out) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let result = print(&mut out)?;
    out.flush()?;
    Ok(result)
}

pub fn paint(style: Style, text: impl Display) -> String {
    static HAS_COLOUR: LazyLock<bool> =
        LazyLock::new(|| io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none());
    if *HAS_COLOUR { format!("{style}{text}{style:#}") } else { text.to_string() }
}

/// Controls, and the marks that reorder or break a line.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

pub fn escape(text: &str) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut escaped, character| {
        if is_unsafe(character) {
            escaped.extend(character.escape_default())
        } else {
            escaped.push(character)
        }
        escaped
    })
}

/// Like [`escape`], for a message of several lines.
pub fn escape_lines(text: &str) -> String {
    text.lines().map(escape).collect::<Vec<_>>().join("\n")
}

/// To standard error.
pub fn print_problems(report: &Report) {
    report.0.iter().for_each(|problem| eprintln!("{}", escape_lines(&problem.to_string())));
}

pub fn json_line(out: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    json_text(out, &serde_json::to_string(value)?)
}

/// JSON itself escapes only the controls below a space.
pub fn json_text(out: &mut impl Write, json: &str) -> io::Result<()> {
    if json.bytes().all(|byte| byte < 0x7F) {
        return writeln!(out, "{json}");
    }
    let escaped = json.chars().fold(String::new(), |mut escaped, character| {
        match is_unsafe(character) {
            true => _ = write!(escaped, "\\u{:04x}", u32::from(character)),
            false => escaped.push(character),
        }
        escaped
    });
    writeln!(out, "{escaped}")
}

/// A header a line, and then the body.
pub fn print_event(out: &mut impl Write, event: &OwnedEvent) -> io::Result<()> {
    for (name, value) in &event.headers {
        writeln!(out, "  {} = {}", escape(name), escape(value.as_str().unwrap_or_default()))?;
    }
    writeln!(out, "  {} {}", paint(DIM, "body:"), escape(&event.body.text()))
}

/// Columns line up: the first `text_columns` on the left, and the others on the right.
pub fn print_table(out: &mut impl Write, text_columns: usize, heads: &[&str], rows: &[Vec<String>]) -> io::Result<()> {
    let heads: Vec<String> = heads.iter().map(ToString::to_string).collect();
    let all = || [&heads].into_iter().chain(rows);
    let width = |column: usize| all().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0);
    let widths: Vec<usize> = (0..heads.len()).map(width).collect();
    for (index, row) in all().enumerate() {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            if column < text_columns { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        let line = cells.collect::<Vec<_>>().join("  ");
        writeln!(out, "{}", paint(if index == 0 { BOLD } else { Style::new() }, line.trim_end()))?;
    }
    Ok(())
}

/// Such as "1 event" or "2 events".
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `millis` are since the epoch.
pub fn time(millis: i64) -> String {
    jiff::Timestamp::from_millisecond(millis).map_or_else(|_| millis.to_string(), |time| format!("{time:.0}"))
}

/// To the second.
pub fn span(millis: i64) -> String {
    humantime::format_duration(std::time::Duration::from_secs(millis.max(0).cast_unsigned() / 1000)).to_string()
}
