//! Knowing which pane is a worker's, and which agent a report is from.

use super::*;

#[test]
fn a_pane_that_never_existed_is_named_and_not_made_up() {
    let fleet = sandbox().with_agent("claude", true);
    fleet.up(&format!("{PANE}{ADOPT}"));
    let worker = fleet.await_worker("w", "absent");
    assert_says(text(&worker["hold"]["reason"]), &["there is no pane fleet:0.0"]);
}

#[test]
fn a_pane_that_takes_the_place_of_an_adopted_one_is_never_typed_into() {
    let fleet = sandbox().with_agent("claude", true);
    let terminal = at_a_shell(&fleet, "fleet", INTERACTIVE);
    let agent = adopt(&fleet, "");
    terminal.tmux(&["split-window", "-b", "-t", "fleet:0.0", "bash --norc"]);
    let persons = Terminal::existing(&fleet, "%1");
    persons.await_text("bash-");

    fleet.ok(&["down"]);
    fleet.ok(&["up"]);

    fleet.done(&fleet.add(&format!("Remember the heron. {}", report(&fleet, "first"))));
    assert_eq!(fleet.agent("w"), agent);
    terminal.tmux(&["kill-pane", "-t", "%0"]);
    fleet.await_events("agent.exited", 2);
    fleet.done(&fleet.add("[[done]]"));
    assert!(last_conversation(&fleet).contains("the heron"));
    assert_eq!(persons.screen().trim().lines().count(), 1, "{}", persons.screen());
    assert!(!persons.screen().contains("reveille"));
}

#[test]
fn an_agent_that_moves_into_the_place_while_the_fleet_is_down_is_not_adopted() {
    let fleet = sandbox();
    let terminal = scripted(&fleet, "show ''; cat > heard");
    fleet.write_script("agent", "exec ./claude script");
    adopt(&fleet, "command = ['./agent']");
    let start = format!("cd {}; ./claude script", fleet.path("").display());
    let persons_agent = || await_pane(&fleet, "idle")["process"]["pid"].clone();
    fleet.ok(&["down"]);
    terminal.tmux(&["split-window", "-t", "fleet", &start]);
    terminal.tmux(&["kill-pane", "-t", "%0"]);
    let moved = persons_agent();

    fleet.ok(&["up"]);

    assert_ne!(fleet.await_worker("w", "idle")["agent_pid"], moved);

    // A session that the person makes again is meant for the worker.
    fleet.ok(&["down"]);
    terminal.tmux(&["kill-session", "-t", "fleet"]);
    terminal.tmux(&["new-session", "-d", "-s", "fleet", &start]);
    terminal.tmux(&["kill-session", "-t", "reveille-w"]);
    let meant = persons_agent();
    fleet.ok(&["up"]);
    assert_eq!(fleet.await_worker("w", "idle")["agent_pid"], meant);
}

#[test]
fn down_closes_the_pane_that_was_made_and_not_one_that_a_person_split_from_it() {
    let fleet = made("");
    let (agent, terminal) = (fleet.agent("w"), own_pane(&fleet));
    terminal.tmux(&["split-window", "-t", "reveille-w", "cat"]);

    fleet.ok(&["down"]);

    assert!(!agent.is_alive());
    assert_eq!(terminal.tmux(&["list-panes", "-a", "-F", "#{pane_id}"]), "%1\n");
}

#[test]
fn a_process_that_has_left_its_agent_can_neither_report_nor_act_as_a_person() {
    let fleet = sandbox();
    let reveille = fleet.program.display();
    let stray = format!("{WAITS}; {reveille} done early; {reveille} cancel 1; echo tried");
    let _pane = scripted(&fleet, &format!("( ({stray}) > said 2>&1 & ); show ''; cat > heard"));
    adopt(&fleet, "");
    let id = fleet.add("Wind the clock.");
    until("it has its task", || fleet.read("heard").contains("Wind the clock."));

    fleet.write("go", "");

    until("it has tried", || fleet.read("said").ends_with("tried\n"));
    assert_says(&fleet.read("said"), &["`done` was refused", "run it in the foreground"]);
    assert_eq!(fleet.json(&["show", &id])["state"], "running");
}

#[test]
fn two_workers_cannot_have_one_pane() {
    let fleet = sandbox();
    let _pane = scripted(&fleet, "show ''; read -r");
    adopt(&fleet, "");
    let second = PANE.replace("worker.w", "worker.second");

    fleet.write("reveille.toml", format!("{PANE}{ADOPT}{second}pane = '%0'\nmax_relaunches = 0"));
    fleet.ok(&["reload"]);

    let hold = &fleet.await_worker("second", "gave-up")["hold"];
    assert_says(text(&hold["reason"]), &["pane %0 is that of worker w", "of its own"]);
    assert_eq!(fleet.worker("w")["state"], "idle");
}

#[test]
fn two_codex_panes_on_one_server_each_finish_their_own_task_and_a_restart_spares_the_other() {
    let fleet = sandbox().with_agent("codex", true);
    let names = ["a", "b"];
    let panes = names.map(|name| {
        let terminal = at_a_shell(&fleet, name, "codex");
        terminal.await_text(" default · ");
        terminal
    });
    let table = |name| {
        format!(
            "[worker.{name}]\nagent = 'codex'\ndriver = 'pane'\ntmux_socket = 'test'\npane = '{name}'\n"
        )
    };
    fleet.up(&names.map(table).concat());
    let ids = names.map(|name| {
        // Codex moves on from a command after 30 s and leaves it running, so there are further waits.
        let wait = format!("until test -e {name}.go; do sleep 0.05; done]] ");
        let waits =
            format!("[[sh echo $$ > {name}.tool; {wait}{}", format!("[[sh {wait}").repeat(5));
        let task = format!("Secret of {name}. {waits}{}", report(&fleet, &format!("by-{name}")));
        fleet.ok(&["add", &task, "--worker", name])
    });
    let [tool_a, tool_b] = names.map(|name| fleet.await_process(&format!("{name}.tool")));
    let first = fleet.agent("a");
    assert!(tool_b.lineage().any(|each| each == first), "they share the first one's server");

    fleet.ok(&["restart", "--now", "a"]);

    until("its agent and its own tool have ended", || !first.is_alive() && !tool_a.is_alive());
    fleet.write("a.go", "");
    assert_eq!(fleet.done(&ids[0]), "by-a");
    assert!(tool_b.is_alive() && fleet.json(&["show", &ids[1]])["state"] == "running");
    fleet.write("b.go", "");
    assert_eq!(fleet.done(&ids[1]), "by-b");
    assert!(fleet.events("task.released").is_empty());
    let requests = fleet.model.requests();
    assert!(
        !requests
            .iter()
            .any(|each| each.text.contains("Secret of a") && each.text.contains("Secret of b"))
    );

    // A conversation that the person begins has the same server, and no task to report on.
    panes[1].type_text("/new");
    panes[1].await_text("› /new");
    panes[1].press("Enter");
    until("the conversation is new", || !panes[1].screen().contains("by-b"));
    let reveille = fleet.state.join("bin/reveille");
    let says = |file: &str, args: &str| {
        let step = format!("[[sh {} {args} > {file} 2>&1]]", reveille.display());
        talk_to_agent(&fleet, &panes[1], "", &step);
        fleet.await_file(file)
    };
    assert_says(&says("report", "done by-nobody"), &["run by Codex's shared server"]);
    assert_says(&says("order", "pause a"), &["may be from a worker's agent"]);

    // A bridge of release 0.1.0 keeps no thread. The server has the variables of the first pane.
    let path = fleet.state.join("workers/a/pane.json");
    let mut kept: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let old_keys = ["socket", "pane", "token", "agent", "found_under", "directory", "address"];
    kept.as_object_mut().unwrap().retain(|key, _| old_keys.contains(&key.as_str()));
    std::fs::write(path, kept.to_string()).unwrap();
    assert_says(&says("old", "done by-a"), &["holds no lease"]);
}
