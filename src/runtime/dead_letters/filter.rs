use std::fmt::Write;
use std::ops::Range;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::groups::group_id;
use super::table::Row;
use super::{Cutoff, Found};
use crate::event::{Event, now_millis};
use crate::runtime::delivery::MAX_STEP_MILLIS;

/// Which dead letters are meant: those that meet every condition. An empty condition is none.
#[derive(Debug, Clone, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// These letters, with commas between their ids
    #[arg(long, value_name = "IDS")]
    pub id: Option<String>,
    /// The letters of a group, as `list --groups` names it
    #[arg(long, value_name = "ID")]
    pub group: Option<String>,
    /// A stage, or its first or last parts: sinks.events.serializer, sinks.events, or an interceptor's name
    #[arg(long)]
    pub stage: Option<String>,
    /// Text in the reason
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Text in the body or in a header's value
    #[arg(long, value_name = "TEXT")]
    pub contains: Option<String>,
    /// Accepted at or after this: a time such as 2025-01-01T12:00:00Z, or an age such as 15m
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Accepted before this
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// Only those that were there for the dry run that printed this
    #[arg(long, value_name = "CUTOFF")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub up_to: Option<String>,
    /// Those that have yet to reach `deadLetters.table`, in place of those in it
    #[arg(long)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub on_disk: bool,
}

#[derive(Clone)]
pub struct Matcher {
    cutoff: Option<Cutoff>,
    /// See [`Found::id`].
    ids: Option<Vec<u128>>,
    group: Option<u128>,
    stage: Option<String>,
    reason: Option<Finder<'static>>,
    contains: Option<Finder<'static>>,
    since: Option<i64>,
    until: Option<i64>,
    /// Scratch space for a letter's stage.
    spelled: String,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        let Self { id, group, stage, reason, contains, since, until, up_to: _, on_disk: _ } = self;
        [id, group, stage, reason, contains, since, until].into_iter().all(|condition| given(condition).is_none())
    }

    pub fn compile(&self) -> Result<Matcher, String> {
        let finder = |text: &str| Finder::new(text).into_owned();
        let cutoff = given(&self.up_to).map(Cutoff::parse).transpose()?;
        let parse_time = |text| parse_time(text, cutoff.map_or_else(now_millis, |cutoff| cutoff.at));
        Ok(Matcher {
            cutoff,
            ids: given(&self.id).map(|ids| ids.split(',').map(parse_id).collect()).transpose()?,
            group: given(&self.group).map(parse_id).transpose()?,
            stage: given(&self.stage).map(|stage| stage.trim().to_owned()),
            reason: given(&self.reason).map(finder),
            contains: given(&self.contains).map(finder),
            since: given(&self.since).map(parse_time).transpose()?,
            until: given(&self.until).map(parse_time).transpose()?,
            spelled: String::new(),
        })
    }
}

fn given(condition: &Option<String>) -> Option<&str> {
    condition.as_deref().filter(|text| !text.is_empty())
}

fn parse_id(text: &str) -> Result<u128, String> {
    u128::from_str_radix(text.trim(), 16).map_err(|_| format!("{text:?} is not an id; ids are hexadecimal"))
}

fn parse_time(text: &str, now: i64) -> Result<i64, String> {
    let age = humantime::parse_duration(text.trim()).ok().and_then(|age| i64::try_from(age.as_millis()).ok());
    let time = age.map(|age| now - age).or(text.trim().parse().map(jiff::Timestamp::as_millisecond).ok());
    time.ok_or_else(|| format!("{text:?} is neither a time such as 2025-01-01T12:00:00Z nor an age such as 15m"))
}

impl Matcher {
    /// The newest file of letters to look at.
    pub fn last_file(&self) -> u64 {
        self.cutoff.map_or(u64::MAX, |cutoff| cutoff.last_file)
    }

    /// No letter in the table matches unless it was accepted within these.
    pub fn times(&self) -> Range<i64> {
        let mut times = self.since.unwrap_or(0)..self.until.unwrap_or(i64::MAX);
        let of_ids = || self.ids.iter().flatten().map(|id| (id >> 64) as i64);
        if let (Some(first @ 1..), Some(last)) = (of_ids().min(), of_ids().max()) {
            times = times.start.max(first)..times.end.min(last.saturating_add(1));
        }
        times
    }

    pub fn matches(&mut self, Found { letter, row }: &Found<'_>) -> bool {
        // A letter from a clock that is far ahead must not stay out of reach.
        let is_later = |(row, cutoff): (&Row<'_>, Cutoff)| {
            cutoff.at < row.about.stored_at && row.about.stored_at <= now_millis() + MAX_STEP_MILLIS
        };
        if row.zip(self.cutoff).is_some_and(is_later) {
            return false;
        }
        let (failure, accepted_at) = (letter.failure, letter.origin.identity.accepted_at);
        if self.stage.is_some() || self.group.is_some() {
            self.spelled.clear();
            _ = write!(self.spelled, "{}", failure.stage);
        }
        self.ids.as_ref().is_none_or(|ids| ids.iter().any(|id| *id as u64 == letter.id()))
            && self.since.is_none_or(|since| accepted_at >= since)
            && self.until.is_none_or(|until| accepted_at < until)
            && self.stage.as_ref().is_none_or(|stage| names_stage(stage, &self.spelled))
            && self.group.is_none_or(|group| group == u128::from(group_id(&self.spelled, failure.reason)))
            && self.reason.as_ref().is_none_or(|reason| reason.find(failure.reason.as_bytes()).is_some())
            && self.contains.as_ref().is_none_or(|text| contains_text(&letter.event, text))
    }
}

/// Whether `name` is the whole of `stage`, or its first or last parts.
pub fn names_stage(name: &str, stage: &str) -> bool {
    stage.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        || stage.strip_suffix(name).is_some_and(|rest| rest.ends_with('.'))
}

pub fn contains_text(event: &Event<'_>, text: &Finder<'_>) -> bool {
    let values = event.headers.iter().map(|(_, value)| value.as_bytes());
    [event.body.bytes()].into_iter().chain(values).any(|bytes| text.find(bytes).is_some())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_stage_is_named_by_whole_parts_only() {
        let names = |name| names_stage(name, "sinks.events.serializer");
        assert!(["sinks", "sinks.events", "serializer", "sinks.events.serializer"].into_iter().all(names));
        assert!(!["sinks.event", "izer", "sources"].into_iter().any(names));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_time_is_read_in_any_offset(millis in 0..4_000_000_000_000_i64, hours in -12..12_i8) {
            let time = jiff::Timestamp::from_millisecond(millis).unwrap();
            prop_assert_eq!(parse_time(&time.display_with_offset(jiff::tz::offset(hours)).to_string(), 0), Ok(millis));
        }

        #[test]
        fn an_age_is_in_the_past_or_is_refused_by_name(text in "[0-9]{1,22} ?(s|d|y|é)") {
            match parse_time(&text, 7) {
                Ok(time) => prop_assert!(time <= 7),
                Err(error) => prop_assert!(error.contains(&text)),
            }
        }
    }
}
