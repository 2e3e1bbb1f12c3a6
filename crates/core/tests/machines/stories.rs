//! Single paths, which pin what the exhaustive search leaves free: which remedy comes when, and in what words.
//!
//! After a change that is meant, run them with `INSTA_UPDATE=always`, and read the diff.

use reveille_core::observation::{Fault, Obstacle};
use reveille_core::settings::{Context, Finish, Land, Permissions};
use reveille_core::task::Decision;
use reveille_core::time::MINUTE;
use reveille_core::{TaskId, Usd};

use crate::agent::Doing::*;
use crate::fleet::Setup;
use crate::moves::Mishap::*;
use crate::moves::{Move, Trouble, limit_resetting_in};
use crate::repository::Setback::*;
use crate::teller::Cue::{At, Botch, Do, On, Waits};
use crate::teller::{Book, begin, it};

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
    book.story(
        "An answer is repeated to an agent that may not have saved it",
        one(),
        &[At(Tool), it(Asks), decide(Decision::Answer("8080".to_owned())), At(Tool), it(Dies)],
    );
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
    let timed = || one().with_queue(|queue| queue.max_time = Some(MINUTE * 3));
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
        one().with_queue(|queue| queue.max_cost = Some(Usd::from(1.0))),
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

#[test]
fn from_a_report_to_a_landing() {
    let mut book = Book::default();
    let always = |setback| begin(Trouble::Errands(setback));
    let decide = |decision| Do(Move::Decide(0, decision));
    let landing = || one().landing();
    let checked = || one().with_queue(|queue| queue.verify = Some("test".to_owned()));
    let reviewed =
        || landing().with_queue(|queue| queue.review = true).with(|it| it.inspects_at_once = true);
    book.story("Work is verified, landed and announced", Setup::of(&["claude"], 2).landing(), &[]);
    book.story(
        "Or left on its branch",
        landing().with_queue(|queue| {
            (queue.land, queue.verify, queue.on_done) = (Land::Branch, None, None)
        }),
        &[],
    );
    book.story("With no repository it is verified in place", checked(), &[]);
    book.story(
        "Or only announced",
        one().with_queue(|queue| queue.on_done = Some("tell".to_owned())),
        &[],
    );
    book.story("Or only reviewed", one().with_queue(|queue| queue.review = true), &[]);
    book.story("What fails goes back to its agent, so often", landing(), &[always(CommandFails)]);
    book.story("A flake does not", landing(), &[On("Check"), Botch(CommandFails)]);
    book.story("A hook's refusal does", landing(), &[On("Commit"), Botch(HookRefuses)]);
    book.story("And the remote's", landing(), &[On("MoveBase"), Botch(RemoteRefuses)]);
    book.story("Lost work is done again", landing(), &[On("Commit"), Botch(WorkIsLost)]);
    book.story("No change is no landing", landing(), &[On("Combine"), Botch(ChangesNothing)]);
    book.story(
        "A red base is told to the agent once, and then waited for",
        landing(),
        &[always(BaseIsRed), Waits(2), Do(Move::Mend)],
    );
    book.story(
        "A base that passed long ago is run again before an attempt is charged",
        Setup::of(&["command"], 2).landing().with(|setup| setup.tasks[1].after = vec![TaskId(1)]),
        &[On("Announce"), Do(Move::Sleep), always(ServiceIsDown), Waits(0), Do(Move::Mend)],
    );
    book.story(
        "An approval lapses when the branch moves",
        reviewed(),
        &[On("Combine"), Botch(BranchMoves)],
    );
    book.story("A conflict goes back to its agent", landing(), &[On("Combine"), Botch(Conflicts)]);
    book.story(
        "A base that moves is combined with again",
        landing(),
        &[On("MoveBase"), Botch(BaseMoves)],
    );
    book.story(
        "A landing that seemed to fail is not repeated",
        landing(),
        &[On("MoveBase"), Botch(SeemsHindered)],
    );
    book.story(
        "One that is in the way backs off, and is told",
        landing(),
        &[On("MoveBase"), always(CannotLand), Waits(2), Do(Move::Mend), Do(Move::Retry(0))],
    );
    book.story(
        "So is a workspace that cannot be made",
        landing(),
        &[always(IsHindered), Waits(2), Do(Move::Mend)],
    );
    book.story(
        "One that breaks is made again",
        landing(),
        &[On("Commit"), always(CannotCommit), Waits(2), Do(Move::Mend)],
    );
    book.story("One that cannot be saved is left", landing(), &[On("Shelve"), Botch(IsHindered)]);
    book.story(
        "Changes outlast a cancel",
        landing(),
        &[
            At(Tool),
            Do(Move::Cancel(0)),
            On("Shelve"),
            Botch(FindsChanges),
            Do(Move::Retry(0)),
            Botch(FindsChanges),
        ],
    );
    book.story("A cancel ends verify", checked(), &[On("Check"), Do(Move::Cancel(0))]);
    book.story("And a batch", landing(), &[On("Combine"), Do(Move::Cancel(0))]);
    book.story("But not a landing", landing(), &[On("MoveBase"), Do(Move::Cancel(0))]);
    book.story(
        "What has landed is not done again",
        landing(),
        &[On("Announce"), Do(Move::Cancel(0)), Waits(0), Do(Move::Retry(0))],
    );
    book.story(
        "Down waits for a landing",
        landing(),
        &[On("Check"), begin(Trouble::Down { now: false })],
    );
    book.story(
        "Unless it is for now",
        landing(),
        &[On("Combine"), begin(Trouble::Down { now: true })],
    );
    book.story(
        "Or it is in the way",
        landing(),
        &[On("MoveBase"), Botch(IsHindered), begin(Trouble::Down { now: false })],
    );
    book.story(
        "Delivery uses none of a task's time",
        landing().with_queue(|queue| queue.max_time = Some(MINUTE / 4)),
        &[On("Check"), Botch(IsHindered)],
    );
    book.story(
        "A review asks for changes, and then approves",
        reviewed(),
        &[On("Shelve"), decide(Decision::Answer("Shorter.".to_owned()))],
    );
    book.story(
        "Or rejects",
        reviewed(),
        &[On("Shelve"), decide(Decision::Reject("No.".to_owned()))],
    );
    book.story("A failed on_done is run again", landing(), &[On("Announce"), Botch(CommandFails)]);
    book.story(
        "Or done without",
        landing(),
        &[On("Announce"), Botch(CommandFails), decide(Decision::Reject(String::new()))],
    );
    book.story(
        "Last words that a person accepts are verified",
        checked(),
        &[begin(Trouble::Always(DoesNotReport)), Waits(1), decide(Decision::Approve)],
    );
    book.story("An item is claimed first", one().tracked(), &[]);
    book.story(
        "Unless its tracker is down",
        one().tracked(),
        &[always(IsHindered), Waits(1), Do(Move::Mend)],
    );
    book.story("Or has taken it back", one().tracked(), &[On("Claim"), Botch(ItemIsWithdrawn)]);
    insta::assert_snapshot!(book.0);
}

#[test]
fn work_that_changes_hands() {
    let mut book = Book::default();
    let away = || [Do(Move::Pause(0)), Do(Move::GiveUp(0))];
    let after = |cue| [&[cue][..], &away()].concat();
    let on_two_hosts = |setup: Setup| setup.with(|setup| setup.hosts = true);
    let checked = || two().with_queue(|queue| queue.verify = Some("test".to_owned()));
    let in_one_place = || checked().with(|setup| setup.worker("b").workdir = "a".to_owned());
    let shared = || {
        on_two_hosts(two().landing()).with_queue(|queue| queue.repo.as_mut().unwrap().shared = true)
    };
    book.story(
        "A silent host's task is taken over",
        on_two_hosts(two().tracked()),
        &after(At(Tool)),
    );
    book.story(
        "Its request lapses",
        on_two_hosts(two()),
        &[&[At(Tool), it(AsksLeave)][..], &away()].concat(),
    );
    book.story("It may come back in time", one().tracked(), &[At(Tool), Do(Move::GiveUp(0))]);
    book.story(
        "Work in a workspace moves without its conversation",
        two().landing(),
        &after(At(Tool)),
    );
    book.story(
        "Finished work in the same directory is verified",
        in_one_place(),
        &after(On("Check")),
    );
    book.story("In another it is done again", checked(), &after(On("Check")));
    book.story("And on another host", on_two_hosts(in_one_place()), &after(On("Check")));
    book.story("Work in git is verified on its own host", two().landing(), &after(On("Commit")));
    book.story("On another it is done again", shared(), &after(On("Commit")));
    book.story("Unless it has been pushed", shared(), &after(On("Combine")));
    book.story("Which takes a remote", on_two_hosts(two().landing()), &after(On("Combine")));
    book.story("Or has landed", on_two_hosts(two().landing()), &after(On("Announce")));
    let relieved = || {
        one().with(|setup| setup.relief = true).with_queue(|queue| queue.spill_after = MINUTE * 2)
    };
    book.story(
        "Work in progress spills from a held account",
        relieved(),
        &[At(Tool), begin(limit_resetting_in(4)), Waits(1), Do(Move::Mend)],
    );
    book.story(
        "And from a held worker",
        relieved(),
        &[At(Tool), begin(Trouble::Api(Fault::Overloaded)), Waits(4), Do(Move::Mend)],
    );
    insta::assert_snapshot!(book.0);
}
