//! Which interceptors a dead letter has passed. A letter names only the stage that failed, so the data directory keeps
//! the chains that have been in force, with their times.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use serde::{Deserialize, Serialize};

use super::{Snapshot, state_file};
use crate::config::{ChainSignatures, InterceptorSignature};
use crate::event::now_millis;

const FILE: &str = "interceptors.json";
const MAX_GENERATIONS: usize = 100;

#[derive(Clone)]
pub struct History {
    path: PathBuf,
    /// Oldest first.
    generations: Vec<Generation>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Generation {
    /// Milliseconds since the epoch.
    from: i64,
    until: Option<i64>,
    sources: ChainSignatures,
    /// An generation lasts while a request still works on one of these, so it can overlap the next.
    #[serde(skip)]
    snapshots: Vec<Weak<Snapshot>>,
}

/// Why a letter cannot resume.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResumeError {
    Unrecorded,
    Rearranged,
}

impl History {
    pub(super) fn open(data_dir: &Path) -> Self {
        let path = data_dir.join(FILE);
        Self { generations: state_file::restore(&path).unwrap_or_default(), path }
    }

    /// Notes that `snapshot` is about to be in force.
    pub(super) fn begin(&mut self, snapshot: &Arc<Snapshot>) {
        let signatures = &snapshot.config().signatures;
        let is_new = self.generations.last().is_none_or(|generation| generation.sources != *signatures);
        if is_new {
            self.generations.drain(..self.generations.len().saturating_sub(MAX_GENERATIONS - 1));
            self.generations.push(Generation {
                from: snapshot.applied_at,
                until: None,
                sources: signatures.clone(),
                snapshots: vec![],
            });
        }
        let (newest, earlier) = self.generations.split_last_mut().expect("a generation has begun");
        newest.snapshots.retain(|other| other.strong_count() > 0);
        newest.snapshots.push(Arc::downgrade(snapshot));
        // Those of earlier runs ended before this one began.
        for generation in earlier.iter_mut().filter(|generation| generation.snapshots.is_empty()) {
            generation.until.get_or_insert(snapshot.applied_at - 1);
        }
        if is_new {
            state_file::save(&self.path, &self.generations);
        }
    }

    /// Ends the earlier generations that no request works in any more, and returns whether all have ended.
    pub(super) fn end_unused(&mut self) -> bool {
        let earlier = self.generations.len().saturating_sub(1);
        let (unused, used): (Vec<_>, Vec<_>) = self.generations[..earlier]
            .iter_mut()
            .filter(|generation| generation.until.is_none())
            .partition(|generation| generation.snapshots.iter().all(|snapshot| snapshot.strong_count() == 0));
        let (has_changed, all_have_ended) = (!unused.is_empty(), used.is_empty());
        unused.into_iter().for_each(|generation| generation.until = Some(now_millis()));
        if has_changed {
            state_file::save(&self.path, &self.generations);
        }
        all_have_ended
    }

    /// The chains that `source` had in force `at`: one, unless that was during a reload.
    pub fn chains(&self, source: &str, at: i64) -> Vec<&[InterceptorSignature]> {
        let generations = self
            .generations
            .iter()
            .filter(|generation| generation.from <= at && generation.until.is_none_or(|until| at <= until));
        generations.filter_map(|generation| Some(&generation.sources.0.get(source)?[..])).collect()
    }
}

/// Where in the chain `now` to resume an event that met one of the chains `then`, and failed at the interceptor `failed`
/// or else at the selector.
pub fn resume_at(
    then: &[&[InterceptorSignature]],
    failed: Option<&str>,
    now: &[InterceptorSignature],
) -> Result<usize, ResumeError> {
    let mut answers = then.iter().filter_map(|then| {
        let passed = failed.map_or(Some(then.len()), |name| then.iter().position(|member| member.name == name))?;
        Some(first_not_passed(then, passed, now))
    });
    let answer = answers.next().ok_or(ResumeError::Unrecorded)?;
    if answers.all(|other| other == answer) {
        answer.ok_or(ResumeError::Rearranged)
    } else {
        Err(ResumeError::Unrecorded)
    }
}

/// The place in `now` before which are only the first `passed` members of `then`, and after which none of them.
fn first_not_passed(then: &[InterceptorSignature], passed: usize, now: &[InterceptorSignature]) -> Option<usize> {
    if then == now {
        return Some(passed);
    }
    // Options count for more than names, because an unnamed interceptor's number shifts when another is inserted.
    let likenesses: [fn(&InterceptorSignature, &InterceptorSignature) -> bool; 3] = [
        |a, b| a == b,
        |a, b| (&a.kind, &a.options) == (&b.kind, &b.options),
        |a, b| (&a.kind, &a.name) == (&b.kind, &b.name),
    ];
    let mut former: Vec<Option<usize>> = vec![None; now.len()];
    for is_like in likenesses {
        for (index, member) in now.iter().enumerate() {
            let is_it = |old: &usize| !former.contains(&Some(*old)) && is_like(&then[*old], member);
            former[index] = former[index].or_else(|| (0..then.len()).find(is_it));
        }
    }
    let has_passed = |old: &Option<usize>| old.is_some_and(|old| old < passed);
    let first = former.iter().take_while(|old| has_passed(old)).count();
    (!former[first..].iter().any(has_passed)).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Members are written `name=options`.
    fn resume(then: &str, passed: usize, now: &str) -> Option<usize> {
        let member = |text: &str| {
            let (name, options) = text.split_once('=').unwrap_or((text, text));
            InterceptorSignature { name: name.into(), kind: "same".into(), options: options.into() }
        };
        let chain = |text: &str| text.split(' ').map(member).collect::<Vec<_>>();
        first_not_passed(&chain(then), passed, &chain(now))
    }

    #[test]
    fn a_letter_resumes_at_the_first_interceptor_that_it_has_not_passed() {
        assert_eq!(resume("a x b", 1, "a x=mended b"), Some(1));
        assert_eq!(resume("a x mask", 1, "a mask x"), Some(1));
        assert_eq!(resume("a x b", 1, "a b"), Some(1));
        assert_eq!(resume("a b x", 2, "b new x"), Some(1));
        assert_eq!(resume("a b", 2, "a=edited b new"), Some(2));
    }

    #[test]
    fn a_letter_cannot_resume_if_it_would_skip_or_repeat_an_interceptor() {
        assert_eq!(resume("a x", 1, "x a"), None);
        assert_eq!(resume("a x", 1, "new a x"), None);
        assert_eq!(resume("replace=old x", 1, "replace=new replace_2=old x"), None);
    }
}
