//! Whatever an agent prints, its codec reads it the same after being stored and loaded.
#![no_main]

use reveille_agents::{AGENTS, Input, Launch, Out, Session, Speech, records};
use reveille_core::action::Prompt;
use reveille_core::settings::{PaneSpec, WorkerSpec};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let in_pane =
        WorkerSpec { pane: Some(PaneSpec::default()), ..WorkerSpec::new("claude") };
    for spec in AGENTS.iter().map(|agent| agent.worker(false)).chain([in_pane]) {
        let mut kept = Session::new(&spec, 1);
        let launch =
            Launch { worker: &"w".into(), spec: &spec, workdir: "", reveille: "", token: "", resume: None, speech: None };
        kept.codec().launch(&launch, &mut Out::default());
        for line in text.lines() {
            let mut stored: Session = serde_json::from_value(serde_json::json!(kept)).unwrap();
            let [expected, got] = [&mut kept, &mut stored].map(|session| feed(session, line));
            assert_eq!((expected.observations, expected.written), (got.observations, got.written));
        }
    }
    text.lines().for_each(|line| drop((records::transcript(line), records::hook(line))));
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
