//! The size of the data directory's volume, where the deployment tells it.

use crate::options::{Section, Size};

const VARIABLE: &str = "MILLRACE_VOLUME_SIZE";

/// The default leaves a quarter to the file system, to buffers on disk and to files that are being compacted.
pub(super) fn fit_spool(max_bytes: &mut Size, option: &Section<'_>) {
    let Some(text) = option.environment().variable(VARIABLE).filter(|text| !text.trim().is_empty()) else { return };
    match text.parse::<Size>() {
        Err(error) => option.error(format!("{VARIABLE}: {error}")),
        Ok(volume) if option.is_absent() => *max_bytes = Size(volume.0 / 4 * 3),
        Ok(volume) if *max_bytes > volume => {
            option.error(format!("a spool of {max_bytes} does not fit its volume of {volume}"));
        }
        Ok(_) => {}
    }
}
