//! Running one step of a worker's state machine, and putting its actions into the agent's protocol.

use std::collections::VecDeque;

use reveille_agents::{Care, Codec, Input, Launch, Out, Session, Speech};
use reveille_core::action::Prompt;
use reveille_core::settings::{QueueSpec, WorkerSpec};
use reveille_core::task::{Milestone, Note};
use reveille_core::transcript::Line;
use reveille_core::worker::{Next, Step};
use reveille_core::{Account, Action, Alarm, Task, TaskId, Timestamp, Worker, WorkerName};
use reveille_store::{News, Page, Read, Result};

use super::Batch;
use crate::link::{Order, Run};

impl Batch<'_> {
    pub(super) fn advance(&mut self, name: &WorkerName) -> Result<()> {
        let prospects = |worker: &Worker| (worker.is_dependable(), worker.state().is_available());
        let Some(worker) = self.fleet.seats.get(name).map(|seat| &seat.worker) else {
            return Ok(());
        };
        let before = (worker.hold().cloned(), prospects(worker));
        self.fleet.hungry.remove(name);
        let mut step =
            self.step(name, None, |worker, step| (worker.advance(step), step.alarm.next()))?;
        while let Some((Next::Offer, _)) = step {
            let task = self.next_task(name)?;
            if task.is_none() {
                self.fleet.hungry.insert(name.clone());
            }
            step = self.step(name, task, |worker, step| (worker.offer(step), step.alarm.next()))?;
        }
        self.set_alarm(name, step.and_then(|(_, alarm)| alarm));
        let worker = &self.fleet.seats[name].worker;
        if worker.hold() != before.0.as_ref() {
            self.unsaved.insert(name.clone());
        }
        let prospects_changed = prospects(worker) != before.1;
        if worker.lease().is_none() || worker.state().is_available() {
            self.fleet.stranded.remove(name);
        } else if self.fleet.stranded.insert(name.clone()) {
            self.stir(name);
        }
        if prospects_changed {
            self.offers.reconsider();
            self.stir_landers();
            self.announce(News::Urgent);
        }
        if self.fleet.hungry.contains(name) {
            self.fleet.stranded.clone().iter().for_each(|stranded| self.stir(stranded));
        }
        Ok(())
    }

    fn set_alarm(&mut self, name: &WorkerName, time: Option<Timestamp>) {
        let Some(seat) = self.fleet.seats.get_mut(name) else { return };
        if let Some(old) = std::mem::replace(&mut seat.alarm, time) {
            self.fleet.alarms.remove(&(old, name.clone()));
        }
        self.fleet.alarms.extend(time.map(|time| (time, name.clone())));
    }

    /// Gives the worker its task, or the one `offered`, and its account, and keeps what it changes.
    pub(super) fn step<T>(
        &mut self,
        name: &WorkerName,
        offered: Option<Task>,
        run: impl FnOnce(&mut Worker, &mut Step) -> T,
    ) -> Result<Option<T>> {
        let settings = self.fleet.settings.clone();
        let (Some(seat), Some(spec)) = (self.fleet.seats.get(name), settings.workers.get(name))
        else {
            return Ok(None);
        };
        let stored = match seat.worker.lease() {
            Some(lease) => self.store.task(lease.task)?,
            None => offered,
        };
        let mut task = stored.clone();
        let account_name = seat.worker.account(spec).clone();
        let relief = self.fleet.stranded.contains(name)
            && task.as_ref().is_some_and(|task| self.fleet.has_relief(task, &account_name));
        let unprepared = task.as_ref().filter(|_| !seat.worker.is_prepared());
        let awaits_push =
            unprepared.map(|task| self.awaits_push(task)).transpose()?.unwrap_or(false);
        let in_line = task.as_ref().filter(|task| task.milestone() == Some(&Milestone::AwaitLane));
        let may_land = in_line.map(|task| self.may_land(task)).transpose()?.unwrap_or(false);
        let Some(seat) = self.fleet.seats.get_mut(name) else { return Ok(None) };
        let account = self
            .fleet
            .accounts
            .entry(account_name.clone())
            .or_insert_with(|| Account::new(account_name.clone()));
        let (account_before, logged) = (account.clone(), self.log.events().len());
        let queue = task.as_ref().map(|task| &task.terms.queue).or(spec.queues.first());
        let unlisted = QueueSpec::default();
        let mut step = Step {
            spec,
            account,
            account_spec: &settings.account(&account_name),
            queue: queue.and_then(|queue| settings.queues.get(queue)).unwrap_or(&unlisted),
            relief,
            may_land,
            awaits_push,
            task: task.as_mut(),
            log: &mut self.log,
            alarm: Alarm::at(self.now),
            noise: self.around.rng.u8(..),
            actions: Vec::new(),
        };
        let outcome = run(&mut seat.worker, &mut step);
        let actions = step.actions;
        if seat.worker.launch().is_none() {
            seat.link.run = None;
        }

        let (account_changed, gate_changed) =
            (*account != account_before, account.gate_differs(&account_before));
        self.visited.insert(name.clone());
        // Anything else follows from the journal and the clock, and would be worked out again.
        if account_changed
            || task != stored
            || !actions.is_empty()
            || self.log.events().len() > logged
        {
            self.unsaved.insert(name.clone());
        }
        if account_changed {
            self.unsaved_accounts.insert(account_name.clone());
        }
        if gate_changed {
            self.gate_changed(&account_name);
        }
        if let (Some(task), Some(stored)) = (&task, &stored)
            && task != stored
        {
            self.save_task(task, Some(stored.state()))?;
        }
        if awaits_push
            || task.as_ref().is_some_and(|task| task.milestone() == Some(&Milestone::AwaitLane))
        {
            self.fleet.landers.insert(name.clone());
        }
        for action in actions {
            match action {
                Action::Errand(_) => self.send_errand(name)?,
                action => self.perform(name, spec, task.as_ref(), action)?,
            }
        }
        Ok(Some(outcome))
    }

    fn perform(
        &mut self,
        name: &WorkerName,
        spec: &WorkerSpec,
        task: Option<&Task>,
        action: Action,
    ) -> Result<()> {
        let Some(seat) = self.fleet.seats.get_mut(name) else { return Ok(()) };
        let task =
            task.filter(|task| task.lease().is_some() && task.lease() == seat.worker.lease());
        let (text, trail) = match (&action, task) {
            (Action::Say(prompt) | Action::Launch { prompt: Some(prompt), .. }, Some(task))
                if prompt.brief || prompt.reminder =>
            {
                (self.store.task_text(task.id, usize::MAX)?, trail(&*self.store, prompt, task.id)?)
            }
            (_, _) => Default::default(),
        };
        let about = task.map(|task| (task, text.as_str()));
        let mut out = Out::default();
        if let Action::Launch { launch, place, resume, prompt, lease } = &action {
            let (mut session, token) = (
                Session::new(spec, self.around.rng.u64(..)),
                format!("{:032x}", self.around.rng.u128(..)),
            );
            let speech =
                prompt.as_ref().map(|prompt| Speech { prompt, task: about, trail: &trail });
            let reveille = self.around.reveille.as_deref().unwrap_or_default();
            let invocation = session.codec().launch(
                &Launch {
                    worker: name,
                    spec,
                    workdir: place.as_ref().unwrap_or(&spec.workdir),
                    reveille,
                    token: &token,
                    resume: resume.as_ref(),
                    speech,
                },
                &mut out,
            );
            let spawn = Order::Spawn {
                invocation,
                place: place.clone(),
                token: token.clone(),
                lease: *lease,
                linger: spec.heal.tidy_after,
            };
            seat.link.run = Some(Run {
                launch: *launch,
                token,
                session,
                applied: 0,
                orders: VecDeque::from([spawn]),
                sent: 0,
            });
        }
        let Some(Run { session, orders, .. }) = &mut seat.link.run else { return Ok(()) };
        let codec = session.codec();
        let mut tend = |codec: &mut dyn Codec, care, order, out: &mut Out| {
            orders.extend((!codec.tend(care, out)).then_some(order))
        };
        match &action {
            Action::Launch { .. } | Action::Errand(_) => {}
            Action::Say(prompt) => {
                codec.send(Input::Say(Speech { prompt, task: about, trail: &trail }), &mut out)
            }
            Action::Allow { request } => codec.send(Input::Allow { request }, &mut out),
            Action::Deny { request, why, stop } => {
                codec.send(Input::Deny { request, why, stop: *stop }, &mut out)
            }
            Action::Interrupt => codec.send(Input::Interrupt, &mut out),
            Action::Clear => codec.send(Input::Clear, &mut out),
            Action::Compact => codec.send(Input::Compact, &mut out),
            Action::StopBackground => codec.send(Input::StopBackground, &mut out),
            Action::Sweep { grace } => {
                tend(codec, Care::Sweep, Order::Sweep { grace: *grace }, &mut out)
            }
            Action::MeasureVitals => tend(codec, Care::Measure, Order::Measure, &mut out),
            Action::Retire { for_good } => {
                tend(codec, Care::Retire { for_good: *for_good }, Order::CloseInput, &mut out)
            }
            Action::Kill(warrant) => {
                tend(codec, Care::Kill(*warrant), Order::Kill(*warrant), &mut out)
            }
            Action::Lease(lease) => orders.push_back(Order::Lease(*lease)),
        }
        self.keep_output(name, task.map(|task| task.id), &mut out)
    }

    /// Queues what a codec wants written, and stores what it wants shown.
    pub(super) fn keep_output(
        &mut self,
        name: &WorkerName,
        task: Option<TaskId>,
        out: &mut Out,
    ) -> Result<()> {
        if !out.written.is_empty() || !out.transcript.is_empty() {
            self.unsaved.insert(name.clone());
        }
        if let Some(run) = self.fleet.seats.get_mut(name).and_then(|seat| seat.link.run.as_mut()) {
            run.orders.extend(
                Some(std::mem::take(&mut out.written))
                    .filter(|text| !text.is_empty())
                    .map(Order::Write),
            );
            run.orders.extend(out.close_input.then_some(Order::CloseInput));
        }
        out.transcript.iter().try_for_each(|(speaker, text)| {
            self.store.append_transcript(name, &Line::new(self.now, task, *speaker, text))
        })
    }
}

/// For a hand-over, the last of what the earlier conversation did about the task.
fn trail(store: &dyn Read, prompt: &Prompt, task: TaskId) -> Result<Vec<Line>> {
    const SEARCHED: usize = 200;
    let Some(from) = prompt
        .notes
        .iter()
        .find_map(|note| if let Note::HandOver { from, .. } = note { from.as_ref() } else { None })
    else {
        return Ok(Vec::new());
    };
    let lines = store.transcript(from, Page::Last(SEARCHED))?.into_iter().map(|(_, line)| line);
    Ok(lines.filter(|line| line.task == Some(task)).collect())
}
