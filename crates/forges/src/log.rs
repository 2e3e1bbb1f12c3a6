//! The useful part of a check's log.

use std::collections::BTreeSet;

use reveille_core::limits::REMARK_BYTES;
use reveille_core::text::clip;

/// How much of the end of a log is searched.
pub(crate) const READ_BYTES: usize = 4 << 20;
const LINE_BYTES: usize = 400;
/// How GitHub's and Gitea's runners mark the failure of a step. All that follows is tidying up.
const STEP_FAILED: [&str; 2] = ["##[error]", "❌  Failure - "];
const ALARMS: [&str; 6] = ["error", "fail", "panic", "exception", "assert", "not ok"];

/// The lines that lead up to the failure, after the first of any earlier ones that speak of an error.
pub(crate) fn excerpt(log: &str) -> String {
    let log = reveille_secrets::redact(&anstream::adapter::strip_str(log).to_string()).into_owned();
    let lines = log
        .trim_start_matches('\u{feff}')
        .lines()
        .map(without_time)
        .filter(|line| !line.trim().is_empty());
    let mut lines: Vec<_> = lines.map(|line| clip(line.trim_end(), LINE_BYTES)).collect();
    let failure = lines.iter().rposition(|line| STEP_FAILED.iter().any(|mark| line.contains(mark)));
    lines.truncate(failure.map_or(lines.len(), |last| last + 1));

    let (mut chosen, mut used) = (BTreeSet::new(), 0);
    let mut choose = |indices: &mut dyn Iterator<Item = usize>, most: usize| {
        for index in indices {
            let cost = if chosen.contains(&index) { 0 } else { lines[index].len() + 1 };
            if used + cost > most {
                break;
            }
            used += cost;
            chosen.insert(index);
        }
    };
    let is_alarm = |index: &usize| {
        let line = lines[*index].to_lowercase();
        ALARMS.iter().any(|word| line.contains(word)) && !line.ends_with(" ok")
    };
    choose(&mut (0..lines.len()).rev(), REMARK_BYTES / 2);
    let with_context = |index: usize| index..lines.len().min(index + 3);
    choose(&mut (0..lines.len()).filter(is_alarm).flat_map(with_context), REMARK_BYTES * 9 / 10);
    choose(&mut (0..lines.len()).rev(), REMARK_BYTES * 9 / 10);

    let shown = |index: &usize| {
        let is_after_gap = *index > 0 && !chosen.contains(&(index - 1));
        format!("{}{}", if is_after_gap { "[…]\n" } else { "" }, lines[*index])
    };
    Vec::from_iter(chosen.iter().map(shown)).join("\n")
}

/// Runners begin each line with one such as `2026-01-02T03:04:05.1234567Z`.
fn without_time(line: &str) -> &str {
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    let is_time =
        first.ends_with('Z') && first.as_bytes().get(10) == Some(&b'T') && first.starts_with("20");
    if is_time { rest } else { line }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_error_and_the_end_of_the_failed_step_are_kept_and_the_noise_is_not() {
        let noise = |what: &str| {
            (0..2000).map(|n| format!("test {what}_error_{n} ... ok")).collect::<Vec<_>>()
        };
        let error = ["\x1b[31merror[E0308]\x1b[0m: mismatched types", " --> src/a.rs:7:1"]
            .map(String::from);
        let end = ["1 failed", "##[error]Process completed with exit code 1.", "Post job cleanup."]
            .map(String::from);
        let lines = [&noise("first")[..], &error, &noise("second"), &end].concat();
        let log: String =
            lines.iter().map(|line| format!("2026-01-02T03:04:05.1234567Z {line}\r\n")).collect();

        let kept = excerpt(&format!("\u{feff}{log}"));

        assert!(
            kept.starts_with("[…]\nerror[E0308]: mismatched types\n --> src/a.rs:7:1\n"),
            "{kept}"
        );
        assert!(
            kept.ends_with("ok\n1 failed\n##[error]Process completed with exit code 1."),
            "{kept}"
        );
        assert!(kept.len() <= REMARK_BYTES, "{}", kept.len());
        assert_eq!(excerpt("one\n\ttwo\n"), "one\n\ttwo");
    }
}
