use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::bail;
use serde_json::json;

use super::client::Client;
use super::fleet::{Fleet, Instances};
use super::terminal::{BAD, BOLD, DIM, ODD, Out, count, escape, json_text, paint, print_event, time, with_stdout};
use crate::admin::status::Status;
use crate::runtime::dead_letters::{Filter, Groups, PurgeReport, ReplayReport, ShownLetter};

const DEFAULT_LIMIT: u64 = 20;
const PREVIEW_CHARACTERS: usize = 110;

/// List, show, replay or purge a running instance's dead letters
#[derive(clap::Args)]
#[command(after_help = "Examples:
  millrace dead-letters list --groups
  millrace dead-letters replay --dry-run -l app=shop
  millrace dead-letters purge --until 7d")]
pub struct DeadLetters {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    instances: Instances,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List dead letters, oldest first
    #[command(after_help = "Examples:
  millrace dead-letters list --groups
  millrace dead-letters list --stage sinks.events --since 15m
  millrace dead-letters list --json > letters.jsonl")]
    List {
        /// Count them by stage and reason
        #[arg(long, conflicts_with_all = ["limit", "offset"])]
        groups: bool,
        /// The most letters to list [default: 20, or with --json all]
        #[arg(long, value_name = "LETTERS")]
        limit: Option<u64>,
        /// Pass over this many first
        #[arg(long, value_name = "LETTERS", default_value_t = 0)]
        offset: u64,
        #[command(flatten)]
        filter: Filter,
    },
    /// Show one dead letter in full
    #[command(after_help = "Examples:\n  millrace dead-letters show 5f1c09a2b7e4d380")]
    Show {
        /// As `list` prints it
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        id: String,
    },
    /// Send dead letters on from the stage that failed, under the configuration in force
    #[command(after_help = "Exits with 1 if a letter fails again or has to be kept.

Examples:
  millrace dead-letters replay --dry-run
  millrace dead-letters replay --stage parse_date --since 2h")]
    Replay {
        /// Only report what would happen
        #[arg(long)]
        dry_run: bool,
        /// Pass a source's letters through all of its interceptors, also those that they have passed
        #[arg(long)]
        from_start: bool,
        /// In a shared table, also those of instances that write to none of this one's tables
        #[arg(long)]
        include_foreign: bool,
        #[command(flatten)]
        filter: Filter,
    },
    /// Delete dead letters for good
    #[command(after_help = "Examples:
  millrace dead-letters purge --until 7d --dry-run
  millrace dead-letters purge --all")]
    Purge {
        /// Every letter; required if there is no filter
        #[arg(long)]
        all: bool,
        /// Only count them
        #[arg(long)]
        dry_run: bool,
        /// Do not ask for confirmation on a terminal
        #[arg(long, short)]
        yes: bool,
        /// In a shared table, also those of instances that write to none of this one's tables
        #[arg(long)]
        include_foreign: bool,
        #[command(flatten)]
        filter: Filter,
    },
}

impl DeadLetters {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if matches!(&self.action, Action::Purge { all: false, filter, .. } if filter.is_empty()) {
            bail!("say which letters to purge: give a filter, or --all");
        }
        match self.instances.fleet()? {
            Some(fleet) => self.ask_each(&fleet),
            None => self.ask(&self.instances.admin.client()),
        }
    }

    /// Of the pods that would give the same letters, only the first is asked.
    fn ask_each(&self, fleet: &Fleet<'_>) -> anyhow::Result<ExitCode> {
        let (on_disk, acts_on_own) = match &self.action {
            Action::Show { id } => {
                let mut clients = fleet.clients()?;
                let found = clients.iter().position(|client| fetch(client, id).is_ok());
                return self.ask(&clients.swap_remove(found.unwrap_or(0)));
            }
            Action::List { filter, .. } => (filter.on_disk, false),
            Action::Replay { filter, include_foreign, .. } | Action::Purge { filter, include_foreign, .. } => {
                (filter.on_disk, !include_foreign)
            }
        };
        let (mut code, mut asked) = (ExitCode::SUCCESS, HashSet::new());
        for (client, status) in fleet.statuses()? {
            let result = status.and_then(|Status { spool, .. }| {
                let owner = client.config_map().filter(|_| acts_on_own).map(str::to_owned);
                if spool.dead_letter_table.is_some_and(|it| !on_disk && !asked.insert((it.hbase, it.name, owner))) {
                    return Ok(ExitCode::SUCCESS);
                }
                if !self.json {
                    with_stdout(|out| Ok(writeln!(out, "{}", paint(BOLD, escape(client.pod_name()) + ":"))?))?;
                }
                self.ask(&client)
            });
            if result.unwrap_or_else(|error| client.report(&error)) != ExitCode::SUCCESS {
                code = ExitCode::FAILURE;
            }
        }
        Ok(code)
    }

    fn ask(&self, client: &Client) -> anyhow::Result<ExitCode> {
        with_stdout(|out| {
            match &self.action {
                Action::List { groups: true, filter, .. } => self.list_groups(out, client, filter)?,
                Action::List { limit, offset, filter, .. } => self.list(out, client, filter, *offset, *limit)?,
                Action::Show { id } => self.show(out, client, id)?,
                Action::Purge { dry_run, yes, include_foreign, filter, .. } => {
                    let asks = !dry_run && !yes && io::stdin().is_terminal() && io::stderr().is_terminal();
                    let purge = |filter: &Filter, dry_run: bool| {
                        let request = json!({"filter": filter, "all": true, "dryRun": dry_run, "includeForeign": include_foreign});
                        client.post("/api/dead-letters/purge", &request)
                    };
                    let filter = if asks { &confirm_purge(purge(filter, true)?, filter)? } else { filter };
                    self.print_purge(out, client, &purge(filter, *dry_run)?, *dry_run)?
                }
                Action::Replay { dry_run, from_start, include_foreign, filter } => {
                    let request = json!({"filter": filter, "dryRun": dry_run, "fromStart": from_start, "includeForeign": include_foreign});
                    let report: ReplayReport = client.post("/api/dead-letters/replay", &request)?;
                    if self.json {
                        client.print_json(out, &report)?
                    } else {
                        print_replay(out, &report, *dry_run)?
                    }
                    if report.failed_again.total + report.kept.total > 0 || report.interruption.is_some() {
                        return Ok(ExitCode::FAILURE);
                    }
                }
            }
            if let Action::List { filter: Filter { on_disk: false, .. }, .. } = self.action {
                note_waiting(out, client)?;
            }
            Ok(ExitCode::SUCCESS)
        })
    }

    fn list(
        &self,
        out: &mut Out,
        client: &Client,
        filter: &Filter,
        offset: u64,
        limit: Option<u64>,
    ) -> anyhow::Result<()> {
        let limit = limit.unwrap_or(if self.json { u64::MAX } else { DEFAULT_LIMIT });
        let mut query = json!(filter);
        // One more tells whether there are more.
        (query["offset"], query["limit"]) = (offset.into(), limit.saturating_add(1).into());
        query.as_object_mut().expect("a filter is a struct").retain(|_, value| !value.is_null());
        let mut seen = 0;
        for line in client.lines("/api/dead-letters/export", &query)? {
            let line = export_line(line?)?;
            seen += 1;
            match () {
                () if seen > limit => {}
                () if self.json => json_text(out, &client.with_pod(&line))?,
                () => print_summary(out, &serde_json::from_str(&line)?)?,
            }
        }
        if seen == 0 && !self.json {
            writeln!(out, "no dead letters{}", if filter.is_empty() && offset == 0 { "" } else { " match" })?;
        } else if seen > limit && !self.json {
            writeln!(out, "there are more: go on with --offset {}, or count them with --groups", offset + limit)?;
        }
        Ok(())
    }

    fn list_groups(&self, out: &mut Out, client: &Client, filter: &Filter) -> anyhow::Result<()> {
        let Groups { total, groups } = client.get_without_timeout("/api/dead-letters/groups", filter)?;
        if self.json {
            return Ok(groups.iter().try_for_each(|group| client.print_json(out, group))?);
        }
        for group in &groups {
            writeln!(out, "{} at {}", paint(BOLD, count(group.count, "letter")), escape(&group.stage))?;
            writeln!(out, "  {}", paint(BAD, escape(&group.reason)))?;
            let (first, last) = (time(group.first_at), time(group.last_at));
            let details = format!("group {}, from {first} to {last}, such as {}", group.id, group.example);
            writeln!(out, "  {}", paint(DIM, escape(&details)))?;
        }
        Ok(writeln!(out, "{} in all", count(total, "dead letter"))?)
    }

    fn show(&self, out: &mut Out, client: &Client, id: &str) -> anyhow::Result<()> {
        let letter = fetch(client, id)?;
        if self.json {
            return Ok(client.print_json(out, &letter)?);
        }
        print_heading(out, &letter)?;
        Ok(print_event(out, &letter.event)?)
    }

    fn print_purge(&self, out: &mut Out, client: &Client, report: &PurgeReport, dry_run: bool) -> io::Result<()> {
        if self.json {
            return client.print_json(out, report);
        }
        writeln!(out, "{} {}", if dry_run { "would purge" } else { "purged" }, count(report.purged, "dead letter"))?;
        if report.foreign > 0 {
            writeln!(
                out,
                "  {} from instances that write to other tables stay; see --include-foreign",
                report.foreign
            )?;
        }
        if dry_run { print_cutoff(out, &report.up_to) } else { Ok(()) }
    }
}

fn fetch(client: &Client, id: &str) -> anyhow::Result<ShownLetter> {
    let id = percent_encoding::utf8_percent_encode(id.trim(), percent_encoding::NON_ALPHANUMERIC);
    client.get(&format!("/api/dead-letters/{id}"), &())
}

/// A table that can be read may still refuse writes.
fn note_waiting(out: &mut Out, client: &Client) -> anyhow::Result<()> {
    let Status { spool, .. } = client.get("/api/status", &())?;
    if let Some(table) = spool.dead_letter_table.filter(|table| table.waiting > 0) {
        out.flush()?;
        eprintln!("{} more have yet to reach the table; --on-disk lists them", table.waiting);
    }
    Ok(())
}

/// An export that fails on its way ends in an error.
pub(super) fn export_line(line: String) -> anyhow::Result<String> {
    match line.strip_prefix(r#"{"error":"#) {
        Some(cause) => bail!("the list is incomplete: {}", cause.trim_end_matches('}')),
        None => Ok(line),
    }
}

/// Returns the filter for exactly the letters that were confirmed.
fn confirm_purge(PurgeReport { purged, up_to, .. }: PurgeReport, filter: &Filter) -> anyhow::Result<Filter> {
    if purged > 0 {
        eprint!("Delete {} for good? [y/N] ", count(purged, "dead letter"));
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        if !["y", "yes"].contains(&&*answer.trim().to_lowercase()) {
            bail!("nothing was purged");
        }
    }
    Ok(Filter { up_to: Some(up_to), ..filter.clone() })
}

/// On standard error, because scripts read what comes before it.
fn print_cutoff(out: &mut Out, up_to: &str) -> io::Result<()> {
    out.flush()?;
    writeln!(io::stderr(), "to leave out letters that arrive from now on, add --up-to {}", escape(up_to))
}

fn print_heading(out: &mut Out, letter: &ShownLetter) -> io::Result<()> {
    writeln!(
        out,
        "{} {} {}",
        paint(BOLD, escape(&letter.id)),
        paint(DIM, time(letter.accepted_at)),
        escape(&letter.stage)
    )?;
    writeln!(out, "  {}", paint(BAD, escape(&letter.reason)))
}

fn print_summary(out: &mut Out, letter: &ShownLetter) -> io::Result<()> {
    print_heading(out, letter)?;
    let body = letter.event.body.text();
    let preview: String = body.chars().take(PREVIEW_CHARACTERS).collect();
    writeln!(out, "  {} {}{}", paint(DIM, "body:"), escape(&preview), if preview == body { "" } else { "…" })
}

fn print_replay(out: &mut Out, report: &ReplayReport, is_dry_run: bool) -> io::Result<()> {
    let ReplayReport { queued, dropped, failed_again, kept, claimed, interruption, up_to } = report;
    let (failed, left) = (failed_again.total, kept.total);
    if is_dry_run {
        writeln!(out, "dry run: {queued} would be queued, {dropped} dropped, {failed} fail again, {left} be kept")?;
    } else {
        writeln!(out, "{queued} queued, {dropped} dropped, {failed} failed again, {left} kept")?;
    }
    for (groups, style, verb) in [(failed_again, BAD, "failing at"), (kept, ODD, "kept from")] {
        for group in &groups.groups {
            writeln!(
                out,
                "  {} {verb} {}: {}",
                group.count,
                escape(&group.stage),
                paint(style, escape(&group.reason))
            )?;
        }
    }
    if *claimed > 0 {
        writeln!(out, "  {claimed} left to another replay; if its instance has died, try again in two minutes")?;
    }
    if is_dry_run {
        print_cutoff(out, up_to)?;
    }
    interruption.iter().try_for_each(|cause| {
        writeln!(out, "{} {}; the other letters remain", paint(BAD, "stopped early:"), escape(cause))
    })
}
