//! Counting letters by stage and reason, in bounded memory.

use std::fmt::Write;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Found;
use crate::event::Failure;

/// A plug-in's reasons may quote events, and so all differ.
const MAX_GROUPS: usize = 1000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Groups {
    /// Also counts the letters whose groups are left out.
    pub total: u64,
    /// The largest first.
    pub groups: Vec<Group>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    pub id: String,
    pub stage: String,
    pub reason: String,
    pub count: u64,
    /// Milliseconds since the epoch.
    pub first_at: i64,
    pub last_at: i64,
    /// The id of one of its letters.
    pub example: String,
}

#[derive(Default)]
pub(super) struct GroupCounter {
    total: u64,
    groups: HashMap<u32, Group>,
    /// Scratch space for a letter's stage.
    spelled: String,
}

/// One wrong pattern fails at another byte of each event.
fn without_position(reason: &str) -> &str {
    let before_number = reason.trim_end_matches(|character: char| character.is_ascii_digit());
    [" at byte ", " from byte "].iter().find_map(|words| before_number.strip_suffix(words)).unwrap_or(reason)
}

pub(super) fn group_id(stage: &str, reason: &str) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(crc32fast::hash(stage.as_bytes()));
    hasher.update(without_position(reason).as_bytes());
    hasher.finalize()
}

impl GroupCounter {
    pub fn add(&mut self, found: &Found<'_>, failure: Failure<'_>) {
        self.total += 1;
        self.spelled.clear();
        _ = write!(self.spelled, "{}", failure.stage);
        let (id, at) = (group_id(&self.spelled, failure.reason), found.letter.origin.identity.accepted_at);
        if let Some(group) = self.groups.get_mut(&id) {
            group.absorb(1, at, at);
        } else if self.groups.len() < MAX_GROUPS {
            let (stage, example) = (self.spelled.clone(), found.id());
            let reason = without_position(failure.reason).to_owned();
            let group = Group { id: format!("{id:08x}"), stage, reason, count: 1, first_at: at, last_at: at, example };
            self.groups.insert(id, group);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.total += other.total;
        for (id, group) in other.groups {
            if let Some(known) = self.groups.get_mut(&id) {
                known.absorb(group.count, group.first_at, group.last_at);
            } else if self.groups.len() < MAX_GROUPS {
                self.groups.insert(id, group);
            }
        }
    }

    pub fn finish(self) -> Groups {
        let mut groups: Vec<_> = self.groups.into_values().collect();
        groups.sort_by(|a, b| (b.count, &a.id).cmp(&(a.count, &b.id)));
        Groups { total: self.total, groups }
    }
}

impl Group {
    fn absorb(&mut self, count: u64, first_at: i64, last_at: i64) {
        self.count += count;
        self.first_at = self.first_at.min(first_at);
        self.last_at = self.last_at.max(last_at);
    }
}
