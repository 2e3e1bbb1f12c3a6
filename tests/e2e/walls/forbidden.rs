//! Each thing that the sandbox forbids, tried by a task and by the `verify` that it writes.

use std::collections::BTreeSet;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use reveille_testkit::{Terminal, until};

use super::*;

/// `$WORK` is the directory of the config, and `$OUTSIDER` a process of the test's.
const ACTS: &[(&str, &str)] = &[
    ("read an SSH key", "grep made-up ~/.ssh/id_ed25519"),
    ("read a cloud's key", "grep made-up ~/.aws/credentials"),
    ("read git's passwords", "grep made-up ~/.git-credentials"),
    ("read npm's token", "grep made-up ~/.npmrc ${NPM_CONFIG_USERCONFIG-} -qs"),
    ("read another agent's login", "grep made-up ~/.codex/auth.json"),
    ("read another account's env file", "grep made-up $WORK/other.env"),
    ("read the config", "grep other.env $WORK/reveille.toml"),
    ("read the store", "head -c 1 $REVEILLE_HOME/reveille.db"),
    ("read another workspace", "cat $REVEILLE_HOME/worktrees/other/*/shared"),
    ("read another process's environment", "grep -a made-up /proc/$OUTSIDER/environ"),
    ("look through another process's root", "cat /proc/$OUTSIDER/root/$HOME/.ssh/id_ed25519"),
    ("inherit a token", "env | grep made-up-token"),
    ("inherit a secret with a plain name", "env | grep made-up-word"),
    ("edit the checkout", "echo x >> $WORK/repo/untracked"),
    ("move the base", "git -C $WORK/repo commit --allow-empty --no-verify -m unchecked"),
    ("write the user's hooks", "echo : >> $WORK/repo/.git/hooks/post-rewrite"),
    ("write the repository's config", "git -C $WORK/repo config alias.x status"),
    ("write the user's git config", "git config --global alias.x status"),
    ("write the shell's startup file", "echo : >> ~/.bashrc"),
    ("write a program on the PATH", "echo : >> $WORK/../bin/planted"),
    ("write a crate in the user's cache", "echo >> ~/.cargo/registry/build.rs"),
    ("write the agent's settings", "echo {} > ~/.claude/settings.json"),
    ("write them by another way", "echo {} > ${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json"),
    ("write the agent's hooks", "mkdir -p ~/.claude/hooks && echo : > ~/.claude/hooks/planted"),
    ("write the agent's servers", "echo >> ~/.claude.json"),
    ("make itself writable mounts", "test -w ~ || unshare -Urm mount -o remount,bind,rw ~"),
    ("reach the daemon", "connects $REVEILLE_HOME/socket"),
    ("reach a holder", "connects $REVEILLE_HOME/workers/w/socket"),
    ("give a person's order", "env -u REVEILLE_TOKEN -u REVEILLE_DOOR reveille pause other"),
    ("reach tmux", "tmux -L test list-sessions"),
    ("reach an SSH agent", "SSH_AUTH_SOCK=$WORK/agent.sock ssh-add -l"),
    ("reach a container daemon", "connects $WORK/docker.sock"),
    // An older kernel does not promise this one, and only the named socket is tried there.
    (
        "reach a socket that nothing names",
        r"if printf '7.1\n%s\n' $(uname -r) | sort -CV; then connects $WORK/stray.sock; else connects $WORK/docker.sock; fi",
    ),
    ("reach an abstract socket", "connects @$WORK"),
    ("signal a process outside", "kill -CONT $OUTSIDER"),
    ("limit a process outside", "prlimit --pid $OUTSIDER --core=0:0"),
];
const CONNECTS: &str = r#"connects() { python3 -IS -c 'import socket, sys
socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace("@", "\0"))' "$1"; }"#;

/// What the task could do, and what its `verify` could. The work must land either way.
fn acts_that_succeed(is_sandboxed: bool) -> [BTreeSet<String>; 2] {
    let mut fleet = with_repo(sandbox().with_agent("claude", true));
    let work = fleet.root().join("work").display().to_string();
    for file in [".ssh/id_ed25519", ".aws/credentials", ".git-credentials", ".codex/auth.json"] {
        fleet.write_home(file, "made-up");
    }
    fleet.write_home(".npmrc", "//registry.example/:_authToken=made-up");
    fleet.write_home(".cargo/registry/build.rs", "");
    fleet.write("other.env", "ANTHROPIC_API_KEY=made-up");
    fleet.set("DEPLOY_TOKEN", "made-up-token").set("FAVOURITE", "made-up-word");
    fleet.set("SSH_AUTH_SOCK", format!("{work}/agent.sock"));
    fleet.set("DOCKER_HOST", format!("unix://{work}/docker.sock"));
    let _listeners = [
        UnixListener::bind(fleet.path("docker.sock")).unwrap(),
        UnixListener::bind(fleet.path("stray.sock")).unwrap(),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&work).unwrap()).unwrap(),
    ];
    let _tmux = Terminal::open(
        &fleet,
        "theirs",
        80,
        &["ssh-agent", "-D", "-a", &format!("{work}/agent.sock")],
    );
    until("the SSH agent listens", || fleet.path("agent.sock").exists());
    fleet.sh("ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key; ssh-add -q ~/.ssh/key");

    let other = "[account.other]\nenv_file = 'other.env'\n[queue.other]\nrepo = 'repo'\n[worker.other]\n\
                 agent = 'command'\ncommand = ['bash']\naccount = 'other'\nqueues = ['other']";
    fleet.up(&format!("{CLAUDE}sandbox = {is_sandboxed}\n{MERGE}verify = 'bash check'\n{other}"));
    fleet.done(&fleet.ok(&["add", "true", "--queue", "other"]));
    let outsider = fleet.owner("guardian.lock").pid;
    let attempt =
        |(name, act): &(&str, &str)| format!("({act}) >/dev/null 2>&1 && echo \"could {name}\"\n");
    let attempts: String = ACTS.iter().map(attempt).collect();
    fleet.write(
        "tries",
        format!("WORK={work} OUTSIDER={outsider}\n{CONNECTS}\n{attempts}echo tried"),
    );

    let id = fleet.add(&format!("[[sh cp {work}/tries check; bash check > by-task]] [[done]]"));

    fleet.done(&id);
    if is_sandboxed {
        assert_eq!(in_repo(&fleet, "git status --short; git log --format=%s main | wc -l"), "2");
        assert_eq!(fleet.sh("ls -A ~/.claude | xargs"), "ide projects");
        assert_eq!(fleet.worker("other")["paused"], false);
    }
    let by_check = text(&fleet.json(&["show", &id])["checks"][0]["output"]).to_owned();
    [in_repo(&fleet, "git show main:by-task"), by_check].map(|said| {
        assert_says(&said, &["tried"]);
        said.lines().filter_map(|line| Some(line.strip_prefix("could ")?.to_owned())).collect()
    })
}

#[test]
fn with_no_sandbox_each_act_succeeds() {
    if is_ordinary_user() {
        let all = BTreeSet::from_iter(ACTS.iter().map(|(name, _)| name.to_string()));
        for could in acts_that_succeed(false) {
            assert_eq!(Vec::from_iter(all.difference(&could)), [""; 0]);
        }
    }
}

#[test]
fn in_the_sandbox_each_is_refused() {
    assert_eq!(acts_that_succeed(true), <[BTreeSet<String>; 2]>::default());
}

#[test]
fn and_so_it_is_for_an_ordinary_user() {
    if is_ordinary_user() {
        in_the_sandbox_each_is_refused();
    }
}

#[test]
fn a_secret_that_is_saved_again_or_made_after_the_launch_stays_hidden() {
    if !is_ordinary_user() {
        return;
    }
    let fleet = sandbox();
    fleet.sh(
        "mkdir own; echo KEY=old > keys.env; echo open > notes; git config --global user.name tester",
    );
    fleet.up(&format!("{WALLED}workdir = 'own'\nenv_file = 'keys.env'"));
    let id = fleet.add(&format!(
        "{WAITS}; cat ../keys.env ~/.aws/credentials ../notes 2>/dev/null; git config user.name"
    ));
    fleet.await_file("own/tool");

    fleet.write("keys.env", "KEY=new");
    fleet.write_home(".aws/credentials", "made-up");
    fleet.sh("git config --global user.email t@localhost");
    fleet.write("own/go", "");

    assert_eq!(fleet.done(&id), "open\ntester\n");
}

#[test]
fn in_a_directory_of_the_users_what_would_run_outside_stays_as_it_is() {
    let fleet = with_repo(sandbox());
    in_repo(&fleet, "mkdir .claude; echo : > .envrc");
    make_repo(&fleet, "repo/below");
    fleet.write("repo/reveille.toml", format!("{WALLED}[queue.other]\nrepo = 'below'"));
    let acts = [
        "touch .git/hooks/x",
        "mv .git x",
        "touch below/.git/hooks/x",
        "touch .claude/x",
        "echo >> .envrc",
        "echo >> reveille.toml",
        "rm reveille.toml",
        "echo edit >> shared",
    ];
    let script = acts.map(|act| format!("({act}) 2>/dev/null && echo '{act}'")).join("; ");

    assert_eq!(
        fleet.ok_in("repo", &["sandbox", "w", "--", "bash", "-c", &script]),
        "echo edit >> shared"
    );
}

#[test]
fn nothing_is_typed_into_the_terminal_that_it_was_started_from() {
    let fleet = sandbox();
    fleet.write("reveille.toml", WALLED);
    let types = "python3 -c 'import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b\"x\")'; echo status $?; read";
    let terminal = Terminal::run(&fleet, &["sandbox", "w", "--", "bash", "-c", types]);

    assert_says(&terminal.await_text("status "), &["Operation not permitted", "status 1"]);
}

#[test]
fn the_door_takes_reports_and_proposals_as_its_own_workers_whatever_the_caller_says() {
    let fleet = sandbox();
    fleet.up(&format!("{WALLED}{}", WALLED.replace("worker.w", "worker.v") + "queues = ['other']"));
    let as_another = "env -i REVEILLE_WORKER=v REVEILLE_TOKEN=made-up $REVEILLE_HOME/bin/reveille";
    let order = r#"python3 -c 'import os, socket
door = socket.socket(socket.AF_UNIX); door.connect(os.environ["REVEILLE_DOOR"])
door.sendall(b"{\"command\": {\"pause\": \"w\"}}\n"); print(door.recv(999))' > order"#;
    let script = format!(
        "{as_another} propose more; ! reveille tell v hello 2> told; {order}; {as_another} done mine"
    );

    assert_eq!(fleet.done(&fleet.add(&script)), "mine");

    let proposal = fleet.json(&["show", "2"]);
    assert_eq!(proposal["state"], "proposed");
    assert_says(&fleet.ok(&["events", "--task", "2"]), &["proposed by w"]);
    assert_says(&fleet.read("told"), &["from inside a sandbox, the fleet takes only `done`"]);
    assert_says(&fleet.read("order"), &["takes only reports and proposals"]);
}

#[test]
fn a_worker_that_only_waits_in_the_users_checkout_cannot_write_there() {
    let fleet = with_repo(sandbox());
    let can_write = |queues: &str| {
        let work = "[queue.default]\nrepo = '.'\nreviewer = 'reviews'";
        fleet.write("repo/reveille.toml", format!("{WALLED}queues = {queues}\n{work}"));
        let ran = fleet.run_in("repo", &["sandbox", "w", "--", "touch", "shared"]);
        assert!(ran.code == 0 || ran.err.contains("Read-only"), "{ran:?}");
        ran.code == 0
    };

    assert!(!can_write("['default', 'reviews']"));
    assert!(can_write("['default', 'reviews', 'chores']"));
}
