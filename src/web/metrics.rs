//! Prometheus's text format. Every label is a name from the config or a word of ours, so none needs escaping.

use reveille_api::view::{Account, Doctor, Hold, Measure, Status, Total, Usage};
use reveille_core::WorkerState;

use crate::print;

pub(super) fn render(status: &Status, doctor: &Doctor, totals: &[Total]) -> String {
    let (now, mut text) = (print::now(), String::new());
    let mut family = |name: &str, help: &str, samples: Vec<(String, f64)>| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        text.push_str(&format!("# HELP reveille_{name} {help}\n# TYPE reveille_{name} {kind}\n"));
        samples.iter().for_each(|(labels, value)| {
            text.push_str(&format!("reveille_{name}{labels} {value}\n"))
        });
    };
    let labelled = |key: &str, value: &dyn std::fmt::Display| format!("{{{key}=\"{value}\"}}");
    let flag = |is: bool| f64::from(u8::from(is));
    let counted = |measure, key| {
        totals
            .iter()
            .filter(|total| total.of == measure)
            .map(|total| (labelled(key, &total.label), total.value))
            .collect()
    };

    family(
        "up",
        "Whether the daemon answers.",
        vec![(String::new(), flag(status.daemon.pid.is_some()))],
    );
    family("healthy", "What doctor says.", vec![(String::new(), flag(doctor.healthy))]);
    let [mut tasks, mut finished, mut ages, mut rests] = [const { Vec::new() }; 4];
    for queue in &status.queues {
        // The first project has no label, so that its series are those that release 0.1.0 gave.
        let project =
            queue.full_name.prefix().map_or(String::new(), |name| format!("project=\"{name}\","));
        let names = format!("{project}queue=\"{}\"", queue.name);
        let labels = |state: &str| format!("{{{names},state=\"{state}\"}}");
        tasks.extend(
            queue.tasks.iter().map(|(state, count)| (labels(state.as_str()), *count as f64)),
        );
        // A count of zero is given too, because an alert on a rate never fires on a missing series.
        finished.extend([Measure::Done, Measure::Failed, Measure::Cancelled].map(|measure| {
            let total = totals
                .iter()
                .find(|total| total.of == measure && total.label == queue.full_name.as_str());
            (labels(measure.as_str()), total.map_or(0.0, |total| total.value))
        }));
        let mut serving =
            status.workers.iter().filter(|worker| worker.queues.contains(&queue.name));
        let has_rest =
            serving.any(|worker| worker.hold.as_ref().is_some_and(|hold| hold.kind.is_rest()));
        rests.push((format!("{{{names}}}"), flag(has_rest)));
        ages.push((
            format!("{{{names}}}"),
            now.since(queue.queued_since.unwrap_or(now)).as_secs_f64(),
        ));
    }
    family("tasks", "Stored tasks.", tasks);
    family("tasks_finished_total", "Tasks that have finished.", finished);
    family("oldest_queued_seconds", "How long the oldest queued task has waited.", ages);
    family("queue_resting", "Whether the account of one of a queue's workers rests.", rests);
    let workers = |state: &WorkerState| {
        (
            labelled("state", state),
            status.workers.iter().filter(|worker| worker.state == *state).count() as f64,
        )
    };
    family("workers", "Workers in each state.", WorkerState::ALL.iter().map(workers).collect());
    family(
        "worker_seconds_total",
        "Worker time in each state.",
        counted(Measure::StateSeconds, "state"),
    );
    let of_accounts = |value: &dyn Fn(&Account) -> Option<f64>| {
        let sample =
            |account: &Account| Some((labelled("account", &account.name), value(account)?));
        status.accounts.iter().filter_map(sample).collect()
    };
    let is_resting = |hold: &Option<Hold>| hold.as_ref().map(|hold| hold.kind.is_rest());
    let held = of_accounts(&|account| Some(flag(is_resting(&account.hold) == Some(false))));
    family("account_held", "Whether a fault or a budget holds an account.", held);
    let resting = of_accounts(&|account| Some(flag(is_resting(&account.hold) == Some(true))));
    family(
        "account_resting",
        "Whether an account is off hours, at its reserve or past a night's spend.",
        resting,
    );
    let share = |percent: u8| f64::from(percent) / 100.0;
    let reserves = of_accounts(&|account| account.leave_percent.map(share));
    family("account_leave_ratio", "The share of each usage window that is to be left.", reserves);
    let of_windows = |value: &dyn Fn(&Usage) -> f64| {
        let windows = status
            .accounts
            .iter()
            .flat_map(|account| account.usage.iter().map(move |its| (account, its)));
        let labels = |account: &Account, usage: &Usage| {
            format!("{{account=\"{}\",window=\"{}\"}}", account.name, usage.window)
        };
        windows.map(|(account, usage)| (labels(account, usage), value(usage))).collect()
    };
    family(
        "account_usage_ratio",
        "The share of a usage window that is used.",
        of_windows(&|usage| share(usage.used_percent)),
    );
    let resets = of_windows(&|usage| usage.resets_at.since(Default::default()).as_secs_f64());
    family("account_usage_reset_timestamp_seconds", "When a usage window resets.", resets);
    family(
        "heals_total",
        "Faults that a real turn showed to be over.",
        counted(Measure::Heals, "cause"),
    );
    family(
        "refusals_total",
        "Refused requests, reports, messages and configs.",
        counted(Measure::Refusals, "kind"),
    );
    family(
        "cost_usd_total",
        "Cost, as the agents estimate it.",
        counted(Measure::CostUsd, "account"),
    );
    text
}
