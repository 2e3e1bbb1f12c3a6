//! The screen reader, on screens captured from the real agents and on one made for each rule.
#![allow(clippy::unwrap_used)]

#[path = "screens/menus.rs"]
mod menus;
#[path = "screens/written.rs"]
mod written;

use std::collections::BTreeMap;
use std::fs;

use jiff::tz::TimeZone;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use reveille_agents::screen::{Manifests, PaneState, Reader, Reading};
use reveille_core::Timestamp;

const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

struct Screen {
    agent: &'static str,
    name: String,
    /// `None` for the hard case, which no screen can settle.
    state: Option<PaneState>,
    text: String,
}

fn read(reader: &Reader, text: &str) -> Reading {
    reader.read(text, Timestamp::from_millis(1_798_171_200_000), || TimeZone::UTC)
}

fn reader(agent: &str) -> Reader {
    Manifests::default().reader(agent).unwrap()
}

fn captured() -> Vec<Screen> {
    let of = |agent| {
        fs::read_dir(format!("{}/tests/screens/{agent}", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
            .flatten()
            .map(move |file| {
                let name = file.file_name().into_string().unwrap();
                let state = name.split('.').next().unwrap().parse().ok();
                Screen { agent, name, state, text: fs::read_to_string(file.path()).unwrap() }
            })
    };
    AGENTS.into_iter().flat_map(of).collect()
}

/// `output` above Claude Code's input box.
fn framed(output: &str) -> String {
    format!(
        "❯ do the task\n{output}\n\n{rule}\n❯ \n{rule}\n  ? for shortcuts\n",
        rule = "─".repeat(60)
    )
}

/// Breaks `text` between words, as the agents do.
fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut rows = Vec::<String>::new();
    for word in text.split(' ') {
        match rows.last_mut() {
            Some(row) if row.chars().count() + word.chars().count() < columns => {
                *row = format!("{row} {word}");
            }
            Some(_) | None => rows.push(word.to_owned()),
        }
    }
    rows
}

/// Screens for what the real agents could not be made to show. In each, one thing decides.
fn made() -> Vec<Screen> {
    use PaneState::{AuthDead, ContextFull, Idle, NeedsInput, RateLimited, Unknown, Working};
    let (login, padded) = ("Not logged in · Please run /login", |chars: usize| {
        format!("⎿  {:·<chars$}", "Invalid API key ")
    });
    let cases = [
        ("the banner of the outage", AuthDead, framed("● Please run /login · API Error: 403 Request not allowed")),
        ("a banner and nothing else", AuthDead, "Please run /login".to_owned()),
        ("a banner over a bare prompt", AuthDead, "  ⎿  INVALID API KEY\n\n❯ \n".to_owned()),
        ("a banner after a tool", AuthDead, framed(&format!("● Bash(make)\n  ⎿  ok\n  ⎿  {login}"))),
        ("an expired login", AuthDead, framed("  ⎿  Login expired · Please run /login")),
        ("a hundred characters in more bytes", AuthDead, framed(&padded(100))),
        ("a hundred and one characters", Idle, framed(&padded(101))),
        ("a phrase in mid-line", Idle, framed(&format!("● It said: {login}"))),
        ("a phrase that wrapped to a line's start", Idle, framed(&format!("● It said:\n  {login}"))),
        ("a phrase that opens a paragraph", Idle, framed(&format!("● It said this.\n\n  {login}"))),
        ("a long reply that opens with a phrase", Idle, framed(&format!("● Not logged in, it said,\n  {}", "and so on ".repeat(9)))),
        ("a banner that a reply followed", Idle, framed(&format!("  ⎿  {login}\n\n● Back at work."))),
        ("a banner of an earlier turn", Idle, framed(&format!("  ⎿  {login}\n\n❯ /status"))),
        ("a banner echoed from a board", Idle, framed(&format!("2026-03-01T04:10:00Z  mason  ::  {login}"))),
        ("a banner in a prompt's second line", Idle, framed(&format!("  {login}"))),
        ("a banner in a prompt's second paragraph", Idle, framed(&format!("\n  {login}"))),
        ("a banner in the input box", Idle, format!("● Done.\n\n❯ {login}\n")),
        ("a bare 429", Idle, framed("● Processed 429 files.").replace("? for shortcuts", "429 tokens")),
        ("a quoted dialog", Idle, framed("● It asks:\n  Do you want to proceed?\n  1. Yes")),
        ("a quoted spinner", Idle, framed("● It shows:\n  ✻ Thinking… (esc to interrupt)")),
        ("a banner over a spinner", Working, framed("  ⎿  5-hour limit reached ∙ resets 5:30am\n\n✻ Pondering… (3s)")),
        ("a turn that only the footer shows", Working, framed("● Reading.").replace("? for shortcuts", "esc to interrupt")),
        ("a banner over a to-do list", RateLimited, framed("  ⎿  You've hit your monthly spend limit.\n\n✻ Worked for 3m\n  ⎿  ☐ Port it\n     ☐ Test it")),
        ("a five-hour limit", RateLimited, framed("  ⎿  5-hour limit reached ∙ resets 5:30am")),
        ("a weekly limit", RateLimited, framed("  ⎿  Weekly limit reached · resets 10am (Asia/Seoul) · /upgrade …")),
        ("a rejected request", RateLimited, framed("∷ API Error: Request rejected (429) · Rate limited")),
        ("the limit menu", RateLimited, " What do you want to do?\n ❯ 1. Upgrade your plan\n   2. Stop and wait for limit to reset\n".to_owned()),
        ("a countdown whose banner has gone", RateLimited, framed("").replace("? for shortcuts", "Continuing automatically at 6:20am")),
        ("a prompt that is too long", ContextFull, framed(&format!("  ⎿  Prompt is too long · {}", "and so on ".repeat(12)))),
        ("a question", NeedsInput, "Overwrite it? [y/N]".to_owned()),
        ("a menu", NeedsInput, " Pick one\n ❯ 1. Red\n   2. Blue".to_owned()),
        ("a shell", Unknown, "$ ls\nREADME.md\n$ ".to_owned()),
        ("nothing", Unknown, String::new()),
    ];
    cases
        .into_iter()
        .map(|(name, state, text)| Screen {
            agent: "claude",
            name: name.to_owned(),
            state: Some(state),
            text,
        })
        .collect()
}

fn misread(screens: &[Screen], agent: &str, reader: &Reader) -> Vec<String> {
    let wrong = |screen: &Screen| {
        let Reading { state, rule, line, .. } = read(reader, &screen.text);
        screen
            .state
            .is_some_and(|expected| expected != state)
            .then(|| format!("{agent} {}: {state}, by {rule}: {line}", screen.name))
    };
    screens.iter().filter(|screen| screen.agent == agent).filter_map(wrong).collect()
}

fn all_screens() -> Vec<Screen> {
    captured().into_iter().chain(made()).chain(written::screens(80)).collect()
}

#[test]
fn no_healthy_screen_is_read_as_a_fault_and_no_fault_is_missed() {
    let screens = all_screens();
    let wrong: Vec<String> =
        AGENTS.iter().flat_map(|agent| misread(&screens, agent, &reader(agent))).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn without_any_one_rule_some_screen_is_misread() {
    let (screens, mut needed) = (all_screens(), BTreeMap::<String, bool>::new());
    for agent in AGENTS {
        for id in reader(agent)
            .rule_ids()
            .into_iter()
            .filter(|id| needed.get(id) != Some(&true))
            .collect::<Vec<_>>()
        {
            let (whole, mut maimed) = (reader(agent), reader(agent));
            maimed.remove_rule(&id);
            let mut own = screens.iter().filter(|screen| {
                screen.agent == agent && screen.state.is_some_and(|state| state != PaneState::Idle)
            });
            needed.insert(
                id,
                own.any(|screen| {
                    read(&maimed, &screen.text).state != read(&whole, &screen.text).state
                }),
            );
        }
    }
    needed.retain(|_, needed| !*needed);
    assert!(needed.is_empty(), "no screen needs {:?}", needed.keys());
}

#[test]
fn the_agent_is_told_from_its_screen_and_typing_from_a_placeholder() {
    let manifests = Manifests::default();
    let readers: BTreeMap<&str, Reader> = AGENTS.map(|agent| (agent, reader(agent))).into();
    for Screen { agent, name, state, text } in captured() {
        let reading = read(&readers[manifests.by_screen(&text)], &text);
        assert!(
            state.is_none_or(|state| state == reading.state),
            "{agent} {name} is taken for {}",
            manifests.by_screen(&text)
        );
        let typed = read(&readers[agent], &text).typed;
        match name.split('.').nth(1).unwrap() {
            "typing" => assert_eq!(typed.as_deref(), Some("Please run /login"), "{agent} {name}"),
            _ if name.starts_with("needs-input")
                || agent == "gemini" && name.starts_with("rate-limited.usage") =>
            {
                assert_eq!(typed, None, "{agent} {name}")
            }
            _ => assert_eq!(typed.as_deref(), Some(""), "{agent} {name}"),
        }
    }
}

#[test]
fn a_reset_is_read_from_the_agents_own_banner_alone() {
    for Screen { agent, name, text, .. } in captured().iter().filter(|screen| {
        screen.name.starts_with("rate-limited.usage") && screen.agent.starts_with('c')
    }) {
        assert!(read(&reader(agent), text).resets_at.is_some(), "{agent} {name}");
    }
    let echo = "     2026-03-01T04:10:00Z  mason  ::  resets 10pm (UTC)";
    let reading =
        read(&reader("claude"), &framed(&format!("  ⎿  You've hit your weekly limit.\n{echo}")));
    assert_eq!((reading.state, reading.resets_at), (PaneState::RateLimited, None));
}

#[test]
fn a_users_rules_go_ahead_of_ours_and_a_wrong_one_is_refused() {
    let mut manifests = Manifests::default();
    let rule = |pattern| {
        format!(
            "name = \"claude\"\nprograms = [\"cc2\"]\n[[rule]]\nid = \"sso\"\nstate = \"auth-dead\"\nplace = \"banner\"\npattern = '{pattern}'"
        )
    };
    manifests.extend(&rule("sso session ended")).unwrap();
    assert_eq!(
        read(&manifests.reader("claude").unwrap(), &framed("  ⎿  SSO session ended")).rule,
        "sso"
    );
    assert_eq!(manifests.by_program("cc2", &[]), Some("claude"));
    assert!(manifests.extend(&rule("(")).unwrap_err().to_string().contains("is wrong"));
}

/// The rule of the fleet whose outage the screen reader answers. It looks for a dead login alone.
fn line_rule(screen: &str) -> bool {
    let plain =
        regex_lite::Regex::new("\x1b\\[[0-9;:]*m").unwrap().replace_all(screen, "").to_lowercase();
    plain
        .lines()
        .map(str::trim)
        .filter(|line| !line.contains("  ::  ") && !line.starts_with(['❯', '›']))
        .any(|line| {
            let line =
                line.trim_start_matches(|c: char| c.is_whitespace() || "●⏺⎿│*•▪◆·>-".contains(c));
            line.chars().count() <= 100
                && ["not logged in", "please run /login", "invalid api key"]
                    .iter()
                    .any(|phrase| line.starts_with(phrase))
        })
}

#[test]
fn the_counts_in_the_docs_are_current() {
    let screens = captured();
    let readers: BTreeMap<&str, Reader> = AGENTS.map(|agent| (agent, reader(agent))).into();
    let docs =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/screens.md")).unwrap();
    let faults = [PaneState::RateLimited, PaneState::ContextFull];
    type Belongs<'a> = &'a dyn Fn(Option<PaneState>) -> bool;
    let groups: [(&str, Belongs); 4] = [
        ("Healthy, at a dialog or at an unknown error", &|state| {
            state.is_some_and(|state| state != PaneState::AuthDead && !faults.contains(&state))
        }),
        ("Dead login", &|state| state == Some(PaneState::AuthDead)),
        ("Usage limit or full context", &|state| {
            state.is_some_and(|state| faults.contains(&state))
        }),
        ("A reply that is a banner's text", &|state| state.is_none()),
    ];
    let rows = groups.map(|(title, belongs)| {
        let group: Vec<&Screen> = screens.iter().filter(|screen| belongs(screen.state)).collect();
        let ours = group
            .iter()
            .filter(|screen| read(&readers[screen.agent], &screen.text).fault().is_some())
            .count();
        format!(
            "| {title} | {} | {ours} | {} |\n",
            group.len(),
            group.iter().filter(|screen| line_rule(&screen.text)).count()
        )
    });
    assert!(docs.contains(&rows.concat()), "docs/screens.md should have:\n{}", rows.concat());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn whatever_came_before_the_last_reply_changes_nothing(noise in "(\x1b\\[[0-9;]{0,6}m|\n|  ⎿  |● |─{9}|Not logged in|\\PC){0,60}") {
        let screen = format!("{noise}\x1b[0m\n{}", framed("\n● Fine."));
        prop_assert_eq!(read(&reader("claude"), &screen).state, PaneState::Idle);
    }
}
