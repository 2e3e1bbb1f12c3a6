//! One result from all the summaries that an agent gives of a task.
//!
//! When work is sent back, the agent's next summary is often about the correction alone.

use crate::limits::RESULT_BYTES;

const SEPARATOR: &str = "\n\n";

/// `earlier` and then `latest`, within [`RESULT_BYTES`]. If one repeats the other, it is said once.
pub(crate) fn join(earlier: String, latest: String) -> String {
    if earlier.trim().is_empty() || repeats(&latest, &earlier) {
        return latest;
    }
    if latest.trim().is_empty() || repeats(&earlier, &latest) {
        return earlier;
    }
    // Each has half of the room, and whatever the other leaves of its half.
    let (earlier, room) = (earlier.trim_end(), RESULT_BYTES - SEPARATOR.len());
    let latest = fit(&latest, room - earlier.len().min(room / 2), "this summary");
    let earlier = fit(earlier, room - latest.len(), "the earlier summaries");
    [earlier, latest].join(SEPARATOR)
}

/// Whether `text` has all of `part` in it, as whole lines.
fn repeats(text: &str, part: &str) -> bool {
    format!("\n{}\n", text.trim()).contains(&format!("\n{}\n", part.trim()))
}

fn fit(text: &str, bytes: usize, what: &str) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let mark = format!("\n[the rest of {what} was cut]");
    format!("{}{mark}", &text[..text.floor_char_boundary(bytes.saturating_sub(mark.len()))])
}
