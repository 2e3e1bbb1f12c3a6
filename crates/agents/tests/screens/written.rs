//! Screens that the real agents cannot be made to show against a loopback API, or that only other
//! versions draw. The wordings are those in the agents' programs, and are wrapped to any width.

use reveille_agents::screen::PaneState;
use reveille_agents::screen::PaneState::{
    AuthDead, ContextFull, Idle, NeedsInput, RateLimited, Unknown, Working,
};

use crate::{AGENTS, Screen, misread, read, reader, wrap};

/// In these, `═` stands for a line across the pane, `▄` and `▀` for a row of half blocks, and `→`
/// for the space that pushes the rest of a line to the right edge.
const CLAUDE_BOX: &str = "\n═\n❯ \n═\n  ? for shortcuts";
const CODEX_BOX: &str = "\n› Explain this codebase\n\n  gpt-6 high · ~/work";
const GEMINI_BOX: &str = "\n▄\n >   Type your message or @path/to/file\n▀\n ~/work→gemini-2.5-pro";
const OPENCODE_BOX: &str = "\n  ┃\n  ┃\n  ┃  Build · Sonnet\n  ╹▀▀▀▀▀▀▀▀";

const JSON_401: &str = r#"API Error: 401 {"type":"error","error":{"type":"authentication_error","message":"OAuth token has expired. Please obtain a new token or refresh your existing token."},"request_id":"req_0"}"#;
const NO_REFRESH: &str = "Your access token could not be refreshed because your refresh token was revoked. Please log out and sign in again.";

fn claude() -> Vec<(PaneState, String)> {
    let above = |output: &str| format!("❯ do the task\n{output}\n{CLAUDE_BOX}");
    let below = |footer: &str| format!("❯ do the task\n{CLAUDE_BOX}\n{footer}");
    let limit = "  ⎿  You've hit your weekly limit · resets 3pm (UTC)";
    let short_menu = " What now?\n ❯ 1. Stop and wait\n   2. Upgrade your plan";
    let tasks = "     ◻ Port it\n".repeat(30);
    vec![
        (AuthDead, above(&format!("  ⎿  {JSON_401} · Please run /login"))),
        (AuthDead, above(&format!("\n● Please run /login · {JSON_401}"))),
        (AuthDead, above("  ⎿  AWS credentials expired or invalid")),
        (AuthDead, above("  ⎿  Something new went wrong · Please run /login")),
        (RateLimited, above("  ⎿  Something new ran out · resets 3pm (UTC)")),
        (AuthDead, above("\n● OAuth token revoked")),
        (
            RateLimited,
            below("  ⚠ Usage limit reached · continuing automatically at 2am · esc to cancel"),
        ),
        (AuthDead, below("→Not logged in · Run /login")),
        (RateLimited, above("  ⎿  You're out of extra usage · resets 3am (UTC)")),
        (RateLimited, above("  ⎿  You've hit your org's monthly spend limit · ask your admin")),
        (RateLimited, above("  ⎿  You've hit your team's shared budget · ask your admin")),
        (RateLimited, above("  ⎿  Your seat type doesn't include usage credits")),
        (RateLimited, above("∷ API Error: 400 You have reached your specified API usage limits.")),
        (RateLimited, above(&format!("\n● Now for the parser (the hard part).\n{limit}"))),
        (RateLimited, above(&format!("  ⎿  Invalid API key · Please run /login\n{limit}"))),
        (RateLimited, above(&format!("{limit}\n\n❯ /rate-limit-options"))),
        (RateLimited, above(&format!("{limit}\n\n● How is Claude doing this session?\n  1: Bad"))),
        (RateLimited, below("  5-hour limit reached ∙ resets 3pm")),
        (RateLimited, below("  Opus | Usage limit reached | ~/work")),
        (RateLimited, format!("● Done.\n\n→Weekly limit reached · resets 3pm{CLAUDE_BOX}")),
        (RateLimited, above("\n● Edit(a.rs)\n  └ Added 1 line\n  └ API Error: Rate limit reached")),
        (
            RateLimited,
            above("\n● The scout is back.\n  └ You've hit your limit · resets 3pm (UTC)"),
        ),
        (Idle, above("\n● Bash(peek w2)\n  └ You've hit your limit · resets 3pm (UTC)")),
        (RateLimited, above(&format!("\n✻ Porting…\n{limit}"))),
        (Working, above("\n✻ Porting…\n  ⎿  API Error (429) · Retrying in 3 seconds…")),
        (RateLimited, format!("❯ do the task\n{limit}\n\n═\n{short_menu}")),
        (NeedsInput, format!("❯ do the task\n\n● The build is red.\n\n═\n{short_menu}")),
        (
            AuthDead,
            above(&format!("  ⎿  Something {}went wrong · Please run /login", "new ".repeat(20))),
        ),
        (AuthDead, above("\n● Login reached its time limit · Please run /login")),
        (ContextFull, above("\n● Autocompact is thrashing: the context refilled to the limit")),
        (
            ContextFull,
            above(
                "  ⎿  Compaction failed · conversation could not be reduced below the context limit",
            ),
        ),
        (
            Idle,
            "❯ why does w2 show\n  ❯ 1. Stop and wait for limit to reset\n═\n  ⏸ plan mode on"
                .to_owned(),
        ),
        (RateLimited, above("  ⎿  You've hit your weekly limit\n     Ask your admin for more.")),
        (Idle, above("  ⎿  Opus limit reached\n     now using Sonnet")),
        (Idle, below("  Approaching usage limit · resets 3pm")),
        (Idle, below("  Opus limit reached · now using Sonnet")),
        (Idle, above("  ⎿  You've hit your fast limit · resets in 5m")),
        (Idle, above(&format!("\n● Bash(peek w2)\n  ⎿  Please run /login · {JSON_401}"))),
        (Idle, above(&format!("\n● Bash(peek w2)\n  ⎿  w2 shows:\n\n     {limit}"))),
        (Idle, above(&format!("\n● w2 shows this:\n\n  {limit}"))),
        (Idle, above("\n● Bash(make)\n  ⎿  Error: Exit code 2")),
        (Idle, above("\n● API Error handling is in place.")),
        (Idle, above("∷ API Error: 500 Internal server error\n\n● Back at work.")),
        (Idle, "> Please run /login\n\n╭═\n│ > │\n╰═\n  ? for shortcuts".to_owned()),
        (Unknown, above("∷ API Error: Repeated 529 Overloaded errors")),
        (Unknown, above("∷ API Error: Server is limiting requests (not your usage limit)")),
        (Unknown, above("  ⎿  Request timed out")),
        (Working, above(&format!("\n✻ Porting… (3s)\n  ⎿  ◼ Read it\n{tasks}"))),
        (Working, above("\n✻ Porting… (3s)\n\n  ❯ a prompt that is queued")),
        (Working, above("\n✻ Thinking (3s · esc to interrupt)")),
        (
            NeedsInput,
            "═\n Name this session\n═\n❯ parser\n═\n Enter to save · Esc to cancel".to_owned(),
        ),
        (NeedsInput, "═\n Paste the code here\n\n > \n\n Esc to cancel".to_owned()),
        (NeedsInput, "═\n Pick a theme\n\n ❯ Dark\n   Light".to_owned()),
        (NeedsInput, "Do you want to keep it?\n\n❯ Keep\n  Discard".to_owned()),
        (NeedsInput, format!("═\n Go on?\n ❯ 1. Yes\n   2. No\n{}  3 tasks", "\n".repeat(400))),
        (
            NeedsInput,
            "● It showed:\n  2. Stop and wait for limit to reset\n═\n ❯ 1. Yes\n   2. No"
                .to_owned(),
        ),
        (NeedsInput, "● You can:\n  Wait for limit to reset\n═\n ❯ 1. Yes\n   2. No".to_owned()),
    ]
}

fn codex() -> Vec<(PaneState, String)> {
    let above = |output: &str| format!("› do the task\n\n{output}\n{CODEX_BOX}");
    vec![
        (AuthDead, above(&format!("■ {NO_REFRESH}"))),
        (AuthDead, above("■ Your authentication session could not be refreshed automatically.")),
        (RateLimited, above("■ Your workspace is out of credits. Add credits to continue.")),
        (RateLimited, above("■ You hit your spend cap set by the owner of your workspace.")),
        (
            RateLimited,
            "  Usage limit reached\n  Request increase?\n\n  1. Yes (y)\n› 2. No (default) (n)"
                .to_owned(),
        ),
        (Idle, above(&format!("• Ran peek w2\n  └ w2 shows:\n    ■ {NO_REFRESH}"))),
        (Idle, above(&format!("• w2 shows this:\n\n  ■ {NO_REFRESH}"))),
        (Idle, above("• It builds.\n\n  Do you want me to commit it?")),
        (Idle, format!("{CODEX_BOX}{}", "\n  / for commands".repeat(9))),
        (NeedsInput, "  Port the parser\n❯ Mend the clock\n  2h ago".to_owned()),
        (Idle, format!("❯ codex\n╭═\n│ OpenAI Codex\n╰═\n{CODEX_BOX}")),
        (Idle, above("◦ Working (3s • esc to interrupt)\n\n■ Conversation interrupted")),
        (Idle, above("■ MCP client for `docs` failed to start: 401 Unauthorized")),
        (Idle, "codex\nDone.\n\n▌ Ask Codex to do anything\n ⏎ send   ⌃J newline".to_owned()),
        (Unknown, above("■ Selected model is at capacity. Please try a different model.")),
        (
            Working,
            above("• Reading the tests (3s • esc to …\n\n• Queued follow-up inputs\n  ↳ more"),
        ),
        (Working, above("• Working")),
        (Idle, above("• Working tree is clean.")),
        (Idle, "• It builds.\n\n▌ Ask Codex to do anything".to_owned()),
        (Unknown, above("• Edited a.rs\nError: the turn could not be saved")),
        (NeedsInput, "  Updated  Conversation\n> 2h ago   Port it\n  3h ago   Test it".to_owned()),
        (NeedsInput, "  Skills\n\n› [x] Scout\n  [ ] Writer".to_owned()),
    ]
}

fn gemini() -> Vec<(PaneState, String)> {
    let above = |output: &str| format!("▄\n > do the task\n▀\n{output}\n{GEMINI_BOX}");
    vec![
        (Idle, above("✦ Done.")),
        (Idle, "✦ Done.\n\n▄\n > Port it.\n\n   Then test it.\n▀\n ~/work".to_owned()),
        (Idle, above(&format!("╭═\n│ ✓ Shell peek w2\n│ ✕ [{JSON_401}]\n╰═"))),
        (Idle, "✦ Done.\n\n╭═\n│ >   Type your message or @path/to/file │\n╰═\n~/work".to_owned()),
        (AuthDead, above("✕ [API Error: API key not valid. Please pass a valid API key.]")),
        (RateLimited, above("✕ [API Error: You have exhausted your daily quota on this model.]")),
        (
            ContextFull,
            above("ℹ Sending this message (90000 tokens) might exceed the context window limit."),
        ),
        (Unknown, above("✕ [API Error: Model stream ended with empty response text.]")),
        (Working, above(" Reading (esc to cancel, 3s)")),
        (NeedsInput, "▄\n > do the task\n▀\n╭═\n│ Go on?\n│ ● Keep it\n│   Undo it\n╰═".to_owned()),
    ]
}

fn opencode() -> Vec<(PaneState, String)> {
    let error = |text: &str| format!("  ┃\n  ┃  {text}\n  ┃\n{OPENCODE_BOX}");
    let retrying = |text: &str| format!("{OPENCODE_BOX}\n   ⬝⬝■■ {text} [retrying in 9s]");
    let closed = |lines: &str, ending: &str| {
        format!("  ┃\n  ┃  {lines}\n  ┃\n\n     ▣  Build · Sonnet{ending}\n{OPENCODE_BOX}")
    };
    vec![
        (Unknown, closed("Something new went wrong", "")),
        (RateLimited, closed("Your team has used all of its\n  ┃  quota for today", "")),
        (ContextFull, closed("This model's maximum prompt length is 8192", "")),
        (Idle, closed("Raise the quota", " · interrupted")),
        (Idle, closed("Raise the quota", " · 3.1s")),
        (Idle, closed("$ peek w2\n  ┃  w2 is over its quota", "")),
        (Idle, "  ┃\n  ╹▀▀▀▀▀▀▀▀\n  Build Sonnet".to_owned()),
        (AuthDead, error("Token refresh failed: 401")),
        (RateLimited, error("Insufficient balance.")),
        (ContextFull, error("Input exceeds context window of this model")),
        (RateLimited, retrying("Free usage exceeded")),
    ]
}

fn drawn(template: &str, columns: usize) -> String {
    let row = |line: &str| match line {
        "▄" | "▀" => line.repeat(columns),
        _ if line.ends_with('═') => {
            line.replace('═', &"─".repeat(columns + 1 - line.chars().count()))
        }
        _ if line.contains('→') => line.replace('→', &" ".repeat(columns - line.chars().count())),
        _ if line.chars().count() <= columns => line.to_owned(),
        _ => {
            let (lead, words) = line.split_at(line.find(char::is_alphabetic).unwrap());
            let hang = if lead.starts_with('│') {
                "│ ".to_owned()
            } else {
                " ".repeat(lead.chars().count())
            };
            format!(
                "{lead}{}",
                wrap(words, columns - lead.chars().count()).join(&format!("\n{hang}"))
            )
        }
    };
    template.split('\n').map(row).collect::<Vec<_>>().join("\n")
}

pub(crate) fn screens(columns: usize) -> Vec<Screen> {
    let of = |(agent, cases): (&'static str, Vec<(PaneState, String)>)| {
        cases.into_iter().map(move |(state, template)| {
            let text = drawn(&template, columns);
            Screen { agent, name: format!("\n{text}\n"), state: Some(state), text }
        })
    };
    AGENTS.into_iter().zip([claude(), codex(), gemini(), opencode()]).flat_map(of).collect()
}

#[test]
fn a_screen_reads_the_same_at_any_width_and_wherever_it_stands_in_the_pane() {
    let readers = AGENTS.map(|agent| (agent, reader(agent)));
    for (columns, above, below) in [(50, 0, 0), (120, 0, 300), (400, 300, 0)] {
        let mut screens = screens(columns);
        for screen in &mut screens {
            screen.text = format!("{}{}{}", "\n".repeat(above), screen.text, "\n".repeat(below));
        }
        let wrong: Vec<String> =
            readers.iter().flat_map(|(agent, reader)| misread(&screens, agent, reader)).collect();
        assert!(wrong.is_empty(), "at {columns} columns: {}", wrong.join("\n"));
    }
}

#[test]
fn nothing_may_be_typed_at_a_dialog_and_an_unknown_error_leaves_the_box_in_sight() {
    let readers = AGENTS.map(|agent| (agent, reader(agent)));
    for Screen { agent, name, state, text } in screens(80) {
        let (_, reader) = readers.iter().find(|(name, _)| *name == agent).unwrap();
        let reading = read(reader, &text);
        assert!(state != Some(NeedsInput) || reading.typed.is_none(), "{name}");
        assert_eq!(reading.is_at_unknown_error(), state == Some(Unknown), "{name}");
    }
}
