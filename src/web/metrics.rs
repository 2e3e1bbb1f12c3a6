//! Prometheus's text format. Every label is a name from the config or a word of ours, so none needs escaping.

use reveille_api::view::{Doctor, Measure, Status, Total};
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
    let (mut tasks, mut finished, mut ages) = (Vec::new(), Vec::new(), Vec::new());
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
        ages.push((
            format!("{{{names}}}"),
            now.since(queue.queued_since.unwrap_or(now)).as_secs_f64(),
        ));
    }
    family("tasks", "Stored tasks.", tasks);
    family("tasks_finished_total", "Tasks that have finished.", finished);
    family("oldest_queued_seconds", "How long the oldest queued task has waited.", ages);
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
    let held = status
        .accounts
        .iter()
        .map(|account| (labelled("account", &account.name), flag(account.hold.is_some())));
    family("account_held", "Whether an account is held.", held.collect());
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
