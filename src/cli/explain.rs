use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::terminal::{BAD, BOLD, DIM, GOOD, ODD, escape, json_line, paint, print_problems, with_stdout};
use crate::config::explain::{Address, ExplainInput, Explanation, Outcome, Step, explain};
use crate::config::load::{Origin, load_untested};
use crate::event::{Content, Identity, now_millis};
use crate::options::Size;
use crate::pipeline::interceptor::Registry;
use crate::sources::Request;

/// Show what each stage does to a request, and the cells; nothing is written
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  echo '[{"headers": {"app": "demo"}, "body": "hello"}]' | millrace explain -c millrace.yaml
  millrace explain -c millrace.yaml --json request.json
  millrace explain -c millrace.yaml --source logs --content-type 'text/plain; charset=ISO-8859-1' access.log"#)]
pub struct Explain {
    /// A file with the request's body [default: standard input]
    request: Option<PathBuf>,
    #[command(flatten)]
    origin: Origin,
    /// The source that takes the request [default: the only one]
    #[arg(long)]
    source: Option<String>,
    /// The request's Content-Type
    #[arg(long, value_name = "TYPE")]
    content_type: Option<String>,
    /// The request's query string, which the blob handler makes headers of
    #[arg(long)]
    query: Option<String>,
    /// Print a JSON object for each event
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let loaded = load_untested(&self.origin, &self.origin.host(), registry)?;
        print_problems(&loaded.report);
        let source =
            loaded.config.choose_source(self.source.as_deref()).map_err(|why| anyhow::anyhow!("--source: {why}"))?;
        let body = self.read_request(source.source.max_batch_bytes())?;
        let request = Request { body: &body, content_type: self.content_type.as_deref(), query: self.query.as_deref() };
        let first = Identity::reserve(0, now_millis());
        let (explanations, _) = explain(&loaded.config, source, ExplainInput::Request(request), first, usize::MAX)?;
        with_stdout(|out| {
            if explanations.is_empty() && !self.json {
                writeln!(out, "the request has no events")?;
            }
            for (number, explanation) in (1..).zip(&explanations) {
                if self.json { json_line(out, explanation)? } else { print_explanation(out, number, explanation)? }
            }
            Ok(ExitCode::SUCCESS)
        })
    }

    fn read_request(&self, limit: Size) -> anyhow::Result<Vec<u8>> {
        let mut body = Vec::new();
        match self.request.as_ref().filter(|file| file.as_os_str() != "-") {
            Some(file) => std::fs::File::open(file)
                .and_then(|opened| opened.take(limit.0 + 1).read_to_end(&mut body))
                .with_context(|| format!("cannot read {file:?}"))?,
            None => {
                if io::stdin().is_terminal() {
                    eprintln!("type a request's body, and end it with Ctrl-D");
                }
                io::stdin().take(limit.0 + 1).read_to_end(&mut body)?
            }
        };
        ensure!(body.len() <= limit.bytes(), "the request is larger than maxRequestBytes, {limit}");
        Ok(body)
    }
}

fn print_explanation(out: &mut impl Write, number: u64, explanation: &Explanation) -> io::Result<()> {
    writeln!(out, "{}{}", if number == 1 { "" } else { "\n" }, paint(BOLD, format!("event {number}")))?;
    explanation.steps.iter().try_for_each(|step| print_step(out, step))?;
    let cells = explanation.cells.iter().map(|cell| (&cell.address, format!("= {}", cell.value)));
    let mut previous = None;
    for (address, value) in
        cells.chain(explanation.counters.iter().map(|counter| (&counter.address, format!("+= {}", counter.by))))
    {
        let Address { sink, table, row, column } = address;
        if previous.replace((sink, table, row)) != Some((sink, table, row)) {
            writeln!(out, "  {} {row} {}", paint(BOLD, "row"), paint(DIM, format!("(sink {sink}, table {table})")))?;
        }
        writeln!(out, "      {column} {value}")?;
    }
    Ok(())
}

fn print_step(out: &mut impl Write, step: &Step) -> io::Result<()> {
    let has_body = step.body != Content::default();
    let summary = match step.outcome {
        Outcome::Dropped => paint(ODD, "dropped"),
        Outcome::Skipped => paint(ODD, "skipped"),
        Outcome::Failed => paint(BAD, format!("dead letter: {}", escape(step.reason.as_deref().unwrap_or_default()))),
        Outcome::Passed if !step.sinks.is_empty() => format!("to {}", step.sinks.join(", ")),
        // The rows follow.
        Outcome::Passed if step.stage.starts_with("sinks.") => return Ok(()),
        Outcome::Passed if step.set.is_empty() && step.removed.is_empty() && !has_body => paint(DIM, "no change"),
        Outcome::Passed => String::new(),
    };
    writeln!(out, "{}", format!("  {}  {summary}", step.stage).trim_end())?;
    for (name, value) in &step.set {
        writeln!(out, "    {} {} = {}", paint(GOOD, '+'), escape(name), escape(value.as_str().unwrap_or_default()))?;
    }
    step.removed.iter().try_for_each(|name| writeln!(out, "    {} {}", paint(BAD, '-'), escape(name)))?;
    if has_body {
        writeln!(out, "    {} {}", paint(DIM, "body:"), escape(&step.body.text()))?;
    }
    Ok(())
}
