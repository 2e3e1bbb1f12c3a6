//! An agent that exists only as what it would be seen to do. `dialect` puts that into words.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fastrand::Rng;
use reveille_core::observation::{Fault, Report};
use reveille_core::time::{MINUTE, SECOND};
use reveille_core::{Observation, TaskId, Timestamp};
use serde_json::Value;

use crate::terms::Meter;
use crate::weather::Odds;
use reveille_core::WorkerName;
use reveille_core::task::Assumption;

/// How an account's API stands.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vendor {
    /// A fault that every turn meets, and when it ends.
    pub(crate) outage: Option<(Fault, Timestamp)>,
    /// Agents that started before this have a stale login.
    pub(crate) logins_from: Timestamp,
    /// `None` if it reports no usage.
    pub(crate) meter: Option<Meter>,
}

impl Vendor {
    pub(crate) fn fault(&self, now: Timestamp) -> Option<Fault> {
        self.outage.filter(|(_, until)| now < *until).map(|(fault, _)| fault)
    }
}

/// What an agent is told.
pub(crate) enum Cue {
    Message {
        id: Value,
        text: String,
    },
    Interrupt,
    /// The answer to its request for a permission, whichever it is.
    Ruling,
    StopBackground,
    /// Something that is answered at once.
    Query(Sign),
    Close,
}

/// What an agent shows.
pub(crate) enum Sign {
    Answer(Value),
    Seen(Observation),
    ResumeRefused,
    Began {
        conversation: String,
    },
    Cleared,
    Compacted,
    ToolStarted,
    ToolEnded,
    WantsPermission,
    Background(bool),
    Usage {
        used_percent: u8,
        resets_at: Timestamp,
        at: Timestamp,
    },
    /// One of several things that change nothing: a fallback, a warning, a retry, a broken line.
    Noise(u8),
    /// With no `id`, the agent began the turn itself.
    Ended {
        id: Option<Value>,
        ending: Ending,
        turns: u32,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Ending {
    Good,
    /// It ended well, and the message that says so never came.
    ResultLost,
    /// It ended well, and its screen was taken for this.
    Misread(Fault),
    Interrupted,
    Fault(Fault),
}

pub(crate) enum Act {
    Show(Sign),
    Report(Report),
    Exit(i32),
}

#[derive(Default)]
pub(crate) struct Agent {
    started: Timestamp,
    /// It hears nothing before it has started up.
    ready: bool,
    in_pane: bool,
    conversation: String,
    turns: u32,
    cues: VecDeque<Cue>,
    inputs: VecDeque<(Option<Value>, String)>,
    turn: Option<Turn>,
    background_until: Option<Timestamp>,
    closing: bool,
    /// It has hung, and whether so badly that it hears nothing.
    pub(crate) hung: Option<bool>,
    pub(crate) refused_login: bool,
    pub(crate) erred: bool,
}

struct Turn {
    id: Option<Value>,
    /// `None` while it waits for a permission.
    ends_at: Option<Timestamp>,
    on_task: bool,
}

/// What an agent can touch.
pub(crate) struct Surroundings<'a> {
    pub(crate) now: Timestamp,
    pub(crate) rng: &'a mut Rng,
    pub(crate) worker: &'a WorkerName,
    pub(crate) vendor: &'a mut Vendor,
    pub(crate) odds: &'a Odds,
    pub(crate) has_lease: bool,
    /// The messages that a model has read.
    pub(crate) read: &'a mut BTreeSet<u64>,
    pub(crate) calls: &'a mut u64,
    pub(crate) reports: &'a mut BTreeMap<TaskId, usize>,
    pub(crate) out: Vec<Act>,
}

impl Surroundings<'_> {
    fn show(&mut self, sign: Sign) {
        self.out.push(Act::Show(sign));
    }

    fn mishap(&mut self, odds: fn(&Odds) -> u32) -> bool {
        Odds::strike(odds(self.odds), self.rng)
    }
}

impl Agent {
    pub(crate) fn start(resumed: Option<&str>, in_pane: bool, around: &mut Surroundings) -> Self {
        if resumed.is_some() && around.mishap(|odds| odds.resume_refused) {
            around.show(Sign::ResumeRefused);
            around.out.push(Act::Exit(1));
        }
        let conversation = resumed.map_or_else(|| around.rng.u64(..).to_string(), str::to_owned);
        Self { started: around.now, conversation, in_pane, ..Self::default() }
    }

    pub(crate) fn is_in_turn(&self) -> bool {
        self.turn.is_some()
    }

    /// Whether it is in a turn that it was asked for.
    pub(crate) fn is_answering(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.id.is_some())
    }

    pub(crate) fn is_working_on_task(&self) -> bool {
        self.hung.is_none() && self.turn.as_ref().is_some_and(|t| t.on_task && t.ends_at.is_some())
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        let times = [
            (!self.ready).then_some(self.started + SECOND),
            self.turn.as_ref().and_then(|turn| turn.ends_at),
            self.background_until,
        ];
        times.into_iter().flatten().min().filter(|_| self.hung.is_none())
    }

    pub(crate) fn hear(&mut self, cue: Cue, around: &mut Surroundings) {
        self.cues.extend((self.hung != Some(true)).then_some(cue));
        self.run(around);
    }

    pub(crate) fn run(&mut self, around: &mut Surroundings) {
        let now = around.now;
        self.ready |= !(self.started..self.started + SECOND).contains(&now);
        while let Some(cue) = self.cues.pop_front_if(|_| self.ready) {
            self.obey(cue, around);
        }
        if self.hung.is_some() {
            return;
        }
        if self.turn.as_ref().is_some_and(|turn| turn.ends_at.is_some_and(|end| end <= now)) {
            self.finish_work(around);
        }
        if self.background_until.take_if(|end| *end <= now).is_some() {
            around.show(Sign::Background(false));
            self.inputs.push_back((None, String::new()));
        }
        while let Some((id, text)) = self.inputs.pop_front_if(|_| self.turn.is_none()) {
            self.begin_turn(id, &text, around);
        }
        if self.closing && self.turn.is_none() {
            match around.mishap(|odds| odds.lingers) {
                true => self.hung = Some(true),
                false => around.out.push(Act::Exit(0)),
            }
        }
    }

    fn obey(&mut self, cue: Cue, around: &mut Surroundings) {
        match cue {
            Cue::Message { id, text } => self.inputs.push_back((Some(id), text)),
            Cue::Interrupt => {
                self.hung = None;
                self.end_turn(Ending::Interrupted, around);
            }
            Cue::Ruling => {
                if let Some(turn) = &mut self.turn {
                    turn.ends_at.get_or_insert(around.now + MINUTE);
                }
            }
            Cue::StopBackground => {
                self.background_until = None;
                around.show(Sign::Background(false));
            }
            Cue::Query(answer) => around.show(answer),
            Cue::Close => (self.closing, self.background_until) = (true, None),
        }
    }

    fn begin_turn(&mut self, id: Option<Value>, text: &str, around: &mut Surroundings) {
        let on_task = around.has_lease && !text.starts_with("A message");
        self.turn = Some(Turn { id, ends_at: Some(around.now), on_task });
        if text == "/clear" {
            (self.conversation, self.turns) = (around.rng.u64(..).to_string(), 0);
            around.show(Sign::Cleared);
            return self.end_turn(Ending::Good, around);
        }
        around.show(Sign::Began { conversation: self.conversation.clone() });
        (*around.calls, self.turns) = (*around.calls + 1, self.turns + 1);
        if text == "/compact" {
            if !around.mishap(|odds| odds.compaction_fails) {
                around.show(Sign::Compacted);
            }
            return self.end_turn(Ending::Good, around);
        }
        if self.meets_fault(around) {
            return;
        }
        let number = |rest: &str| rest.split_whitespace().next()?.parse::<u64>().ok();
        around.read.extend(text.split("note-").skip(1).filter_map(number));
        if around.mishap(|odds| odds.unknown_error) {
            return self.end_turn(Ending::Fault(Fault::Refused), around);
        }
        around.show(Sign::ToolStarted);
        // A turn that it begins by itself could cross a claim that is already on its way.
        if let Some(meter) =
            around.vendor.meter.as_mut().filter(|_| !self.in_pane && self.is_answering())
        {
            let (used_percent, resets_at) = meter.count_turn(around.worker, around.now, around.rng);
            around.show(Sign::Usage { used_percent, resets_at, at: around.now });
        }
        if on_task && around.mishap(|odds| odds.assumes) {
            let (question, choice) =
                (format!("Which of {}?", around.rng.u8(..)), "The first.".to_owned());
            around.out.push(Act::Report(Report::Assume(Assumption { question, choice })));
        }
        if around.mishap(|odds| odds.noise) {
            let which = around.rng.u8(..);
            around.show(Sign::Noise(which));
        }
        let ends_at = around.now + if on_task { SECOND * around.rng.u32(1..2400) } else { SECOND };
        let asks = !self.in_pane && around.mishap(|odds| odds.permission);
        if asks {
            around.show(Sign::WantsPermission);
        }
        self.turn.iter_mut().for_each(|turn| turn.ends_at = (!asks).then_some(ends_at));
    }

    /// Whether the API has ended the turn, or will never answer.
    fn meets_fault(&mut self, around: &mut Surroundings) -> bool {
        let fault = match around.vendor.fault(around.now) {
            Some(fault) => fault,
            None if self.started < around.vendor.logins_from => Fault::StaleLogin,
            None if around.mishap(|odds| odds.context_full) => Fault::ContextFull,
            None if around.mishap(|odds| odds.unknown_error) => Fault::Other,
            None => {
                self.hung = around.mishap(|odds| odds.hang).then(|| around.rng.bool());
                return self.hung.is_some();
            }
        };
        self.end_turn(Ending::Fault(fault), around);
        true
    }

    fn finish_work(&mut self, around: &mut Surroundings) {
        around.show(Sign::ToolEnded);
        if self.meets_fault(around) {
            return;
        }
        let text = "said the agent".to_owned();
        if !self.in_pane && around.mishap(|odds| odds.background) {
            self.background_until = Some(around.now + SECOND * around.rng.u32(1..600));
            around.show(Sign::Background(true));
        }
        let on_task = self.turn.as_ref().is_some_and(|turn| turn.on_task);
        // With work in the background, it reports either now or when that has ended.
        let later = self.background_until.is_some() && around.rng.bool();
        if on_task && !later && !around.mishap(|odds| odds.no_report) {
            let report = if around.mishap(|odds| odds.failure) {
                Report::Fail(text)
            } else if around.mishap(|odds| odds.question) {
                Report::Ask(text)
            } else {
                Report::Done(text)
            };
            around.out.push(Act::Report(report));
        }
        let seeming =
            [Fault::StaleLogin, Fault::UsageLimit { resets_at: None }, Fault::ContextFull];
        let ending = match around.mishap(|odds| odds.misleads) {
            true if self.in_pane => Ending::Misread(around.rng.choice(seeming).unwrap()),
            true => Ending::ResultLost,
            false => Ending::Good,
        };
        self.end_turn(ending, around);
    }

    fn end_turn(&mut self, ending: Ending, around: &mut Surroundings) {
        if let Some(Turn { id, .. }) = self.turn.take() {
            self.refused_login |= matches!(ending, Ending::Fault(Fault::StaleLogin));
            self.erred |= matches!(ending, Ending::Fault(Fault::Other));
            around.show(Sign::Ended { id, ending, turns: self.turns });
        }
    }
}
