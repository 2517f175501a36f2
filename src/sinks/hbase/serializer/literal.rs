//! Options that are used as they are written, where a user may well try a template.

use crate::options::Section;
use crate::pipeline::template::Template;

/// Reports `text` if it has escapes. A percent sign that begins none, as in `100%`, is ordinary text.
pub(super) fn check(text: &str, section: &Section<'_>) {
    if Template::is_meant_by(text) {
        section.error("escapes are not filled in here; the `template` serializer has them in row keys and columns");
    }
}
