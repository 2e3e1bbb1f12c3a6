//! One launch of a worker's agent: starting it, and the two ways of ending it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::tidy::Leftovers;
use super::turn::Turn;
use super::{Standing, Step, Worker, standing};
use crate::action::{Grounds, Prompt};
use crate::observation::Obstacle;
use crate::remedy::{Hold, Reason, Wake};
use crate::time::MINUTE;
use crate::{AccountName, Action, ConversationId, Kind, LaunchId, Timestamp, Warrant};

/// An agent that has not answered by then may just be one that prints nothing before its first
/// input. If it has hung, the stall ladder finds out.
pub(super) const READY_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Agent {
    pub(super) launch: LaunchId,
    pub(super) one_shot: bool,
    exit_within: Duration,
    pub(super) account: AccountName,
    /// The worktree that it runs in, if it is not in its worker's own directory.
    pub(super) place: Option<String>,
    pub(super) launched_at: Timestamp,
    pub(super) pid: Option<u32>,
    pub(super) phase: Phase,
    pub(super) loaded: Loaded,
    pub(super) background: u32,
    /// An agent may start a turn by itself just after its background work ends. Until this time,
    /// it is left alone, so that such a turn is neither cut short nor taken for the next task's.
    pub(super) calm_at: Timestamp,
    pub(super) leftovers: Leftovers,
    /// In a pane a person shares the agent, and may be in the way or stop its turn.
    pub(super) shared: bool,
    pub(super) obstacle: Option<(Obstacle, String, Timestamp)>,
    /// Whether a model has answered it.
    pub(super) proven: bool,
    /// The task that a model has answered about in this launch, and so certainly has in memory.
    #[serde(default)]
    pub(super) knows: Option<crate::TaskId>,
    #[serde(default)]
    pub(super) cannot_clear: bool,
    /// The digest of the spec, and the generation of the credentials, that it was launched with.
    pub(super) digest: u64,
    pub(super) credentials: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    Starting,
    Idle,
    Busy(Box<Turn>),
    /// Its input is closed, or it is known to be exiting through no fault of its own.
    Retiring {
        since: Timestamp,
    },
    Killed {
        since: Timestamp,
    },
}

/// The conversation that the process has in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Loaded {
    Blank,
    /// The id is unknown until the agent names it.
    Used(Option<ConversationId>),
}

impl Worker {
    pub(super) fn start(
        &mut self,
        resume: Option<ConversationId>,
        prompt: Option<Prompt>,
        step: &mut Step,
    ) -> Standing {
        assert!(self.agent.is_none(), "a worker never has two agents");
        let now = step.now();
        self.last_launch = self.last_launch.next(now);
        (self.restart, self.dormant) = (false, false);
        self.agent = Some(Agent {
            launch: self.last_launch,
            one_shot: step.spec.one_shot,
            exit_within: step.spec.exit_within,
            account: step.spec.account.clone(),
            place: self.errands.place.clone(),
            launched_at: now,
            pid: None,
            phase: Phase::Starting,
            loaded: resume.clone().map_or(Loaded::Blank, |id| Loaded::Used(Some(id))),
            background: 0,
            calm_at: Timestamp::default(),
            leftovers: Leftovers::None,
            shared: step.spec.pane.is_some(),
            obstacle: None,
            proven: false,
            knows: None,
            cannot_clear: false,
            digest: step.spec.digest,
            credentials: step.account.credentials(),
        });
        let lease = self.lease().filter(|_| prompt.is_some());
        step.actions.push(Action::Launch {
            launch: self.last_launch,
            place: self.errands.place.clone(),
            resume,
            prompt,
            lease,
        });
        Standing::Held(standing::starting(now))
    }

    /// Lets an idle agent go. No warrant is needed, because no turn is lost.
    pub(super) fn retire(&mut self, why: &str, step: &mut Step) -> Standing {
        let now = step.now();
        if let Some(agent) = &mut self.agent {
            assert_eq!(agent.phase, Phase::Idle, "only an idle agent is retired");
            agent.phase = Phase::Retiring { since: now };
            step.actions.push(Action::Retire { for_good: self.duty != super::Duty::Serve });
            self.record(Kind::AgentRetired, why, step.log);
        }
        self.await_exit(now)
    }

    pub(super) fn await_retirement(&mut self, since: Timestamp, step: &mut Step) -> Standing {
        if self.exit_deadline().is_some_and(|deadline| step.alarm.reached(deadline)) {
            self.kill(Grounds::WouldNotExit, step);
        }
        self.await_exit(since)
    }

    fn exit_deadline(&self) -> Option<Timestamp> {
        let agent = self.agent.as_ref()?;
        if let Phase::Retiring { since } = agent.phase {
            Some(since + agent.exit_within)
        } else {
            None
        }
    }

    pub(super) fn await_exit(&self, since: Timestamp) -> Standing {
        Standing::Held(Hold {
            kind: Reason::Replacing,
            detail: "waiting for the agent to exit".to_owned(),
            since,
            wake: self.exit_deadline().map_or(Wake::OnEvent, Wake::At),
            escalates_at: since + MINUTE,
        })
    }

    pub(super) fn kill(&mut self, grounds: Grounds, step: &mut Step) {
        if let Some(warrant) = self.warrant_to_halt(grounds).filter(|_| !self.is_killed()) {
            self.record_kill(grounds, step);
            step.actions.push(Action::Kill(warrant));
        }
    }

    /// A warrant for ending the present agent while no step can be stored. The caller must have
    /// `grounds`, and must pass the warrant to [`Worker::halted`] once steps can be stored again.
    pub fn warrant_to_halt(&self, grounds: Grounds) -> Option<Warrant> {
        self.launch().map(|launch| Warrant::issue(launch, grounds))
    }

    /// Records that the agent was ended under `warrant`, so that the exit that is observed next
    /// counts as a kill and not as a crash. A warrant for another launch is ignored.
    pub fn halted(&mut self, warrant: Warrant, step: &mut Step) {
        if self.launch() != Some(warrant.launch()) {
            return;
        }
        self.follow_task(step);
        let out_of_time = warrant.grounds() == Grounds::TimeLimit
            && self.turn().is_some()
            && self.fail_if_out_of_time(step);
        if !self.is_killed() {
            self.record_kill(warrant.grounds(), step);
        }
        if out_of_time {
            self.abandon(Grounds::TimeLimit, step);
        }
        // The agent stopped at some unknown time before now, which must not be charged to its task.
        self.job.iter_mut().for_each(|job| job.clock = None);
    }

    fn is_killed(&self) -> bool {
        matches!(self.agent, Some(Agent { phase: Phase::Killed { .. }, .. }))
    }

    fn record_kill(&mut self, grounds: Grounds, step: &mut Step) {
        self.cut_short(&format!("the agent was ended because {}", grounds.in_words()), step);
        if let Some(agent) = &mut self.agent {
            agent.phase = Phase::Killed { since: step.now() };
        }
        self.record(
            Kind::AgentKilled,
            format!("ending the agent because {}", grounds.in_words()),
            step.log,
        )
        .with("warrant", grounds)
        .with("pid", self.agent_pid());
    }

    pub(super) fn turn(&self) -> Option<&Turn> {
        if let Phase::Busy(turn) = &self.agent.as_ref()?.phase { Some(turn) } else { None }
    }

    pub(super) fn turn_mut(&mut self) -> Option<&mut Turn> {
        if let Phase::Busy(turn) = &mut self.agent.as_mut()?.phase { Some(turn) } else { None }
    }

    pub(super) fn is_one_shot(&self, step: &Step) -> bool {
        self.agent.as_ref().map_or(step.spec.one_shot, |agent| agent.one_shot)
    }
}
