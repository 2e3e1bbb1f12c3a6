//! One path at a time, as the log, the orders to the agent, the holds and the findings along it.
//!
//! These pin what the exhaustive search leaves free: which remedy comes when, and in what words.
//! After a change that is meant, run them with `INSTA_UPDATE=always`, and read the diff.

use std::fmt::Write;

use reveille_core::health::Alert;
use reveille_core::observation::{Fault, Obstacle};
use reveille_core::remedy::{Reason, Wake};
use reveille_core::settings::{Context, Finish, Permissions, QueueSpec};
use reveille_core::task::Decision;
use reveille_core::time::{MINUTE, span_in_words};
use reveille_core::{Action, Event, Hold, Kind, TaskId, Timestamp, Usd};

use crate::agent::Doing::{self, *};
use crate::fleet::{Fleet, Happening, Run, START, Setup};
use crate::moves::Mishap::{self, *};
use crate::moves::{Move, Trouble, limit_resetting_in};

#[derive(Clone)]
enum Cue {
    /// Things take their course until the first worker's agent is doing this.
    At(Doing),
    /// Or until time has passed this often.
    Waits(usize),
    Do(Move),
}

use Cue::{At, Do, Waits};

fn it(mishap: Mishap) -> Cue {
    Do(Move::Suffer(0, mishap))
}

fn begin(trouble: Trouble) -> Cue {
    Do(Move::Begin(trouble))
}

struct Teller<'a> {
    setup: &'a Setup,
    fleet: Fleet,
    heals: Vec<Event>,
    /// The holds and findings that stand, which are told only as they appear.
    standing: Vec<String>,
    /// The uneventful opening is left out.
    begun: bool,
    text: String,
}

impl<'a> Teller<'a> {
    fn new(setup: &'a Setup) -> Self {
        let (heals, standing, text) = Default::default();
        Self { setup, fleet: Fleet::start(setup, 0).fleet, heals, standing, begun: false, text }
    }

    fn make(&mut self, next: &Move) {
        let Run { fleet, happened, .. } = self.fleet.after(next, self.setup);
        self.fleet = fleet;
        if !matches!(next, Move::Step(_) | Move::Wait) {
            self.begun = true;
            self.say(&format!(">> {next:?}"));
        }
        for happening in happened {
            let line = match happening {
                Happening::Event(event) => self.event(event),
                Happening::Action(worker, action) => {
                    order(&action).map(|order| format!("{worker} <- {order}"))
                }
            };
            line.iter().for_each(|line| self.say(line));
        }
        let standing = self.holds().into_iter().chain(self.findings()).collect();
        let earlier = std::mem::replace(&mut self.standing, standing);
        for line in self.standing.clone().iter().filter(|line| !earlier.contains(line)) {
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
        let workers = self.fleet.seats.iter().map(|seat| &seat.worker);
        let workers = workers.filter_map(|worker| {
            Some((format!("{} is {}", worker.name(), worker.state()), worker.hold()?.clone()))
        });
        let tasks = self
            .fleet
            .tasks
            .iter()
            .filter_map(|task| Some((format!("task {}", task.id), task.hold(&queue)?)));
        let brief = |(subject, hold): &(String, Hold)| {
            subject.ends_with("starting") || hold.kind == Reason::Queued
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
            let told =
                self.standing.iter().find(|line| line.starts_with(&format!("{head} notifies")));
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

fn order(action: &Action) -> Option<String> {
    Some(match action {
        Action::Lease(_) | Action::MeasureVitals | Action::Sweep { .. } => return None,
        Action::Launch { resume: Some(id), .. } => format!("launch, resuming {id}"),
        Action::Launch { prompt: None, .. } => "launch".to_owned(),
        Action::Say(prompt) | Action::Launch { prompt: Some(prompt), .. } => {
            let task = prompt.brief.then(|| "the task".to_owned());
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
struct Book(String);

impl Book {
    fn story(&mut self, title: &str, setup: Setup, cues: &[Cue]) {
        let mut teller = Teller { begun: cues.is_empty(), ..Teller::new(&setup) };
        for cue in cues {
            match cue {
                At(doing) => teller.go_on_until(|fleet, _| {
                    fleet.seats[0].agent.as_ref().is_some_and(|agent| agent.doing == *doing)
                }),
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
        let tasks = teller
            .fleet
            .tasks
            .iter()
            .map(|task| format!("{} in {} for {}", task.state(), task.attempts, task.cost));
        writeln!(
            self.0,
            "# {title}\n{}tasks: {}\n",
            teller.text,
            tasks.collect::<Vec<_>>().join("; ")
        )
        .unwrap();
    }
}

fn one() -> Setup {
    Setup::of(&["claude"], 1)
}

fn two() -> Setup {
    Setup::of(&["claude", "claude"], 1)
}

fn command() -> Setup {
    Setup::of(&["command"], 1)
}

fn keeping(tasks: usize) -> Setup {
    Setup::of(&["claude"], tasks).with(|setup| setup.worker("a").context = Context::Keep)
}

fn resident() -> Setup {
    Setup::of(&["claude"], 0).with(|setup| setup.worker("a").queues.clear())
}

fn queue(mut setup: Setup, change: impl FnOnce(&mut QueueSpec)) -> Setup {
    change(setup.settings.queues.values_mut().next().unwrap());
    setup
}

#[test]
fn deaths_and_stalls() {
    let mut book = Book::default();
    book.story("A dead agent's conversation is resumed", one(), &[At(Tool), it(Dies)]);
    book.story(
        "A lost conversation gets a hand-over",
        one(),
        &[At(Tool), it(Dies), it(RefusesToResume)],
    );
    book.story("A kept conversation may not have been saved", keeping(1), &[At(Tool), it(Dies)]);
    book.story(
        "A report outlives its agent",
        one(),
        &[At(Tool), it(ReportsEarly), it(LosesItsHolder)],
    );
    book.story(
        "A task that kills agents is set aside",
        Setup::of(&["claude"], 3),
        &[begin(Trouble::Always(Dies))],
    );
    book.story("A command that dies is run again", command(), &[At(Tool), it(Dies)]);
    book.story("An agent that cannot start claims nothing", one(), &[begin(Trouble::CannotStart)]);
    book.story("Nor does a command", command(), &[begin(Trouble::CannotStart)]);
    book.story("A long tool is no stall", one(), &[At(Tool), it(Dawdles)]);
    book.story("A suspended agent is one", one(), &[At(Tool), it(IsSuspended)]);
    book.story("CPU buys a bounded delay", one(), &[At(Thinking), it(Spins)]);
    book.story("The stall ladder", one(), &[begin(Trouble::Always(Hangs))]);
    book.story(
        "A sleep is not silence",
        one(),
        &[At(Thinking), it(Hangs), Waits(1), Do(Move::Sleep)],
    );
    book.story(
        "Nor is being out of touch",
        one(),
        &[At(Thinking), it(Hangs), begin(Trouble::OutOfTouch)],
    );
    book.story("An agent that never answers is tried all the same", one(), &[it(HangsDeaf)]);
    book.story(
        "One that will not exit is killed",
        one(),
        &[At(Tool), Do(Move::Reload), At(Exiting), it(HangsDeaf)],
    );
    for obstacle in [Obstacle::Dialog, Obstacle::Person, Obstacle::Unreadable] {
        book.story(
            "No timer runs against an obstacle",
            one(),
            &[
                At(Thinking),
                it(Hangs),
                begin(Trouble::Obstructed(obstacle)),
                Waits(1),
                Do(Move::Mend),
                Do(Move::Cancel(0)),
            ],
        );
    }
    insta::assert_snapshot!(book.0);
}

#[test]
fn faults_of_the_api() {
    let (mut book, api) = (Book::default(), |fault| begin(Trouble::Api(fault)));
    book.story("A stale login is relaunched", one(), &[At(Tool), it(Meets(Fault::StaleLogin))]);
    book.story(
        "A lost one is tried by one worker, and told",
        Setup::of(&["claude", "claude"], 2),
        &[api(Fault::StaleLogin)],
    );
    book.story(
        "A limit is waited out",
        two(),
        &[begin(limit_resetting_in(3)), Waits(0), Do(Move::Mend)],
    );
    book.story(
        "One that outlasts its reset backs off",
        one(),
        &[At(Tool), begin(limit_resetting_in(2))],
    );
    book.story("A distant reset is told at once", one(), &[begin(limit_resetting_in(600))]);
    book.story(
        "An absurd one is ignored",
        one(),
        &[begin(limit_resetting_in(60_000)), Waits(0), Do(Move::Mend)],
    );
    book.story("A warning is logged once", one(), &[At(Tool), it(IsWarned), it(IsWarned)]);
    book.story(
        "No credit is told at once",
        one(),
        &[api(Fault::NoCredit), Waits(0), Do(Move::Mend)],
    );
    book.story("So is no credential", one(), &[api(Fault::NoCredential), Waits(0), Do(Move::Mend)]);
    book.story(
        "And an unknown model",
        one(),
        &[api(Fault::UnknownModel), Waits(0), Do(Move::Mend), Do(Move::Resume(0))],
    );
    book.story(
        "An overload is retried in place",
        one(),
        &[At(Tool), api(Fault::Overloaded), Waits(4), Do(Move::Mend)],
    );
    book.story(
        "An unknown error ends in a relaunch",
        one(),
        &[At(Tool), api(Fault::Other), Waits(3), Do(Move::Mend)],
    );
    book.story("A full context is compacted", one(), &[At(Tool), it(Meets(Fault::ContextFull))]);
    book.story(
        "Or begun afresh",
        one(),
        &[At(Tool), it(Meets(Fault::ContextFull)), it(FailsToCompact)],
    );
    book.story("A task that never fits fails", one(), &[api(Fault::ContextFull)]);
    let stale = [At(Tool), it(Meets(Fault::StaleLogin)), At(Clearing)];
    book.story(
        "A fault that recurs is told",
        Setup::of(&["claude"], 3),
        &[stale.clone(), stale.clone(), stale].concat(),
    );
    insta::assert_snapshot!(book.0);
}

#[test]
fn reports_and_questions() {
    let mut book = Book::default();
    let decide = |decision| Do(Move::Decide(0, decision));
    let permissions = |permissions| one().with(|setup| setup.worker("a").permissions = permissions);
    let by_turn = || one().with(|setup| setup.worker("a").finish = Finish::Turn);
    book.story("Each task has a conversation", Setup::of(&["claude"], 2), &[]);
    book.story("Unless it is kept", keeping(2), &[]);
    book.story(
        "A failure uses an attempt",
        one(),
        &[At(Tool), it(Fails), At(Tool), it(Fails), Do(Move::Retry(0))],
    );
    book.story("A late report is refused", one(), &[At(Tool), it(ReportsLate)]);
    book.story(
        "Silence is nudged twice",
        one(),
        &[begin(Trouble::Always(DoesNotReport)), Waits(1), decide(Decision::Approve)],
    );
    book.story(
        "A clean turn may finish a task",
        by_turn(),
        &[At(Tool), it(IsDeniedATool), At(Tool), it(DoesNotReport)],
    );
    book.story("Background work is waited for", by_turn(), &[At(Tool), it(GoesToBackground)]);
    book.story(
        "And is told of when it is lost",
        one(),
        &[At(Tool), it(GoesToBackground), it(Dies)],
    );
    book.story("What a task leaves running is stopped", one(), &[At(Tool), it(LeavesAServer)]);
    book.story("A question parks its task", Setup::of(&["claude"], 2), &[At(Tool), it(Asks)]);
    book.story("A kept conversation waits instead", keeping(1), &[At(Tool), it(Asks)]);
    book.story("Another worker may take it over", two(), &[At(Tool), it(Asks), Do(Move::Pause(0))]);
    book.story(
        "A permission is given",
        one(),
        &[At(Tool), it(AsksLeave), decide(Decision::Approve)],
    );
    book.story(
        "Or refused",
        one(),
        &[At(Tool), it(AsksLeave), decide(Decision::Reject("Too slow.".to_owned()))],
    );
    book.story("Or withdrawn", one(), &[At(Tool), it(AsksLeave), it(WithdrawsItsRequest)]);
    book.story(
        "Or given later, for that one call",
        one(),
        &[At(Tool), it(AsksLeave), Waits(1), decide(Decision::Approve), At(Tool), it(AsksLeave)],
    );
    book.story("Or always given", permissions(Permissions::Allow), &[At(Tool), it(AsksLeave)]);
    book.story("Or never", permissions(Permissions::Deny), &[At(Tool), it(AsksLeave)]);
    let told = |mishap| [Do(Move::Tell(0)), At(Tool), it(mishap)];
    book.story("A resident asks", resident(), &told(Asks));
    book.story(
        "And asks leave",
        resident(),
        &[&told(AsksLeave)[..], &[Do(Move::DecideFor(0, Decision::Approve))]].concat(),
    );
    book.story("And is told to go on after a death", resident(), &told(Dies));
    insta::assert_snapshot!(book.0);
}

#[test]
fn orders_and_limits() {
    let mut book = Book::default();
    let restart = |now| Do(Move::Restart { worker: 0, now });
    let chain = || Setup::of(&["claude"], 2).with(|setup| setup.tasks[1].after = vec![TaskId(1)]);
    book.story("A message joins the turn", one(), &[At(Tool), Do(Move::Tell(0))]);
    book.story(
        "Or waits for a hold to end",
        one(),
        &[At(Tool), it(Meets(Fault::Overloaded)), Do(Move::Tell(0))],
    );
    book.story("Or for a command's next run", command(), &[At(Tool), Do(Move::Tell(0))]);
    book.story(
        "A pause lets the task finish",
        Setup::of(&["claude"], 2),
        &[At(Tool), Do(Move::Pause(0))],
    );
    book.story("So does a reload", one(), &[At(Tool), Do(Move::Reload)]);
    book.story("And a restart", one(), &[At(Tool), restart(false)]);
    book.story("Unless it is for now", one(), &[At(Tool), restart(true)]);
    book.story(
        "And down",
        Setup::of(&["claude"], 2),
        &[At(Tool), begin(Trouble::Down { now: false })],
    );
    book.story("Unless it is for now", one(), &[At(Tool), begin(Trouble::Down { now: true })]);
    book.story(
        "A cancel interrupts",
        chain(),
        &[At(Tool), it(ReportsEarly), Do(Move::Cancel(0)), Waits(0), Do(Move::Retry(0))],
    );
    book.story("And kills a command", command(), &[At(Tool), Do(Move::Cancel(0))]);
    let pinned = two().with(|setup| setup.tasks[0].pinned_to = Some("a".into()));
    book.story("A task for a paused worker is told", pinned, &[Do(Move::Pause(0))]);
    let proposed = Setup::of(&["claude"], 2).with(|setup| {
        setup.tasks.iter_mut().for_each(|terms| terms.proposed_by = Some("a".into()))
    });
    let verdicts = [
        Waits(0),
        Do(Move::Decide(0, Decision::Reject(String::new()))),
        Do(Move::Decide(1, Decision::Approve)),
    ];
    book.story("A proposal waits for a person", proposed, &verdicts);
    let timed = || queue(one(), |queue| queue.max_time = Some(MINUTE * 3));
    book.story("A task has so much time", timed(), &[At(Tool), it(Dawdles)]);
    book.story(
        "Which a sleep does not use",
        timed(),
        &[At(Tool), it(Dawdles), Waits(2), Do(Move::Sleep)],
    );
    book.story(
        "Nor a hold",
        timed(),
        &[At(Tool), it(Dawdles), Waits(2), it(Meets(Fault::Overloaded)), At(Tool), it(Dawdles)],
    );
    book.story(
        "And so much money",
        queue(one(), |queue| queue.max_cost = Some(Usd::from(1.0))),
        &[At(Tool), it(DoesNotReport)],
    );
    let budget = Setup::of(&["claude"], 3).with(|setup| {
        setup
            .settings
            .accounts
            .values_mut()
            .for_each(|account| account.max_daily_cost = Some(Usd::from(2.0)));
    });
    book.story("So has an account", budget, &[]);
    insta::assert_snapshot!(book.0);
}
