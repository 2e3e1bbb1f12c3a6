//! Real agents that repeat themselves. The rule's edges are tested in `core`.

use crate::*;

fn probe(agent: &str, step: &str, more: &str) {
    let fleet = sandbox().with_agent(agent, true);
    fleet.up(&format!("{}{more}", conformance::worker(&fleet, "w", agent)));
    let t = std::time::Instant::now();
    let id = fleet.add(&step.repeat(60));
    let task = reveille_testkit::eventually("end", || {
        Some(fleet.json(&["show", &id]))
            .filter(|t| ["done", "failed", "needs-human"].contains(&text(&t["state"])))
    });
    println!(
        "=== {agent} {step} {:?} calls {} {} {} {}",
        t.elapsed(),
        fleet.model.requests().len(),
        task["state"],
        task["attempts"],
        task["hold"]["reason"]
    );
    println!(
        "{}",
        fleet
            .ok(&["events"])
            .lines()
            .rev()
            .take(30)
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .collect::<Vec<_>>()
            .join("\n")
    );
    if agent != "claude" {
        println!(
            "{}",
            fleet
                .ok(&["logs", "w"])
                .lines()
                .skip(3)
                .take(24)
                .map(|l| l.chars().take(200).collect::<String>())
                .collect::<Vec<_>>()
                .join("\n")
        );
    }
}

#[test]
fn probe_all() {
    for agent in std::env::var("AGENTS").unwrap().split(' ') {
        probe(agent, &std::env::var("STEP").unwrap(), &std::env::var("MORE").unwrap_or_default());
    }
}
