//! The place for a worker's one agent, and what is known of its agents from launch to launch.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use super::requests::Requests;
use super::{Agent, Turn};
use crate::record::{mirror, worker as stored};
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::{Heal, WorkerSpec};
use crate::text::quote;
use crate::time::MINUTE;
use crate::worker::Step;
use crate::worker::status::{Check, Status};
use crate::{Action, Alarm, LaunchId, Timestamp};

/// Each restart of the daemon loses contact for a moment. A loss this brief is not shown.
const BRIEF_LOSS: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct AgentSlot {
    agent: Option<Agent>,
    vacancy: Option<Vacancy>,
    /// The last agent was retired for being idle, so the next waits until there is something to say.
    dormant: bool,
    /// Since when the holder has not answered. It is not stored, as each daemon finds out for itself.
    unreachable_since: Option<Timestamp>,
    version: Option<String>,
    /// How many messages of unknown kinds its agents have sent.
    unrecognised: u64,
}

/// A launch whose agent has left its pane. It watches for a person to start another there, until
/// the next launch takes its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Vacancy {
    launch: LaunchId,
    /// When it was told to end, because its worker is stopping.
    ending_since: Option<Timestamp>,
}

impl AgentSlot {
    /// The launch that the holder is running, with or without an agent.
    pub(crate) fn launch(&self) -> Option<LaunchId> {
        self.agent().map(|agent| agent.launch().id).or(self.vacancy.map(|vacancy| vacancy.launch))
    }

    pub(crate) fn agent(&self) -> Option<&Agent> {
        self.agent.as_ref()
    }

    pub(crate) fn agent_mut(&mut self) -> Option<&mut Agent> {
        self.agent.as_mut()
    }

    pub(crate) fn turn(&self) -> Option<&Turn> {
        self.agent()?.turn()
    }

    pub(crate) fn turn_mut(&mut self) -> Option<&mut Turn> {
        self.agent_mut()?.turn_mut()
    }

    pub(crate) fn requests_mut(&mut self) -> Option<&mut Requests> {
        self.turn_mut()?.requests_mut()
    }

    /// Whether the present agent, or else the next, is a command that runs once for each turn.
    pub(crate) fn is_one_shot(&self, spec: &WorkerSpec) -> bool {
        self.agent().map_or(spec.one_shot, |agent| agent.launch().one_shot)
    }

    pub(crate) fn has_background_jobs(&self) -> bool {
        self.agent().is_some_and(|agent| agent.background().has_jobs())
    }

    pub(crate) fn is_tidying(&self) -> bool {
        self.agent().is_some_and(|agent| agent.background().is_tidying())
    }

    pub(crate) fn fill(&mut self, agent: Agent) {
        assert!(self.agent.is_none(), "a worker never has two agents");
        (self.agent, self.vacancy, self.dormant) = (Some(agent), None, false);
    }

    pub(crate) fn empty(&mut self) {
        (self.agent, self.vacancy) = (None, None);
    }

    pub(crate) fn watch_vacancy(&mut self, launch: LaunchId) {
        self.vacancy = Some(Vacancy { launch, ending_since: None });
    }

    /// Passes once nothing watches a vacated pane. A watch that will not end goes with its holder.
    pub(crate) fn end_vacancy(&mut self, step: &mut Step) -> Check {
        let Some(vacancy) = &mut self.vacancy else { return Continue(()) };
        if vacancy.ending_since.is_none() {
            step.actions.push(Action::Retire { for_good: true });
        }
        let since = *vacancy.ending_since.get_or_insert(step.now());
        if step.alarm.reached(since + step.spec.exit_within) {
            self.vacancy = None;
            return Continue(());
        }
        Break(self.await_exit(since))
    }

    pub(crate) fn await_exit(&self, since: Timestamp) -> Status {
        Status::Held(Hold {
            kind: Reason::Replacing,
            detail: "waiting for the agent to exit".to_owned(),
            since,
            wake: self.agent().and_then(Agent::exit_deadline).map_or(Wake::OnEvent, Wake::At),
            escalates_at: since + MINUTE,
        })
    }

    /// Whether to start an agent before there is anything to say, so that work finds it running.
    pub(crate) fn wants_warm_agent(&self, spec: &WorkerSpec) -> bool {
        let resting = self.dormant && spec.heal.idle_timeout.is_some();
        self.agent.is_none() && !spec.one_shot && !resting
    }

    /// Returns whether there is an agent to retire for having been idle for `idle_timeout`.
    /// One in a pane is a person's too, and stays.
    pub(crate) fn time_out_idle(
        &mut self,
        last_turn: Timestamp,
        heal: &Heal,
        alarm: &mut Alarm,
    ) -> bool {
        let Some(agent) = &self.agent else { return false };
        let spare = !agent.background().has_jobs() && !agent.launch().shared;
        if let Some(timeout) = heal.idle_timeout.filter(|_| spare) {
            self.dormant |= alarm.reached(agent.launched_at().max(last_turn) + timeout);
        }
        self.dormant
    }

    pub(crate) fn lose_contact(&mut self, now: Timestamp) {
        self.unreachable_since.get_or_insert(now);
    }

    /// The agent may have been at work all along, so the time out of contact is not its silence.
    pub(crate) fn regain_contact(&mut self, now: Timestamp) {
        if self.unreachable_since.take().is_some() {
            self.restart_timers(now);
        }
    }

    /// Passes unless the holder does not answer. Nothing is done to an agent that cannot be seen.
    pub(crate) fn check_contact(&self, alarm: &mut Alarm) -> Check {
        let Some(since) = self.unreachable_since else { return Continue(()) };
        if !alarm.reached(since + BRIEF_LOSS) {
            return Break(Status::Unchanged);
        }
        Break(Status::Held(Hold {
            kind: Reason::Unreachable,
            detail: "its holder does not answer".to_owned(),
            since,
            wake: Wake::OnEvent,
            escalates_at: since + MINUTE,
        }))
    }

    pub(crate) fn restart_timers(&mut self, now: Timestamp) {
        if let Some(agent) = &mut self.agent {
            agent.restart_timers(now);
        }
    }

    pub(crate) fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    pub(crate) fn set_version(&mut self, version: &str) {
        self.version = Some(quote(version));
    }

    pub(crate) fn unrecognised(&self) -> u64 {
        self.unrecognised
    }

    pub(crate) fn count_unrecognised(&mut self) {
        self.unrecognised = self.unrecognised.saturating_add(1);
    }

    /// A copy without what a daemon starts afresh when it makes contact with the holder.
    pub(crate) fn durable(&self) -> Self {
        let mut durable = Self { unreachable_since: None, ..self.clone() };
        if let Some(turn) = durable.turn_mut() {
            turn.mark_active(Timestamp::default());
        }
        durable
    }
}

mirror!(struct Vacancy = stored::Vacancy { launch, ending_since });

impl From<AgentSlot> for stored::Slot {
    fn from(slot: AgentSlot) -> Self {
        let AgentSlot { agent, vacancy, dormant, unreachable_since: _, version, unrecognised } =
            slot;
        let (agent, vacancy) = (agent.map(Into::into), vacancy.map(Into::into));
        Self { agent, vacancy, dormant, version, unrecognised }
    }
}

impl From<stored::Slot> for AgentSlot {
    fn from(stored::Slot { agent, vacancy, dormant, version, unrecognised }: stored::Slot) -> Self {
        Self {
            agent: agent.map(Into::into),
            vacancy: vacancy.map(Into::into),
            dormant,
            unreachable_since: None,
            version,
            unrecognised,
        }
    }
}
