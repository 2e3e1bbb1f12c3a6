//! A holder's side of the protocol, without processes. It also judges each instruction that it is given.

use std::collections::{BTreeSet, VecDeque};

use reveille_agents::pane::ToBridge;
use reveille_core::action::Grounds;
use reveille_core::observation::Report;
use reveille_core::{Lease, Observation, Timestamp};
use reveille_engine::Instruction;
use reveille_holder::protocol::{Entry, Exit, Position, Record, Stream};
use serde_json::json;

use crate::agent::{Act, Agent, Cue, Sign, Surroundings};
use crate::breach::{Breach, Result};
use crate::dialect::{self, Bridge};

#[derive(Default)]
pub(crate) struct Holder {
    pub(crate) agent: Option<Agent>,
    /// For a worker in a pane.
    pub(crate) bridge: Option<Bridge>,
    pub(crate) lease: Option<Lease>,
    pub(crate) account: usize,
    pub(crate) journal: VecDeque<Record>,
    pub(crate) end: Position,
    applied: u64,
    /// The instructions on their way to it, each with its launch and number.
    pub(crate) post: VecDeque<(u64, u64, Instruction)>,
    /// Until then, nothing gets through in either direction.
    pub(crate) slow_until: Timestamp,
    /// While a daemon is attached, the last record that it has been sent.
    pub(crate) sent: Option<Position>,
    /// When the daemon's next connection gets through.
    pub(crate) attach_at: Option<Timestamp>,
    /// When its screen can be read again.
    pub(crate) unreadable_until: Option<Timestamp>,
    /// The grounds for a kill that a person has given since it last rested.
    pub(crate) ordered: BTreeSet<Grounds>,
    /// Each lease under which its agent has reported a task done.
    pub(crate) finished: Vec<Lease>,
}

impl Holder {
    pub(crate) fn append(&mut self, entry: Entry) {
        self.end.seq += 1;
        self.journal.push_back(Record { at: self.end, applied: self.applied, entry });
    }

    pub(crate) fn end_agent(&mut self, exit: Exit) {
        if self.agent.take().is_some() {
            (self.lease, self.unreadable_until) = (None, None);
            self.append(Entry::Exited(exit));
        }
    }

    pub(crate) fn disconnect(&mut self, attach_at: Option<Timestamp>) {
        (self.sent, self.attach_at) = (None, attach_at);
        self.post.clear();
    }

    pub(crate) fn wake_at(&self, now: Timestamp) -> Option<Timestamp> {
        let agent = self.agent.as_ref().and_then(Agent::wake_at);
        let slow = Some(self.slow_until).filter(|time| *time > now);
        [agent, slow, self.attach_at, self.unreadable_until].into_iter().flatten().min()
    }

    /// Does what is due. An `Err` is a breach of an invariant.
    pub(crate) fn run(&mut self, around: &mut Surroundings) -> Result {
        let now = around.now;
        if let Some(agent) = self.agent.as_mut().filter(|a| a.wake_at().is_some_and(|at| at <= now))
        {
            agent.run(around);
            self.take_acts(around);
        }
        if self.unreadable_until.take_if(|time| *time <= now).is_some() {
            self.show(Sign::Seen(Observation::Obstructed(None)));
        }
        while let Some((launch, number, instruction)) =
            self.post.pop_front_if(|_| self.slow_until <= now)
        {
            around.has_lease = self.lease.is_some();
            self.obey(launch, number, instruction, around)?;
            self.append(Entry::Applied);
            self.take_acts(around);
        }
        Ok(())
    }

    fn obey(
        &mut self,
        launch: u64,
        number: u64,
        instruction: Instruction,
        around: &mut Surroundings,
    ) -> Result {
        if let Instruction::Spawn { invocation, .. } = &instruction
            && launch > self.end.launch
        {
            if self.agent.is_some() {
                return Breach::of("a second agent was launched beside a living one");
            }
            (self.end, self.applied) = (Position { launch, seq: 0 }, 1);
            self.bridge = self.bridge.take().map(|_| Bridge::default());
            let process = serde_json::from_value(json!({"pid": 1, "started": launch})).unwrap();
            self.append(Entry::Started(process));
            let resumed = invocation.args.iter().find_map(|arg| arg.strip_prefix("--resume="));
            self.agent = Some(Agent::start(resumed, self.bridge.is_some(), around));
        } else if (launch, number) == (self.end.launch, self.applied + 1) {
            self.applied += 1;
            self.carry_out(instruction, around)?;
        }
        Ok(())
    }

    fn carry_out(&mut self, instruction: Instruction, around: &mut Surroundings) -> Result {
        let Some(agent) = &mut self.agent else { return Ok(()) };
        match instruction {
            Instruction::Spawn { .. } => return Breach::of("a launch was spawned twice"),
            Instruction::Write(text) if self.bridge.is_some() => {
                return text.lines().try_for_each(|line| self.tell_bridge(line, around));
            }
            Instruction::Write(text) => {
                text.lines().for_each(|line| agent.hear(dialect::hear_stream(line), around))
            }
            Instruction::Lease(lease) => self.lease = lease,
            Instruction::Measure => self.append(Entry::Vitals { cpu_ms: 0, suspended: false }),
            Instruction::Sweep { .. } => self.append(Entry::Swept { ended: 0 }),
            Instruction::CloseInput if agent.is_answering() => {
                return Breach::of("an agent was retired in mid-turn");
            }
            Instruction::CloseInput => agent.hear(Cue::Close, around),
            Instruction::Kill(warrant) => {
                let grounds = warrant.grounds();
                if !self.justifies(grounds) || warrant.launch().0 != self.end.launch {
                    return Breach::of(format!(
                        "an agent was killed on the false grounds {grounds}"
                    ));
                }
                self.end_agent(Exit::Signal(15));
            }
        }
        Ok(())
    }

    /// A bridge outlives the agent's hang, and is not told why it is to end the agent.
    fn tell_bridge(&mut self, line: &str, around: &mut Surroundings) -> Result {
        let told: ToBridge = serde_json::from_str(line).unwrap();
        let justified = Grounds::ALL.iter().any(|grounds| self.justifies(*grounds));
        let (Some(bridge), Some(agent)) = (&mut self.bridge, &mut self.agent) else {
            return Ok(());
        };
        let starting = matches!(told, ToBridge::Start(_));
        match bridge.hear(told) {
            Cue::Close if !justified => return Breach::of("a healthy turn in a pane was ended"),
            Cue::Close => self.end_agent(Exit::Code(0)),
            Cue::Query(answer) if !starting => self.show(answer),
            cue => agent.hear(cue, around),
        }
        Ok(())
    }

    fn justifies(&self, grounds: Grounds) -> bool {
        let Some(agent) = &self.agent else { return true };
        match grounds {
            Grounds::StaleLogin => agent.refused_login || !agent.is_in_turn(),
            Grounds::RepeatedError => agent.erred,
            Grounds::Stall | Grounds::WouldNotExit => agent.hung.is_some(),
            // Each of these is an interrupt first.
            Grounds::Cancelled | Grounds::Loop | Grounds::TimeLimit | Grounds::CostLimit => {
                agent.hung.is_some()
            }
            Grounds::RestartNow
            | Grounds::DownNow
            | Grounds::RestartObstructed
            | Grounds::StopObstructed => self.ordered.contains(&grounds),
        }
    }

    pub(crate) fn show(&mut self, sign: Sign) {
        let text = match &mut self.bridge {
            Some(bridge) => bridge.print(sign),
            None => dialect::print_stream(sign),
        };
        self.append(Entry::Output { stream: Stream::Stdout, text, cut: false });
    }

    fn take_acts(&mut self, around: &mut Surroundings) {
        for act in std::mem::take(&mut around.out) {
            match act {
                Act::Show(sign) => self.show(sign),
                Act::Report(report) => {
                    if let Some(lease) = self.lease.filter(|_| matches!(report, Report::Done(_))) {
                        self.finished.push(lease);
                        *around.reports.entry(lease.task).or_default() += 1;
                    }
                    let lease = self.lease.map(|lease| json!(lease));
                    self.append(Entry::Report { lease, report: json!(report) });
                }
                Act::Exit(code) => self.end_agent(Exit::Code(code)),
            }
        }
    }
}
