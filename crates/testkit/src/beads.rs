//! A beads tracker for a sandbox.
//!
//! The real `bd` needs a Dolt server, which no registry that the tests use has. So by default `bd`
//! is a stand-in, written from the source of beads 0.62. With `REVEILLE_TEST_LIVE_BEADS` set to a
//! directory that has `bd` and `dolt`, the same tests run on a new tracker made by those.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use reveille_core::Timestamp;
use serde_json::{Value, json};

use crate::{Ran, Sandbox, http};

/// The program `./bd` in its sandbox, which fails while there is a file `down`.
pub struct Beads(Arc<Mutex<Tracker>>);

#[derive(Default)]
struct Tracker {
    issues: Vec<Value>,
    calls: BTreeSet<Vec<String>>,
}

impl Beads {
    pub fn new(sandbox: &Sandbox) -> Self {
        let state = Arc::default();
        let port = http::listen(&state, serve).port();
        let stand_in = format!(
            "exec 3<>/dev/tcp/127.0.0.1/{port}; printf '%s\\0' $# \"$@\" >&3; read -r code <&3; cat <&3 >&$((code + 1)); exit $code"
        );
        let live = std::env::var("REVEILLE_TEST_LIVE_BEADS")
            .map(|dir| format!("PATH={dir:?}:$PATH exec bd \"$@\""));
        let down = sandbox.path("down");
        sandbox.write_script(
            "bd",
            &format!(
                "test -e {down:?} && {{ echo 'Dolt server unreachable' >&2; exit 1; }}\n{}",
                live.unwrap_or(stand_in)
            ),
        );
        Self::run(sandbox, &["init", "--prefix=bd", "--quiet"]);
        Self(state)
    }

    #[track_caller]
    pub fn run(sandbox: &Sandbox, args: &[&str]) -> String {
        let ran = Ran::of(sandbox.program_command(sandbox.path("bd")).args(args), b"");
        assert_eq!(ran.code, 0, "bd {args:?}: {ran:?}");
        ran.out.trim().to_owned()
    }

    /// Each distinct command line that the stand-in has been given.
    pub fn calls(&self) -> Vec<Vec<String>> {
        self.0.lock().unwrap().calls.iter().cloned().collect()
    }
}

fn serve(mut stream: &TcpStream, tracker: &Mutex<Tracker>) -> io::Result<()> {
    let mut words = BufReader::new(stream)
        .split(0)
        .map(|word| word.map(|word| String::from_utf8(word).unwrap()));
    let count = words.next().ok_or(io::ErrorKind::UnexpectedEof)??.parse().unwrap();
    let args: Vec<String> = words.take(count).collect::<io::Result<_>>()?;
    let answer = tracker.lock().unwrap().obey(&args);
    answer
        .map_or_else(|error| format!("1\n{error}\n"), |output| format!("0\n{output}\n"))
        .lines()
        .try_for_each(|line| writeln!(stream, "{line}"))
}

impl Tracker {
    fn obey(&mut self, args: &[String]) -> Result<String, String> {
        self.calls.insert(args.to_vec());
        let mut parts = args[1..].split(|arg| arg == "--");
        let flag = |arg: &String| {
            arg.split_once('=').map_or((arg.clone(), String::new()), |(name, value)| {
                (name.to_owned(), value.to_owned())
            })
        };
        let flags: BTreeMap<String, String> =
            parts.next().unwrap_or_default().iter().map(flag).collect();
        let (id, get) = (parts.next().map(|ids| ids[0].as_str()), |name: &str| {
            flags.get(name).map(String::as_str)
        });
        let now = json!(Timestamp::from(SystemTime::now()));
        match (args[0].as_str(), id) {
            ("init", None) => Ok(String::new()),
            ("create", None) => {
                let id = format!("bd-{}", self.issues.len() + 1);
                self.issues.push(json!({
                    "id": id, "title": get("--title"), "status": "open", "issue_type": "task", "updated_at": now,
                    "priority": get("--priority").map_or(2, |priority| priority.parse().unwrap()),
                    "labels": Vec::from_iter(get("--labels")), "needs": get("--deps"),
                }));
                Ok(id)
            }
            (verb @ ("ready" | "list"), None) => {
                let is_open = |id: &Value| {
                    self.issues
                        .iter()
                        .any(|issue| issue["id"] == *id && issue["status"] != "closed")
                };
                let fits = |issue: &&Value| {
                    get("--status").is_none_or(|status| issue["status"] == status)
                        && get("--label").is_none_or(|label| {
                            issue["labels"].as_array().unwrap().contains(&label.into())
                        })
                        && (get("--unassigned").is_none() || issue["assignee"].is_null())
                        && (verb == "list"
                            || issue["status"] == "open" && !is_open(&issue["needs"]))
                };
                let limit = get("--limit").map_or(10, |limit| limit.parse().unwrap());
                Ok(self
                    .issues
                    .iter()
                    .filter(fits)
                    .take(if limit == 0 { usize::MAX } else { limit })
                    .cloned()
                    .collect::<Value>()
                    .to_string())
            }
            (verb @ ("update" | "close"), Some(id)) => {
                let issue = self
                    .issues
                    .iter_mut()
                    .find(|issue| issue["id"] == id)
                    .ok_or("no such issue")?
                    .as_object_mut()
                    .unwrap();
                if let Some(holder) = issue.get("assignee").filter(|_| get("--claim").is_some()) {
                    return Err(format!("Error claiming {id}: issue already claimed by {holder}"));
                }
                let changes = [
                    (
                        "status",
                        get("--claim")
                            .and(Some("in_progress"))
                            .or(get("--status"))
                            .or((verb == "close").then_some("closed")),
                    ),
                    ("assignee", get("--claim").and(get("--actor")).or(get("--assignee"))),
                    ("close_reason", get("--reason")),
                    ("notes", get("--append-notes")),
                ];
                issue.extend(
                    changes
                        .into_iter()
                        .filter_map(|(field, value)| Some((field.to_owned(), value?.into()))),
                );
                // An empty field is left out of what it prints.
                issue.retain(|_, value| *value != "");
                issue["labels"]
                    .as_array_mut()
                    .unwrap()
                    .retain(|label| label.as_str() != get("--remove-label"));
                issue["labels"].as_array_mut().unwrap().extend(get("--add-label").map(Value::from));
                issue["updated_at"] = now;
                Ok(String::new())
            }
            _ => Err(format!("the stand-in does not know {args:?}")),
        }
    }
}
