//! What the [dispatcher](crate::dispatch) does to a task that no worker has.

use super::{Conditions, Note, Stage, Task};
use crate::concern::ConcernKind;
use crate::delivery::{Delay, Delivery, Gate, Place, Progress, Verdict, Verifying};
use crate::errand::{Entry, Landing, Revision};
use crate::merge_queue::Ruling;
use crate::settings::QueueSpec;
use crate::{Alarm, Kind, Log};

impl Task {
    fn delay(&self) -> Option<&Delay> {
        self.delivery.as_ref()?.delay.as_ref()
    }

    /// Whether its delivery was hindered, and is not yet to be tried again.
    pub(crate) fn is_delayed(&self) -> bool {
        self.delay().is_some_and(|delay| !delay.is_over())
    }

    pub(crate) fn must_land_alone(&self) -> bool {
        self.delay().is_some_and(|delay| delay.alone)
    }

    pub(crate) fn end_delay_if_due(&mut self, alarm: &mut Alarm) {
        let delay = self.delivery.iter_mut().flat_map(|delivery| &mut delivery.delay);
        delay.for_each(|delay| delay.end_if_due(alarm));
    }

    /// Cuts short a delivery's wait for a timer, because a person says so or the clock was set.
    pub fn end_delay(&mut self) {
        self.delivery.iter_mut().flat_map(|delivery| &mut delivery.delay).for_each(Delay::end);
    }

    /// The failing commit of the base, if it is waiting for that to change.
    pub(crate) fn awaited_base(&self) -> Option<&Revision> {
        if let Gate::Verify(verifying) = self.gate()? { verifying.awaited_base() } else { None }
    }

    pub(crate) fn base_seen(&mut self, base: &Revision) {
        if self.awaited_base().is_some_and(|awaited| awaited != base) {
            self.delivery.iter_mut().for_each(|delivery| delivery.try_now());
        }
    }

    /// How far it has got in the merge queue, if it is in one.
    pub(crate) fn landing_progress(&self) -> Option<Progress> {
        if let Gate::Land(place) = self.gate()? { Some(place.progress) } else { None }
    }

    fn place(&mut self) -> Option<&mut Place> {
        if let Gate::Land(place) = &mut self.delivery.as_mut()?.gate { Some(place) } else { None }
    }

    pub(crate) fn entry(&self, rules: &QueueSpec) -> Option<Entry> {
        let Gate::Land(place) = self.gate()? else { return None };
        let entry = self.work.as_ref()?.entry(self.id, self.added_at)?;
        Some(Entry { squash: rules.squash, attempted: place.attempted.clone(), ..entry })
    }

    pub(crate) fn set_landing_progress(&mut self, progress: Progress) {
        self.place().into_iter().for_each(|place| place.progress = progress);
    }

    pub(crate) fn begin_landing(&mut self, landing: &Landing, log: &mut Log) {
        if self.place().is_some_and(|place| place.begin_landing(landing)) {
            let Landing { old, new } = landing;
            self.record(
                Kind::TaskLanding,
                format!("moving the base from {old:.12} to {new:.12}"),
                log,
            );
        }
    }

    pub(crate) fn take_ruling(&mut self, ruling: Ruling, conditions: Conditions, log: &mut Log) {
        let news = match &ruling {
            Ruling::NothingToLand => {
                Some("it changes nothing on the base, so nothing lands".to_owned())
            }
            Ruling::Changed(tip) => {
                Some(format!("its branch has moved to {tip:.12}, so it is verified again"))
            }
            Ruling::Landed(_)
            | Ruling::Flaky(_)
            | Ruling::SentBack(_)
            | Ruling::Faulty(_)
            | Ruling::RedBase(_)
            | Ruling::Hindered(_)
            | Ruling::Obstructed(_) => None,
        };
        news.into_iter().for_each(|message| self.record(Kind::TaskVerifying, message, log));
        let is_obstructed = matches!(ruling, Ruling::Obstructed(_));
        self.set_landing_progress(Progress::Waiting);
        self.apply(conditions, log, |delivery, case| match ruling {
            Ruling::Landed(landing) => Verdict::Landed(landing),
            Ruling::NothingToLand => {
                let detail = "the base already has all that it changes";
                if delivery.raise_late(ConcernKind::NoChange, detail, case) {
                    return Verdict::Wait;
                }
                case.work.iter_mut().for_each(|work| work.commit = None);
                Verdict::Pass
            }
            Ruling::Changed(tip) => {
                case.work_changed(tip);
                delivery.enter(Gate::Verify(Verifying::on_the_base()));
                Verdict::Wait
            }
            Ruling::Flaky(evidence) => {
                delivery.raise_late(ConcernKind::Flaky, &evidence, case);
                Verdict::Wait
            }
            Ruling::SentBack(feedback) => Verdict::Feedback(feedback),
            Ruling::Faulty(output) => Verifying::fails_on_the_base(&output, case),
            Ruling::RedBase(red) => {
                let mut verifying = Verifying::on_the_base();
                let verdict = verifying.base_is_red(red, case);
                delivery.enter(Gate::Verify(verifying));
                verdict
            }
            Ruling::Hindered(why) | Ruling::Obstructed(why) => Verdict::Hindered(why),
        });
        let delay = self.delivery.iter_mut().flat_map(|delivery| &mut delivery.delay);
        delay.for_each(|delay| delay.alone = is_obstructed);
    }

    /// Whether a host other than its own could deliver it.
    pub(crate) fn is_portable(&self) -> bool {
        self.work.as_ref().is_none_or(|work| work.is_shared || work.landed)
    }

    /// Another host goes on with its delivery. What the last one had begun no longer counts.
    pub(crate) fn move_to(&mut self, host: &str) {
        self.stage = Stage::Delivering { host: host.to_owned() };
        self.set_landing_progress(Progress::Waiting);
        self.delivery.iter_mut().for_each(Delivery::move_to_another_host);
    }

    /// Its work is only on a host that has fallen silent, so it is done again, at no cost to it.
    pub(crate) fn lose_host(&mut self, log: &mut Log) {
        self.reopen();
        let by = "its machine fell silent, and work that was only there is missing".to_owned();
        self.notes.add(Note::Interrupted { by });
        self.release("its host has fallen silent", false, log);
    }
}
