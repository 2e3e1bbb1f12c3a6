//! What is ended, and what is left, when a worker in a pane stops or loses its holder.

use super::*;

/// Starts a task that runs until it is stopped, and returns its tool.
fn runaway(fleet: &Sandbox) -> Process {
    fleet.add(&format!("[[sh {WAITS}]]"));
    fleet.await_process("tool")
}

/// Leaves the pane with nothing of Reveille's to drive it.
fn lose_the_bridge(fleet: &Sandbox) {
    let holder = fleet.owner("workers/w/lock");
    fleet.crash();
    holder.signal(Signal::TERM);
    until("the holder has gone", || !holder.is_alive());
}

#[test]
fn down_now_stops_the_task_of_an_adopted_agent_and_leaves_the_agent() {
    let fleet = sandbox().with_agent("claude", true);
    let _pane = wrapped(&fleet, INTERACTIVE);
    let (agent, tool) = (adopt(&fleet, ""), runaway(&fleet));

    fleet.ok(&["down", "--now"]);

    until("the tool has ended", || !tool.is_alive());
    assert!(agent.is_alive());
}

#[test]
fn with_no_bridge_an_adopted_agent_is_interrupted() {
    let fleet = sandbox().with_agent("claude", true);
    let _pane = wrapped(&fleet, INTERACTIVE);
    let (agent, tool) = (adopt(&fleet, ""), runaway(&fleet));
    lose_the_bridge(&fleet);
    assert!(tool.is_alive());

    reveille_panes::stop_agent(&fleet.state.join("workers/w"));

    until("the tool has ended", || !tool.is_alive());
    assert!(agent.is_alive());
}

#[test]
fn with_no_bridge_a_pane_of_ours_is_closed() {
    let fleet = made("");
    let tool = runaway(&fleet);
    lose_the_bridge(&fleet);
    assert!(tool.is_alive());

    reveille_panes::stop_agent(&fleet.state.join("workers/w"));

    until("nothing is left", || fleet.processes().is_empty());
}

#[test]
fn down_ends_a_pane_of_ours_even_while_its_agent_is_dead() {
    let fleet = made("max_relaunches = 0");
    fleet.agent("w").signal(Signal::KILL);
    fleet.await_worker("w", "gave-up");
    fleet.ok(&["down"]);
    until("nothing is left", || fleet.processes().is_empty());
}

#[test]
fn a_killed_holder_takes_nothing_from_the_pane() {
    let fleet = made("");
    let id = fleet.add(&format!("[[sh {WAITS}]] [[done]] [[done]]"));
    let (tool, agent) = (fleet.await_process("tool"), fleet.agent("w"));

    fleet.owner("workers/w/lock").signal(Signal::KILL);

    fleet.await_events("agent.started", 2);
    assert!(tool.is_alive() && fleet.agent("w") == agent);
    fleet.write("go", "");
    fleet.done(&id);
}

#[test]
fn a_killed_holder_with_no_journal_takes_nothing_from_the_pane() {
    let fleet = made("");
    let id = fleet.add(&format!("[[sh {WAITS}]] [[done]] [[done]]"));
    let (tool, agent) = (fleet.await_process("tool"), fleet.agent("w"));
    let holder = fleet.owner("workers/w/lock");
    std::fs::write(fleet.state.join("workers/w/journal"), "").unwrap();

    holder.signal(Signal::KILL);

    fleet.await_events("agent.started", 2);
    assert!(tool.is_alive() && fleet.agent("w") == agent);
    fleet.write("go", "");
    fleet.done(&id);
}
