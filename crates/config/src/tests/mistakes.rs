//! Each mistake is refused with its place and what to do.

use std::error::Error as _;

use super::*;

/// What is added to [`WORKER`], and then the error's message, line and column, and help.
type Case = [&'static str; 4];

#[track_caller]
fn assert_refused(cases: &[Case]) {
    let project = Project::new();
    for [addition, message, place, help] in cases {
        let error = project.load(format!("{WORKER}{addition}\n")).expect_err(addition).to_string();
        let lines: Vec<&str> = error.lines().collect();
        assert!(
            matches!(lines[..], [first, second, third] if first.contains(message)
                && second.ends_with(&format!("reveille.toml:{place}"))
                && third.contains(help)),
            "{addition:?} gave:\n{error}"
        );
    }
}

#[test]
#[rustfmt::skip]
fn a_misspelling_gets_a_suggestion() {
    assert_refused(&[
        ["cuont = 2", "unknown key \"cuont\" in [worker.w]", "4:1", "did you mean \"count\"?"],
        ["coldown = '1s'", "unknown key \"coldown\"", "4:1", "did you mean \"cooldown\"?"],
        ["envfile = 'e'", "unknown key \"envfile\"", "4:1", "did you mean \"env_file\"?"],
        ["price.inptu = 1", "in [worker.w.price]", "4:7", "did you mean \"input\"?"],
        ["[workers.x]", "unknown key \"workers\" in the config", "4:2", "did you mean \"worker\"?"],
        ["[worker.x]\nagnet = 'claude'", "unknown key \"agnet\"", "5:1", "did you mean \"agent\"?"],
        ["[heal]\nzebra = 1", "unknown key \"zebra\" in [heal]", "5:1", "expected one of: "],
        ["finish = 'trun'", "`finish` cannot be \"trun\"", "4:10", "did you mean \"turn\"?"],
        ["[worker.x]\nagent = 'cluade'", "cannot be \"cluade\"", "5:9", "did you mean \"claude\"?"],
        ["account = 'mian'\n[account.main]", "account \"mian\", which is not defined", "4:11", "did you mean \"main\"?"],
        ["[schedule.s]\nqueue = 'defualt'", "no queue \"defualt\"", "5:9", "did you mean \"default\"?"],
        ["[group.g]\nworkers = ['v']", "no worker named \"v\"", "5:11", "did you mean \"w\"?"],
    ]);
}

#[test]
fn what_is_not_toml_is_told_the_likely_cause() {
    assert_refused(&[
        ["args = [\"open", "not TOML", "4:14", "missing quote"],
        ["count\u{a0}= 2", "not TOML", "4:6", "no-break space"],
        ["workdir = “here”", "not TOML", "4:11", "curly quotes"],
        ["```", "not TOML", "4:4", "Markdown's fence"],
    ]);
}

#[test]
#[rustfmt::skip]
fn a_value_of_another_type_is_told_the_right_one() {
    assert_refused(&[
        ["count = '3'", "`count` in [worker.w]", "4:9", "a whole number from 0 to 10000"],
        ["count = 3.0", "`count` in [worker.w]", "4:9", "a whole number"],
        ["count = 10_001", "`count` in [worker.w]", "4:9", "from 0 to 10000"],
        ["cooldown = 5", "`cooldown`", "4:12", "such as \"30s\""],
        ["args = ['a', 1]", "`args`", "4:8", "a list of strings"],
        ["workdir = \"\\u0000\"", "`workdir`", "4:11", "a string"],
        ["env = { A = 1 }", "`A` in [worker.w.env]", "4:13", "a string, in quotes"],
        ["env = ['A=1']", "`env` in [worker.w]", "4:7", "{ NAME = \"value\" }"],
        ["[notify]\ndesktop = 'yes'", "`desktop`", "5:11", "true or false"],
        ["[queue]\nmax_attempts = 1", "directly under [queue]", "5:1", "[queue.main]"],
        // Left to itself, serde takes a list for a struct, and a table for an enum.
        ["price = [1, 2]", "`price`", "4:9", "a table"],
        ["finish = { turn = {} }", "`finish`", "4:10", "a string"],
    ]);
}

#[test]
#[rustfmt::skip]
fn a_value_that_its_type_refuses_is_pointed_at() {
    assert_refused(&[
        ["stall_after = '0s'", "`stall_after` in [worker.w] is too short", "4:15", "10ms"],
        ["cooldown = '1s'\npark_after = 'soon'", "`park_after`", "5:14", "not a duration"],
        ["[store]\nlease = '1s'", "`lease` in [store] is too short", "5:9", "2s"],
        ["[account.a]\nmax_daily_cost = 0", "`max_daily_cost`", "5:18", "dollars above zero"],
        ["[queue.q]\nmax_cost = inf", "`max_cost`", "5:12", "dollars above zero"],
        ["queues = ['a b']", "not a name", "4:10", "a letter"],
        ["[worker.\"../x\"]", "cannot name a worker", "4:9", "a letter"],
        ["env = { 1A = 'x' }", "not a variable's name", "4:9", "NAME = \"value\""],
        ["[notify]\ncommand = []", "names no program", "5:11", "./run.sh"],
        ["[notify]\nwebhook = 'example.org'", "not a URL", "5:11", "https://"],
        ["[queue.q]\nbase = '--all'", "`base` in [queue.q]", "5:8", "names a branch"],
        ["[schedule.s]\ntext = 'x'\ncron = 'often'", "schedule s", "6:8", "MON-FRI"],
        ["[schedule.s]\ntext = 'x'\ncron = '@daily'\nzone = 'Mars'", "time zone", "7:8", "Europe/Paris"],
    ]);
}

#[test]
#[rustfmt::skip]
fn keys_that_do_not_go_together_are_refused() {
    assert_refused(&[
        ["count = 1\n[worker.w-1]\nagent = 'command'\ncommand = ['./task']", "two workers", "5:9", "rename"],
        ["pane = 'fleet:0'", "`pane` is for a worker in tmux", "4:8", "driver = \"pane\""],
        ["driver = 'pane'", "no screen to read", "4:10", "remove"],
        ["instructions = 'a'\ninstructions_file = 'b'", "two sets", "5:21", "keep"],
        ["[worker.x]", "has no `agent`", "4:9", "agent = \"claude\""],
        ["[worker.x]\nagent = 'acp'", "no `command`", "5:9", "add one"],
        ["[worker.x]\nagent = 'codex'\nprice = { input = 1 }", "two parts", "6:9", "output = 10"],
        ["[queue.q]\nprefer = ['x']", "serves queue q", "5:10", "there are none"],
        ["[queue.q]\nsquash = true", "leaves it on its branch", "5:10", "land = \"merge\""],
        ["[queue.q]\nprotect = ['ci/[a']", "not a pattern for paths", "5:11", "missing ']'"],
        ["[queue.q]\ntests = ['../tests']", "not a pattern for paths", "5:9", "cannot leave the repository"],
        ["[queue.q]\nreviewer = 'default'", "a queue with a repository", "5:12", "repo = \".\""],
        ["[queue.q]\nhold_for = ['test-bent']", "\"test-bent\"", "5:12", "did you mean \"tests-bent\"?"],
        ["[queue.q]\ncopy = ['.env']", "a queue with a repository", "5:8", "repo = \".\""],
        ["[queue.q]\ncopy = ['../.env']", "inside the repository", "5:8", "from the top"],
        ["[queue.q]\ncopy = ['.git/config']", "inside the repository", "5:8", "from the top"],
        ["[queue.q]\nland = 'merge'", "no repository", "5:8", "repo = \".\""],
        ["[account.a]\nleave = 40", "`leave`", "5:9", "in quotes, such as \"40%\""],
        ["[account.a]\nleave = '100%'", "`leave`", "5:9", "below 100"],
        ["[account.a]\nhours = '10pm'", "not two times of day", "5:9", "22:00-07:30"],
        ["[account.a]\nhours = '9:00-09:00'", "at the same time", "5:9", "22:00-07:30"],
        ["[account.a]\nzone = 'Paris'\nhours = '9:00-17:00'", "no time zone \"Paris\"", "5:8", "Europe/Paris"],
        ["[account.a]\nzone = 'UTC'", "`zone` is for an account with `hours`", "5:8", "22:00-07:30"],
        ["[queue.q]\nstack = true", "`stack` is for a queue with a repository", "5:9", "repo = \".\""],
        ["[queue.q]\nsetup = 'make'", "`setup` is for a queue with a repository", "5:9", "repo = \".\""],
        ["[source.s]\nall = true", "has no `kind`", "4:9", "kind = \"beads\""],
        ["[source.s]\nkind = 'beads'\nrepo = 'a/b'", "another kind of source", "6:1", "kind = \"github\""],
        ["[source.s]\nkind = 'github'\nrepo = 'a/b'", "which items are approved", "4:9", "all = true"],
    ]);
}

#[test]
#[rustfmt::skip]
fn what_is_missing_on_disk_is_named() {
    assert_refused(&[
        ["workdir = 'nowhere'", "nowhere does not exist", "4:11", "create it"],
        ["env_files = ['no.env']", "no.env does not exist", "4:13", "create it"],
        ["env_file = 'a'\nenv_files = ['b']", "`env_file` as well", "5:13", "list them all"],
        ["[schedule.s]\ntext_file = 'no.md'", "no.md", "5:13", "relative to the config"],
        ["[schedule.s]\ntext = 'a'\ntext_file = 'b'", "given twice", "6:13", "keep `text`"],
        ["env_file = 'no.env'", "no.env does not exist", "4:12", "create it"],
        ["[queue.q]\nrepo = '.'", "not the top of a git repository", "5:8", "git init"],
        ["[worker.x]\nagent = 'command'\ncommand = ['no-such-program']", "not on PATH", "6:11", "install it"],
        ["[worker.x]\nagent = 'claude'\ncommand = ['./no-claude']", "no-claude does not exist", "6:11", "npm install"],
    ]);
}

#[test]
fn neither_an_error_nor_its_sources_show_a_secret() {
    for text in [
        "[account.a]\nenv = 'hunter2'",
        "[account.a]\nenv = { KEY = ['hunter2'] }",
        "[account.a]\nenv = { KEY = hunter2 }",
        "[account.a]\nenv = { KEY = 'hunter2 }",
        "[account.a]\nkey = 'hunter2'",
        "[notify]\nwebhook = 'example.org/hunter2'",
        "[notify]\ncommand = 'page --token hunter2'",
        "[store]\nurl = 'postgres://me:hunter2@host/db'",
        "[store]\nurl = 'host=h password=hunter2'",
        "[queue.q]\npush = 'https://hunter2@example.org/repo'",
    ] {
        let error = parse(text).expect_err(text);
        let sources = std::iter::successors(error.source(), |&source| source.source());
        let shown: String = sources.map(|source| source.to_string()).collect();
        let shown = format!("{error} {error:?} {shown}");
        assert!(shown.contains("reveille.toml:2:") && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
#[rustfmt::skip]
fn the_pages_address_may_carry_no_secret() {
    assert_refused(&[
        ["[notify]\npage_url = 'https://h/?token=abc'", "more than the page's address", "5:12", "leave out any token"],
        ["[notify]\npage_url = 'https://me:secret@h/'", "more than the page's address", "5:12", "leave out any token"],
    ]);
}
