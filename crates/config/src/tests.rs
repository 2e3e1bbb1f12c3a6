use std::fs;

use reveille_core::time::{MINUTE, SECOND};

use super::*;

const WORKER: &str = "[worker.w]\nagent = \"command\"\ncommand = [\"sh\"]\n";

fn load(files: &[(&str, &[u8])]) -> Result<(Config, BTreeMap<String, String>), String> {
    let dir = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(dir.path().join(name), bytes).unwrap());
    let config = Config::load(&dir.path().join(FILE_NAME), Presence::Required)
        .map_err(|error| error.to_string())?;
    let variables = config.programs.values().next().unwrap().variables().unwrap();
    Ok((config, variables))
}

fn variables(env: &[u8]) -> Result<Vec<(String, String)>, String> {
    let config = format!("{WORKER}env_file = \"e\"");
    Ok(load(&[(FILE_NAME, config.as_bytes()), ("e", env)])?.1.into_iter().collect())
}

#[test]
fn each_mistake_gets_its_line_and_a_suggestion() {
    let cases = [
        ("cont = 3", "unknown key \"cont\"", ":4:1", "did you mean \"count\"?"),
        ("count = \"3\"", "`count` in [worker.w]", ":4:9", "a whole number"),
        (
            "account = \"mian\"\n[account.main]",
            "account \"mian\", which is not defined",
            ":4:11",
            "did you mean \"main\"?",
        ),
        ("finish = \"trun\"", "cannot be \"trun\"", ":4:10", "did you mean \"turn\"?"),
        ("cooldown = 5", "`cooldown`", ":4:12", "such as \"30s\""),
        ("stall_after = \"0s\"", "too short", ":4:15", "10ms"),
        ("workdir = \"nowhere\"", "nowhere does not exist", ":4:11", "create it"),
        ("env_file = \"no.env\"", "no.env does not exist", ":4:12", "create it"),
        ("[workers.x]", "unknown key \"workers\"", ":4:2", "did you mean \"worker\"?"),
        (
            "[worker.x]\nagnet = \"claude\"",
            "unknown key \"agnet\"",
            ":5:1",
            "did you mean \"agent\"?",
        ),
        (
            "[worker.x]\nagent = \"command\"\ncommand = [\"no-such-program\"]",
            "not on PATH",
            ":6:11",
            "install it",
        ),
        ("[worker.\"../x\"]", "cannot name a worker", ":4:9", "a letter"),
        (
            "count = 1\n[worker.w-1]\nagent = \"command\"\ncommand = [\"sh\"]",
            "two workers",
            ":5:9",
            "rename",
        ),
        ("args = [\"open", "not TOML", ":4:", "missing quote"),
        ("pane = \"fleet:0\"", "for a worker in tmux", ":4:8", "driver = \"pane\""),
        ("driver = \"pane\"", "no screen to read", ":4:10", "remove"),
        ("[worker.x]\nagent = \"acp\"", "no `command`", ":5:9", "add one"),
        (
            "[worker.x]\nagent = \"codex\"\nprice = { input = 1 }",
            "two parts",
            ":6:9",
            "output = 10",
        ),
        ("[queue.q]\nprefer = [\"x\"]", "serves queue q", ":5:10", "there are none"),
        ("[notify]\nwebhook = \"example.org\"", "not a URL", ":5:11", "https://"),
    ];
    for (addition, what, place, help) in cases {
        let error = load(&[(FILE_NAME, format!("{WORKER}{addition}\n").as_bytes())]).unwrap_err();
        for part in [what, &format!("reveille.toml{place}"), help] {
            assert!(error.contains(part), "{addition:?} should mention {part:?}:\n{error}");
        }
    }
}

#[test]
fn a_worker_overrides_the_fleets_healing_and_its_accounts_variables() {
    let config = format!(
        "{WORKER}count = 2\ncooldown = \"5s\"\naccount = \"a\"\nenv = {{ B = \"worker\" }}\n\
         [account.a]\nenv = {{ A = \"account\", B = \"account\" }}\n[heal]\ncooldown = \"9s\"\nstall_after = \"1m\""
    );
    let (config, variables) = load(&[(FILE_NAME, config.as_bytes())]).unwrap();
    let heal = config.settings.workers["w-2"].heal;
    assert_eq!((heal.cooldown, heal.stall_after), (SECOND * 5, MINUTE));
    assert_eq!((variables["A"].as_str(), variables["B"].as_str()), ("account", "worker"));
    assert!(config.warnings[0].contains("w-1, w-2 share the workdir"));
}

#[test]
fn a_config_saved_on_windows_reads_like_a_clean_one() {
    let text =
        format!("\u{feff}\n\n{WORKER}instructions = \"\"\"one\ntwo\"\"\"\n").replace('\n', "\r\n");
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        assert_eq!(
            load(&[(FILE_NAME, bytes)]).unwrap().0.settings.workers["w"].instructions,
            "one\ntwo"
        );
    }
}

#[test]
fn an_env_file_reads_the_same_however_it_is_written() {
    let clean = variables(b"A=x y\nB=p$w#d\n").unwrap();
    assert_eq!(clean, [("A".to_owned(), "x y".to_owned()), ("B".to_owned(), "p$w#d".to_owned())]);
    for messy in [
        "\u{feff}export A=\"x y\"\r\n\r\n# note\r\n  export\tB='p$w#d' # why",
        "A = x y  # why\rB=\"p\\$w#d\"\r",
    ] {
        assert_eq!(variables(messy.as_bytes()).unwrap(), clean, "{messy:?}");
    }
}

#[test]
fn a_bad_env_line_is_named_without_being_shown() {
    for bad in ["sk-secret", "K=\"sk-secret", "K='a'sk-secret", "K K=sk-secret"] {
        let error = variables(format!("A=1\n\n{bad}\n").as_bytes()).unwrap_err();
        assert!(error.contains("/e:3:1") && !error.contains("sk-secret"), "{error}");
    }
}

#[test]
fn the_starter_is_valid_with_every_option_switched_on() {
    let dir = tempfile::tempdir().unwrap();
    fn option(line: &str) -> &str {
        line.strip_prefix("# ")
            .filter(|rest| rest.contains(" = ") || rest.starts_with('['))
            .unwrap_or(line)
    }
    fs::write(
        dir.path().join(FILE_NAME),
        template::starter(reveille_agents::AGENTS[0], &reveille_agents::AGENTS[1..4])
            .lines()
            .map(option)
            .collect::<Vec<_>>()
            .join("\n"),
    )
    .unwrap();
    let config = Config::load(&dir.path().join(FILE_NAME), Presence::Ignored).unwrap();
    assert_eq!((config.programs.len(), config.settings.routes.len()), (6, 3));
}
