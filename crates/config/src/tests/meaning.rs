//! What a valid config means.

use reveille_agents::AGENTS;
use reveille_core::Usd;
use reveille_core::time::{MINUTE, SECOND};

use super::*;
use crate::template;

#[test]
fn a_worker_overrides_the_fleets_healing_and_its_accounts_variables() {
    let config = parse(&format!(
        "{WORKER}count = 2\ncooldown = '5s'\naccount = 'a'\nenv = {{ B = 'worker' }}\n\
         [account.a]\nenv = {{ A = 'account', B = 'account' }}\n\
         [heal]\ncooldown = '9s'\nstall_after = '1m'"
    ))
    .unwrap();
    let heal = config.settings.workers["w-2"].heal;
    assert_eq!((heal.cooldown, heal.stall_after), (SECOND * 5, MINUTE));
    let variables = config.programs["w-2"].variables().unwrap();
    assert_eq!((variables["A"].as_str(), variables["B"].as_str()), ("account", "worker"));
}

#[test]
fn a_number_means_the_same_in_each_way_that_toml_writes_one() {
    for sixteen in ["16", "+16", "1_6", "0x10", "0x1_0", "0o20", "0b1_0000"] {
        let Config { settings, .. } = parse(&format!(
            "{WORKER}max_relaunches = {sixteen}\n\
             [queue.q]\nmax_fixes = {sixteen}\nmax_cost = {sixteen}\n\
             [schedule.s]\ncron = '@daily'\ntext = 'x'\npriority = {sixteen}"
        ))
        .unwrap();
        let queue = &settings.queues["q"];
        assert_eq!(settings.schedules["s"].terms.priority, 16, "{sixteen}");
        assert_eq!(settings.workers["w"].heal.max_relaunches, 16, "{sixteen}");
        assert_eq!((queue.max_fixes, queue.max_cost), (16, Some(Usd::from(16.0))), "{sixteen}");
    }
    for (written, priority) in [("0xff", 255), ("-1_000", -1000)] {
        let text = format!("[schedule.s]\ncron = '@daily'\ntext = 'x'\npriority = {written}");
        assert_eq!(parse(&text).unwrap().settings.schedules["s"].terms.priority, priority);
    }
    for written in ["1250.5", "+1_250.50", "1.2505e3", "12505E-1"] {
        let config = parse(&format!("queue.q.max_cost = {written}")).unwrap();
        assert_eq!(config.settings.queues["q"].max_cost, Some(Usd::from(1250.5)), "{written}");
    }
}

#[test]
fn what_is_probably_not_meant_gets_a_warning() {
    for (text, warning) in [
        ("", "there is no worker"),
        ("worker.w = { agent = 'claude', count = 2 }", "w-1, w-2 share the workdir /fleet"),
        ("worker.w = { agent = 'claude', args = ['--append-system-prompt'] }", "has no effect"),
        ("worker.w.agent = 'codex'\nqueue.default.max_cost = 1", "give the worker a `price`"),
        (
            "worker.w.agent = 'gemini'\naccount.gemini.leave = '40%'",
            "its agent, gemini, gives none",
        ),
        (
            "worker.w.agent = 'claude'\naccount.claude = { leave = '40%', env.ANTHROPIC_API_KEY = 'k' }",
            "an API key has no such windows",
        ),
        (
            "worker.w.agent = 'claude'\nqueue.default.repo = '.'\nstore.url = 'postgres://h/d'",
            "queue default has no `push`",
        ),
    ] {
        let warnings = parse(text).unwrap().warnings;
        assert!(matches!(&warnings[..], [only] if only.contains(warning)), "{warnings:?}");
    }
    let in_worktrees = "worker.w = { agent = 'claude', count = 2 }\nqueue.default.repo = '.'";
    assert_eq!(parse(in_worktrees).unwrap().warnings, [""; 0]);
}

#[test]
fn the_starter_is_valid_with_every_option_switched_on() {
    fn switched_on(line: &str) -> &str {
        line.strip_prefix("# ")
            .filter(|rest| rest.contains(" = ") || rest.starts_with('['))
            .unwrap_or(line)
    }
    let starter = template::starter(AGENTS[0], &AGENTS[1..4], None, true);
    let config = parse(&starter.lines().map(switched_on).collect::<Vec<_>>().join("\n")).unwrap();
    assert_eq!((config.programs.len(), config.settings.routes.len()), (6, 3));
}
