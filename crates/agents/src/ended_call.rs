//! Reducing a tool call to what shows whether it repeats an earlier one, in the same way for every agent.

use std::sync::LazyLock;

use regex_lite::Regex;
use reveille_core::Observation;
use reveille_core::gist::gist;
use reveille_core::observation::{Call, EndedCall};
use reveille_core::text::{clip, digest};
use reveille_secrets::redact;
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
                digest: digest(format!("{input} {}", gist(result)).as_bytes()),
                call: shown,
                result: short(result),
            }),
        }
    }
}

/// The start of `text`, on one line. Secrets go before the cut, as half a key would not be recognised.
fn short(text: &str) -> String {
    let text = redact(text);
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

#[cfg(test)]
mod tests {
    use super::*;

    fn digest_of(command: &str, subagent: &str, result: &str) -> Option<u64> {
        let call = Call { tool: "Bash".to_owned(), input: command.to_owned() };
        let ended = StartedCall::command(&call, subagent).end(result);
        if let Observation::CallEnded(call) = ended { Some(call.digest) } else { None }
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
        let key = ["ghp", "_aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"].concat();
        assert!(!short(&format!("{} {key}", "a".repeat(SHOWN_BYTES - 20))).contains("aB3d"));
        assert!(short(&"é".repeat(10_000)).len() <= SHOWN_BYTES + '…'.len_utf8());
    }
}
