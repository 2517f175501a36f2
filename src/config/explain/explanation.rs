//! What an explanation says. Its JSON is what `explain --json` prints and the playground answers.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::event::{Content, OwnedEvent, Stage};
use crate::java::bytes::Typed;

/// One event's way.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Explanation {
    /// As it left the interceptors, if it did.
    pub event: Option<OwnedEvent>,
    /// The stage and reason, if it would be a dead letter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub steps: Vec<Step>,
    pub cells: Vec<Cell>,
    /// Cells that the event adds to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub counters: Vec<Counter>,
}

/// What one stage did.
#[derive(Debug, Clone, Serialize)]
pub struct Step {
    pub stage: String,
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Headers that are new or changed.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub set: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    /// The new body, if it changed.
    #[serde(flatten)]
    pub body: Content,
    /// Those that a selector chose.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sinks: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Dropped,
    /// Under `onUnmapped: skip`.
    Skipped,
    Failed,
}

/// Rows, columns and values are spelled as by HBase's shell.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Address {
    pub sink: String,
    pub table: String,
    pub row: String,
    pub column: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Cell {
    #[serde(flatten)]
    pub address: Address,
    pub value: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub typed: Option<Typed>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Counter {
    #[serde(flatten)]
    pub address: Address,
    pub by: i64,
}

impl Step {
    pub(super) fn new(stage: Stage<'_>, outcome: Outcome) -> Self {
        let (set, removed, body, sinks) = Default::default();
        Self { stage: stage.to_string(), outcome, reason: None, set, removed, body, sinks }
    }

    pub(super) fn between(stage: Stage<'_>, before: &OwnedEvent, after: &OwnedEvent) -> Self {
        let set = after.headers.iter().filter(|(name, value)| before.headers.get(*name) != Some(value));
        Self {
            set: set.map(|(name, value)| (name.clone(), value.clone())).collect(),
            removed: before.headers.keys().filter(|name| !after.headers.contains_key(*name)).cloned().collect(),
            body: if before.body == after.body { Content::default() } else { after.body.clone() },
            ..Self::new(stage, Outcome::Passed)
        }
    }
}

impl Explanation {
    pub(super) fn fail(&mut self, step: Step, reason: &str) {
        self.error.get_or_insert_with(|| format!("{}: {reason}", step.stage));
        self.steps.push(Step { outcome: Outcome::Failed, reason: Some(reason.to_owned()), ..step });
    }

    /// Its counters, with their amounts for values.
    pub(super) fn amounts(&self) -> Vec<Cell> {
        let cell = |it: &Counter| Cell { address: it.address.clone(), value: it.by.to_string(), typed: None };
        self.counters.iter().map(cell).collect()
    }

    pub fn is_dropped(&self) -> bool {
        self.steps.iter().any(|step| step.outcome == Outcome::Dropped)
    }
}
