//! A forge that does as it is asked, and whose pull requests a test changes by hand.

use std::collections::BTreeMap;

use reveille_core::TaskId;
use reveille_core::forge::{
    Answer, Change, Changed, CiCheck, CiState, NotMerged, Remark, Request, Sighting, State, Trouble,
};

#[derive(Default)]
pub(crate) struct Forge {
    pub(crate) pulls: BTreeMap<TaskId, Sighting>,
    /// Each change that it has been asked for, in order.
    pub(crate) changes: Vec<Change>,
    pub(crate) polls: usize,
    pub(crate) trouble: Option<Trouble>,
    pub(crate) refuses_merge: Option<NotMerged>,
}

impl Forge {
    pub(crate) fn pull(&mut self, id: TaskId) -> &mut Sighting {
        self.pulls.get_mut(&id).expect("it has a pull request")
    }

    /// Returns the check, for how it stands on the base.
    pub(crate) fn report(&mut self, id: TaskId, name: &str, state: CiState) -> &mut CiCheck {
        let (checks, log) = (&mut self.pull(id).checks, format!("the log of {name}"));
        checks.retain(|check| check.name != name);
        checks.push_mut(CiCheck {
            name: name.into(),
            state,
            url: String::new(),
            log,
            on_base: None,
            on_start: None,
        })
    }

    pub(crate) fn comment(&mut self, id: TaskId, text: &str) {
        let (author, url, place) = ("pat".into(), format!("http://forge/{text}"), None);
        self.pull(id).remarks.push(Remark {
            id: text.into(),
            author,
            url,
            place,
            requests_changes: false,
            text: text.into(),
        });
    }

    pub(crate) fn replies(&self) -> Vec<&str> {
        let answers = self.changes.iter().filter_map(|change| match change {
            Change::Reply(reply) => Some(reply.answer.as_str()),
            _ => None,
        });
        answers.collect()
    }

    pub(crate) fn notices(&self) -> usize {
        self.changes.iter().filter(|change| matches!(change, Change::Stopped(_))).count()
    }

    pub(crate) fn merges(&self) -> Vec<(&str, &str)> {
        let commits = self.changes.iter().filter_map(|change| match change {
            Change::Merge { head, base, .. } => Some((head.as_str(), base.as_str())),
            _ => None,
        });
        commits.collect()
    }

    pub(crate) fn answer(&mut self, requests: Vec<Request>) -> Vec<Answer> {
        self.polls += 1;
        let answer = |request: Request| {
            let (task, trouble) = (request.task, self.trouble.clone());
            let changed = request
                .change
                .clone()
                .filter(|_| trouble.is_none())
                .and_then(|change| self.make(change, &request));
            let seen = self.pulls.get(&task).cloned().filter(|_| trouble.is_none());
            Answer { task, seen, changed, trouble }
        };
        requests.into_iter().map(answer).collect()
    }

    fn make(&mut self, change: Change, request: &Request) -> Option<Changed> {
        self.changes.push(change.clone());
        let (id, number) = (request.task, self.changes.len() as u64);
        match change {
            Change::Open(description) => {
                let (checks, remarks, objectors, may_conflict_with) = Default::default();
                let (url, head, base) =
                    (format!("http://forge/{number}"), request.pushed.clone(), description.base);
                let (state, updated_at) = (State::Open, request.added_at);
                self.pulls.insert(
                    id,
                    Sighting {
                        number,
                        url,
                        state,
                        head,
                        base,
                        updated_at,
                        may_conflict_with,
                        checks,
                        remarks,
                        objectors,
                    },
                );
            }
            Change::Retarget(base) => self.pull(id).base = base,
            Change::Reply(reply) => return Some(Changed::Commented(reply.id)),
            Change::Merge { .. } if self.refuses_merge.is_some() => {
                return self.refuses_merge.clone().map(Changed::NotMerged);
            }
            Change::Merge { .. } => self.pull(id).state = State::Merged("merge".into()),
            Change::Stopped(id) => return Some(Changed::Commented(id)),
            Change::Close | Change::CloseAsMerged(_) => self.pull(id).state = State::Closed,
        }
        None
    }
}
