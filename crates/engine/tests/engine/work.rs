//! Taking a task's work through the gates, one errand's outcome at a time.

use reveille_api::view::ConcernKind;
use reveille_api::{Command, Subject};
use reveille_core::TaskId;
use reveille_core::concern::{Concern, Experiment};
use reveille_core::errand::{Outcome, Placement, Purpose, Revision};
use reveille_core::observation::Report;
use reveille_core::settings::{Land, QueueSpec, Repo, Settings};
use reveille_core::task::Decision;
use reveille_core::time::SECOND;

use crate::rig::Rig;

pub(crate) fn revision(commit: &str, tree: &str) -> Revision {
    Revision { commit: commit.into(), tree: tree.into() }
}

pub(crate) fn passed() -> Outcome {
    Outcome::Checked { passed: true, output: "12 tests passed".into(), took: SECOND * 3 }
}

pub(crate) fn failed(output: &str) -> Outcome {
    Outcome::Checked { passed: false, output: output.into(), took: SECOND }
}

pub(crate) fn combined(tree: &str) -> Outcome {
    let placements = vec![Placement::Applied(revision("candidate", tree))];
    Outcome::Combined { base: revision("base", "base tree"), placements }
}

pub(crate) fn inspected(kinds: &[ConcernKind], experiments: Vec<Experiment>) -> Outcome {
    let concern = |kind: &ConcernKind| Concern { kind: *kind, detail: format!("{kind} at a.rs:7") };
    Outcome::Inspected { concerns: kinds.iter().map(concern).collect(), experiments }
}

/// Has the default queue verify and merge its work, and returns its rules.
pub(crate) fn merging(settings: &mut Settings) -> &mut QueueSpec {
    let queue = settings.queues.get_mut("default").unwrap();
    (queue.repo, queue.land) = (Some(Repo::default()), Land::Merge);
    queue.verify = Some("make test".into());
    queue
}

impl Rig {
    #[track_caller]
    pub(crate) fn prepare(&mut self) {
        assert_eq!(self.errand(), Purpose::Prepare);
        let (dir, caveats, start, strays, followed_diff) = Default::default();
        self.finish_errand(Outcome::Prepared {
            dir,
            caveats,
            start,
            is_new: true,
            strays,
            followed_diff,
        });
    }

    /// Worker `w` reports, and its work is committed. The tree is named for the commit.
    #[track_caller]
    pub(crate) fn commit(&mut self, commit: &str, summary: &str) {
        if self.running("w").is_none() {
            self.prepare();
        }
        self.report("w", Report::Done(summary.into()));
        let (start, tip) =
            (revision("base", "base tree"), revision(commit, &format!("{commit} tree")));
        self.finish_errand(Outcome::Committed { start, tip, is_shared: false });
    }

    /// As [`Rig::commit`], for new work that passes and has these concerns.
    #[track_caller]
    pub(crate) fn submit(&mut self, commit: &str, summary: &str, kinds: &[ConcernKind]) {
        self.commit(commit, summary);
        self.finish_errand(passed());
        assert!(matches!(self.errand(), Purpose::Inspect(_)), "{:?}", self.errand());
        self.finish_errand(inspected(kinds, Vec::new()));
    }

    /// Takes work whose own tree has passed from the merge queue to its end.
    #[track_caller]
    pub(crate) fn merge(&mut self, commit: &str) {
        let Purpose::Combine { entries } = self.errand() else { panic!("{:?}", self.errand()) };
        assert_eq!(entries[0].tip.as_str(), commit);
        self.finish_errand(combined(&format!("{commit} tree")));
        assert!(matches!(self.errand(), Purpose::MoveBase { .. }), "{:?}", self.errand());
        self.finish_errand(Outcome::Landed);
        self.finish_errand(Outcome::Announced);
    }

    #[track_caller]
    pub(crate) fn decide(&mut self, id: TaskId, decision: Decision) {
        self.order(Command::Decide { subject: Subject::Task(id), decision }).unwrap();
    }

    pub(crate) fn concerns(&mut self, id: TaskId) -> Vec<ConcernKind> {
        self.task(id).concerns.iter().map(|concern| concern.kind).collect()
    }

    #[track_caller]
    pub(crate) fn question(&mut self, id: TaskId) -> String {
        self.task(id).question.expect("it asks something").text
    }
}
