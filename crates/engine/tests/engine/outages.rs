//! A store that fails, and what is kept for when it is back.

use reveille_api::{Caller, Command, ErrorKind, Order};
use reveille_core::action::Grounds;
use reveille_core::observation::Report;
use reveille_core::time::{HOUR, MINUTE, SECOND};
use reveille_core::{Kind, TaskState};
use reveille_engine::Input;
use reveille_holder::protocol::Exit;
use reveille_store::Error;

use crate::rig::{Rig, task};

fn limited_to_an_hour() -> Rig {
    Rig::with(&["w"], |settings| {
        settings.queues.values_mut().for_each(|queue| queue.max_time = Some(HOUR))
    })
}

fn halted(grounds: Grounds) -> Input {
    Input::Halted { worker: "w".into(), grounds }
}

/// Lets the store work again, and gives the first step that reaches it these inputs.
fn recover(rig: &mut Rig, inputs: impl IntoIterator<Item = Input>) {
    rig.fail_store(None);
    rig.now = rig.now + SECOND;
    rig.send(inputs);
}

#[test]
fn a_store_that_comes_and_goes_has_one_outage() {
    let (mut rig, start) = (Rig::new(), Rig::new().now);
    for _ in 0..10 {
        rig.fail_store(Some(|| Error::Full));
        assert_eq!(rig.order(Command::Add(vec![task()])).unwrap_err().kind, ErrorKind::Unavailable);
        assert_eq!(rig.engine.outage().unwrap().since, start);
        recover(&mut rig, []);
        assert!(rig.engine.outage().is_none() && !rig.engine.store_is_sound());
    }
    rig.wait(MINUTE);
    assert!(rig.engine.store_is_sound());
    assert_eq!(rig.events(Kind::StoreRecovered).len(), 2);
}

#[test]
fn a_damaged_store_is_never_written_again() {
    let mut rig = Rig::new();
    rig.fail_store(Some(|| Error::Damaged("a page is zeroed".into())));
    rig.order(Command::Add(vec![task()])).unwrap_err();
    recover(&mut rig, []);
    rig.wait(HOUR);

    let refusal = rig.order(Command::Add(vec![task()])).unwrap_err().message;
    assert!(refusal.contains("damaged") && refusal.contains("store restore"), "{refusal}");
}

#[test]
fn a_sleep_during_an_outage_costs_a_task_none_of_its_time() {
    let mut rig = limited_to_an_hour();
    let (id, from) = (rig.add(&[]), rig.now);
    rig.fail_store(Some(|| Error::Full));
    rig.now = from + HOUR * 8;
    rig.send([Input::TimeSkipped { from }, Input::Note(Kind::GuardianReplaced, "kept".into())]);

    recover(&mut rig, []);

    assert_eq!((rig.state(id), rig.running("w")), (TaskState::Running, Some(id)));
    assert_eq!(
        [Kind::ClockJumped, Kind::GuardianReplaced].map(|kind| rig.events(kind).len()),
        [1, 1]
    );
}

#[test]
fn an_agent_that_was_halted_is_recorded_as_killed_and_not_as_crashed() {
    let mut rig = Rig::new();
    let id = rig.add(&[]);
    rig.fail_store(Some(|| Error::Full));
    rig.exit("w", None, Exit::Lost);

    let restart = Command::Restart { worker: "w".into(), now: true };
    let order = Order::new(Caller::Person { name: "p".into() }, restart);
    recover(&mut rig, [Input::Order { ticket: 0, order }, halted(Grounds::RestartNow)]);

    assert_eq!(rig.events(Kind::AgentKilled)[0].details["warrant"], "restart-now");
    assert_eq!(
        (rig.events(Kind::WorkerFault).len(), rig.running("w"), rig.task(id).attempts),
        (0, Some(id), 1)
    );
}

#[test]
fn a_task_that_was_halted_at_its_time_limit_fails_unless_it_had_finished() {
    for (report, exit, state) in [
        (None, Exit::Lost, TaskState::Failed),
        (Some(Report::Done("in time".into())), Exit::Code(0), TaskState::Done),
    ] {
        let mut rig = limited_to_an_hour();
        let id = rig.add(&[]);
        rig.fail_store(Some(|| Error::Full));
        rig.exit("w", report, exit);
        rig.now = rig.now + HOUR;

        recover(&mut rig, [halted(Grounds::TimeLimit)]);

        assert_eq!((rig.state(id), rig.events(Kind::WorkerFault).len()), (state, 0));
    }
}
