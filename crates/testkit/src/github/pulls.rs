//! Pull requests, their reviews and their checks, over a real bare repository.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use reveille_core::Timestamp;
use serde_json::{Value, json};

use super::{Answer, Call};
use crate::Ran;

#[derive(Default)]
pub struct Pulls {
    /// The repository. Its branches are GitHub's.
    pub origin: PathBuf,
    /// They are numbered from [`Pulls::FIRST`], apart from the issues.
    pub all: Vec<Value>,
    /// Reviews, comments on lines and other comments, by the path that lists them.
    pub said: BTreeMap<String, Vec<Value>>,
    /// These two are by commit.
    pub statuses: BTreeMap<String, Vec<Value>>,
    pub check_runs: BTreeMap<String, Vec<Value>>,
    pub workflow_runs: Vec<Value>,
    /// By the id of a check run.
    pub logs: BTreeMap<u64, String>,
    /// That of anyone who is not listed is `read`.
    pub permissions: BTreeMap<String, &'static str>,
    /// If this is set, each merge is refused in these words.
    pub protection: Option<&'static str>,
    /// A pull request has its repository in it, so any change to that changes every ETag.
    pub stars: u64,
    last_id: u64,
}

impl Pulls {
    pub const FIRST: u64 = 1001;

    pub fn pull(&mut self, number: u64) -> &mut Value {
        &mut self.all[(number - Self::FIRST) as usize]
    }

    /// Adds to the list `reviews`, `lines` or `comments`, and returns the new id.
    pub fn say(&mut self, number: u64, list: &str, login: &str, mut fields: Value) -> u64 {
        let (id, time) = self.tick();
        let kind = if login.ends_with("[bot]") { "Bot" } else { "User" };
        fields["user"] = json!({"id": reveille_core::text::digest(login.as_bytes()) >> 32, "login": login, "type": kind});
        (fields["id"], fields["html_url"]) =
            (id.into(), format!("https://github.example/acme/app/pull/{number}#{id}").into());
        // GitHub says this of anyone in the organisation.
        fields["author_association"] = "MEMBER".into();
        self.said.entry(format!("{number}/{list}")).or_default().push(fields);
        self.pull(number)["updated_at"] = time;
        id
    }

    /// As the job of a new run of a workflow reports. `name` is the job's, after any `WORKFLOW/`.
    /// With no conclusion, it is still running.
    pub fn run_check(&mut self, commit: &str, name: &str, conclusion: Option<&str>, log: &str) {
        let ((id, _), (workflow, name)) =
            (self.tick(), name.split_once('/').unwrap_or((name, name)));
        let workflow = reveille_core::text::digest(workflow.as_bytes());
        self.workflow_runs
            .push(json!({"check_suite_id": id, "workflow_id": workflow, "event": "pull_request"}));
        let runs = self.check_runs.entry(commit.to_owned()).or_default();
        runs.push(json!({
            "id": id, "check_suite": {"id": id}, "name": name, "head_sha": commit, "conclusion": conclusion,
            "status": if conclusion.is_some() { "completed" } else { "in_progress" },
            "html_url": format!("https://github.example/acme/app/runs/{id}"), "app": {"slug": "github-actions"},
            "output": {"title": null, "summary": null, "text": null, "annotations_count": 0},
        }));
        self.logs.insert(id, log.to_owned());
    }

    /// A new id, and a time that is later than the last.
    fn tick(&mut self) -> (u64, Value) {
        self.last_id += 1;
        (
            self.last_id,
            json!(Timestamp::from_millis(1_800_000_000_000 + self.last_id as i64 * 1000)),
        )
    }

    fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", "/usr/bin:/bin").current_dir(&self.origin);
        let identity = ["-c", "user.name=GitHub", "-c", "user.email=github@localhost"];
        Ran::of(git.args(identity).args(args), b"").ok().trim().to_owned()
    }

    /// The tip of each branch. Open pull requests follow theirs.
    fn follow_pushes(&mut self) -> BTreeMap<String, String> {
        let listed =
            self.git(&["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"]);
        let tips = listed.lines().filter_map(|line| line.split_once(' '));
        let tips: BTreeMap<String, String> =
            tips.map(|(name, id)| (name.into(), id.into())).collect();
        for index in 0..self.all.len() {
            let pull = &self.all[index];
            let tip = tips.get(pull["head"]["ref"].as_str().unwrap());
            if let Some(tip) =
                tip.filter(|tip| pull["state"] == "open" && pull["head"]["sha"] != **tip)
            {
                self.all[index]["updated_at"] = self.tick().1;
                self.all[index]["head"]["sha"] = tip.as_str().into();
            }
        }
        tips
    }

    /// A listing has less of each.
    fn shown(&self, pull: &Value, is_listed: bool) -> Value {
        let mut shown = pull.clone();
        shown["base"]["repo"] = json!({"stargazers_count": self.stars});
        let count = |list| self.said.get(&format!("{}/{list}", pull["number"])).map_or(0, Vec::len);
        (shown["comments"], shown["review_comments"]) =
            (count("comments").into(), count("lines").into());
        let only_alone = ["comments", "review_comments", "mergeable", "mergeable_state"];
        shown
            .as_object_mut()
            .unwrap()
            .retain(|name, _| !is_listed || !only_alone.contains(&name.as_str()));
        shown
    }

    pub(super) fn permission(&self, call: &Call) -> Option<Answer> {
        let ["collaborators", login, "permission"] = call.parts()[..] else { return None };
        Some(Answer::One(
            200,
            json!({"permission": self.permissions.get(login).unwrap_or(&"read")}),
        ))
    }

    pub(super) fn answer(&mut self, call: &Call, issues: &mut [Value]) -> Option<Answer> {
        let tips = self.origin.is_dir().then(|| self.follow_pushes())?;
        let (method, parts, body) = (call.method.as_str(), call.parts(), &call.body);
        let list = |name, items: Option<&Vec<Value>>| {
            Answer::List(name, items.cloned().unwrap_or_default())
        };
        let known =
            |number: &u64| (Self::FIRST..Self::FIRST + self.all.len() as u64).contains(number);
        let number = parts.get(1).and_then(|part| part.parse().ok()).filter(known);
        Some(match (method, &parts[..], number) {
            ("GET", [], _) => Answer::One(
                200,
                json!({"allow_merge_commit": false, "allow_squash_merge": true, "permissions": {"push": true}}),
            ),
            ("GET", ["branches", name @ ..], _) => {
                Answer::One(200, json!({"commit": {"sha": tips.get(&name.join("/"))?}}))
            }
            ("GET", ["commits", commit, "status"], _) => {
                list(Some("statuses"), self.statuses.get(*commit))
            }
            ("GET", ["commits", commit, "check-runs"], _) => {
                list(Some("check_runs"), self.check_runs.get(*commit))
            }
            ("GET", ["actions", "jobs", id, "logs"], _) => {
                Answer::Redirect(format!("/storage/{id}"))
            }
            ("GET", ["actions", "runs"], _) => {
                list(Some("workflow_runs"), Some(&self.workflow_runs))
            }
            ("GET", ["pulls"], _) => {
                let is_wanted = |pull: &&Value| {
                    call.wants(pull)
                        && call.value("head").is_none_or(|head| pull["head"]["label"] == head)
                };
                let mut found = Vec::from_iter(
                    self.all.iter().filter(is_wanted).map(|pull| self.shown(pull, true)),
                );
                let key =
                    if call.value("sort") == Some("updated") { "updated_at" } else { "created_at" };
                found.sort_by_key(|pull| std::cmp::Reverse(pull[key].to_string()));
                Answer::List(None, found)
            }
            ("POST", ["pulls"], _) => self.open(body, &tips),
            ("GET", ["pulls", _], Some(number)) => {
                let pull = self.pull(number).clone();
                Answer::One(200, self.shown(&pull, false))
            }
            ("PATCH", ["pulls", _], Some(number)) => {
                let (time, pull) = (self.tick().1, self.pull(number));
                pull["updated_at"] = time;
                body.get("state").into_iter().for_each(|state| pull["state"] = state.clone());
                body.get("base").into_iter().for_each(|base| pull["base"]["ref"] = base.clone());
                Answer::One(200, pull.clone())
            }
            ("PUT", ["pulls", _, "merge"], Some(number)) => self.merge(number, body, issues),
            ("GET", ["pulls", _, "reviews"], Some(number)) => {
                list(None, self.said.get(&format!("{number}/reviews")))
            }
            ("GET", ["pulls", _, "comments"], Some(number)) => {
                list(None, self.said.get(&format!("{number}/lines")))
            }
            ("GET", ["issues", _, "comments"], Some(number)) => {
                list(None, self.said.get(&format!("{number}/comments")))
            }
            ("POST", ["issues", _, "comments"], Some(number)) => {
                Answer::One(201, json!({"id": self.say(number, "comments", "me", body.clone())}))
            }
            _ => return None,
        })
    }

    fn open(&mut self, new: &Value, tips: &BTreeMap<String, String>) -> Answer {
        let [head, base] = ["head", "base"].map(|end| {
            let name = new[end].as_str().unwrap();
            json!({"ref": name, "label": format!("acme:{name}"), "sha": tips.get(name)})
        });
        let is_open = self
            .all
            .iter()
            .any(|pull| pull["state"] == "open" && pull["head"]["ref"] == head["ref"]);
        if is_open || head["sha"].is_null() || base["sha"].is_null() {
            return Answer::One(
                422,
                json!({"message": "Validation Failed", "errors": [{"message": "It exists already, or a branch does not"}]}),
            );
        }
        let (number, (_, time)) = (Self::FIRST + self.all.len() as u64, self.tick());
        let pull = json!({
            "number": number, "html_url": format!("https://github.example/acme/app/pull/{number}"), "state": "open",
            "title": new["title"], "body": new["body"], "head": head, "base": base, "created_at": time, "updated_at": time,
            // Until it is merged, this is that of a trial merge.
            "merged_at": null, "merge_commit_sha": "0".repeat(40), "mergeable": true, "mergeable_state": "clean",
        });
        Answer::One(201, self.all.push_mut(pull).clone())
    }

    /// The repository allows only squashes.
    fn merge(&mut self, number: u64, body: &Value, issues: &mut [Value]) -> Answer {
        let (pull, refusal) = (self.pull(number).clone(), |status, message| {
            Answer::One(status, json!({"message": message}))
        });
        if let Some(rule) = self
            .protection
            .or((body["merge_method"] != "squash").then_some("That method is not allowed"))
        {
            return refusal(405, rule);
        }
        if body.get("sha").is_some_and(|sha| *sha != pull["head"]["sha"]) {
            return refusal(409, "Head branch was modified");
        }
        let [head, base] = ["head", "base"]
            .map(|end| format!("refs/heads/{}", pull[end]["ref"].as_str().unwrap()));
        let tree = self.git(&["merge-tree", "--write-tree", &base, &head]);
        let commit =
            self.git(&["commit-tree", "-p", &base, "-m", pull["title"].as_str().unwrap(), &tree]);
        self.git(&["update-ref", &base, &commit]);
        let is_named = |issue: &&mut Value| {
            pull["body"].as_str().unwrap().contains(&format!("\nCloses #{}\n", issue["number"]))
        };
        issues
            .iter_mut()
            .filter(is_named)
            .for_each(|issue| super::issues::set_state(issue, "closed"));
        let (time, pull) = (self.tick().1, self.pull(number));
        (pull["state"], pull["merge_commit_sha"]) = ("closed".into(), commit.as_str().into());
        (pull["merged_at"], pull["updated_at"]) = (time.clone(), time);
        Answer::One(200, json!({"sha": commit, "merged": true}))
    }
}
