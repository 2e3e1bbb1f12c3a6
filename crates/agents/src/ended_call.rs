//! Reducing a tool call to what shows whether it repeats an earlier one, in the same way for every agent.

use std::sync::LazyLock;

use regex_lite::Regex;
use reveille_core::Observation;
use reveille_core::observation::{Call, EndedCall};
use reveille_core::text::{clip, digest};
use serde::{Deserialize, Serialize};

/// How much of a call, and of its result, is shown. A loop of six calls must fit in one hold.
const SHOWN_BYTES: usize = 140;
/// A shorter sleep is no real wait.
const SHORTEST_SLEEP_SECS: f64 = 0.5;

/// A call whose result has yet to come. It is small, however large the input was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StartedCall {
    /// Its purpose is to wait, or to poll a background job.
    Wait,
    Work {
        digest: u64,
        shown: String,
    },
}

impl StartedCall {
    /// `subagent` keeps apart the calls of subagents that each do the same thing once.
    pub(crate) fn new(call: &Call, subagent: &str) -> Self {
        let call = call.to_string();
        Self::Work { digest: digest(format!("{subagent}\n{call}").as_bytes()), shown: short(&call) }
    }

    /// A call whose input is a shell command.
    pub(crate) fn command(call: &Call, subagent: &str) -> Self {
        if waits(&call.input) { Self::Wait } else { Self::new(call, subagent) }
    }

    pub(crate) fn end(self, result: &str) -> Observation {
        match self {
            Self::Wait => Observation::Waited,
            Self::Work { digest: input, shown } => Observation::CallEnded(EndedCall {
                digest: digest(format!("{input} {}", without_noise(result)).as_bytes()),
                call: shown,
                result: short(result),
            }),
        }
    }
}

/// The start of `text`, on one line.
fn short(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().take(SHOWN_BYTES).collect();
    clip(&words.join(" "), SHOWN_BYTES).into_owned()
}

/// Whether a command says that it waits. How long it took says nothing, as a failing test can be slow.
fn waits(command: &str) -> bool {
    static WAIT: LazyLock<Regex> = LazyLock::new(|| {
        let sleep = r#"(?i)\bsleep[ (]+["']?(?:\$|(?<amount>\d*\.?\d+)(?<long_unit>[mh]\b)?)"#;
        let word = r#"(?:^|[\s;&|("'])(?:--)?(?:wait|watch|inotifywait)(?:$|[\s;"'])"#;
        Regex::new(&format!("{sleep}|{word}")).expect("the pattern is valid")
    });
    WAIT.captures_iter(command).any(|found| {
        let amount = found.name("amount").and_then(|amount| amount.as_str().parse::<f64>().ok());
        found.name("long_unit").is_some() || amount.is_none_or(|secs| secs >= SHORTEST_SLEEP_SECS)
    })
}

/// The words of a result, less those that differ from one run to the next and mean nothing.
fn without_noise(result: &str) -> String {
    let bare = |word| str::trim_matches(word, |c: char| !c.is_alphanumeric());
    let mut words = result.split_whitespace().peekable();
    let (mut kept, mut before) = (String::new(), "");
    while let Some(word) = words.next() {
        let after = words.peek().copied().map_or("", bare);
        if !is_noise(before, bare(word), after) {
            kept.extend([word, " "]);
        }
        before = bare(word);
    }
    kept
}

fn is_noise(before: &str, word: &str, after: &str) -> bool {
    const TIME_UNITS: [&str; 8] = ["s", "ms", "us", "µs", "ns", "sec", "secs", "seconds"];
    // Process ids, and Node's way to give a duration.
    const LABELS: [&str; 4] = ["PID", "pid", "PGID", "duration_ms"];
    // Where agents save output that is too long to show, under a new name each time.
    const SAVED_OUTPUT: [&str; 2] = ["/tool-results/", "/tool-output"];
    let is_digit = |c: char| c.is_ascii_digit();
    if !word.starts_with(is_digit) {
        return SAVED_OUTPUT.iter().any(|dir| word.contains(dir));
    }
    let suffix = word.rsplit(is_digit).next().unwrap_or_default();
    let is_time_of_day = word.matches(':').count() >= 2;
    TIME_UNITS.contains(if suffix.is_empty() { &after } else { &suffix })
        || is_time_of_day
        || LABELS.contains(&before)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest_of(command: &str, subagent: &str, result: &str) -> Option<u64> {
        let call = Call { tool: "Bash".to_owned(), input: command.to_owned() };
        let ended = StartedCall::command(&call, subagent).end(result);
        if let Observation::CallEnded(call) = ended { Some(call.digest) } else { None }
    }

    #[test]
    fn results_are_the_same_if_only_times_and_process_ids_differ() {
        let same = |[a, b]: [&str; 2]| digest_of("make", "", a) == digest_of("make", "", b);
        for pair in [
            ["1 failed; finished in 0.02s", "1 failed; finished in 11.30s"],
            ["✕ adds (3 ms)", "✕ adds (12 ms)"],
            ["real 0m0.002s", "real 1m3.100s"],
            ["Wall time: 0.1 seconds", "Wall time: 2.0 seconds"],
            ["[2026-01-02T03:04:05Z] refused", "[2026-01-02T03:04:09Z] refused"],
            ["Process Group PGID: 41", "Process Group PGID: 977"],
            ["saved to /h/tool-results/a1.txt", "saved to /h/tool-results/b2.txt"],
        ] {
            assert!(same(pair), "{pair:?}");
        }
        for pair in [
            ["3 failed in 1s", "2 failed in 1s"],
            ["41% done", "42% done"],
            ["src/a.rs:10:5: error", "src/a.rs:12:5: error"],
            ["1", "2"],
        ] {
            assert!(!same(pair), "{pair:?}");
        }
    }

    #[test]
    fn calls_differ_by_their_input_and_by_who_made_them() {
        let digests = [("ls", ""), ("ls -l", ""), ("ls", "a")].map(|(c, by)| digest_of(c, by, ""));
        assert!(digests[0] != digests[1] && digests[0] != digests[2]);
    }

    #[test]
    fn a_command_waits_if_it_says_so() {
        for command in [
            "sleep 1; test -f ready",
            "/bin/bash -c 'sleep 0.5 && curl localhost'",
            "sleep 0.01; sleep \"$DELAY\"",
            "sleep 0.1m",
            "python3 -c 'import time; time.sleep(5)'",
            "gh run watch 7",
            "gh pr checks --watch",
            "kubectl wait pod/a",
        ] {
            assert_eq!(digest_of(command, "", ""), None, "{command}");
        }
        for command in ["sleep 0; false", "sleep .01", "grep sleep a.c", "jest --watch=false"] {
            assert!(digest_of(command, "", "").is_some(), "{command}");
        }
    }

    #[test]
    fn what_is_shown_is_one_short_line() {
        assert_eq!(short("a\n  b\n"), "a b");
        assert!(short(&"é".repeat(10_000)).len() <= SHOWN_BYTES + '…'.len_utf8());
    }
}
