//! Finds the StatefulSet's volumes that have no pod and may hold events. Whoever last used a volume notes what it left
//! in the ConfigMap `NAME-volumes`, and a pod that starts on it removes that note. So a volume counts as empty only if a
//! clean stop found it so.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{CLAIM, CONFIG_MAP};
use super::{Place, Workload, ordinal};
use crate::runtime::instance::{Instance, Phase};

const SURVEY_EVERY: Duration = Duration::from_secs(15);
/// Claims have the labels of their StatefulSet's selector.
const CLAIM_SELECTOR: &str = "app.kubernetes.io/component=server";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StrandedVolume {
    pub claim: String,
    /// Absent if its pod did not get to tell.
    pub contents: Option<Contents>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    pub pending: u64,
    /// Those that have no table to go to.
    pub dead_letters: u64,
}

impl Contents {
    pub fn of(instance: &Instance) -> Self {
        let dead_letters = instance.spool.letter_count().saturating_sub(instance.waiting_letters());
        Self { pending: instance.pending(), dead_letters }
    }
}

impl Workload {
    /// Keeps the instance's list of stranded volumes up to date.
    pub async fn report_volumes(&self, instance: &Instance) {
        if matches!(self.place, Place::Node) {
            return;
        }
        let mut is_failing = false;
        loop {
            let found = self.survey(instance).await;
            if let (Err(error), false) = (&found, is_failing) {
                tracing::warn!(cause = format!("{error:#}"), "cannot look for stranded volumes");
            }
            is_failing = found.map(|found| *instance.stranded_volumes.lock().unwrap() = found).is_err();
            tokio::time::sleep(SURVEY_EVERY).await;
        }
    }

    /// For a process that has finished with its volume.
    pub async fn leave(&self, contents: Contents) {
        if let Err(error) = self.record(Some(contents)).await {
            tracing::warn!(cause = format!("{error:#}"), "cannot note what is left on the volume");
        }
    }

    pub(super) async fn record(&self, contents: Option<Contents>) -> anyhow::Result<()> {
        let Some(claim) = self.own_claim() else { return Ok(()) };
        let note = contents.map(|contents| json!(contents).to_string());
        self.api.merge(CONFIG_MAP, &self.notes_name(), json!({"data": {claim: note}})).await
    }

    async fn survey(&self, instance: &Instance) -> anyhow::Result<Vec<StrandedVolume>> {
        let notes = self.api.get(CONFIG_MAP, &self.notes_name()).await?.map_or(Value::Null, |mut it| it["data"].take());
        if instance.phase() == Phase::Ready && self.own_claim().is_some_and(|claim| notes.get(claim).is_some()) {
            self.record(None).await?;
        }
        let (replicas, prefix) = (self.replicas().await?, self.claim_prefix());
        let mut claims = self.api.names(CLAIM, CLAIM_SELECTOR).await?;
        claims.retain(|claim| ordinal(claim, &prefix).is_some_and(|ordinal| ordinal >= replicas));
        let volumes = claims.into_iter().map(|claim| {
            let contents = notes[&claim].as_str().and_then(|note| serde_json::from_str(note).ok());
            StrandedVolume { claim, contents }
        });
        Ok(volumes.filter(|volume| volume.contents != Some(Contents::default())).collect())
    }

    fn own_claim(&self) -> Option<String> {
        if let Place::Claim(ordinal) = self.place { Some(format!("{}-{ordinal}", self.claim_prefix())) } else { None }
    }

    fn claim_prefix(&self) -> String {
        format!("millrace-data-{}", self.name)
    }

    fn notes_name(&self) -> String {
        format!("{}-volumes", self.name)
    }
}
