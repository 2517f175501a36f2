//! Stand-ins for the fields that every Flume 0.9 event had beside its attributes.

use std::sync::LazyLock;

use super::Input;

static HOST_NAME: LazyLock<String> = LazyLock::new(|| gethostname::gethostname().to_string_lossy().into_owned());

impl<'a> Input<'a> {
    /// Milliseconds since the epoch: a numeric `timestamp` header, else the time of acceptance.
    pub(super) fn time(&self) -> i64 {
        let header = self.event.headers.get("timestamp");
        header.and_then(|text| text.trim().parse().ok()).unwrap_or(self.identity.accepted_at)
    }

    pub(super) fn host(&self) -> &'a str {
        self.event.headers.get("host").unwrap_or_else(|| &HOST_NAME)
    }

    pub(super) fn priority(&self) -> &'a str {
        self.event.headers.get("priority").unwrap_or("INFO")
    }
}
