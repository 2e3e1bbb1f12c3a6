//! Telling whether two runs of a command said the same thing.

use crate::text::digest;

const TIME_UNITS: [&str; 8] = ["s", "ms", "us", "µs", "ns", "sec", "secs", "seconds"];
/// What comes before a process id, and before one of Node's durations.
const LABELS: [&str; 4] = ["PID", "pid", "PGID", "duration_ms"];
/// Where agents save output that is too long to show, under a new name each time.
const SAVED_OUTPUT: [&str; 2] = ["/tool-results/", "/tool-output"];
/// A shorter number in hexadecimal is a value, and not an address.
const SHORTEST_ADDRESS: usize = "0x7f0000000000".len();

/// A digest of some output, less the words that differ from one run to the next and mean nothing.
pub fn gist(output: &str) -> u64 {
    let bare = |word| str::trim_matches(word, |c: char| !c.is_alphanumeric());
    let mut words = output.split_whitespace().peekable();
    let (mut kept, mut before) = (String::new(), "");
    while let Some(word) = words.next() {
        let after = words.peek().copied().map_or("", bare);
        if !is_noise(before, bare(word), after) {
            kept.extend([word, " "]);
        }
        before = bare(word);
    }
    digest(kept.as_bytes())
}

fn is_noise(before: &str, word: &str, after: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    if !word.starts_with(is_digit) {
        return SAVED_OUTPUT.iter().any(|dir| word.contains(dir));
    }
    let suffix = word.rsplit(is_digit).next().unwrap_or_default();
    let is_duration = TIME_UNITS.contains(if suffix.is_empty() { &after } else { &suffix });
    let is_time_of_day = word.matches(':').count() >= 2;
    let is_address = word.starts_with("0x") && word.len() >= SHORTEST_ADDRESS;
    let is_thread_id = after == "panicked";
    is_duration || is_time_of_day || is_address || is_thread_id || LABELS.contains(&before)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outputs_are_the_same_if_only_times_ids_and_addresses_differ() {
        for [one, other] in [
            ["1 failed; finished in 0.02s", "1 failed; finished in 11.30s"],
            ["✕ adds (3 ms)", "✕ adds (12 ms)"],
            ["real 0m0.002s", "real 1m3.100s"],
            ["Wall time: 0.1 seconds", "Wall time: 2.0 seconds"],
            ["[2026-01-02T03:04:05Z] refused", "[2026-01-02T03:04:09Z] refused"],
            ["Process Group PGID: 41", "Process Group PGID: 977"],
            ["thread 'adds' (4101) panicked at", "thread 'adds' (4290) panicked at"],
            ["<Cart object at 0x7f3a5c0d1e50>", "<Cart object at 0x7fb21e8a4d90>"],
            ["saved to /h/tool-results/a1.txt", "saved to /h/tool-results/b2.txt"],
        ] {
            assert_eq!(gist(one), gist(other), "{one}");
        }
    }

    #[test]
    fn any_other_number_is_progress() {
        for [one, other] in [
            ["3 failed in 1s", "2 failed in 1s"],
            ["41% done", "42% done"],
            ["src/a.rs:10:5: error", "src/a.rs:12:5: error"],
            ["expected 0x1f", "expected 0x2f"],
            ["1", "2"],
        ] {
            assert_ne!(gist(one), gist(other), "{one}");
        }
    }
}
