//! The detail of a concern: one line for each thing found, within a bound.

use reveille_core::concern::{Concern, ConcernKind};
use reveille_core::text::{clip, harmless};
use reveille_secrets::redact;

const DETAIL_BYTES: usize = 1400;
const LINE_BYTES: usize = 300;

/// `None` if there is no evidence.
pub(crate) fn concern(
    kind: ConcernKind,
    evidence: impl IntoIterator<Item = String>,
) -> Option<Concern> {
    let (mut evidence, mut lines, mut bytes) = (evidence.into_iter(), Vec::new(), 0);
    for line in evidence.by_ref() {
        lines.push(presentable(&line));
        bytes += lines.last().map_or(0, String::len) + 1;
        if bytes + LINE_BYTES > DETAIL_BYTES {
            break;
        }
    }
    match evidence.count() {
        0 => {}
        more => lines.push(format!("and {more} more")),
    }
    (!lines.is_empty()).then(|| Concern { kind, detail: lines.join("\n") })
}

/// One short line with no secret in it. The cut comes last, so that it cannot leave half a key.
pub(crate) fn presentable(text: &str) -> String {
    clip(&harmless(&redact(text)).replace('\n', "\\n"), LINE_BYTES).into_owned()
}
