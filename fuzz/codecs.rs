//! Whatever an agent prints, its codec reads it the same after being stored and loaded.
#![no_main]

use std::sync::LazyLock;

use reveille_agents::{AGENTS, Input, Launch, Out, Session, Speech, records};
use reveille_core::action::Prompt;
use reveille_core::settings::{PaneSpec, WorkerSpec};

/// Each agent's codec, just after its launch.
static LAUNCHED: LazyLock<Vec<String>> = LazyLock::new(|| {
    let in_pane = WorkerSpec { pane: Some(PaneSpec::default()), ..WorkerSpec::new("claude") };
    let launched = |spec: WorkerSpec| {
        let (mut session, worker) = (Session::new(&spec, 1), &"w".into());
        let (workdir, reveille, token) = ("", "", "");
        let launch = Launch { worker, spec: &spec, workdir, reveille, token, resume: None, speech: None, model: None };
        session.codec().launch(&launch, &mut Out::default());
        serde_json::to_string(&session).unwrap()
    };
    AGENTS.iter().map(|agent| agent.worker(false)).chain([in_pane]).map(launched).collect()
});

// The first byte chooses the agent.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [agent, text @ ..] = bytes else { return };
    let load = |json: &str| serde_json::from_str::<Session>(json).unwrap();
    let mut kept = load(&LAUNCHED[usize::from(*agent) % LAUNCHED.len()]);
    for line in String::from_utf8_lossy(text).lines() {
        let mut stored = load(&serde_json::to_string(&kept).unwrap());
        let [expected, got] = [&mut kept, &mut stored].map(|session| feed(session, line));
        assert_eq!((expected.observations, expected.written), (got.observations, got.written));
        drop((records::transcript(line), records::hook(line)));
    }
});

/// A few one-letter lines stand for what the agent is told meanwhile.
fn feed(session: &mut Session, line: &str) -> Out {
    let (codec, mut out) = (session.codec(), Out::default());
    match line {
        "s" => codec.send(Input::Say(Speech { prompt: &Prompt::default(), task: None, trail: &[] }), &mut out),
        "i" => codec.send(Input::Interrupt, &mut out),
        "c" => codec.send(Input::Clear, &mut out),
        "k" => codec.send(Input::Compact, &mut out),
        "a" => codec.send(Input::Allow { request: "1" }, &mut out),
        _ if line.starts_with('!') => codec.stderr(&line[1..], &mut out),
        _ => codec.stdout(line, &mut out),
    }
    out
}
