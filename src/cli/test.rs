use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::ensure;

use super::terminal::{BAD, GOOD, escape, json_line, paint, print_problems, with_stdout};
use crate::config::explain::{Difference, TestResult, run_tests};
use crate::config::load::{Origin, load_untested};
use crate::pipeline::interceptor::Registry;

/// Run the `tests:` of a configuration
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if a test fails, or if there is none.

Examples:
  millrace test -c millrace.yaml
  millrace test -c millrace.yaml --json")]
pub struct Test {
    #[command(flatten)]
    origin: Origin,
    /// Print a JSON object for each test
    #[arg(long)]
    json: bool,
}

impl Test {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let loaded = load_untested(&self.origin, &self.origin.host(), registry)?;
        print_problems(&loaded.report);
        let test_results = run_tests(&loaded.config);
        ensure!(!test_results.is_empty(), "{} has no `tests:`", self.origin.name());
        let failed = test_results.iter().filter(|test_result| !test_result.passed).count();
        with_stdout(|out| {
            for test_result in &test_results {
                if self.json { json_line(out, test_result)? } else { print(out, test_result)? }
            }
            if !self.json {
                writeln!(out, "{} passed, {failed} failed", test_results.len() - failed)?;
            }
            Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        })
    }
}

fn print(out: &mut impl Write, test_result: &TestResult) -> io::Result<()> {
    let mark = if test_result.passed { paint(GOOD, "ok    ") } else { paint(BAD, "FAILED") };
    writeln!(out, "{mark} {}", escape(&test_result.name))?;
    for Difference { subject, expected, actual } in &test_result.differences {
        let (expected, actual) = (escape(expected), escape(actual));
        writeln!(out, "  {}", escape(subject))?;
        writeln!(out, "    expected {}", paint(GOOD, &expected))?;
        writeln!(out, "    found    {}", paint(BAD, &actual))?;
        if expected.starts_with('"') && actual.starts_with('"') {
            let alike = expected.chars().zip(actual.chars()).take_while(|(a, b)| a == b).count();
            writeln!(out, "             {}^", " ".repeat(alike))?;
        }
    }
    Ok(())
}
