//! The stops that were made while the store took no writes, until they are recorded there.
//!
//! A person can stop the fleet whatever else is broken. So the daemon remembers what each worker
//! has in hand, and can tell from that alone what a `cancel`, a `restart --now`, a `down --now` or a
//! `max_time` must end. `brake` does the ending.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::FileExt;

use reveille_api::{Caller, Command, Home, Order};
use reveille_core::action::Grounds;
use reveille_core::{Timestamp, WorkerName};
use reveille_engine::{Assignment, Input};
use serde::{Deserialize, Serialize};

/// The file is written to this size while there is room, and from then on overwritten in place,
/// which needs no free space. It holds several hundred stops.
const FILE_BYTES: usize = 128 * 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stop {
    Order(Order),
    Halt { workers: Vec<WorkerName>, grounds: Grounds },
}

#[derive(Debug, Default)]
pub(crate) struct Stops {
    /// As of the last commit. `None` until there has been one.
    assignments: Option<BTreeMap<WorkerName, Option<Assignment>>>,
    unrecorded: Vec<Stop>,
}

/// The grounds on which an order ends a turn, if it does.
pub(crate) fn grounds_of(order: &Order) -> Option<Grounds> {
    match (&order.caller, order.command.unconditional()) {
        (Caller::Person { .. }, Command::Cancel(_)) => Some(Grounds::Cancelled),
        (Caller::Person { .. }, Command::Restart { now: true, .. }) => Some(Grounds::RestartNow),
        (Caller::Person { .. }, Command::Down { now: true }) => Some(Grounds::DownNow),
        (_, _) => None,
    }
}

/// Whether a stop has been made that the store has yet to hear of.
pub fn are_unrecorded(home: &Home) -> bool {
    !Stops::load(home).unrecorded.is_empty()
}

impl Stops {
    pub(crate) fn load(home: &Home) -> Self {
        let bytes = std::fs::read(home.stops()).unwrap_or_default();
        // After the list there may be the end of a longer one that it overwrote.
        let first = serde_json::Deserializer::from_slice(&bytes).into_iter().next();
        Self { assignments: None, unrecorded: first.and_then(Result::ok).unwrap_or_default() }
    }

    pub(crate) fn save(&self, home: &Home) -> io::Result<()> {
        let file = reveille_os::private_file().open(home.stops())?;
        let mut json = serde_json::to_vec(&self.unrecorded)?;
        file.write_all_at(&json, 0)?;
        if file.metadata()?.len() < FILE_BYTES as u64 {
            json.resize(FILE_BYTES, b' ');
            file.write_all_at(&json, 0).ok();
        }
        file.sync_data()
    }

    pub(crate) fn assign(&mut self, worker: WorkerName, assignment: Option<Assignment>) {
        self.assignments.get_or_insert_default().insert(worker, assignment);
    }

    /// The workers whose agents an order must end. `None` if that cannot be told.
    pub(crate) fn targets(&self, command: &Command, home: &Home) -> Option<Vec<WorkerName>> {
        match command {
            Command::Down { .. } => {
                let dirs = std::fs::read_dir(home.workers()).into_iter().flatten().flatten();
                Some(dirs.filter_map(|dir| Some(dir.file_name().to_str()?.into())).collect())
            }
            Command::Restart { worker, .. } => {
                self.assignments.as_ref()?.contains_key(worker).then(|| vec![worker.clone()])
            }
            Command::Cancel(id) => {
                let all = self.assignments.as_ref()?.iter();
                let holding = all.filter(|(_, held)| held.is_some_and(|held| held.task == *id));
                Some(holding.map(|(name, _)| name.clone()).collect())
            }
            _ => None,
        }
    }

    pub(crate) fn note_order(&mut self, order: Order) {
        self.unrecorded.push(Stop::Order(order));
    }

    pub(crate) fn note_halt(&mut self, workers: &[WorkerName], grounds: Grounds) {
        self.unrecorded.push(Stop::Halt { workers: workers.to_vec(), grounds });
        let all = self.assignments.iter_mut().flatten();
        all.filter(|(name, _)| workers.contains(name)).for_each(|(_, held)| *held = None);
    }

    fn time_limits(&self) -> impl Iterator<Item = (&WorkerName, Timestamp)> {
        let all = self.assignments.iter().flatten();
        all.filter_map(|(name, held)| Some((name, held.as_ref()?.time_limit?)))
    }

    pub(crate) fn out_of_time(&self, now: Timestamp) -> Vec<WorkerName> {
        self.time_limits()
            .filter(|(_, limit)| *limit <= now)
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub(crate) fn next_time_limit(&self) -> Option<Timestamp> {
        self.time_limits().map(|(_, limit)| limit).min()
    }

    /// Time in which the machine slept does not count against a task.
    pub(crate) fn skip_time(&mut self, from: Timestamp, now: Timestamp) {
        let held = self.assignments.iter_mut().flatten().filter_map(|(_, held)| held.as_mut());
        held.filter_map(|held| held.time_limit.as_mut())
            .for_each(|limit| *limit = now + limit.since(from));
    }

    /// Whether the fleet was told to go down at once, and the store has yet to hear of it.
    pub(crate) fn has_down(&self) -> bool {
        self.unrecorded
            .iter()
            .any(|stop| matches!(stop, Stop::Halt { grounds: Grounds::DownNow, .. }))
    }

    /// What the next step must begin with, and how many stops that stands for.
    pub(crate) fn inputs(&self) -> (Vec<Input>, usize) {
        let inputs = self.unrecorded.iter().flat_map(|stop| match stop.clone() {
            Stop::Order(order) => vec![Input::Order { ticket: 0, order }],
            Stop::Halt { workers, grounds } => {
                workers.into_iter().map(|worker| Input::Halted { worker, grounds }).collect()
            }
        });
        (inputs.collect(), self.unrecorded.len())
    }

    pub(crate) fn recorded(&mut self, count: usize) {
        self.unrecorded.drain(..count);
    }
}

#[cfg(test)]
mod tests {
    use reveille_core::TaskId;
    use reveille_core::time::{HOUR, MINUTE};

    use super::*;

    fn cancel(id: u64) -> Order {
        Order::new(Caller::Person { name: "p".into() }, Command::Cancel(TaskId(id)))
    }

    fn working(limit: Timestamp) -> Stops {
        let mut stops = Stops::default();
        stops.assign("a".into(), Some(Assignment { task: TaskId(1), time_limit: Some(limit) }));
        stops.assign("b".into(), Some(Assignment { task: TaskId(2), time_limit: None }));
        stops.assign("idle".into(), None);
        stops
    }

    #[test]
    fn a_cancel_ends_only_the_worker_that_holds_the_task_and_only_if_that_is_known() {
        let (home, stops) = (Home::at("/nowhere".as_ref()), working(Timestamp::default()));
        assert_eq!(stops.targets(&cancel(2).command, &home), Some(vec!["b".into()]));
        assert_eq!(stops.targets(&cancel(3).command, &home), Some(Vec::new()));
        assert_eq!(Stops::default().targets(&cancel(2).command, &home), None);
    }

    #[test]
    fn an_agent_cannot_stop_another() {
        let by_agent = Order { caller: Caller::Agent { token: "t".into() }, ..cancel(1) };
        assert_eq!(
            [grounds_of(&cancel(1)), grounds_of(&by_agent)],
            [Some(Grounds::Cancelled), None]
        );
    }

    #[test]
    fn a_time_limit_ends_a_task_once_and_does_not_run_while_the_machine_sleeps() {
        let start = Timestamp::default();
        let mut stops = working(start + MINUTE);
        stops.skip_time(start, start + HOUR);
        assert_eq!(stops.out_of_time(start + HOUR), []);
        let late = stops.out_of_time(start + HOUR + MINUTE);
        assert_eq!(late, ["a".into()]);
        stops.note_halt(&late, Grounds::TimeLimit);
        assert_eq!(stops.next_time_limit(), None);
    }

    #[test]
    fn the_next_daemon_finds_the_stops_that_were_not_recorded_and_no_others() {
        let dir = tempfile::tempdir().unwrap();
        let (home, mut stops) = (Home::at(dir.path()), Stops::default());
        [1, 2].into_iter().for_each(|id| stops.note_order(cancel(id)));
        stops.save(&home).unwrap();
        stops.recorded(1);
        stops.save(&home).unwrap();

        let (inputs, _) = Stops::load(&home).inputs();
        let [Input::Order { order, .. }] = &inputs[..] else { panic!("{inputs:?}") };
        assert!(matches!(order.command, Command::Cancel(TaskId(2))));
        assert_eq!(home.stops().metadata().unwrap().len(), FILE_BYTES as u64);
    }
}
