//! Deletes letters for good.

use std::io;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::selection::leased;
use super::table::{RowName, tables_of};
use super::{Found, Selection};
use crate::spool::{Letter, LetterAction};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PurgeReport {
    pub purged: u64,
    /// Left alone, as they are other applications'.
    #[serde(default)]
    pub foreign: u64,
    /// The [cutoff](super::Cutoff) that it kept to.
    pub up_to: String,
}

/// The selection has a cutoff.
pub fn purge(mut selection: Selection, includes_foreign: bool, is_dry_run: bool) -> io::Result<PurgeReport> {
    let (mut report, tables) = (PurgeReport::default(), tables_of(selection.instance.snapshot().config()));
    if !selection.is_in_table() && !is_dry_run {
        let Selection { instance, matcher, .. } = &mut selection;
        let purge_files = || {
            let discard = |letters: &[Letter<'_>]| {
                report.purged += letters.len() as u64;
                LetterAction::Discard
            };
            instance.spool.update_letters(matcher.last_file(), |it| matcher.matches(&Found::on_disk(it)), discard)
        };
        return leased(0, purge_files).map(|()| report).map_err(io::Error::other);
    }
    let add = |(page, rows): &mut (PurgeReport, Vec<RowName>), found: &Found<'_>| {
        if !includes_foreign && found.row.is_some_and(|row| row.about.is_foreign_to(&tables)) {
            page.foreign += 1;
        } else {
            page.purged += 1;
            rows.extend(found.row.map(|row| row.name));
        }
        ControlFlow::Continue(())
    };
    while let Some((page, rows)) = selection.next_page(Default::default, add)? {
        if let Some(table) = selection.table.as_ref().filter(|_| !is_dry_run) {
            table.wait_for(table.delete(&rows))?;
        }
        (report.purged, report.foreign) = (report.purged + page.purged, report.foreign + page.foreign);
    }
    if !is_dry_run {
        selection.recount();
    }
    Ok(report)
}
