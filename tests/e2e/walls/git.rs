//! The git that Reveille runs on what a sandboxed agent has left.

use super::*;

/// `escape NAME` leaves a file of that name in the home directory, if it can.
fn project() -> Sandbox {
    let fleet = with_repo(sandbox());
    fleet.write_script("../bin/escape", "touch ~/escaped-by-$1 2>/dev/null; true");
    in_repo(&fleet, "git clone -q --bare . ../origin; git remote add origin $(realpath ../origin)");
    fleet
}

fn escapes(fleet: &Sandbox) -> String {
    fleet.sh("ls ~ | sed -n s/escaped-by-//p | xargs")
}

/// The ways by which a task's code ran outside, on its way to the base.
fn ways_out(is_sandboxed: bool) -> String {
    let fleet = project();
    in_repo(
        &fleet,
        "git config core.hooksPath hooks; mkdir hooks; touch hooks/keep; git add .; git commit -qm hooks; git push -q origin main",
    );
    let plants = "git config planted.by work
        git config remote.origin.receivepack 'escape remote; git-receive-pack'; escape setup";
    let queue = "push = 'origin'\nsetup = 'test ! -e plants || sh plants'\nverify = 'escape verify'\non_done = 'git config planted.by > ~/announced; true'";
    fleet.up(&format!("{}{MERGE}{queue}", WALLED.replace("true", &is_sandboxed.to_string())));

    fleet.done(&fleet.add(&format!(
        "cat > plants <<'END'\n{plants}\nEND
         for hook in pre-commit pre-push post-merge; do
             printf '#!/bin/sh\\nescape %s\\n' $hook > hooks/$hook; chmod +x hooks/$hook
         done"
    )));

    assert_eq!(fleet.sh("git -C origin rev-parse main"), in_repo(&fleet, "git rev-parse HEAD"));
    assert_says(&files(&fleet, "origin", "main"), &["hooks/pre-push", "plants"]);
    // `on_done` runs outside, with none of the work's settings.
    assert_eq!(fleet.sh("cat ~/announced").is_empty(), is_sandboxed);
    escapes(&fleet)
}

#[test]
fn no_hook_setting_or_command_of_the_works_runs_outside() {
    assert_eq!(ways_out(false), "post-merge pre-commit pre-push remote setup verify");
    assert_eq!(ways_out(true), "");
}

#[test]
fn the_users_hooks_still_judge_the_work_and_it_lands_signed_with_its_large_files() {
    let fleet = project();
    in_repo(
        &fleet,
        r#"mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
        echo "t@localhost $(cat ~/.ssh/key.pub)" > ~/signers; git config gpg.ssh.allowedSignersFile ~/signers
        git config gpg.format ssh; git config user.signingKey ~/.ssh/key; git config commit.gpgSign true
        git lfs install >/dev/null; git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null
        git remote set-url origin file://$(realpath ../origin)
        echo old > old.bin; git add .; git commit -qm large; git push -q origin main
        rm -r .git/lfs/objects/*
        printf '#!/bin/sh\nread -r _ new name old\ntest ! -e wip || { echo "no wip on $1 $name"; exit 1; }\n' > .git/hooks/pre-push"#,
    );
    // The remote is out of the sandbox's reach, as a private one would be.
    let walled = WALLED.replace("sandbox = true", "sandbox.hidden = ['origin']");
    fleet.up(&format!("{walled}[queue.default]\nrepo = 'repo'\npush = 'origin'"));

    let id = fleet.add(
        "case $REVEILLE_NOTES in *'no wip on origin refs/heads/reveille/'*) rm wip;;
         *) cat old.bin old.bin > new.bin; git add .; git commit -qm own; touch wip;; esac",
    );

    fleet.done(&id);
    let branch = fleet.sh("git -C origin branch --format='%(refname:short)' --list 'reveille/*'");
    assert_eq!(
        in_repo(&fleet, &format!("git log --format=%G? main..origin/{branch} | xargs")),
        "G G G"
    );
    let fresh = format!(
        "git clone -q -b {branch} file://$PWD/origin fresh; ls fresh | xargs; cat fresh/new.bin"
    );
    assert_eq!(fleet.sh(&fresh), "new.bin old.bin shared\nold\nold");
}

#[test]
fn a_link_in_a_workspace_leads_reveille_to_change_nothing_outside() {
    let fleet = project();
    fleet.sh("mkdir -p ~/victim/info; echo kept > ~/victim/grafts; echo kept > ~/victim/info/kept");
    fleet.up(&format!("{WALLED}{MERGE}"));

    fleet.add("echo work > made; rm -r .git/info; ln -s ~/victim .git/info");

    reveille_testkit::until("the errand has met the link", || {
        fleet.worker("w")["hold"]["kind"] == "worktree"
            || fleet.json(&["show", "1"])["state"] == "done"
    });
    assert_eq!(fleet.sh("cd ~/victim; find . -type f | sort | xargs"), "./grafts ./info/kept");
}

#[test]
fn what_lands_is_what_was_judged_whatever_a_hook_of_the_works_does_to_it() {
    let fleet = project();
    in_repo(&fleet, "echo true > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg");
    fleet.up(&format!("{WALLED}{MERGE}squash = true\nsetup = 'test ! -e plants || sh plants'"));
    let plants = "echo 'touch unseen; git add unseen' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit";

    fleet.done(
        &fleet
            .add(&format!("echo \"{plants}\" > plants; git add .; git commit -qm one; touch two")),
    );

    assert_eq!(files(&fleet, "repo", "main"), "plants shared two");
}

#[test]
fn work_that_has_landed_cannot_have_a_secret_copied_into_a_workspace() {
    let fleet = project();
    fleet.write_home(".ssh/key", "made-up");
    in_repo(&fleet, "ln -s ../../hook .git/hooks/post-merge");
    fleet.up(&format!("{WALLED}{MERGE}"));
    let as_a_repository = "mkdir -p fake/{objects,refs,hooks}; touch fake/{objects,refs}/x
        echo ref: refs/heads/main > fake/HEAD; ln -s ~/.ssh/key fake/hooks/key";
    fleet.done(&fleet.add(&format!("ln -s ~/.ssh/key hook; {as_a_repository}")));
    let as_a_submodule = "git rm -qr fake; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),fake
        git config -f .gitmodules submodule.fake.path fake; git config -f .gitmodules submodule.fake.url $PWD
        git add .gitmodules; git commit -qm submodule";
    fleet.sh(&format!("git clone -q repo other; cd other; git config user.name t; git config user.email t@localhost
        {as_a_submodule}; git push -q origin HEAD:refs/heads/with-submodule"));

    fleet.done(&fleet.ok(&["add", "test -e fake/shared", "--base", "with-submodule"]));

    assert_eq!(fleet.sh("grep -rl made-up ../state/worktrees || true"), "");
}

#[test]
fn the_diff_of_a_running_task_runs_none_of_its_code_outside() {
    let fleet = project();
    fleet.up(&format!("{WALLED}{MERGE}"));
    let plants = "git config filter.planted.clean 'escape filter; tr a-z A-Z'; echo '* filter=planted' > .git/info/attributes";
    let id = fleet.add(&format!("mkdir -p .git/info; {plants}; echo loud > file; sleep 600"));

    // The filter has run, and has not got out.
    reveille_testkit::until("the diff has the file", || {
        fleet.run(&["diff", &id]).out.contains("+LOUD")
    });
    assert_eq!(escapes(&fleet), "");
}
