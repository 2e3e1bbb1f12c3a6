//! Follows one path, and writes down the log, the actions, the holds and the findings along it.

use std::fmt::Write;

use reveille_core::errand::{CheckRequest, Purpose};
use reveille_core::health::Alert;
use reveille_core::remedy::{Reason, Wake};
use reveille_core::time::span_in_words;
use reveille_core::{Action, Event, Hold, Kind, Timestamp};

use crate::agent::Doing;
use crate::fleet::{Fleet, Happening, Run, START, Setup};
use crate::moves::{Mishap, Move, Trouble};
use crate::repository::Setback;

#[derive(Clone)]
pub(crate) enum Cue {
    /// Things take their course until the first worker's agent is doing this.
    At(Doing),
    /// Or until some runner is on this errand.
    On(&'static str),
    /// This befalls the first errand that it can, of those under way.
    Botch(Setback),
    /// Or until time has passed this often.
    Waits(usize),
    Do(Move),
}

use Cue::{At, Botch, Do, On, Waits};

pub(crate) fn it(mishap: Mishap) -> Cue {
    Do(Move::Suffer(0, mishap))
}

pub(crate) fn begin(trouble: Trouble) -> Cue {
    Do(Move::Begin(trouble))
}

struct Teller<'a> {
    setup: &'a Setup,
    fleet: Fleet,
    heals: Vec<Event>,
    /// The holds and findings that are present, which are told only as they appear.
    shown: Vec<String>,
    /// The uneventful opening is left out.
    begun: bool,
    text: String,
}

impl<'a> Teller<'a> {
    fn new(setup: &'a Setup) -> Self {
        let (heals, shown, text) = Default::default();
        Self { setup, fleet: Fleet::start(setup, 0).fleet, heals, shown, begun: false, text }
    }

    fn make(&mut self, next: &Move) {
        let Run { fleet, happened, .. } = self.fleet.after(next, self.setup);
        self.fleet = fleet;
        self.fleet.assert_records_survive(|_| true);
        if !next.is_routine() {
            self.begun = true;
            self.say(&format!(">> {next:?}"));
        }
        for happening in happened {
            let line = match happening {
                Happening::Event(event) => self.event(event),
                Happening::Action(worker, action) => {
                    describe(&action).map(|action| format!("{worker} <- {action}"))
                }
            };
            line.iter().for_each(|line| self.say(line));
        }
        let shown = self.holds().into_iter().chain(self.findings()).collect();
        let earlier = std::mem::replace(&mut self.shown, shown);
        for line in self.shown.clone().iter().filter(|line| !earlier.contains(line)) {
            self.say(line);
        }
    }

    fn event(&mut self, event: Event) -> Option<String> {
        self.heals.extend((event.kind == Kind::WorkerHealed).then(|| event.clone()));
        let routine =
            [Kind::AgentStarted, Kind::TurnEnded, Kind::WorkerState, Kind::WorkerReported];
        let worker = event.worker.map_or(String::new(), |name| format!("{name} "));
        let task = event.task.map_or(String::new(), |id| format!(" {id}"));
        (!routine.contains(&event.kind))
            .then(|| format!("{worker}{}{task}: {}", event.kind, event.message))
    }

    fn holds(&self) -> Vec<String> {
        let queue = self.setup.settings.queue(&Default::default());
        let workers = self.fleet.members.iter().map(|member| &member.worker);
        let workers = workers.filter_map(|worker| {
            Some((format!("{} is {}", worker.name(), worker.state()), worker.hold()?.clone()))
        });
        let tasks = self
            .fleet
            .tasks
            .iter()
            .filter_map(|task| Some((format!("task {}", task.id), task.hold(&queue)?)));
        let brief = |(subject, hold): &(String, Hold)| {
            subject.ends_with("starting")
                || [Reason::Queued, Reason::Check, Reason::MergeQueue].contains(&hold.kind)
        };
        let line = |(subject, Hold { kind, detail, wake, escalates_at, .. })| {
            let wake = if let Wake::At(time) = wake { clock(time) } else { "an event".to_owned() };
            format!(
                "{subject} [{kind}; wakes at {wake}, escalates at {}]: {detail}",
                clock(escalates_at)
            )
        };
        workers.chain(tasks).filter(|hold| !brief(hold)).map(line).collect()
    }

    /// Of a finding that tells nobody, the hold above it has already said the rest.
    fn findings(&self) -> Vec<String> {
        let line = |finding: reveille_core::health::Finding| {
            let head =
                format!("doctor: {} {} ({})", finding.severity, finding.check, finding.subject);
            let told = self.shown.iter().find(|line| line.starts_with(&format!("{head} notifies")));
            match finding.alert {
                Alert::None => head,
                alert => told.cloned().unwrap_or(format!(
                    "{head} notifies {alert:?}: {} Fix: {}",
                    finding.problem, finding.fix
                )),
            }
        };
        self.fleet.findings(self.setup, self.heals.clone()).into_iter().map(line).collect()
    }

    fn say(&mut self, line: &str) {
        if self.begun {
            writeln!(self.text, "{:>6} {line}", clock(self.fleet.now)).unwrap();
        }
    }

    fn go_on_until(&mut self, mut reached: impl FnMut(&Fleet, &Move) -> bool) {
        for _ in 0..500 {
            match self.fleet.free_moves().first().filter(|next| !reached(&self.fleet, next)) {
                Some(next) => self.make(next),
                None => return,
            }
        }
        panic!("the story has no end:\n{}", self.text);
    }
}

fn clock(time: Timestamp) -> String {
    span_in_words(time.since(Timestamp::from_millis(START)))
}

fn describe(action: &Action) -> Option<String> {
    Some(match action {
        Action::Lease(_) | Action::MeasureVitals | Action::Sweep { .. } => return None,
        Action::Launch { resume: Some(id), .. } => format!("launch, resuming {id}"),
        Action::Launch { prompt: None, .. } => "launch".to_owned(),
        Action::Say(prompt) | Action::Launch { prompt: Some(prompt), .. } => {
            let task = prompt.brief.then(|| "the task".to_owned());
            let task = task.or(prompt.reminder.then(|| "the task again".to_owned()));
            let notes = prompt.notes.iter().map(|note| format!("{note:?}"));
            let messages = prompt.messages.iter().map(|message| format!("{:?}", message.text));
            let metered = prompt.metered.then(|| "metered".to_owned());
            format!(
                "say [{}]",
                task.into_iter()
                    .chain(notes)
                    .chain(messages)
                    .chain(metered)
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        Action::Errand(errand) => match &errand.purpose {
            Purpose::Claim { item, claimants } => {
                format!("errand: claim {} from {claimants:?}", item.id)
            }
            Purpose::Prepare => {
                let site = errand.site.as_ref()?;
                format!("errand: prepare {} for lease {}", site.branch.name(), site.token)
            }
            Purpose::Check(CheckRequest { of, revision, is_rerun, .. }) => {
                let tree = revision.as_ref().map_or(String::new(), |at| format!(" {}", at.tree));
                format!("errand: check the {of}{tree}{}", if *is_rerun { " again" } else { "" })
            }
            Purpose::Combine { entries } => {
                let tips: Vec<&str> = entries.iter().map(|entry| entry.tip.as_str()).collect();
                format!("errand: combine {}", tips.join(", "))
            }
            Purpose::MoveBase { landings } => {
                format!("errand: move the base to {}", landings.last()?.1.new)
            }
            Purpose::Inspect(inspection) => format!("errand: inspect {}", inspection.tip),
            Purpose::Shelve { .. } => "errand: shelve".to_owned(),
            purpose => format!("errand: {purpose:?}"),
        },
        Action::Kill(warrant) => format!("kill: {}", warrant.grounds()),
        other => format!("{other:?}"),
    })
}

/// The story of a path that the search has found.
pub(crate) fn replay(setup: &Setup, moves: impl Iterator<Item = Move>) -> String {
    let mut teller = Teller { begun: true, ..Teller::new(setup) };
    moves.for_each(|next| teller.make(&next));
    teller.text
}

#[derive(Default)]
pub(crate) struct Book(pub(crate) String);

impl Book {
    pub(crate) fn story(&mut self, title: &str, setup: Setup, cues: &[Cue]) {
        let mut teller = Teller { begun: cues.is_empty(), ..Teller::new(&setup) };
        for cue in cues {
            match cue {
                At(doing) => teller.go_on_until(|fleet, _| {
                    fleet.members[0].agent.as_ref().is_some_and(|agent| agent.doing == *doing)
                }),
                On(errand) => teller.go_on_until(|fleet, _| {
                    fleet
                        .errands()
                        .iter()
                        .any(|(_, its)| format!("{:?}", its.purpose).starts_with(errand))
                }),
                Botch(setback) => {
                    let mut errands = teller.fleet.errands().into_iter();
                    let (who, _) =
                        errands.find(|(_, its)| setback.can_befall(&its.purpose)).expect(title);
                    teller.make(&Move::Botch(who, *setback));
                }
                Waits(count) => {
                    let mut left = *count;
                    teller.go_on_until(|_, next| {
                        *next == Move::Wait
                            && left.checked_sub(1).map(|fewer| left = fewer).is_none()
                    });
                }
                Do(next) => teller.make(next),
            }
        }
        teller.go_on_until(|_, _| false);
        assert_eq!(teller.fleet.breach, None, "{title}:\n{}", teller.text);
        let tasks = teller.fleet.tasks.iter().map(|task| {
            let commit = task.work.as_ref().and_then(|work| work.commit.as_ref());
            let commit = commit.map_or(String::new(), |commit| format!(" at {commit}"));
            format!("{} in {} for {}{commit}", task.state(), task.attempts, task.cost)
        });
        writeln!(
            self.0,
            "# {title}\n{}tasks: {}\n",
            teller.text,
            tasks.collect::<Vec<_>>().join("; ")
        )
        .unwrap();
    }
}
