//! Turns in a pane: starting them, seeing them end, and being sure of a fault before reporting one.
//!
//! Claude Code says how a turn ended, in its hooks and its transcript. For any other agent a banner
//! is a suspicion, which a probe turn settles: a healthy agent answers, and a broken one fails again.

use std::time::{Duration, Instant};

use reveille_agents::pane::{FromBridge, ToBridge};
use reveille_agents::records::{Hook, OpenCalls, Row, hook};
use reveille_agents::screen::{PaneState, UNKNOWN_ERROR};
use reveille_agents::{PROBE, states_task};
use reveille_core::Observation;
use reveille_core::observation::{Fault, Outcome, Vitals};
use reveille_core::transcript::Speaker;
use reveille_os::{Process, Sample};

use super::{Bridge, STARTUP, emit, observe};
use crate::codex::{Thread, is_shared_server};
use crate::deliver::{Sent, new_mark};
use crate::dialog::Dialog;
use crate::records::Tail;
use crate::{Inspection, Undelivered};

/// How long an agent must look idle for its turn to be over: after its own word, and without that.
const QUIET_WHEN_RECORDED: Duration = Duration::from_millis(400);
const QUIET: Duration = Duration::from_secs(2);
/// And if it has yet to show any answer to what it was told.
const QUIET_WHEN_UNANSWERED: Duration = Duration::from_secs(60);
/// Where a conversation has no id that we can learn, the agent resumes its latest.
const LATEST: &str = "latest";

#[derive(Default)]
pub(super) struct TurnTracker {
    turn: Option<Turn>,
    hooks: Option<Tail>,
    transcript: Option<Tail>,
    open_calls: OpenCalls,
    /// When a banner was first seen that nothing has yet confirmed.
    suspected_since: Option<Instant>,
    /// The output in which a fault was last reported, so that its banner is not reported twice.
    settled: Option<String>,
    /// A person who has just stopped a turn is about to type.
    no_typing_until: Option<Instant>,
    role_spoken: bool,
    /// Whether text that could not be sent may yet turn up in the input box.
    may_have_unsent_text: bool,
}

struct Turn {
    kind: Kind,
    /// When it last showed signs of running.
    alive_at: Instant,
    /// Whether a hook has opened it, and none has closed it.
    hook_open: bool,
    /// How the agent's own records say that it stands.
    recorded: Option<Outcome>,
    /// How many tool calls its transcript has no result for.
    tools_open: u32,
    unanswered: Option<Sent>,
    interrupted: bool,
    output: String,
    /// The agent's processes as it began. Any other is a tool.
    processes: Vec<Process>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Ours,
    Persons,
    Probe,
    Command,
}

impl Turn {
    /// Escape at a dialog ends a turn with no hook, so a screen that stays idle ends one too.
    fn quiet(&self) -> Duration {
        if self.recorded.is_some() && !self.hook_open {
            QUIET_WHEN_RECORDED
        } else if self.unanswered.is_some() && !self.interrupted {
            QUIET_WHEN_UNANSWERED
        } else {
            QUIET
        }
    }
}

impl TurnTracker {
    pub(super) fn is_busy(&self) -> bool {
        self.turn.is_some()
    }

    /// Whether the turn under way is one that Reveille asked for.
    pub(super) fn is_in_our_turn(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.kind != Kind::Persons)
    }

    pub(super) fn suspects_fault(&self) -> bool {
        self.suspected_since.is_some()
    }
}

impl Bridge {
    pub(super) fn follow(&mut self, inspection: &Inspection) {
        let state = inspection.reading.state;
        if inspection.agent.is_none() || !self.ready && self.is_starting(inspection) {
            return;
        }
        if !self.ready
            && self.launched_at.is_some()
            && inspection.is_ready_for_text()
            && let Some(draft) = self.location.draft.take()
        {
            self.inspector.restore_draft(&self.location.pane, &draft);
            return self.save();
        }
        if !std::mem::replace(&mut self.ready, true) {
            self.attach_to_agent(inspection);
        }
        let running = inspection.is_working();
        if running {
            self.begin(Kind::Persons, inspection).alive_at = Instant::now();
        }
        self.read_records(inspection);
        let recorded = inspection.session.is_some();
        let Some(turn) = &mut self.tracker.turn else { return self.between_turns(inspection) };
        let output = inspection.steady_output();
        if std::mem::replace(&mut turn.output, output) != turn.output {
            turn.alive_at = if recorded { turn.alive_at } else { Instant::now() };
            observe(Observation::Activity);
        }
        if matches!(state, PaneState::NeedsInput | PaneState::Unknown) {
            turn.alive_at = Instant::now();
        }
        turn.unanswered
            .take_if(|sent| running || turn.recorded.is_some() || sent.is_answered(inspection));
        if !running && turn.alive_at.elapsed() >= turn.quiet() {
            self.conclude(inspection);
        }
    }

    /// Gemini CLI shows its input box before it has resumed, and sends what is typed then with no history.
    fn is_starting(&self, inspection: &Inspection) -> bool {
        let is_resuming =
            self.is_resuming && inspection.session.is_none() && !inspection.shows_history();
        let state = inspection.reading.state;
        matches!(state, PaneState::Unknown | PaneState::NeedsInput)
            || state == PaneState::Idle && is_resuming && self.started.elapsed() < STARTUP
    }

    /// Picks up an agent as it is, a fault that it is sitting at included.
    fn attach_to_agent(&mut self, inspection: &Inspection) {
        self.tracker.hooks = self.location.hooked.map(|_| Tail::from_end(self.hooks_path()));
        self.tracker.transcript = inspection
            .session
            .as_ref()
            .and_then(|session| session.transcript())
            .map(Tail::from_end);
        if let Some(id) = self
            .conversation(inspection)
            .filter(|_| self.tracker.transcript.is_some() || self.is_adopted())
        {
            observe(Observation::Conversation(id.as_str().into()));
        }
        // A conversation that was resumed still shows the fault that the relaunch was for.
        if self.setup.resume.is_some() {
            self.tracker.settled = Some(inspection.steady_output());
        } else if let Some(Row::Fault(fault, detail)) =
            inspection.session.as_ref().and_then(|session| session.last_row())
        {
            self.begin(Kind::Persons, inspection).recorded = Some(Outcome::Fault { fault, detail });
        }
        self.report_person(inspection);
        observe(Observation::Ready);
    }

    fn conversation(&self, inspection: &Inspection) -> Option<String> {
        match &inspection.session {
            Some(session) => session.transcript().map(|_| session.session_id.clone()),
            None if let Some(Thread { id: Some(id), .. }) = &self.location.thread => {
                Some(id.clone())
            }
            None => (!self.manifest.resume.iter().any(|arg| arg.contains("{conversation}")))
                .then(|| LATEST.to_owned()),
        }
    }

    fn begin(&mut self, kind: Kind, inspection: &Inspection) -> &mut Turn {
        let mut processes = Vec::new();
        if self.tracker.turn.is_none() {
            processes = self.processes().iter().map(|member| member.process).collect();
            observe(Observation::TurnStarted);
            self.conversation(inspection)
                .filter(|_| kind != Kind::Command)
                .inspect(|id| observe(Observation::Conversation(id.as_str().into())));
        }
        self.tracker.turn.get_or_insert_with(|| Turn {
            kind,
            alive_at: Instant::now(),
            hook_open: false,
            recorded: None,
            tools_open: 0,
            unanswered: None,
            interrupted: false,
            output: String::new(),
            processes,
        })
    }

    /// The agent and its own tools, which may be beside those of other panes under a shared server.
    fn processes(&self) -> Vec<Sample> {
        let mut family = self.location.agent.map(Process::family).unwrap_or_default();
        let Some(thread) = &self.location.thread else { return family };
        let servers =
            family.iter().map(|member| member.process).filter(|each| is_shared_server(*each));
        let shared: Vec<Process> =
            servers.flat_map(Process::family).map(|member| member.process).collect();
        family.retain(|member| !shared.contains(&member.process));
        family.extend(thread.tools().into_iter().filter_map(Process::sample));
        family
    }

    /// The mark is saved first, since it is how a report from Codex is known to be this pane's.
    fn say(&mut self, inspection: &Inspection, text: &str) -> Result<Sent, Undelivered> {
        let mark = new_mark();
        if let Some(thread) = &mut self.location.thread {
            thread.expect(&mark);
            self.save();
        }
        self.inspector.say(inspection, mark, text)
    }

    fn read_records(&mut self, inspection: &Inspection) {
        if self.tracker.is_busy() && self.location.thread.as_mut().is_some_and(Thread::catch_up) {
            self.save();
            self.conversation(inspection)
                .inspect(|id| observe(Observation::Conversation(id.as_str().into())));
        }
        let known = |tail: &Tail, id: &str| tail.path.file_stem().is_some_and(|stem| stem == id);
        if let Some(session) = inspection.session.as_ref().filter(|session| {
            !self.tracker.transcript.as_ref().is_some_and(|tail| known(tail, &session.session_id))
        }) && let Some(path) = session.transcript()
        {
            // One that appears in mid-turn is that turn's. Any other is history that a person has resumed.
            let is_new = self.tracker.turn.is_some();
            self.tracker.transcript =
                Some(if is_new { Tail::from_start(path) } else { Tail::from_end(path) });
            observe(Observation::Conversation(session.session_id.as_str().into()));
        }
        for line in self.tracker.transcript.as_mut().map(Tail::lines).unwrap_or_default() {
            let (rows, ended_calls) = self.tracker.open_calls.read_line(&line);
            rows.into_iter().for_each(|row| self.take_row(row, inspection));
            ended_calls.into_iter().for_each(observe);
        }
        for hook in self
            .tracker
            .hooks
            .iter_mut()
            .flat_map(Tail::lines)
            .filter_map(|line| hook(&line))
            .collect::<Vec<_>>()
        {
            match (hook, &mut self.tracker.turn) {
                (Hook::Began, _) => self.begin(Kind::Persons, inspection).hook_open = true,
                (Hook::Ended { background }, turn) => {
                    turn.iter_mut().for_each(|turn| turn.hook_open = false);
                    observe(Observation::Background(background));
                }
                // The transcript says more, but may be later.
                (Hook::Failed(fault, detail), Some(turn))
                    if !matches!(turn.recorded, Some(Outcome::Fault { .. })) =>
                {
                    (turn.hook_open, turn.recorded, turn.alive_at) =
                        (false, Some(Outcome::Fault { fault, detail }), Instant::now());
                }
                (Hook::Failed(..), turn) => turn.iter_mut().for_each(|turn| turn.hook_open = false),
            }
        }
    }

    fn take_row(&mut self, row: Row, inspection: &Inspection) {
        let turn = self.begin(Kind::Persons, inspection);
        turn.alive_at = Instant::now();
        turn.tools_open = match row {
            Row::ToolCall(_) => turn.tools_open + 1,
            Row::ToolResult(_) => turn.tools_open.saturating_sub(1),
            Row::Prompt(_) | Row::Reply(_) => turn.tools_open,
            Row::Fault(..) | Row::Interrupted => 0,
        };
        let (speaker, text, recorded) = match row {
            Row::Prompt(text) if turn.kind == Kind::Persons => (Speaker::Prompt, text, None),
            Row::Prompt(_) => return,
            Row::Reply(text) => {
                (Speaker::Agent, text.clone(), Some(Outcome::Completed { last_words: text }))
            }
            Row::ToolCall(call) => (Speaker::Tool, call, None),
            Row::ToolResult(text) => (Speaker::Output, text, None),
            Row::Fault(fault, detail) => {
                (Speaker::System, detail.clone(), Some(Outcome::Fault { fault, detail }))
            }
            Row::Interrupted => {
                (Speaker::System, "interrupted".to_owned(), Some(Outcome::Interrupted))
            }
        };
        turn.recorded = recorded;
        observe(if matches!(speaker, Speaker::Agent | Speaker::Tool) {
            Observation::Replied
        } else {
            Observation::Activity
        });
        observe(Observation::Activity);
        emit(&FromBridge::Said(
            speaker,
            reveille_core::text::clip(&text, reveille_core::transcript::LINE_BYTES).into_owned(),
        ));
    }

    /// With no turn under way: types what is waiting, or looks into a banner.
    fn between_turns(&mut self, inspection: &Inspection) {
        if self.obstacles.dialog == Dialog::OutOfReach && !inspection.is_diverted() {
            self.obstacles.dialog = self.inspector.leave_dialog(&self.location);
            self.tracker.settled = Some(self.look().steady_output());
            return;
        }
        if self.obstacles.dialog != Dialog::Gone
            || self.tracker.may_have_unsent_text && self.clear_unsent_prompt(inspection)
        {
            return;
        }
        let unsettled = self.tracker.settled != Some(inspection.steady_output())
            || !inspection.reading.dismiss.is_empty();
        if inspection.reading.fault().is_some()
            && unsettled
            && (inspection.session.is_none() || !inspection.reading.dismiss.is_empty())
        {
            self.begin(Kind::Persons, inspection);
            return self.conclude(inspection);
        }
        if !inspection.is_ready_for_text()
            || self.tracker.no_typing_until.is_some_and(|until| Instant::now() < until)
        {
            return;
        }
        let Some(message) = self.pending.pop_front() else { return };
        self.begin(
            if matches!(message, ToBridge::Say(_)) { Kind::Ours } else { Kind::Command },
            inspection,
        );
        self.taken += 1;
        // Claude Code resumes a conversation with the system prompt that it began with.
        let has_role_in_prompt = self.location.hooked.is_some() && !self.is_adopted();
        let knows_role =
            |text: &str| has_role_in_prompt || self.tracker.role_spoken && !states_task(text);
        let sent = match message {
            ToBridge::Say(text) if knows_role(&text) => self.say(inspection, &text).map(Some),
            ToBridge::Say(text) => {
                self.say(inspection, &format!("{}\n\n{text}", self.setup.spoken_role)).map(Some)
            }
            ToBridge::Clear => {
                self.location.thread.iter_mut().for_each(Thread::forget);
                self.inspector.run_command(inspection, &self.manifest.clear).map(|()| None)
            }
            _ => self.inspector.run_command(inspection, &self.manifest.compact).map(|()| None),
        };
        // An agent that is only told its role forgets it with the conversation.
        if let Ok(message) = &sent {
            self.tracker.role_spoken = message.is_some();
        }
        self.sent(sent);
    }

    fn sent(&mut self, sent: Result<Option<Sent>, Undelivered>) {
        self.tracker.may_have_unsent_text = sent.is_err();
        match (sent, &mut self.tracker.turn) {
            (Ok(message), Some(turn)) => {
                (turn.alive_at, turn.unanswered) = (Instant::now(), message)
            }
            (Ok(_), None) => {}
            (Err(failure), _) => self.finish(Outcome::Fault {
                fault: Fault::Other,
                detail: format!("nothing could be said in its pane: {}", failure.why),
            }),
        }
    }

    fn conclude(&mut self, inspection: &Inspection) {
        let Some(turn) = &mut self.tracker.turn else { return };
        let (reading, last_words) = (
            &inspection.reading,
            inspection.reading.output.lines().last().unwrap_or_default().to_owned(),
        );
        let on_screen =
            reading.fault().map(|fault| Outcome::Fault { fault, detail: inspection.evidence() });
        let outcome = match (turn.recorded.take(), on_screen, turn.kind) {
            (Some(fault @ Outcome::Fault { .. }), _, _) => fault,
            (_, Some(fault), _) if !reading.dismiss.is_empty() => fault,
            (_, _, _) if turn.interrupted => Outcome::Interrupted,
            (Some(outcome), _, _) => outcome,
            (None, None, Kind::Command) => Outcome::Completed { last_words: String::new() },
            (None, Some(fault), Kind::Command) => fault,
            // With records and no reply in them, someone stopped it.
            (None, _, _) if inspection.session.is_some() => Outcome::Interrupted,
            (None, None, _) if reading.rule == UNKNOWN_ERROR => {
                Outcome::Fault { fault: Fault::Other, detail: inspection.evidence() }
            }
            (None, None, _) => {
                observe(Observation::Replied);
                emit(&FromBridge::Said(Speaker::Agent, reading.output.clone()));
                Outcome::Completed { last_words }
            }
            (None, Some(fault), Kind::Probe) => {
                // Only a login is remedied by a kill, so only that must also last.
                let since = *self.tracker.suspected_since.get_or_insert_with(Instant::now);
                if reading.state == PaneState::AuthDead
                    && since.elapsed() < self.setup.confirm_after
                {
                    return observe(Observation::Activity);
                }
                fault
            }
            (None, Some(_), Kind::Ours | Kind::Persons) => {
                if inspection.is_ready_for_text() {
                    turn.kind = Kind::Probe;
                    self.tracker.suspected_since = Some(Instant::now());
                    emit(&FromBridge::Said(
                        Speaker::System,
                        format!("probing, because the screen shows: {}", inspection.evidence()),
                    ));
                    let sent = self.say(inspection, PROBE);
                    self.sent(sent.map(Some));
                }
                return;
            }
        };
        if outcome == Outcome::Interrupted && !turn.interrupted {
            self.tracker.no_typing_until = Some(Instant::now() + self.setup.confirm_after);
        }
        // Left counting down, the agent would do the task again after it had gone to another worker.
        self.obstacles.dialog = match reading.dismiss.is_empty() {
            true => Dialog::Gone,
            false => self.inspector.leave_dialog(&self.location),
        };
        let mut after = self.look();
        if self.clear_unsent_prompt(&after) {
            after = self.look();
        }
        self.tracker.settled = Some(after.steady_output());
        self.report_person(&after);
        self.finish(outcome);
    }

    /// Our text is left in the input box if it could not be sent, or its turn was interrupted early.
    /// It is cleared once, as a second Ctrl-C would end the agent.
    fn clear_unsent_prompt(&mut self, inspection: &Inspection) -> bool {
        let is_ours = inspection.has_our_text_unsent();
        if is_ours {
            self.tracker.may_have_unsent_text = false;
            self.inspector.press(&self.location.pane, &["C-c".to_owned()]);
        }
        is_ours
    }

    pub(super) fn finish(&mut self, outcome: Outcome) {
        (self.tracker.turn, self.tracker.suspected_since) = (None, None);
        emit(&FromBridge::TurnEnded { outcome, taken: self.taken });
    }

    pub(super) fn drop_pending(&mut self) {
        self.taken += self.pending.drain(..).count() as u64;
    }

    pub(super) fn interrupt(&mut self) {
        self.drop_pending();
        let Some(turn) = &mut self.tracker.turn else { return self.finish(Outcome::Interrupted) };
        turn.interrupted = true;
        let inspection = self.look();
        if matches!(inspection.reading.state, PaneState::Working | PaneState::NeedsInput) {
            self.inspector.interrupt(&inspection);
        }
    }

    pub(super) fn measure(&self) {
        let family = self.processes();
        // A new process is only a guess at a tool: it may be an MCP server that was slow to start.
        let has_tool = |turn: &Turn| match self.tracker.transcript {
            Some(_) => turn.tools_open > 0,
            None => family.iter().any(|member| !turn.processes.contains(&member.process)),
        };
        observe(Observation::ToolsRunning(self.tracker.turn.as_ref().is_some_and(has_tool)));
        observe(Observation::Vitals(Vitals {
            cpu: family.iter().map(|member| member.cpu).sum(),
            suspended: false,
        }));
    }
}
