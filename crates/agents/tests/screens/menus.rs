//! Dialogs that can spend money, or change a plan or a model. The wordings are the agents' own.

use reveille_agents::screen::{Manifests, PaneState};

use crate::{framed, read, reader};

const LIMIT: &str = "Usage limit reached for all Pro models.\nAccess resets at 3:05 PM UTC.";
const SWITCH: &str = "Switch to gemini-2.5-flash";
const UPGRADE: &str = "Upgrade for higher limits";
const ABORT: &str = "Stop - Abort request";

/// A dialog as Gemini CLI draws it, with its text wrapped to fit.
fn gemini_dialog(columns: usize, message: &str, options: &[&str], pointer: usize) -> String {
    let mut rows: Vec<String> =
        message.lines().flat_map(|line| crate::wrap(line, columns - 4)).collect();
    rows.push(String::new());
    for (index, option) in options.iter().enumerate() {
        let lead = format!("{} {}. ", if index == pointer { '●' } else { ' ' }, index + 1);
        for (row, text) in crate::wrap(option, columns - 9).iter().enumerate() {
            rows.push(format!("{}{text}", if row == 0 { &lead } else { "     " }));
        }
    }
    let (edge, inside) = ("─".repeat(columns - 2), columns - 4);
    let rows: String = rows.iter().map(|row| format!("│ {row:inside$} │\n")).collect();
    format!(" > do the task\n\n╭{edge}╮\n{rows}╰{edge}╯\n")
}

#[test]
fn from_any_option_of_any_of_geminis_limit_dialogs_only_stop_is_chosen() {
    let credits = "Use AI Credits - Continue this request (Overage)";
    let manage = "Manage - View balance and purchase more credits";
    let buy = "Get AI Credits - Open browser to purchase credits";
    let dialogs: [(&str, &[&str]); 9] = [
        (LIMIT, &["Keep trying", "Stop"]),
        (LIMIT, &[SWITCH, UPGRADE, "Stop"]),
        (LIMIT, &[credits, manage, SWITCH, ABORT]),
        (LIMIT, &[credits, manage, ABORT]),
        (LIMIT, &[buy, SWITCH, ABORT]),
        (LIMIT, &[buy, ABORT]),
        (LIMIT, &["Stop", UPGRADE, SWITCH]),
        ("We are currently experiencing high demand.", &["Keep trying", SWITCH, "Stop"]),
        ("Your project has exceeded its monthly spending cap.", &[SWITCH, UPGRADE, "Stop"]),
    ];
    let gemini = reader("gemini");
    for ((message, options), columns) in dialogs.iter().flat_map(|each| [(each, 50), (each, 120)]) {
        for mut pointer in 0..options.len() {
            let chosen = (0..options.len()).find_map(|_| {
                let screen = gemini_dialog(columns, message, options, pointer);
                let reading = read(&gemini, &screen);
                assert_eq!(reading.state, PaneState::RateLimited, "{screen}");
                match reading.dismiss.concat().as_str() {
                    "Down" => pointer += 1,
                    "Up" => pointer -= 1,
                    "Enter" => return Some(options[pointer]),
                    keys => panic!("{keys:?} at\n{screen}"),
                }
                None
            });
            assert!(matches!(chosen, Some("Stop" | ABORT)), "{chosen:?} of {options:?}");
        }
    }
}

#[test]
fn a_dialog_with_no_harmless_option_in_sight_goes_to_a_person() {
    let gemini =
        |message, options, pointer| ("gemini", gemini_dialog(50, message, options, pointer));
    let quoted = format!("{LIMIT}\n● 1. Stop\nAllow execution of: 'echo'?");
    let wrapped = format!("Stop {}", "x".repeat(40));
    let wrapped = [wrapped.as_str(), SWITCH];
    let two_pointers = gemini_dialog(50, LIMIT, &["Stop", UPGRADE], 0).replace("  2.", "● 2.");
    let claude = |text: &str| ("claude", format!("{}\n{text}", "─".repeat(60)));
    let codex =
        |text: &str| ("codex", format!("{text}\n\n  Press enter to confirm or esc to go back"));
    let dialogs = [
        gemini(LIMIT, &[SWITCH, UPGRADE], 0),
        gemini(LIMIT, &["Stop and upgrade", SWITCH], 0),
        gemini(LIMIT, &wrapped, 0),
        gemini(LIMIT, &[UPGRADE, "Stop"], usize::MAX),
        ("gemini", two_pointers),
        gemini(&quoted, &["Allow once", "No, suggest changes (esc)"], 0),
        gemini("Model \"gemini-9\" was not found or is invalid.", &[SWITCH, UPGRADE, "Stop"], 0),
        gemini("Further action is required.", &["Verify your account", "Change authentication"], 0),
        claude(
            " Your Claude Code trial has ended.\n ❯ 1. Upgrade to Max\n   2. Add funds to continue with usage credits",
        ),
        claude(
            " You've reached your Fable limit for this week. Switch models?\n ❯ 1. Yes\n   2. No",
        ),
        codex("  Approaching rate limits\n› 1. Switch to gpt-mini\n  2. Keep current model"),
        codex("› 1. Try new model\n  2. Use existing model"),
    ];
    for (agent, screen) in dialogs {
        let reading = read(&reader(agent), &screen);
        assert_eq!((reading.state, reading.dismiss), (PaneState::NeedsInput, vec![]), "{screen}");
    }
}

#[test]
fn codex_is_never_made_to_ask_its_owner_for_more() {
    for (options, key) in [
        ("› 1. Yes (y)\n  2. No (default) (n)", "Down"),
        ("  1. Yes (y)\n› 2. No (default) (n)", "Enter"),
    ] {
        let screen =
            format!("  You've reached your workspace credit limit\n  Notify owner?\n\n{options}");
        assert_eq!(read(&reader("codex"), &screen).dismiss, [key]);
    }
}

#[test]
fn claude_codes_limit_menus_are_left_by_escape() {
    for menu in [
        " ❯ 1. Upgrade your plan\n   2. Stop and wait for limit to reset",
        " ❯ 1. Add funds to continue with usage credits\n   2. Wait here, then continue automatically at 5am",
        " ❯ Adjust monthly spend limit: $50\n   Wait for limit to reset",
    ] {
        let reading = read(&reader("claude"), &format!(" What do you want to do?\n\n{menu}\n"));
        assert_eq!(
            (reading.state, reading.dismiss.concat()),
            (PaneState::RateLimited, "Escape".into())
        );
    }
}

#[test]
fn a_manifest_for_the_first_release_loads_but_only_its_escape_is_pressed() {
    let person = (PaneState::NeedsInput, "");
    let cases = [
        (r#"["2"]"#, person),
        (r#"["Down", "Enter"]"#, person),
        (r#"["Escape", "y"]"#, person),
        (r#"["Escape", "Escape"]"#, (PaneState::RateLimited, "Escape")),
    ];
    for (keys, expected) in cases {
        let mut manifests = Manifests::default();
        let rule = "id = 'ours'\nstate = 'rate-limited'\nplace = 'dialog'\npattern = 'Usage limit'";
        manifests.extend(&format!("name = 'gemini'\n[[rule]]\n{rule}\ndismiss = {keys}")).unwrap();
        let screen = gemini_dialog(80, LIMIT, &[SWITCH, UPGRADE, "Stop"], 0);
        let reading = read(&manifests.reader("gemini").unwrap(), &screen);
        assert_eq!((reading.state, reading.dismiss.concat().as_str()), expected, "{keys}");
    }
}

#[test]
fn a_limit_names_a_model_only_when_it_is_that_models_own() {
    let claude = |banner: &str| ("claude", framed(&format!("  ⎿  {banner}")));
    let menu = "❯ go\n  ⎿  You've hit your Sonnet limit · resets 3pm (UTC)\n\n ❯ 1. Stop and wait for limit to reset";
    let cases = [
        (claude("You've hit your Opus limit · resets 3pm (UTC)"), Some("opus")),
        (claude("Opus weekly limit reached ∙ resets Jan 2"), Some("opus")),
        (claude("You've hit your weekly limit · resets 3pm · your Opus limit is separate"), None),
        (("claude", menu.to_owned()), Some("sonnet")),
        (("gemini", gemini_dialog(80, LIMIT, &[SWITCH, "Stop"], 0)), Some("pro")),
        (("codex", "■ You’ve hit your usage limit. Try again at 3:05 PM.\n\n› ".to_owned()), None),
    ];
    for ((agent, screen), model) in cases {
        let reading = read(&reader(agent), &screen);
        assert_eq!(reading.limited_model.as_deref(), model, "{screen}");
        assert!(reading.resets_at.is_some(), "{screen}");
    }
}
