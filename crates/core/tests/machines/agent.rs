//! An agent and its holder, as the observations that they make.

use std::time::Duration;

use reveille_core::action::{Grounds, Prompt};
use reveille_core::observation::{Call, Exit, Fault, Outcome, Report, Request, Vitals};
use reveille_core::time::MINUTE;
use reveille_core::{Action, ConversationId, Lease, Observation, Timestamp, Usd};

use crate::moves::{Mishap, Trouble};
use crate::solo::completed;

/// Longer than any timer that could end in a kill.
const A_LONG_TIME: Duration = MINUTE.saturating_mul(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Doing {
    Starting,
    Nothing,
    Clearing,
    Compacting,
    /// It has input, and has yet to hear from the model.
    Thinking,
    Tool,
    AskingLeave,
    /// Its turn is over, and it will start another when its background job ends.
    Background,
    Exiting,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Agent {
    pub(crate) doing: Doing,
    pub(crate) lease: Option<Lease>,
    /// It does nothing before this time.
    pub(crate) busy_until: Timestamp,
    /// The messages that it has been given, and that its model has yet to read.
    pub(crate) mail: Vec<String>,
    one_shot: bool,
    conversation: Option<ConversationId>,
    resumed: bool,
    hang: Option<Mishap>,
    stale_login: bool,
    /// The faults that its turns have ended in, which are what could justify a kill.
    faults: Vec<Fault>,
    /// What its holder has yet to answer.
    owed: Vec<Owed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
enum Owed {
    Vitals,
    Swept,
    Interrupted,
    BackgroundStopped,
    Killed,
}

/// What an agent's next step depends on.
pub(crate) struct Around<'a> {
    pub(crate) now: Timestamp,
    pub(crate) trouble: Option<Trouble>,
    /// The name for a conversation, if it has to begin one.
    pub(crate) new_conversation: &'a mut dyn FnMut() -> ConversationId,
}

impl Agent {
    pub(crate) fn launch(
        resume: Option<ConversationId>,
        prompt: Option<&Prompt>,
        lease: Option<Lease>,
    ) -> Self {
        Self {
            doing: Doing::Starting,
            lease,
            busy_until: Timestamp::default(),
            mail: prompt.map(texts).unwrap_or_default(),
            one_shot: prompt.is_some(),
            resumed: resume.is_some(),
            conversation: resume,
            hang: None,
            stale_login: false,
            faults: Vec::new(),
            owed: Vec::new(),
        }
    }

    fn is_in_turn(&self) -> bool {
        match self.doing {
            Doing::Clearing
            | Doing::Compacting
            | Doing::Thinking
            | Doing::Tool
            | Doing::AskingLeave => true,
            Doing::Starting | Doing::Nothing | Doing::Background | Doing::Exiting => false,
        }
    }

    /// An `Err` is a breach. `ordered` says whether a person or a limit gave some grounds.
    pub(crate) fn obey(
        &mut self,
        action: &Action,
        ordered: impl Fn(Grounds) -> bool,
    ) -> Result<(), String> {
        match action {
            Action::Launch { .. } => {
                return Err("an agent was launched beside a living one".to_owned());
            }
            Action::Errand(_)
                if self.is_in_turn() && self.lease.is_some() && self.doing != Doing::Clearing =>
            {
                return Err("an errand was begun while the agent was at work".to_owned());
            }
            Action::Errand(_) => {}
            Action::Fingerprint { .. } => {
                return Err("an agent that repeats no call was suspected of a loop".to_owned());
            }
            Action::Lease(lease) => self.lease = *lease,
            Action::MeasureVitals => self.owed.push(Owed::Vitals),
            Action::Sweep { .. } => self.owed.push(Owed::Swept),
            Action::Kill(warrant) if self.deserves(warrant.grounds(), ordered) => {
                self.owed = vec![Owed::Killed]
            }
            Action::Kill(warrant) => {
                return Err(format!("killed on false grounds: {}", warrant.grounds()));
            }
            Action::Retire { .. } | Action::Clear | Action::Compact
                if self.is_in_turn() && self.hang.is_none() =>
            {
                return Err(format!("{action:?} came in mid-turn"));
            }
            Action::Retire { .. } => self.doing = Doing::Exiting,
            Action::Clear => self.doing = Doing::Clearing,
            Action::Compact => self.doing = Doing::Compacting,
            Action::Say(prompt) => {
                self.mail.extend(texts(prompt));
                if !self.is_in_turn() {
                    (self.doing, self.busy_until) = (Doing::Thinking, Timestamp::default());
                }
            }
            Action::Allow { .. } | Action::Deny { stop: false, .. } => self.doing = Doing::Tool,
            Action::Interrupt | Action::Deny { stop: true, .. } | Action::StopBackground
                if self.hang == Some(Mishap::HangsDeaf) => {}
            Action::Interrupt | Action::Deny { stop: true, .. } => {
                self.owed.push(Owed::Interrupted)
            }
            Action::StopBackground => self.owed.push(Owed::BackgroundStopped),
        }
        Ok(())
    }

    fn deserves(&self, grounds: Grounds, ordered: impl Fn(Grounds) -> bool) -> bool {
        match grounds {
            Grounds::Stall | Grounds::WouldNotExit => self.hang.is_some(),
            Grounds::StaleLogin => self.faults.contains(&Fault::StaleLogin) || !self.is_in_turn(),
            Grounds::RepeatedError => self.faults.contains(&Fault::Other),
            Grounds::Loop => false,
            // An agent that can be interrupted is, first.
            Grounds::Cancelled | Grounds::TimeLimit | Grounds::CostLimit => {
                ordered(grounds) && (self.one_shot || self.hang.is_some())
            }
            Grounds::RestartNow
            | Grounds::DownNow
            | Grounds::RestartObstructed
            | Grounds::StopObstructed => ordered(grounds),
        }
    }

    pub(crate) fn has_step(&self, now: Timestamp) -> bool {
        let active = !matches!(self.doing, Doing::Nothing | Doing::AskingLeave);
        !self.owed.is_empty() || active && self.hang.is_none() && self.busy_until <= now
    }

    /// What it does next, if nothing goes wrong but the lasting trouble.
    pub(crate) fn step(&mut self, around: &mut Around) -> Vec<Observation> {
        if !self.owed.is_empty() {
            let owed = self.owed.remove(0);
            return self.answer(owed, around.now);
        }
        let fault = match around.trouble {
            _ if self.one_shot => None,
            Some(Trouble::Api(fault)) => Some(fault),
            Some(_) | None => self.stale_login.then_some(Fault::StaleLogin),
        };
        match (self.doing, around.trouble, fault) {
            (Doing::Starting, Some(Trouble::CannotStart), _) => {
                exit(Exit::NotStarted("no such file".to_owned()))
            }
            (Doing::Starting, ..) if self.one_shot => {
                self.doing = Doing::Tool;
                vec![Observation::Started { pid: 1 }, Observation::Replied]
            }
            (Doing::Starting, ..) => {
                self.doing = Doing::Nothing;
                vec![Observation::Started { pid: 1 }, Observation::Ready]
            }
            (Doing::Clearing, ..) => {
                self.conversation = None;
                self.end_turn(completed())
            }
            (Doing::Thinking | Doing::Compacting, Some(Trouble::Always(mishap)), _)
            | (Doing::Tool, Some(Trouble::Always(mishap)), _)
                if self.can_suffer(mishap) =>
            {
                self.suffer(mishap, around)
            }
            (Doing::Thinking | Doing::Tool | Doing::Compacting, _, Some(fault)) => {
                self.suffer(Mishap::Meets(fault), around)
            }
            (Doing::Compacting, ..) => self.end_turn(completed()),
            (Doing::Thinking | Doing::Background, ..) => {
                let done = (self.doing == Doing::Background).then_some(Observation::Background(0));
                self.doing = Doing::Tool;
                let reply = [
                    Observation::Replied,
                    Observation::Spent(Usd::from(1.0)),
                    Observation::ToolsRunning(true),
                ];
                done.into_iter().chain(self.begin_turn(around)).chain(reply).collect()
            }
            (Doing::Tool, ..) => self.finish(Report::Done("built".to_owned())),
            (Doing::Exiting, ..) => exit(Exit::Code(0)),
            (Doing::Nothing | Doing::AskingLeave, ..) => Vec::new(),
        }
    }

    fn answer(&mut self, owed: Owed, now: Timestamp) -> Vec<Observation> {
        match owed {
            Owed::Vitals => {
                let spinning = self.hang == Some(Mishap::Spins);
                let cpu = if spinning { now.since(Timestamp::default()) } else { Duration::ZERO };
                vec![Observation::Vitals(Vitals {
                    cpu,
                    suspended: self.hang == Some(Mishap::IsSuspended),
                })]
            }
            Owed::Swept => vec![Observation::Swept { ended: 0 }],
            Owed::Interrupted if self.hang == Some(Mishap::IsSuspended) || !self.is_in_turn() => {
                Vec::new()
            }
            Owed::Interrupted => {
                (self.hang, self.busy_until) = Default::default();
                self.end_turn(Outcome::Interrupted)
            }
            Owed::BackgroundStopped => {
                if self.doing == Doing::Background {
                    (self.doing, self.busy_until) = (Doing::Nothing, Timestamp::default());
                }
                vec![Observation::Background(0)]
            }
            Owed::Killed => exit(Exit::Signal(15)),
        }
    }

    pub(crate) fn can_suffer(&self, mishap: Mishap) -> bool {
        let (doing, talks) = (self.doing, !self.one_shot);
        let on_task = doing == Doing::Tool && self.lease.is_some();
        let possible = match mishap {
            Mishap::Dies | Mishap::LosesItsHolder => return !self.owed.contains(&Owed::Killed),
            Mishap::Hangs | Mishap::Spins => matches!(doing, Doing::Thinking | Doing::Compacting),
            Mishap::HangsDeaf => {
                talks
                    && matches!(
                        doing,
                        Doing::Starting | Doing::Thinking | Doing::Clearing | Doing::Exiting
                    )
            }
            Mishap::IsSuspended | Mishap::Dawdles | Mishap::ReportsLate => doing == Doing::Tool,
            Mishap::Meets(_) => {
                talks && matches!(doing, Doing::Thinking | Doing::Tool | Doing::Compacting)
            }
            Mishap::LoginGoesStale => talks && doing == Doing::Nothing && !self.stale_login,
            Mishap::RefusesToResume => doing == Doing::Starting && self.resumed,
            Mishap::FailsToCompact => doing == Doing::Compacting,
            Mishap::AsksLeave | Mishap::IsDeniedATool | Mishap::IsWarned => {
                talks && doing == Doing::Tool
            }
            Mishap::WithdrawsItsRequest => doing == Doing::AskingLeave,
            Mishap::Asks => doing == Doing::Tool,
            Mishap::Fails | Mishap::ReportsEarly => on_task,
            Mishap::DoesNotReport | Mishap::GoesToBackground | Mishap::LeavesAServer => {
                talks && on_task
            }
        };
        possible && self.hang.is_none() && self.owed.is_empty()
    }

    pub(crate) fn suffer(&mut self, mishap: Mishap, around: &mut Around) -> Vec<Observation> {
        let done = || Report::Done("built".to_owned());
        match mishap {
            Mishap::Dies => return exit(Exit::Signal(9)),
            Mishap::LosesItsHolder => return exit(Exit::Lost),
            Mishap::Hangs | Mishap::HangsDeaf | Mishap::Spins | Mishap::IsSuspended => {
                self.hang = Some(mishap)
            }
            Mishap::Dawdles => self.busy_until = around.now + A_LONG_TIME,
            Mishap::LoginGoesStale => self.stale_login = true,
            Mishap::Meets(fault) => {
                self.faults.extend((!self.faults.contains(&fault)).then_some(fault));
                let begun = if self.doing == Doing::Thinking {
                    self.begin_turn(around)
                } else {
                    Vec::new()
                };
                return [
                    begun,
                    self.end_turn(Outcome::Fault { fault, detail: "API Error".to_owned() }),
                ]
                .concat();
            }
            Mishap::RefusesToResume => {
                return [vec![Observation::ResumeRefused], exit(Exit::Code(1))].concat();
            }
            Mishap::FailsToCompact => {
                return self.end_turn(Outcome::Failed { reason: "too long".to_owned() });
            }
            Mishap::AsksLeave => {
                self.doing = Doing::AskingLeave;
                let call = Call { tool: "Bash".to_owned(), input: "make".to_owned() };
                return vec![Observation::PermissionAsked(Request { id: "r".to_owned(), call })];
            }
            Mishap::WithdrawsItsRequest => {
                self.doing = Doing::Tool;
                return vec![Observation::PermissionWithdrawn { id: "r".to_owned() }];
            }
            Mishap::IsDeniedATool => {
                return [
                    vec![Observation::ToolDenied { tool: "Bash".to_owned() }],
                    self.end_turn(completed()),
                ]
                .concat();
            }
            Mishap::IsWarned => {
                return vec![Observation::NearLimit {
                    used_percent: Some(92),
                    resets_at: Some(around.now + MINUTE),
                }];
            }
            Mishap::Asks => return self.finish(Report::Ask("Which port?".to_owned())),
            Mishap::Fails => return self.finish(Report::Fail("no such target".to_owned())),
            Mishap::DoesNotReport => return self.end_turn(completed()),
            Mishap::ReportsEarly => {
                return vec![Observation::Reported { lease: self.lease, report: done() }];
            }
            Mishap::ReportsLate => {
                let lease = self.lease.map(|lease| Lease { token: lease.token - 1, ..lease });
                return vec![Observation::Reported {
                    lease,
                    report: Report::Done("stale".to_owned()),
                }];
            }
            Mishap::GoesToBackground => {
                let ended = self.end_turn(completed());
                (self.doing, self.busy_until) = (Doing::Background, around.now + A_LONG_TIME);
                return [vec![Observation::Background(1)], ended].concat();
            }
            Mishap::LeavesAServer => {
                return [vec![Observation::Background(1)], self.finish(done())].concat();
            }
        }
        Vec::new()
    }

    fn begin_turn(&mut self, around: &mut Around) -> Vec<Observation> {
        let id = self.conversation.get_or_insert_with(|| (around.new_conversation)()).clone();
        vec![Observation::TurnStarted, Observation::Conversation(id)]
    }

    fn finish(&mut self, report: Report) -> Vec<Observation> {
        let to_a_person = matches!(report, Report::Ask(_));
        let reported = (self.lease.is_some() || to_a_person)
            .then_some(Observation::Reported { lease: self.lease, report });
        let exited = if self.one_shot { exit(Exit::Code(0)) } else { Vec::new() };
        [Vec::from_iter(reported), self.end_turn(completed()), exited].concat()
    }

    fn end_turn(&mut self, outcome: Outcome) -> Vec<Observation> {
        (self.doing, self.busy_until) = (Doing::Nothing, Timestamp::default());
        vec![Observation::TurnEnded { outcome, more: false }]
    }
}

fn texts(prompt: &Prompt) -> Vec<String> {
    prompt.messages.iter().map(|message| message.text.clone()).collect()
}

fn exit(exit: Exit) -> Vec<Observation> {
    vec![Observation::Exited { exit, last_words: String::new() }]
}
