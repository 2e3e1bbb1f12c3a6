//! An agent that keeps dying is ill health, however many relaunches it is allowed.

use std::collections::BTreeSet;
use std::time::Duration;

use reveille_core::health::{self, Alert, Finding, Host, Severity, Survey};
use reveille_core::observation::{Exit, Fault};
use reveille_core::settings::Route;
use reveille_core::time::{HOUR, SECOND};
use reveille_core::{Alarm, Observation, WorkerState};

use crate::solo::{SWEPT, Solo, usual};

fn findings(solo: &Solo) -> Vec<Finding> {
    let mut survey = Survey {
        host: Host { daemon_running: true, service: true, ..Host::default() },
        workers: vec![solo.worker.clone()],
        accounts: vec![solo.account.clone()],
        ..Survey::default()
    };
    survey.settings.routes = vec![Route::Desktop];
    survey.settings.workers.insert("a".into(), solo.spec.clone());
    survey.settings.accounts.insert(solo.account.name.clone(), Default::default());
    health::examine(&survey, &mut Alarm::at(solo.now))
}

fn is_looping(solo: &Solo) -> bool {
    let found = findings(solo).into_iter().find(|finding| finding.check == "crash-loop");
    found.is_some_and(|finding| finding.severity == Severity::Error)
}

/// The identities of the findings that notify.
fn notified(solo: &Solo) -> impl Iterator<Item = String> + use<> {
    let found = findings(solo).into_iter();
    found.filter(|finding| finding.alert != Alert::None).map(|finding| finding.key())
}

fn patient() -> Solo {
    Solo::starting(|spec| (spec.heal.max_relaunches, spec.heal.cooldown) = (100, Duration::ZERO))
}

#[test]
fn the_third_death_is_one_steady_incident_wherever_the_agent_dies() {
    let starting: fn(&mut Solo) = |_| {};
    let idle: fn(&mut Solo) = |solo| _ = solo.see([Observation::Ready]);
    let on_a_task: fn(&mut Solo) = |solo| {
        if solo.task.as_ref().is_none_or(|task| task.state().is_finished()) {
            solo.add_task();
        }
        solo.see([Observation::Ready]).reply();
    };
    for (live, tasks) in [(starting, None), (idle, None), (on_a_task, Some(4))] {
        let (mut solo, mut told) = (patient(), BTreeSet::new());
        for deaths in 0..11 {
            assert_eq!(is_looping(&solo), deaths >= 3, "after {deaths} deaths");
            live(&mut solo);
            assert_eq!(is_looping(solo.wait(SECOND * 4)), deaths >= 3);
            told.extend(notified(solo.exit(Exit::Code(1))));
        }
        assert_eq!((told.len(), solo.task.map(|task| task.id.0)), (1, tasks));
    }
}

#[test]
fn a_loop_ends_with_a_good_turn_or_a_stop_or_when_its_deaths_are_long_past() {
    let mut solo = patient();
    solo.replace_agent().replace_agent().replace_agent();
    assert!(is_looping(solo.clone().add_task().reply()));
    assert!(!is_looping(solo.clone().add_task().reply().complete()));
    assert!(!is_looping(solo.clone().order(|worker, _| worker.stop(false))));
    assert!(is_looping(solo.wait(HOUR)) && !is_looping(solo.wait(HOUR)));
    assert!(!is_looping(solo.replace_agent()), "an old death does not count towards a new loop");
}

#[test]
fn a_loop_that_is_about_to_be_given_up_on_is_notified_only_then() {
    let die: fn(&mut Solo) = |solo| _ = solo.exit(Exit::Code(1));
    let be_refused: fn(&mut Solo) = |solo| {
        solo.see([Observation::Ready]).meet(Fault::StaleLogin);
        if solo.kills().is_none() {
            solo.see(SWEPT).complete();
        }
        while solo.kills().is_none() {
            solo.wait_for_alarm();
        }
        solo.exit(Exit::Signal(15));
    };
    for (fail, crashes) in [(die, true), (be_refused, false)] {
        let (mut solo, mut told) = (Solo::starting(usual), BTreeSet::new());
        solo.add_task();
        for round in 1..=8 {
            while solo.worker.launch().is_none() {
                told.extend(notified(solo.wait_for_alarm()));
            }
            fail(&mut solo);
            assert_eq!(is_looping(&solo), crashes && round == 3);
            told.extend(notified(&solo));
        }
        assert_eq!((solo.worker.state(), told.len()), (WorkerState::GaveUp, 1), "{told:?}");
    }
}
