//! One launch of a worker's agent, from its start to its exit.
//!
//! ```text
//! Starting ─▶ Idle ◀─▶ Busy
//!              │        │ with a warrant
//!              ▼        ▼
//!          Retiring ─▶ Killed
//! ```
//!
//! An exit in either of the last two phases is expected. In any other it is a crash.

mod background;
mod memory;
mod requests;
mod slot;
mod stall;
mod turn;

use std::time::Duration;

use background::Background;
pub(super) use background::Tidying;
pub(super) use memory::Load;
use memory::Memory;
pub(super) use slot::AgentSlot;
pub(super) use turn::{Purpose, Turn};

use super::Step;
use crate::observation::{Exit, Obstacle};
use crate::record::{mirror, worker as stored};
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::Heal;
use crate::text::quote;
use crate::time::MINUTE;
use crate::{AccountName, Alarm, ConversationId, LaunchId, ModelName, Timestamp};

/// An agent that has not answered by then is given input anyway, because some print nothing before
/// their first input. If it has hung, its turn will be found to have stalled.
const READY_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Agent {
    launch: Launch,
    launched_at: Timestamp,
    pid: Option<u32>,
    phase: Phase,
    memory: Memory,
    background: Background,
    obstruction: Option<Obstruction>,
    /// Whether a model has answered it.
    proven: bool,
}

/// What an agent was started with. It keeps all of this, whatever the config says later.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Launch {
    pub(crate) id: LaunchId,
    pub(crate) one_shot: bool,
    pub(crate) exit_within: Duration,
    pub(crate) account: AccountName,
    /// The workspace that it runs in, if it is not in its worker's own directory.
    pub(crate) place: Option<String>,
    /// In a pane a person shares the agent, and may be in the way or stop its turn.
    pub(crate) shared: bool,
    /// The digest of its worker's spec.
    pub(crate) digest: u64,
    /// The generation of its account's credentials.
    pub(crate) credentials: u32,
    /// The model that it began with in place of its own choice: as an argument in a pane, or else
    /// from the conversation that it resumed.
    pub(crate) model: Option<ModelName>,
}

impl Launch {
    /// A headless agent changes model in place, but only to one that is named or that it began with.
    pub(crate) fn can_use(&self, wanted: Option<&ModelName>) -> bool {
        match self.shared {
            true => self.model.as_ref() == wanted,
            false => self.model.is_none() || wanted.is_some(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Phase {
    Starting,
    Idle,
    Busy(Box<Turn>),
    /// It is expected to exit by itself, and is killed if it takes too long.
    Retiring {
        since: Timestamp,
    },
    Killed {
        since: Timestamp,
    },
}

/// What keeps an agent in a pane from being spoken to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Obstruction {
    obstacle: Obstacle,
    detail: String,
    since: Timestamp,
}

impl Obstruction {
    /// A turn at a dialog is going nowhere, but one whose screen cannot be read may be going well.
    pub(crate) fn may_hide_work(&self) -> bool {
        self.obstacle == Obstacle::Unreadable
    }

    pub(crate) fn hold(&self, heal: &Heal) -> Hold {
        let (kind, patience) = match self.obstacle {
            Obstacle::Dialog => (Reason::Dialog, heal.park_after),
            Obstacle::Person => (Reason::InUse, heal.escalate_after),
            Obstacle::Unreadable => (Reason::Unreadable, MINUTE.min(heal.escalate_after)),
        };
        let (detail, since) = (self.detail.clone(), self.since);
        Hold { kind, detail, since, wake: Wake::OnEvent, escalates_at: since + patience }
    }
}

pub(super) fn starting_hold(since: Timestamp) -> Hold {
    let (detail, wake) = ("the agent is starting".to_owned(), Wake::At(since + READY_WITHIN));
    Hold { kind: Reason::Starting, detail, since, wake, escalates_at: since + MINUTE }
}

impl Agent {
    pub(crate) fn new(
        id: LaunchId,
        place: Option<String>,
        resume: Option<ConversationId>,
        model: Option<ModelName>,
        step: &Step,
    ) -> Self {
        let launch = Launch {
            id,
            one_shot: step.spec.one_shot,
            exit_within: step.spec.exit_within,
            account: step.spec.account.clone(),
            place,
            shared: step.spec.pane.is_some(),
            digest: step.spec.digest,
            credentials: step.account.credentials(),
            model: model.filter(|_| step.spec.pane.is_some() || resume.is_some()),
        };
        Self {
            launch,
            launched_at: step.now(),
            pid: None,
            phase: Phase::Starting,
            memory: Memory::new(resume),
            background: Background::default(),
            obstruction: None,
            proven: false,
        }
    }

    pub(crate) fn launch(&self) -> &Launch {
        &self.launch
    }

    pub(crate) fn launched_at(&self) -> Timestamp {
        self.launched_at
    }

    pub(crate) fn pid(&self) -> Option<u32> {
        self.pid
    }

    pub(crate) fn phase(&self) -> &Phase {
        &self.phase
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.memory
    }

    pub(crate) fn memory_mut(&mut self) -> &mut Memory {
        &mut self.memory
    }

    pub(crate) fn background(&self) -> &Background {
        &self.background
    }

    pub(crate) fn background_mut(&mut self) -> &mut Background {
        &mut self.background
    }

    pub(crate) fn turn(&self) -> Option<&Turn> {
        if let Phase::Busy(turn) = &self.phase { Some(turn) } else { None }
    }

    pub(crate) fn turn_mut(&mut self) -> Option<&mut Turn> {
        if let Phase::Busy(turn) = &mut self.phase { Some(turn) } else { None }
    }

    pub(crate) fn is_proven(&self) -> bool {
        self.proven
    }

    pub(crate) fn is_killed(&self) -> bool {
        matches!(self.phase, Phase::Killed { .. })
    }

    /// Whether its exit would be no crash.
    pub(crate) fn is_exiting(&self) -> bool {
        matches!(self.phase, Phase::Retiring { .. } | Phase::Killed { .. })
    }

    /// Whether its task's work may be what made it exit.
    pub(crate) fn died_on_task(&self, exit: &Exit) -> bool {
        match &self.phase {
            Phase::Busy(turn) => {
                turn.purpose() == Purpose::Task && !matches!(exit, Exit::NotStarted(_))
            }
            Phase::Idle => self.background.has_jobs(),
            Phase::Starting | Phase::Retiring { .. } | Phase::Killed { .. } => false,
        }
    }

    /// Nothing is in the way of an agent that is exiting, as nothing more is said to it.
    pub(crate) fn obstruction(&self) -> Option<&Obstruction> {
        self.obstruction.as_ref().filter(|_| !self.is_exiting())
    }

    /// An obstacle of the same kind as before is the same one, and keeps its start.
    pub(crate) fn set_obstacle(&mut self, found: Option<(Obstacle, String)>, now: Timestamp) {
        let earlier = self.obstruction.take();
        self.obstruction = found.map(|(obstacle, detail)| {
            let same = earlier.filter(|earlier| earlier.obstacle == obstacle);
            Obstruction {
                obstacle,
                detail: quote(&detail),
                since: same.map_or(now, |same| same.since),
            }
        });
        self.restart_timers(now);
    }

    pub(crate) fn set_pid(&mut self, pid: u32) {
        self.pid = Some(pid);
    }

    pub(crate) fn mark_ready(&mut self) {
        if self.phase == Phase::Starting {
            self.phase = Phase::Idle;
        }
    }

    /// Stops waiting for an agent that has taken too long to say that it is ready.
    pub(crate) fn presume_ready(&mut self, alarm: &mut Alarm) {
        if self.phase == Phase::Starting
            && !self.is_missing_from_pane()
            && alarm.reached(self.launched_at + READY_WITHIN)
        {
            self.mark_ready();
        }
    }

    /// No amount of waiting makes a pane ready while it has no agent.
    fn is_missing_from_pane(&self) -> bool {
        self.launch.shared && self.pid.is_none()
    }

    pub(crate) fn hold_while_starting(&self) -> Hold {
        let hold = starting_hold(self.launched_at);
        if self.is_missing_from_pane() { Hold { wake: Wake::OnEvent, ..hold } } else { hold }
    }

    /// Does nothing if a turn is under way, or if the agent is exiting.
    pub(crate) fn begin_turn(&mut self, purpose: Purpose, now: Timestamp) {
        if matches!(self.phase, Phase::Starting | Phase::Idle) {
            self.phase = Phase::Busy(Box::new(Turn::new(purpose, now)));
        }
    }

    /// Takes in a reply from the model. Returns the turn's purpose, and whether this is its first
    /// reply. A reply while the conversation is cleared or compacted shows nothing, and is ignored.
    pub(crate) fn replied(&mut self) -> Option<(Purpose, bool)> {
        let turn = self.turn_mut().filter(|turn| !turn.purpose().is_upkeep())?;
        let reply = (turn.purpose(), turn.mark_replied());
        self.proven = true;
        self.memory.mark_used();
        Some(reply)
    }

    /// With `more`, the agent has input waiting, and goes straight on to a turn of the same purpose.
    pub(crate) fn end_turn(&mut self, more: bool, now: Timestamp) {
        let Some(purpose) = self.turn().map(Turn::purpose) else { return };
        self.phase =
            if self.launch.one_shot { Phase::Retiring { since: now } } else { Phase::Idle };
        if more {
            self.begin_turn(purpose, now);
        }
    }

    pub(crate) fn mark_retiring(&mut self, now: Timestamp) {
        self.phase = Phase::Retiring { since: now };
    }

    pub(crate) fn mark_killed(&mut self, now: Timestamp) {
        self.phase = Phase::Killed { since: now };
    }

    /// When it is killed for not having exited by itself.
    pub(crate) fn exit_deadline(&self) -> Option<Timestamp> {
        let Phase::Retiring { since } = self.phase else { return None };
        Some(since + self.launch.exit_within)
    }

    /// Restarts every timer that ends in a kill, after a time in which the agent could not be
    /// heard or could not work.
    pub(crate) fn restart_timers(&mut self, now: Timestamp) {
        self.background.restart_timers(now);
        match &mut self.phase {
            Phase::Starting => self.launched_at = now,
            Phase::Idle | Phase::Killed { .. } => {}
            Phase::Retiring { since } => *since = now,
            Phase::Busy(turn) => turn.restart_timers(now),
        }
    }
}

mirror!(struct Agent = stored::Agent {
    launch, launched_at, pid, phase, memory, background, obstruction?, proven
});
mirror!(struct Launch = stored::Launch {
    id, one_shot, exit_within, account, place, shared, digest, credentials, model
});
mirror!(struct Obstruction = stored::Obstruction { obstacle, detail, since });

impl From<Phase> for stored::Phase {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Starting => Self::Starting,
            Phase::Idle => Self::Idle,
            Phase::Busy(turn) => Self::Busy(Box::new((*turn).into())),
            Phase::Retiring { since } => Self::Retiring { since },
            Phase::Killed { since } => Self::Killed { since },
        }
    }
}

impl From<stored::Phase> for Phase {
    fn from(phase: stored::Phase) -> Self {
        match phase {
            stored::Phase::Starting => Self::Starting,
            stored::Phase::Idle => Self::Idle,
            stored::Phase::Busy(turn) => Self::Busy(Box::new((*turn).into())),
            stored::Phase::Retiring { since } => Self::Retiring { since },
            stored::Phase::Killed { since } => Self::Killed { since },
        }
    }
}
