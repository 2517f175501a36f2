//! The status of one instance.

use std::io::{self, Write};

use crate::admin::status::{Ledger, Status};
use crate::cli::terminal::{BAD, BOLD, GOOD, ODD, count, escape, escape_lines, paint, print_table, span};
use crate::options::Size;
use crate::runtime::instance::Phase;
use crate::runtime::workload::StrandedVolume;

pub(super) fn print(out: &mut impl Write, status: &Status, earlier: &Status) -> io::Result<()> {
    let Status { version, phase, now, config, spool, .. } = status;
    let phase = paint(if *phase == Phase::Ready { GOOD } else { ODD }, format!("{phase:?}").to_lowercase());
    writeln!(
        out,
        "{} {phase}, up {}",
        paint(BOLD, escape(&format!("millrace {version}"))),
        span(now - status.started_at)
    )?;
    let (name, hash) = (escape(&config.name), escape(&config.hash));
    writeln!(out, "configuration  {name} ({hash}), in force for {}", span(now - config.applied_at))?;
    config.warnings.iter().try_for_each(|warning| writeln!(out, "  {}", paint(ODD, escape(warning))))?;
    if !config.needing_restart.is_empty() {
        writeln!(out, "  {} {}", paint(ODD, "waits for a restart:"), escape(&config.needing_restart.join(", ")))?;
    }
    if let Some(failure) = &config.reload_failure {
        writeln!(out, "  {} {}", paint(BAD, "a newer one was refused:"), escape_lines(failure))?;
    }
    let letters = count(spool.dead_letters, "dead letter");
    writeln!(out, "spool          {} of {}, {letters}", Size(spool.bytes), Size(spool.limit_bytes))?;
    if let Some(table) = &spool.dead_letter_table {
        let (least, letters) = (if table.has_more { "at least " } else { "" }, table.letters);
        let (name, hbase) = (escape(&table.name), escape(&table.hbase));
        writeln!(out, "  {least}{letters} in the table {name} of {hbase}, {} on their way there", table.waiting)?;
        if let Some(trouble) = table.last_trouble.as_ref().filter(|trouble| trouble.is_ongoing) {
            writeln!(out, "  {} {}", paint(BAD, "cannot write to that table:"), escape(&trouble.message))?;
        }
    }
    if spool.dead_letters_full {
        writeln!(out, "  {}", paint(BAD, "there is no room for more dead letters"))?;
    }
    if spool.damage > 0 {
        writeln!(out, "  {}", paint(BAD, format!("{} set aside", count(spool.damage, "damaged place"))))?;
    }
    status.stranded_volumes.iter().try_for_each(|volume| print_stranded(out, volume))?;
    print_ledger(out, &status.ledger)?;

    let seconds = (now - earlier.now).max(1) as f64 / 1000.0;
    let rate =
        |count: u64, before: Option<u64>| format!("{:.0}", count.saturating_sub(before.unwrap_or(0)) as f64 / seconds);
    writeln!(out)?;
    print_sources(out, status, earlier, &rate)?;
    writeln!(out)?;
    print_sinks(out, status, earlier, &rate)
}

pub(super) fn print_stranded(out: &mut impl Write, volume: &StrandedVolume) -> io::Result<()> {
    let contents = volume.contents.map_or("may hold events".into(), |left| {
        format!("holds {} and {}", count(left.pending, "event"), count(left.dead_letters, "dead letter"))
    });
    writeln!(out, "{} {} {contents}", paint(BAD, "the stranded volume"), escape(&volume.claim))
}

type Rate<'a> = &'a dyn Fn(u64, Option<u64>) -> String;

fn print_ledger(
    out: &mut impl Write,
    Ledger { sources, sinks, carried_over, pending, unaccounted }: &Ledger,
) -> io::Result<()> {
    let summary = match unaccounted {
        0 => paint(GOOD, "in balance"),
        _ => paint(ODD, format!("off by {unaccounted}; under load that is a batch between two counters")),
    };
    writeln!(out, "ledger         {summary}")?;
    writeln!(
        out,
        "  {} received = {} accepted + {} filtered + {} skipped + {} dead-lettered",
        sources.received, sources.accepted, sources.filtered, sources.skipped, sources.dead_lettered
    )?;
    writeln!(
        out,
        "  {} queued + {carried_over} carried over = {} written + {pending} pending + {} skipped + {} dead-lettered + {} lost",
        sinks.queued, sinks.written, sinks.skipped, sinks.dead_lettered, sinks.lost
    )
}

fn print_sources(out: &mut impl Write, status: &Status, earlier: &Status, rate: Rate<'_>) -> io::Result<()> {
    let row = |name: String, rate: String, counts: &[u64]| {
        [escape(&name), rate].into_iter().chain(counts.iter().map(u64::to_string)).collect()
    };
    let mut rows = Vec::new();
    for source in &status.sources {
        let (before, events) = (earlier.sources.iter().find(|other| other.name == source.name), &source.events);
        let counts = [events.accepted, events.filtered + events.skipped, events.dead_lettered, source.refused_requests];
        rows.push(row(source.name.clone(), rate(events.received, before.map(|it| it.events.received)), &counts));
        for named in &source.interceptors {
            let before = before.and_then(|it| it.interceptors.iter().find(|other| other.name == named.name));
            let rate =
                rate(named.passed + named.dropped + named.failed, before.map(|it| it.passed + it.dropped + it.failed));
            rows.push(row(format!("  {}", named.name), rate, &[named.passed, named.dropped, named.failed]));
        }
    }
    print_table(out, 1, &["SOURCE", "IN/S", "PASSED", "DROPPED", "FAILED", "REFUSED REQUESTS"], &rows)
}

fn print_sinks(out: &mut impl Write, status: &Status, earlier: &Status, rate: Rate<'_>) -> io::Result<()> {
    let rows = status.sinks.iter().map(|sink| {
        let before = earlier.sinks.iter().find(|other| other.name == sink.name);
        let oldest = if sink.pending == 0 { "-".into() } else { span((sink.oldest_pending_seconds * 1000.0) as i64) };
        let mut row = [&sink.name, sink.hbase.as_ref().unwrap_or(&sink.r#type), sink.table.as_deref().unwrap_or("-")]
            .map(escape)
            .to_vec();
        row.push(rate(sink.events.written, before.map(|it| it.events.written)));
        row.extend([sink.events.written, sink.events.dead_lettered, sink.pending].map(|count| count.to_string()));
        row.push(oldest);
        row
    });
    let heads = ["SINK", "TO", "TABLE", "OUT/S", "WRITTEN", "FAILED", "PENDING", "OLDEST"];
    print_table(out, 3, &heads, &rows.collect::<Vec<_>>())?;
    for sink in status.sinks.iter().filter(|sink| sink.paused) {
        writeln!(out, "{} {}", escape(&sink.name), paint(ODD, "is paused; `millrace sink resume` lets it write"))?;
    }
    for (sink, trouble) in status.sinks.iter().filter_map(|sink| Some((sink, sink.last_trouble.as_ref()?))) {
        let state = match trouble.is_ongoing {
            true if sink.waiting > 0 => paint(BAD, format!("cannot write {}:", count(sink.waiting, "event"))),
            true => paint(BAD, "cannot write:"),
            false => paint(ODD, format!("had trouble {} ago:", span(status.now - trouble.at))),
        };
        writeln!(out, "{} {state} {}", escape(&sink.name), escape(&trouble.message))?;
    }
    for (source, trouble) in status.sources.iter().filter_map(|source| Some((source, source.last_trouble.as_ref()?))) {
        let state = paint(ODD, format!("had trouble {} ago:", span(status.now - trouble.at)));
        writeln!(out, "{} {state} {}", escape(&source.name), escape(&trouble.message))?;
    }
    Ok(())
}
