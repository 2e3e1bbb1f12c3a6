//! Workers that serve the queues of several projects.

use reveille_api::{Command, NewTask};
use reveille_core::errand::Outcome;
use reveille_core::observation::Report;
use reveille_core::project::{Problem, Project, Served};
use reveille_core::settings::Repo;
use reveille_core::time::MINUTE;
use reveille_core::{Settings, TaskId, TaskState};

use crate::rig::{Rig, task};

/// One worker, for the projects `a`, `b` and `c`. The first has its config.
fn three_projects() -> Rig {
    Rig::with(&["w"], |settings: &mut Settings| {
        let rules = settings.queues["default"].clone();
        settings.projects.own = Some("a".into());
        for name in ["a", "b", "c"] {
            let (dir, config) = (format!("/{name}"), Some(format!("/{name}/reveille.toml")));
            let (is_first, served) = (name == "a", Served::Always);
            let project =
                Project { name: name.into(), dir, config, is_first, served, problem: None };
            let queue = project.queue(&"default".into());
            if settings.queues.insert(queue.clone(), rules.clone()).is_none() {
                settings.workers.values_mut().for_each(|spec| spec.queues.push(queue.clone()));
            }
            settings.projects.all.push(project);
        }
    })
}

fn of(project: &str) -> NewTask {
    NewTask { project: Some(project.to_owned()), ..task() }
}

/// Finishes so many tasks, and returns the project of each.
fn work_through(rig: &mut Rig, count: usize) -> String {
    let finish = |_| {
        let running = rig.running("w").unwrap();
        rig.report("w", Report::Done("done".into()));
        rig.task(running).project.to_string()
    };
    (0..count).map(finish).collect()
}

#[test]
fn no_backlog_starves_another_project_whatever_its_priority() {
    let mut rig = three_projects();
    rig.add_all(vec![NewTask { priority: Some(9), ..of("a") }; 50]);
    rig.add_all([vec![of("b"); 3], vec![of("c")]].concat());

    assert_eq!(work_through(&mut rig, 9), "abcababaa");
}

#[test]
fn a_project_that_has_been_idle_gets_one_turn_and_not_all_that_it_has_missed() {
    let mut rig = three_projects();
    rig.add_all(vec![of("a"); 10]);
    work_through(&mut rig, 5);

    rig.add_all(vec![of("b"); 10]);

    assert_eq!(work_through(&mut rig, 5), "ababa");
}

#[test]
fn a_held_project_keeps_its_tasks_and_stops_no_other() {
    let mut rig = three_projects();
    rig.settings.projects.all[1].problem = Some(Problem::Gone("/b".into()));
    rig.restart();
    let ids = rig.add_all(vec![of("b"), of("a"), of("c")]);

    assert_eq!(work_through(&mut rig, 2), "ac");

    assert_eq!((rig.state(ids[0]), rig.running("w")), (TaskState::Queued, None));
    assert!(rig.finding("project").unwrap().problem.contains("1 task queued, and /b"));
    rig.settings.projects.all[1].problem = None;
    rig.restart();
    assert_eq!(work_through(&mut rig, 1), "b");
}

#[test]
fn what_an_agent_proposes_and_what_follows_a_task_stay_in_its_project() {
    let mut rig = three_projects();
    let first = rig.add_all(vec![of("b")])[0];

    let elsewhere = NewTask { text: "something else".into(), ..of("c") };
    rig.order_from("w", Command::Add(vec![elsewhere])).unwrap();
    work_through(&mut rig, 1);
    rig.add_all(vec![NewTask { follows: Some(first), ..of("a") }]);

    assert_eq!([2, 3].map(|id| rig.task(TaskId(id)).project.to_string()), ["b", "b"]);
}

#[test]
fn no_name_of_a_queue_leads_into_another_project() {
    let mut rig = three_projects();
    let waiting = rig.add_all(vec![of("a"); 2])[1];
    let queue = Some("b/default".into());

    let add = Command::Add(vec![NewTask { queue: queue.clone(), ..of("a") }]);
    let edit = Command::Edit {
        task: waiting,
        changes: reveille_api::Changes { queue, ..Default::default() },
    };

    for command in [add, edit] {
        assert!(rig.order(command).unwrap_err().message.contains("has no slash"));
    }
}

#[test]
fn each_project_has_its_own_keys() {
    let mut rig = three_projects();
    let keyed = |project| NewTask { key: Some("k".into()), ..of(project) };

    let ids = rig.add_all(["a", "b", "c", "b", "a"].map(keyed).into());

    assert_eq!(ids, [1, 2, 3, 2, 1].map(TaskId));
    assert_eq!(rig.task(ids[1]).key.as_deref(), Some("k"));
}

#[test]
fn a_queue_whose_workspaces_cannot_be_made_is_held_and_is_tried_now_and_then() {
    let mut rig = three_projects();
    rig.settings.queues.get_mut("b/default").unwrap().repo = Some(Repo::default());
    rig.restart();
    let ids = rig.add_all(vec![of("b"), of("b"), of("a")]);
    let hindered = || Outcome::Hindered("uv: not found".into());

    rig.finish_errand(hindered());
    assert_eq!((work_through(&mut rig, 1).as_str(), rig.has_errand()), ("a", false));
    rig.wait(MINUTE);
    rig.finish_errand(hindered());
    rig.wait(MINUTE);
    assert!(!rig.has_errand());

    assert!(matches!(rig.told_of("breaker")[..], [only] if only.contains("uv: not found")));
    rig.wait(MINUTE);
    rig.prepare();
    assert_eq!((rig.finding("breaker"), rig.task(ids[0]).attempts), (None, 1));
}
