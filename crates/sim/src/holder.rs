//! A holder's side of the protocol, without processes. It also judges each order that it is given.

use std::collections::VecDeque;

use reveille_core::action::Grounds;
use reveille_core::observation::Report;
use reveille_core::{Lease, Timestamp};
use reveille_engine::Order;
use reveille_holder::protocol::{Entry, Exit, Position, Record, Stream};
use serde_json::json;

use crate::agent::{Act, Agent, Surroundings};

#[derive(Default)]
pub(crate) struct Holder {
    pub(crate) agent: Option<Agent>,
    pub(crate) lease: Option<Lease>,
    /// The account that the agent was launched with.
    pub(crate) account: usize,
    pub(crate) journal: VecDeque<Record>,
    pub(crate) end: Position,
    applied: u64,
    /// While a daemon is attached, the last record that it has been sent.
    pub(crate) sent: Option<Position>,
    /// When the daemon's next connection gets through.
    pub(crate) attach_at: Option<Timestamp>,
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
            self.lease = None;
            self.append(Entry::Exited(exit));
        }
    }

    /// An `Err` is a breach of an invariant. `ordered` says whether a person gave some grounds.
    pub(crate) fn obey(
        &mut self,
        (launch, number): (u64, u64),
        order: Order,
        ordered: impl Fn(Grounds) -> bool,
        around: &mut Surroundings,
    ) -> Result<(), String> {
        if let Order::Spawn { invocation, .. } = &order
            && launch > self.end.launch
        {
            if self.agent.is_some() {
                return Err("a second agent was launched beside a living one".to_owned());
            }
            (self.end, self.applied) = (Position { launch, seq: 0 }, 1);
            self.agent = Some(Agent::start(&invocation.args, around));
        } else if (launch, number) == (self.end.launch, self.applied + 1) {
            self.applied += 1;
            self.carry_out(order, ordered, around)?;
        }
        self.append(Entry::Applied);
        self.take_acts(around);
        Ok(())
    }

    fn carry_out(
        &mut self,
        order: Order,
        ordered: impl Fn(Grounds) -> bool,
        around: &mut Surroundings,
    ) -> Result<(), String> {
        let Some(agent) = &mut self.agent else { return Ok(()) };
        match order {
            Order::Spawn { .. } => return Err("a launch was spawned twice".to_owned()),
            Order::Write(text) => agent.hear(&text, around),
            Order::Lease(lease) => self.lease = lease,
            Order::Measure => self.append(Entry::Vitals { cpu_ms: 0, suspended: false }),
            Order::Sweep { .. } => self.append(Entry::Swept { ended: 0 }),
            Order::CloseInput if agent.is_in_turn() => {
                return Err("an agent was retired in mid-turn".to_owned());
            }
            Order::CloseInput => {
                agent.closing = true;
                agent.run(around);
            }
            Order::Kill(warrant) => {
                let justified = match warrant.grounds() {
                    Grounds::StaleLogin => agent.refused_login || !agent.is_in_turn(),
                    Grounds::RepeatedError => agent.erred,
                    Grounds::Stall | Grounds::WouldNotExit => agent.hung.is_some(),
                    Grounds::Cancelled => agent.hung.is_some() && ordered(Grounds::Cancelled),
                    grounds @ (Grounds::RestartNow
                    | Grounds::DownNow
                    | Grounds::TimeLimit
                    | Grounds::CostLimit) => ordered(grounds),
                };
                if !justified || warrant.launch().0 != self.end.launch {
                    return Err(format!(
                        "an agent was killed on the grounds {}, which were not true of it",
                        warrant.grounds()
                    ));
                }
                self.end_agent(Exit::Signal(15));
            }
        }
        Ok(())
    }

    pub(crate) fn take_acts(&mut self, around: &mut Surroundings) {
        for act in std::mem::take(&mut around.out) {
            match act {
                Act::Print(line) => self.append(Entry::Output {
                    stream: Stream::Stdout,
                    text: format!("{line}\n"),
                    cut: false,
                }),
                Act::Report(report) => {
                    self.finished.extend(self.lease.filter(|_| matches!(report, Report::Done(_))));
                    self.append(Entry::Report {
                        lease: self.lease.map(|lease| json!(lease)),
                        report: json!(report),
                    });
                }
                Act::Exit(code) => self.end_agent(Exit::Code(code)),
            }
        }
    }
}
